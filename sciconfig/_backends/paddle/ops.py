"""Paddle's primitives."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional
from paddle.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

from sciconfig._backends.contract.primitives import DTYPES, Rule, Tensor, Unary
from sciconfig._backends.paddle import convolutions, precision, rules
from sciconfig._backends.paddle.patches import integers
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.matrices import or_nan, with_vectors
from sciconfig._backends.shared.names import NativeNames
from sciconfig.errors import UnsupportedError

lib = paddle
dtypes = {name: getattr(paddle, name) for name in (*DTYPES, "bfloat16")}
# Its uint16 is another name for bfloat16, and its wider unsigned types cannot hold data.
further_dtypes = {name: getattr(paddle, name) for name in ("complex64", "complex128")}
_NAMES = {dtype: name for name, dtype in {**dtypes, **further_dtypes}.items()}

NATIVE = NativeNames(
    paddle,
    """
    is_tensor zeros ones zeros_like ones_like reshape transpose broadcast_to squeeze flip roll
    concat stack sin cos sinh cosh tanh exp expm1 log sqrt erf lgamma abs conj atan2 where
    cumsum mean real imag tan asin acos atan asinh acosh atanh log1p log2 log10 copysign nextafter
    floor ceil trunc round isnan isinf isfinite logical_and logical_or
    logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_left_shift
    bitwise_right_shift remainder floor_divide
    """,
    expand_dims="unsqueeze",
    pow="pow elementwise_pow",
    sigmoid="nn.functional.sigmoid",
    silu="- silu swish",
    min="amin",
    max="amax",
    solve="linalg.solve",
    bitwise_invert="bitwise_not",
    copy="assign",
    take="gather",
    eig="linalg.eig",
    eigh="linalg.eigh",
    eigvalsh="linalg.eigvalsh",
    svd="linalg.svd",
)
own_rules = """
    sinh cosh expm1 lgamma softplus atan2 min max solve real imag conj to_complex tan asin
    acos atan asinh acosh atanh log1p log2 log10 hypot logaddexp copysign nextafter floor ceil trunc
    round remainder floor_divide argmax argmin argsort searchsorted take segment_sum try_solve
    solve_triangular cholesky eigh eigvalsh slogdet qr svd singular_values fftn ifftn rfftn irfftn
""".split()
own_complex_rules = "sin cos tanh exp log sqrt abs pow matmul multiply divide".split()
_SHORT = """
    abs negative square subtract multiply pow where min max argmax argmin argsort searchsorted flip
    roll matmul segment_sum remainder
""".split()
_SUMMED_IN_BLOCKS = (paddle.float32, paddle.float64, paddle.complex64, paddle.complex128)
_HALVES = (paddle.float16, paddle.bfloat16)
_FILLED = frozenset(_NAMES.values()) - {"bfloat16"}
_SOLVERS = ("solve", "try_solve", "cholesky")
without_kernel = {
    **dict.fromkeys(("int8", "int16", "uint8"), _SHORT),
    **dict.fromkeys(("int32", "int64"), ("pow", "matmul")),  # They go through floats.
    "complex64": _SOLVERS,
    "complex128": (*_SOLVERS, "exp"),
}
conv, conv_transpose = convolutions.conv, convolutions.conv_transpose
conv_kernel_gradient = convolutions.conv_kernel_gradient
own_rules += ["conv", "conv_transpose", "conv_kernel_gradient"]
inaccurate = {
    "float32": ("softplus", "gelu", "sqrt"),
    "float64": ("softplus", "gelu"),
    **dict.fromkeys(("complex64", "complex128"), ("expm1", "log1p", "pow")),
}
default_float = precision.default_name
integers.install()
matmul = with_vectors(paddle.matmul, paddle.unsqueeze)
try_solve = or_nan(paddle.linalg.solve, paddle.stack)
cholesky = or_nan(paddle.linalg.cholesky, paddle.stack)


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    return rules.under_rule(rule, xs)  # A recorder stands in for that name.


def is_tracked(x: Tensor) -> bool:
    return not x.stop_gradient


def softplus(x: Tensor) -> Tensor:
    # Above the threshold Paddle returns x. At its default of 20 that is off by 2e-9.
    return functional.softplus(x, 1, 40)


def negative(x: Tensor) -> Tensor:
    return x * paddle.full([], -1, x.dtype)  # Its own adds zero, which loses the sign of a zero.


def signbit(x: Tensor) -> Tensor:
    x = x.detach()  # Its own uploads a Python list as long as the tensor.
    return paddle.copysign(paddle.ones_like(x), x) < 0


def square(x: Tensor) -> Tensor:
    return x * x


def equal(x: Tensor, y: Tensor) -> Tensor:
    # Paddle's own takes floats for equal that are less than 1e-8 apart.
    if x.is_complex():
        x, y = x.detach(), y.detach()
        return paddle.logical_and(equal(x.real(), y.real()), equal(x.imag(), y.imag()))
    return paddle.logical_and(x <= y, x >= y) if x.is_floating_point() else paddle.equal(x, y)


def not_equal(x: Tensor, y: Tensor) -> Tensor:
    return paddle.logical_not(equal(x, y))


def _first_nan_or(choose: Any) -> Any:
    def index(x: Tensor, axis: int) -> Tensor:
        if not x.is_floating_point():
            return choose(x, axis)
        is_nan = paddle.isnan(x)
        first = paddle.argmax(is_nan.astype("int32"), axis)
        return paddle.where(is_nan.any(axis), first, choose(x, axis))

    return index


argmax, argmin = _first_nan_or(paddle.argmax), _first_nan_or(paddle.argmin)


def singular_values(x: Tensor) -> Tensor:
    return paddle.linalg.svd(x)[1]


def _signed_pivots(x: Tensor) -> Tensor:
    factors, swaps = paddle.linalg.lu(x)
    in_place = swaps == paddle.arange(1, x.shape[-1] + 1, dtype=swaps.dtype)
    return paddle.diagonal(factors, 0, -2, -1) * (in_place.astype(x.dtype) * 2 - 1)


def pivot_product(x: Tensor) -> Tensor:
    return paddle.cumprod(_signed_pivots(x), -1)[..., -1]


def slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    # Its own takes the logarithm of the determinant, which overflows.
    pivots = _signed_pivots(x)
    sizes = paddle.abs(pivots)
    signs = paddle.sgn(pivots)
    return paddle.cumprod(signs, -1)[..., -1], paddle.sum(paddle.log(sizes), -1)


def qr(x: Tensor, is_complete: bool) -> Any:
    return paddle.linalg.qr(x, "complete" if is_complete else "reduced")


def solve_triangular(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return paddle.linalg.triangular_solve(a, b, upper=not lower)


def _fourier(transform: Any) -> Any:
    return lambda x, axes, *lengths: transform(x, *lengths, axes=axes)


fftn, ifftn = _fourier(paddle.fft.fftn), _fourier(paddle.fft.ifftn)
rfftn, irfftn = _fourier(paddle.fft.rfftn), _fourier(paddle.fft.irfftn)


def segment_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    if x.is_complex():
        return paddle.complex(*[segment_sum(part, ids, count) for part in (x.real(), x.imag())])
    zeros = paddle.zeros([count, *x.shape[1:]], x.dtype)
    return paddle.scatter_nd_add(zeros, ids.unsqueeze(1), x)


def argsort(x: Tensor) -> Tensor:
    return paddle.argsort(x, stable=True)


def searchsorted(ordered: Tensor, values: Tensor, side: str) -> Tensor:
    return paddle.searchsorted(ordered, values, right=side == "right")


def is_gpu_available() -> bool:
    return bool(paddle.device.is_compiled_with_cuda() and paddle.device.cuda.device_count())


def dtype_name(dtype: Any) -> str | None:
    return _NAMES.get(dtype) if isinstance(dtype, paddle.dtype) else None


def takes_host_data() -> bool:
    return bool(paddle.get_device() == "cpu")


def _is_gpu_in_use(place: Any) -> bool:
    """Whether the place, or None for the default, is the device that is in use and no CPU."""
    return not takes_host_data() and (place is None or place == paddle.empty([]).place)


def constant(array: np.ndarray[Any, Any], dtype: str | None, place: Any = None) -> Tensor:
    name = dtype or array.dtype.name
    if name in ("uint16", "uint32", "uint64"):
        raise UnsupportedError(f"Paddle has no {name}. Convert the data to int32 or int64.")
    if not array.ndim and name in _FILLED and _is_gpu_in_use(place):
        with np.errstate(over="ignore"):
            return paddle.full([], array.astype(name).item(), name)  # A copy would wait for it.
    if "bfloat16" in (dtype, array.dtype.name):
        return paddle.to_tensor(array.astype(np.float32), place=place).astype(name)
    return paddle.to_tensor(np.asarray(array, dtype, order="C"), place=place)


def constant_like(array: np.ndarray[Any, Any], dtype: str | None, like: Tensor) -> Tensor:
    return constant(array, dtype, like.place)


def index_range(n: int, like: Tensor) -> Tensor:
    indices = paddle.arange(n, dtype="int64")
    return indices if indices.place == like.place else indices.to(like.place)


@functools.lru_cache(maxsize=64)
def _kept(build: Any, dtype: str | None, _device: str, *args: Any) -> Tensor:
    return constant(build(*args), dtype)


def table(build: Any, args: Any, dtype: str | None, like: Tensor) -> Tensor:
    place = None if like is None else like.place
    if not _is_gpu_in_use(place):
        return constant(build(*args), dtype, place)
    return _kept(build, dtype, paddle.get_device(), *args).clone()


def from_dlpack(x: Any) -> Tensor:
    return paddle.utils.dlpack.from_dlpack(x.__dlpack__())


def is_on_host(x: Tensor) -> bool:
    return bool(x.place.is_cpu_place())


def devices() -> list[str]:
    count = paddle.device.cuda.device_count() if is_gpu_available() else 0
    return list(dict.fromkeys([paddle.get_device(), "cpu", *(f"gpu:{i}" for i in range(count))]))


def to_device(x: Tensor, device: Any) -> Tensor:
    return x.to(device=device)


def variable(x: Tensor) -> Tensor:
    x = x.detach().clone()
    x.stop_gradient = False
    return x


def to_numpy(x: Tensor) -> Any:
    # For bfloat16, numpy() gives the raw bits.
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def cast(x: Tensor, dtype: str) -> Tensor:
    # Paddle would pass a gradient through the rounding to an integer.
    return paddle.cast(x if "float" in dtype or "complex" in dtype else x.detach(), dtype)


def _sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return paddle.sum(x, axis, keepdim=keepdims)


def sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if x.dtype in _HALVES:
        return sum(x.astype("float32"), axis, keepdims).astype(x.dtype)
    axes = sums.long_axes(x.shape, axis)[0]
    if not axes or x.dtype not in _SUMMED_IN_BLOCKS:
        return paddle.sum(x, axis, keepdim=keepdims)
    return sums.sum_in_blocks(x, axes, keepdims, _sum, paddle.reshape)


def mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if x.dtype in _HALVES:  # It has no kernel for them on a CPU.
        return mean(x.astype("float32"), axis, keepdims).astype(x.dtype)
    axes, count = sums.long_axes(x.shape, axis)
    if not axes or x.dtype not in _SUMMED_IN_BLOCKS:
        return paddle.mean(x, axis, keepdims)
    return sums.sum_in_blocks(x, axes, keepdims, _sum, paddle.reshape) / count


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    if not len(indices):  # Paddle refuses a tensor without entries.
        indices, values = np.zeros((1, len(shape)), np.int64), paddle.zeros([1], values.dtype)
    matrix = paddle.sparse.sparse_coo_tensor(indices.T.copy(), values.detach(), shape)
    matrix.entries = paddle.to_tensor(indices.T.copy()), values
    return matrix


def is_sparse(x: Any) -> bool:
    return bool(isinstance(x, paddle.Tensor) and x.is_sparse())


def to_dense(x: Any) -> Tensor:
    if len(x.shape) != 2:
        return x.coalesce().to_dense()
    return sparse_matmul(x, paddle.eye(x.shape[1], dtype=x.dtype))


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    # paddle.sparse.matmul has no CPU kernel and no second derivative.
    where, values = getattr(x, "entries", None) or (x.indices(), x.values())
    terms = values.astype(y.dtype).unsqueeze(1) * paddle.gather(y, where[1])
    return segment_sum(terms, where[0], x.shape[0])


class _Regularizer(WeightDecayRegularizer):  # type: ignore[misc]
    """A penalty when called on weights, and Paddle's own weight decay inside an optimiser."""

    def __init__(self, decays: list[Any], penalty: Unary) -> None:
        self._decays, self._penalty = decays, penalty

    def __call__(self, weights: Any, *from_optimizer: Any) -> Tensor:
        if not from_optimizer:
            return self._penalty(weights)
        return paddle.add_n([decay(weights, *from_optimizer) for decay in self._decays])

    def __str__(self) -> str:
        return "; ".join(map(str, self._decays))


def regularizer(l1: float | None, l2: float | None, penalty: Unary) -> Any:
    decays = [kind(factor) for kind, factor in ((L1Decay, l1), (L2Decay, l2)) if factor is not None]
    return _Regularizer(decays, penalty)
