"""NumPy's primitives, differentiable through autograd."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES, Tensor
from sciconfig._backends.numpy import convolutions, precision, rules
from sciconfig._backends.shared.matrices import or_nan
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.shared.read_guard import report_read
from sciconfig._util.tracing import state

lib = np
dtypes = {name: np.dtype(name).type for name in DTYPES}
further_dtypes = {name: np.dtype(name).type for name in FURTHER_DTYPES}
host_arrays = True
widens_scalars = np.__version__.startswith("1.")


def _unary(name: str) -> Callable[[Tensor], Tensor]:
    """Goes around autograd's wrapper, which costs more than the op, for a plain array."""
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda x: traced(x) if type(x) is ArrayBox else plain(x)


def _binary(name: str) -> Callable[[Any, Any], Tensor]:
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda x, y: traced(x, y) if type(x) is ArrayBox or type(y) is ArrayBox else plain(x, y)


def _viewing(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Inside a derivative, a view is of a copy, as on the backends that convert an array."""

    def view(x: Tensor, *parameters: Any) -> Tensor:
        is_shared = type(x) is np.ndarray and state.derivatives
        return op(x.copy("K") if is_shared else x, *parameters)

    return view


def _joining(name: str) -> Callable[[list[Tensor], int], Tensor]:
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda xs, axis: (traced if ArrayBox in map(type, xs) else plain)(xs, axis)


def _special(name: str) -> Callable[..., Tensor]:
    def function(x: Tensor) -> Tensor:
        from scipy import special  # It takes longer to import than all the rest.

        result = getattr(special, name)(x)
        return result.astype(x.dtype, copy=False) if x.dtype.kind == "f" else result

    return function


#: autograd has no rule for these, or one that is missing in a mode, slow, or of the wrong dtype.
_PLAIN = """
    tanh sqrt flip cumsum where minimum maximum real imag tan log1p log2 log10 hypot logaddexp
    copysign nextafter remainder floor_divide floor ceil trunc round sign signbit isnan isinf
    isfinite equal not_equal take argmax argmin
"""
NATIVE = NativeNames(
    np,
    f"""
    {_PLAIN} zeros ones logical_and logical_or logical_xor logical_not bitwise_and bitwise_or
    bitwise_xor
    """,
    abs="abs absolute fabs",
    bitwise_invert="invert",
    bitwise_left_shift="left_shift",
    bitwise_right_shift="right_shift",
    solve="linalg.solve",
    **{f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()},
    **{name: f"linalg.{name}" for name in ("eig", "eigh", "eigvalsh", "slogdet")},
    **{name: f"- {name}" for name in "sin cos sinh cosh exp expm1 log square conj".split()},
)
own_rules = f"""
    {_PLAIN} abs erf lgamma sigmoid softplus gelu relu min max asin acos atan asinh acosh
    atanh copy segment_sum argsort searchsorted solve try_solve solve_triangular cholesky eigh
    eigvalsh slogdet qr svd singular_values fftn ifftn rfftn irfftn
""".split()
inaccurate = {
    **dict.fromkeys(("float32", "float64"), ("lgamma",)),
    **dict.fromkeys(("complex64", "complex128"), ("log1p",)),
}
default_float, under_rule = precision.default_name, rules.under_rule
conv, conv_transpose = convolutions.conv, convolutions.conv_transpose
conv_kernel_gradient = convolutions.conv_kernel_gradient
own_rules += ["conv", "conv_transpose", "conv_kernel_gradient"]
stop_gradient = getval
zeros_like, ones_like, squeeze, roll = (
    anp.zeros_like,
    anp.ones_like,
    _viewing(anp.squeeze),
    anp.roll,
)
sin, cos, sinh, cosh = map(_unary, ("sin", "cos", "sinh", "cosh"))
exp, expm1, log, square, conj = map(_unary, ("exp", "expm1", "log", "square", "conj"))
erf, lgamma, sigmoid = map(_special, ("erf", "gammaln", "expit"))
erfc, erfinv, i0e, i1e = map(_special, ("erfc", "erfinv", "i0e", "i1e"))
ndtr, log_ndtr, ndtri = map(_special, ("ndtr", "log_ndtr", "ndtri"))
pow, atan2, matmul = map(_binary, ("power", "arctan2", "matmul"))
reshape, transpose, expand_dims = (
    _viewing(_binary(name)) for name in ("reshape", "transpose", "expand_dims")
)
concat, _stack = _joining("concatenate"), _joining("stack")
broadcast_to, flip = _viewing(rules.broadcast_to), _viewing(np.flip)


def stack(xs: Any, axis: int) -> Tensor:
    # autograd's own indexes each operand, and cannot add that gradient to the others of a scalar.
    if xs[0].ndim or not any(map(is_tracked, xs)):
        return _stack(xs, axis)
    return concat([x.reshape(1) for x in xs], 0)


def is_tracked(x: Tensor) -> bool:
    return type(x) is ArrayBox


def to_numpy(x: Tensor) -> Any:
    if type(x) is ArrayBox:
        report_read("to_numpy")
    return getval(x)


def softplus(x: Tensor) -> Tensor:
    return relu(x) + np.log1p(np.exp(np.copysign(x, x.dtype.type(-1))))


def log10(x: Tensor) -> Tensor:
    # In float32 its vectorised kernel misses the powers of ten.
    return np.log10(x, dtype=np.float64).astype(x.dtype) if x.dtype == np.float32 else np.log10(x)


def gelu(x: Tensor) -> Tensor:
    return x * ndtr(x)


def relu(x: Tensor) -> Tensor:
    return np.maximum(x, x.dtype.type(0))


def min(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return x.min(axis, keepdims=keepdims)


def max(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return x.max(axis, keepdims=keepdims)


def is_tensor(x: Any) -> bool:
    # Other subclasses have their own operators, as ``np.matrix`` has for ``*``.
    return type(x) in (np.ndarray, np.memmap) or isinstance(x, (np.number, np.bool_, ArrayBox))


def is_gpu_available() -> bool:
    return False


def dtype_name(dtype: Any) -> str | None:
    if isinstance(dtype, np.dtype) or dtype in dtypes.values() or dtype in further_dtypes.values():
        return str(np.dtype(dtype).name)
    return None


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    return np.asarray(array, dtype)


def variable(x: Tensor) -> Tensor:
    return np.array(getval(x))


def cast(x: Tensor, dtype: str) -> Tensor:
    return rules.cast(x if np.dtype(dtype).kind in "fc" else getval(x), dtype)


def sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return (rules.total if type(x) is ArrayBox else rules.accurate_sum)(x, axis, keepdims)


def mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if x.dtype == np.float16:  # Its sum and its count overflow long before its mean.
        return cast(mean(cast(x, "float32"), axis, keepdims), "float16")
    result = sum(x, axis, keepdims)
    return result / x.dtype.type(x.size // (result.size or 1))


def long_dot(x: Tensor, y: Tensor) -> Tensor:
    # BLAS takes each block, so no array of the products is made.
    block = 256
    if is_tracked(x) or is_tracked(y) or x.size < 64 * block:
        return sum(x * y, None, False)
    x, y, end = x.reshape(-1), y.reshape(-1), x.size - x.size % block
    totals = np.matmul(x[:end].reshape(-1, 1, block), y[:end].reshape(-1, block, 1))
    return totals.sum() + x[end:] @ y[end:]


def pivot_product(x: Tensor) -> Tensor:
    if x.dtype.char in "fF":  # NumPy goes by way of the logarithm, in double precision.
        return np.linalg.det(x)
    from scipy import linalg

    found = [linalg.det(matrix, check_finite=False) for matrix in x.reshape(-1, *x.shape[-2:])]
    return np.array(found, x.dtype).reshape(x.shape[:-2])


def singular_values(x: Tensor) -> Tensor:
    return np.linalg.svd(x, compute_uv=False)


def svd(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(np.linalg.svd(x, full_matrices=False))


def qr(x: Tensor, is_complete: bool) -> tuple[Tensor, ...]:
    return tuple(np.linalg.qr(x, "complete" if is_complete else "reduced"))


try_solve, cholesky = or_nan(np.linalg.solve, np.stack), or_nan(np.linalg.cholesky, np.stack)


def solve_triangular(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    from scipy import linalg

    if a.ndim > 2:
        return np.stack([solve_triangular(*pair, lower) for pair in zip(a, b)])
    return linalg.solve_triangular(a, b, lower=lower, check_finite=False)


def _fourier(name: str) -> Callable[..., Tensor]:
    def transform(x: Tensor, axes: tuple[int, ...], *lengths: tuple[int, ...]) -> Tensor:
        from scipy import fft  # Unlike NumPy 1's, it keeps single precision.

        return getattr(fft, name)(x, *lengths, axes=axes)

    return transform


fftn, ifftn, rfftn, irfftn = map(_fourier, ("fftn", "ifftn", "rfftn", "irfftn"))


def copy(x: Tensor) -> Tensor:
    return np.array(x)


def argsort(x: Tensor) -> Tensor:
    return np.argsort(x, kind="stable")


def searchsorted(ordered: Tensor, values: Tensor, side: Any) -> Tensor:
    return np.searchsorted(ordered, values, side)


def segment_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    return rules.add_rows(x, ids, count)


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    from scipy.sparse import coo_array

    matrix = coo_array((getval(values), tuple(indices.T)), shape=shape)
    if type(values) is ArrayBox:  # SciPy cannot hold values that are being differentiated.
        matrix.traced = indices, values
    return matrix


def is_sparse(x: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(x)


def to_dense(x: Any) -> Tensor:
    if hasattr(x, "traced"):
        return sparse_matmul(x, np.eye(x.shape[1], dtype=x.dtype))
    return x.toarray()


_product: rules.Function = rules.linear(
    "sparse_matmul", lambda y, x: x @ y, lambda g, _, x: _product(g, x.T)
)


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    if not hasattr(x, "traced"):
        return _product(y, x.astype(y.dtype, copy=False))
    indices, values = x.traced
    terms = cast(values, y.dtype)[:, None] * rules.take(y, indices[:, 1])
    return rules.add_rows(terms, indices[:, 0], x.shape[0])
