"""TensorFlow's primitives, in eager mode and in graphs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.primitives import (
    DTYPES,
    FURTHER_DTYPES,
    Shape,
    Tensor,
    Unary,
    product_by_halves,
)
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.matrices import with_vectors
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.tensorflow import (
    _compat,
    accuracy,
    convolutions,
    gathers,
    ordering,
    patches,
    precision,
    rules,
    xla,
)
from sciconfig.errors import UnsupportedError

lib = tf
dtypes = {name: tf.as_dtype(name) for name in (*DTYPES, "bfloat16")}
further_dtypes = {name: tf.as_dtype(name) for name in FURTHER_DTYPES}

default_float = precision.default_name
NATIVE = NativeNames(
    tf,
    """
    is_tensor cast stop_gradient zeros ones zeros_like ones_like reshape transpose broadcast_to
    expand_dims squeeze roll sin cos sinh cosh exp sqrt sigmoid abs square atan2 cumsum tan asin
    acos atan asinh acosh atanh floor round equal not_equal logical_and logical_or logical_not
    """,
    flip="reverse ReverseV2",
    concat="concat ConcatV2",
    stack="stack Pack",
    where="where Select SelectV2",
    expm1="math.expm1",
    log="math.log",
    erf="math.erf",
    lgamma="math.lgamma",
    softplus="math.softplus",
    conj="math.conj",
    relu="nn.relu",
    pow="- Pow",
    sum="- Sum",
    mean="- Mean",
    min="reduce_min Min",
    max="reduce_max Max",
    tanh="- Tanh",
    to_complex="- Complex",
    take="- GatherV2 ResourceGather",
    segment_sum="- UnsortedSegmentSum",
    contract="- Einsum",
    remainder="math.floormod FloorMod",
    floor_divide="math.floordiv FloorDiv",
    copy="identity",
    isnan="math.is_nan",
    isinf="math.is_inf",
    isfinite="math.is_finite",
    bitwise_invert="bitwise.invert",
    bitwise_left_shift="bitwise.left_shift",
    bitwise_right_shift="bitwise.right_shift",
    cholesky="linalg.cholesky",
    solve_triangular="linalg.triangular_solve",
    **{name: f"bitwise.{name}" for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
    **{name: f"math.{name}" for name in "real imag log1p ceil nextafter logical_xor".split()},
    **{
        f"{name}n": "- " + " ".join(name.upper() + rank for rank in ("", "2D", "3D"))
        for name in ("fft", "ifft", "rfft", "irfft")
    },
    matmul="- MatMul BatchMatMul BatchMatMulV2",
)
matmul, under_rule = with_vectors(tf.matmul, tf.expand_dims), rules.under_rule
multiply_if_used = tf.math.multiply_no_nan
solve, divide, pow = xla.unfit(tf.linalg.solve), accuracy.divide, accuracy.pow
# In 2.22 slogdet's gradient is a truncated SVD, whose derivatives are wrong at repeated values.
own_rules = "hypot copysign nextafter floor_divide remainder softplus gelu slogdet".split()
own_complex_rules = ("abs",)
conv, conv_transpose = convolutions.conv, convolutions.conv_transpose
signbit, argmax, argmin = ordering.signbit, ordering.argmax, ordering.argmin
argsort, searchsorted = ordering.argsort, ordering.searchsorted
take, take_in_rows, segment_sum = gathers.take, gathers.take_in_rows, gathers.segment_sum
takes_host_data = tf.executing_eagerly
unpair = convolutions.unpair
inaccurate = {
    "float32": ("silu",),
    "float64": ("silu", "erf"),
    **dict.fromkeys(("complex64", "complex128"), ("log", "log1p", "pow")),
}
_PRODUCTS = ("matmul", "contract")
without_kernel = {
    **dict.fromkeys(("int8", "int16"), _PRODUCTS),
    **dict.fromkeys(
        ("uint8", "uint16", "uint32", "uint64"), (*_PRODUCTS, "abs", "negative", "pow")
    ),
    **dict.fromkeys(("complex64", "complex128"), ("round",)),
}


def tanh(x: Tensor) -> Tensor:
    # In float64, TensorFlow 2.22's tf.tanh has a gradient in |x|: its third derivative at 0 is 0.
    return tf.raw_ops.Tanh(x=x)


def erfc(x: Tensor) -> Tensor:
    return tf.math.erfc(tf.clip_by_value(x, -30, 30))  # In float64, that of a huge number is NaN.


def gelu(x: Tensor) -> Tensor:
    return erfc(x * -math.sqrt(0.5)) * 0.5 * x


def to_complex(x: Tensor) -> Tensor:
    return tf.complex(x, tf.zeros((), x.dtype))


patches.install()


def is_gpu_available() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def dtype_name(dtype: Any) -> str | None:
    return str(dtype.base_dtype.name) if isinstance(dtype, tf.DType) else None


def unwrap(x: Any) -> Tensor:
    # A variable of Keras 3 passes for a tensor, but its dtype is a string.
    return x.value if isinstance(x.dtype, str) else x


def shape(x: Tensor) -> Shape:
    lengths: Shape = x.shape.as_list()
    return lengths


def ndim(x: Tensor) -> int | None:
    rank: int | None = x.shape.rank
    return rank


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    return tf.constant(array if dtype is None else array.astype(tf.as_dtype(dtype).as_numpy_dtype))


def variable(x: Tensor) -> Tensor:
    return tf.Variable(x)


def to_numpy(x: Tensor) -> Any:
    return x.numpy()


def _reduce(x: Tensor, axis: Any, keepdims: bool, is_mean: bool) -> Tensor:
    own = tf.reduce_mean if is_mean else tf.reduce_sum
    if x.dtype.is_integer or not x.shape.rank:
        return own(x, axis, keepdims)
    if x.dtype.size == 2:
        return tf.cast(_reduce(tf.cast(x, tf.float32), axis, keepdims, is_mean), x.dtype)
    lengths = x.shape.as_list()
    if None in lengths:
        return accuracy.correct_sum(own(x, axis, keepdims), x, axis, keepdims, is_mean)
    axes, count = sums.long_axes(lengths, axis)
    if not axes:
        return own(x, axis, keepdims)
    total = sums.sum_in_blocks(x, axes, keepdims, tf.reduce_sum, tf.reshape)
    return total / count if is_mean else total


def sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return _reduce(x, axis, keepdims, False)


def mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    y = _reduce(x, axis, keepdims, True)
    # Of no complex numbers, its own is zero.
    return y * math.nan if x.dtype.is_complex and 0 in x.shape else y


def prod(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    # From the second derivative on, the native rule is wrong where an entry is zero.
    lengths = np.array(shape(x), object)
    if None in np.ravel(lengths if axis is None else lengths[np.ravel(axis)]):
        return tf.reduce_prod(x, axis, keepdims)
    return product_by_halves(x, axis, keepdims, tf.reduce_sum, tf.ones_like)


def sum_to_shape_of(g: Tensor, like: Tensor) -> Tensor:
    """Undo broadcasting where a graph does not know the lengths yet."""
    axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(like), s1=tf.shape(g))[0]
    return tf.ensure_shape(tf.reshape(tf.reduce_sum(g, axes), tf.shape(like)), like.shape)


def index_range(n: int, like: Tensor) -> Tensor:
    return tf.range(n, dtype=tf.int64)


def devices() -> list[str]:
    """With the job and task, as a tensor's ``device`` has them."""
    here = tf.DeviceSpec(job="localhost", replica=0, task=0)
    specs = [tf.DeviceSpec.from_string(each.name) for each in tf.config.list_logical_devices()]
    names = [here.make_merged_spec(spec).to_string() for spec in specs]
    return sorted(names, key=lambda name: "CPU" in name)


def to_device(x: Tensor, device: Any) -> Tensor:
    with tf.device(device):
        return tf.identity(x)


def from_dlpack(x: Any) -> Tensor:
    if not tf.executing_eagerly():
        raise UnsupportedError(
            "from_dlpack got an array on a GPU or in bfloat16, which a TensorFlow graph cannot "
            "take. Call it in eager mode, or pass an array on the CPU in another dtype."
        )
    return tf.experimental.dlpack.from_dlpack(x.__dlpack__())


def on_host(function: Callable[..., Any], xs: Sequence[Tensor]) -> Tensor:
    if tf.executing_eagerly():
        return tf.constant(function(*[x.numpy() for x in xs]))
    xla.leave("an op that TensorFlow lacks for this dtype")
    # A graph must know the dtype and shape, which a call on ones shows.
    sample = np.asarray(function(*[np.ones(shape(x), x.dtype.as_numpy_dtype) for x in xs]))  # type: ignore[arg-type]
    found = tf.numpy_function(function, [tf.stop_gradient(x) for x in xs], sample.dtype)
    return tf.ensure_shape(found, sample.shape)


def min(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if x.dtype.base_dtype != tf.int64:
        return tf.reduce_min(x, axis, keepdims)
    # A GPU has no Min of int64.
    return tf.bitwise.invert(tf.reduce_max(tf.bitwise.invert(x), axis, keepdims))


def flip(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    if x.dtype.base_dtype != tf.int64 or not axes:
        return tf.reverse(x, axes)
    # A GPU has no ReverseV2 of int64.
    rank = len(x.shape)
    return x[tuple([slice(None, None, -1 if {i, i - rank} & {*axes} else 1) for i in range(rank)])]


def contract(x: Tensor, y: Tensor, equation: str) -> Tensor:
    return tf.einsum(equation, x, y)


@xla.unfit
def try_solve(a: Tensor, b: Tensor) -> Tensor:
    # A graph cannot catch the error that a singular matrix raises.
    size = tf.math.real(tf.linalg.slogdet(tf.stop_gradient(a))[1])
    is_regular = tf.math.is_finite(size)[..., None, None]
    x = tf.linalg.solve(tf.where(is_regular, a, tf.eye(tf.shape(a)[-1], dtype=a.dtype)), b)
    mark = tf.where(is_regular, tf.zeros((), a.dtype), tf.constant(math.nan, a.dtype))
    return x * (1 + mark * tf.reduce_mean(a, (-2, -1), True))  # So it reaches the gradient by a.


@xla.unfit
def slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    sign, size = tf.linalg.slogdet(x)
    return sign, tf.math.real(size)


@xla.unfit
def pivot_product(x: Tensor) -> Tensor:
    # Its own det goes by way of the logarithm, and its lu raises for a singular matrix.
    sign, size = slogdet(x)
    is_regular = tf.math.is_finite(size)
    x = tf.where(is_regular[..., None, None], x, tf.eye(x.shape[-1], dtype=x.dtype))
    size = tf.reduce_prod(tf.abs(tf.linalg.diag_part(tf.linalg.lu(x).lu)), -1)
    return tf.where(is_regular, sign * tf.cast(size, x.dtype), tf.zeros_like(sign))


@xla.unfit
def eig(x: Tensor) -> tuple[Tensor, Tensor]:
    # Its own does not converge where the squares of the entries leave the range.
    size = tf.reduce_max(tf.abs(x), (-2, -1), True)
    is_extreme = tf.logical_or(size > 1e6, tf.logical_and(size < 1e-6, size > 0))
    scale = tf.where(is_extreme, size, tf.ones_like(size))
    values, vectors = tf.linalg.eig(tf.complex(tf.math.real(x) / scale, tf.math.imag(x) / scale))
    return values * to_complex(scale[..., 0]), vectors


@xla.unfit
def eigh(x: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = tf.linalg.eigh(x)
    return tf.math.real(values), vectors


@xla.unfit
def eigvalsh(x: Tensor) -> Tensor:
    return tf.math.real(tf.linalg.eigvalsh(x))


def qr(x: Tensor, is_complete: bool) -> Any:
    return tf.linalg.qr(x, is_complete)


def _svd(x: Tensor, compute_uv: bool) -> Any:
    with tf.device("CPU") if x.dtype.is_complex else nullcontext():  # A GPU has no complex Svd.
        return tf.linalg.svd(x, compute_uv=compute_uv)


@xla.unfit
def svd(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    s, u, v = _svd(x, True)
    return u, s, tf.linalg.adjoint(v)


@xla.unfit
def singular_values(x: Tensor) -> Tensor:
    return _svd(x, False)


def _fourier(name: str) -> Callable[..., Tensor]:
    """TensorFlow transforms the last axes, and at most three."""

    def transform(x: Tensor, axes: tuple[int, ...], *lengths: tuple[int, ...]) -> Tensor:
        order = [*(i for i in range(len(x.shape)) if i not in axes), *axes]
        function = getattr(tf.signal, name + ("", "2d", "3d")[len(axes) - 1])
        if order == sorted(order):
            return function(x, *lengths)
        return tf.transpose(function(tf.transpose(x, order), *lengths), np.argsort(order))

    return transform


fftn, ifftn, _rfftn, _irfftn = map(_fourier, ("fft", "ifft", "rfft", "irfft"))


def rfftn(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    # The real transforms of three axes have no gradient.
    return _rfftn(x, axes) if len(axes) < 3 else fftn(_rfftn(x, axes[1:]), axes[:1])


def irfftn(x: Tensor, axes: tuple[int, ...], lengths: tuple[int, ...]) -> Tensor:
    return _irfftn(x if len(axes) < 3 else ifftn(x, axes[:1]), axes[-2:], lengths[-2:])


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    return tf.sparse.SparseTensor(indices, values, shape)


def is_sparse(x: Any) -> bool:
    return isinstance(x, tf.sparse.SparseTensor)


def to_dense(x: Any) -> Tensor:
    return tf.scatter_nd(x.indices, x.values, x.dense_shape)


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    x = tf.cast(x, y.dtype.base_dtype)
    if not _compat.is_under_xla():
        return tf.sparse.sparse_dense_matmul(x, y)
    terms = x.values[:, None] * take(y, x.indices[:, 1], 0)  # XLA has no sparse product.
    return segment_sum(terms, x.indices[:, 0], x.shape[0] or x.dense_shape[0])


def regularizer(l1: float | None, l2: float | None, penalty: Unary) -> Any:
    factors = {name: value for name, value in (("l1", l1), ("l2", l2)) if value is not None}
    base = getattr(tf.keras.regularizers, "".join(factors).upper())
    # Under its base's name, it is saved as one of Keras's own and loads without sciconfig.
    members = {"__call__": lambda self, x: penalty(x), "__module__": "keras.regularizers"}
    return type(base.__name__, (base,), members)(**factors)
