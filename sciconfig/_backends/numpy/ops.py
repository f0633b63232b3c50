"""NumPy's primitives, differentiable through autograd."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from sciconfig._backends.contract.primitives import DTYPES, Tensor
from sciconfig._backends.numpy import precision, rules
from sciconfig._backends.shared.names import NativeNames

lib = np
dtypes = {name: np.dtype(name).type for name in DTYPES}
host_arrays = True
integer_traps = ("prod",)


def _unary(name: str) -> Callable[[Tensor], Tensor]:
    """Goes around autograd's wrapper, which costs more than the op, for a plain array."""
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda x: traced(x) if type(x) is ArrayBox else plain(x)


def _binary(name: str) -> Callable[[Any, Any], Tensor]:
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda x, y: traced(x, y) if type(x) is ArrayBox or type(y) is ArrayBox else plain(x, y)


def _joining(name: str) -> Callable[[list[Tensor], int], Tensor]:
    plain, traced = getattr(np, name), getattr(anp, name)
    return lambda xs, axis: (traced if ArrayBox in map(type, xs) else plain)(xs, axis)


def _special(name: str) -> Callable[..., Tensor]:
    def function(x: Tensor, *parameters: Any) -> Tensor:
        from scipy import special  # It takes longer to import than all the rest.

        result = getattr(special, name)(*parameters, x)
        return result.astype(x.dtype, copy=False) if x.dtype.kind == "f" else result

    return function


NATIVE = NativeNames(
    np,
    "zeros ones tanh sqrt flip cumsum where minimum maximum",
    abs="abs absolute fabs",
    solve="linalg.solve",
    **{name: f"- {name}" for name in "sin cos sinh cosh exp expm1 log square".split()},
)
#: autograd has no rule for these, or one that is missing in a mode, slow, or of the wrong dtype.
own_rules = """
    tanh sqrt abs erf lgamma polygamma sigmoid softplus relu flip cumsum where minimum maximum min
    max solve
""".split()
default_float, under_rule = precision.default_name, rules.under_rule
to_numpy = stop_gradient = getval
zeros_like, ones_like, squeeze, roll = anp.zeros_like, anp.ones_like, anp.squeeze, anp.roll
sin, cos, sinh, cosh = map(_unary, ("sin", "cos", "sinh", "cosh"))
exp, expm1, log, square, conj = map(_unary, ("exp", "expm1", "log", "square", "conj"))
erf, lgamma, sigmoid, polygamma = map(_special, ("erf", "gammaln", "expit", "polygamma"))
pow, atan2, matmul = map(_binary, ("power", "arctan2", "matmul"))
reshape, transpose, expand_dims = map(_binary, ("reshape", "transpose", "expand_dims"))
concat, stack = _joining("concatenate"), _joining("stack")
broadcast_to = rules.broadcast_to


def is_tracked(x: Tensor) -> bool:
    return type(x) is ArrayBox


def softplus(x: Tensor) -> Tensor:
    return relu(x) + np.log1p(np.exp(-np.abs(x)))


def relu(x: Tensor) -> Tensor:
    return np.maximum(x, x.dtype.type(0))


def min(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return x.min(axis, keepdims=keepdims)


def max(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return x.max(axis, keepdims=keepdims)


def is_tensor(x: Any) -> bool:
    return isinstance(x, (np.ndarray, np.number, np.bool_, ArrayBox))


def is_gpu_available() -> bool:
    return False


def dtype_name(dtype: Any) -> str | None:
    if isinstance(dtype, np.dtype) or dtype in dtypes.values():
        return str(np.dtype(dtype).name)
    return None


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    return np.asarray(array, dtype)


def variable(x: Tensor) -> Tensor:
    return np.array(getval(x))


def cast(x: Tensor, dtype: str) -> Tensor:
    return rules.cast(x if np.dtype(dtype).kind in "fc" else getval(x), dtype)


def sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return rules.total(x, axis, keepdims) if type(x) is ArrayBox else x.sum(axis, keepdims=keepdims)


def mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if type(x) is not ArrayBox:
        return x.mean(axis, keepdims=keepdims)
    if x.dtype == np.float16:  # Its sum and its count overflow long before its mean.
        return cast(mean(cast(x, "float32"), axis, keepdims), "float16")
    result = rules.total(x, axis, keepdims)
    return result / x.dtype.type(x.size // (result.size or 1))


def singular_values(x: Tensor) -> Tensor:
    return anp.linalg.svd(x, full_matrices=False)[1]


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
