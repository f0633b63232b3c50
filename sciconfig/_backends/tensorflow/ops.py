"""TensorFlow's primitives, in eager mode and in graphs."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.primitives import DTYPES, Shape, Tensor, Unary, product_by_halves
from sciconfig._backends.shared.matrices import with_vectors
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.tensorflow import precision, rules

lib = tf
dtypes = {name: tf.as_dtype(name) for name in (*DTYPES, "bfloat16")}

default_float = precision.default_name
NATIVE = NativeNames(
    tf,
    """
    is_tensor cast stop_gradient zeros ones zeros_like ones_like reshape transpose broadcast_to
    expand_dims squeeze roll sin cos sinh cosh tanh exp sqrt sigmoid abs square pow atan2 cumsum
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
    sum="reduce_sum Sum",
    mean="reduce_mean Mean",
    min="reduce_min",
    max="reduce_max",
    solve="linalg.solve",
    matmul="- MatMul BatchMatMul BatchMatMulV2",
)
matmul, under_rule = with_vectors(tf.matmul, tf.expand_dims), rules.under_rule


def polygamma(x: Tensor, n: int) -> Tensor:
    return tf.math.polygamma(tf.constant(n, x.dtype), x) if n else tf.math.digamma(x)


def _exempt_from_autograph() -> None:
    """In a user's ``tf.function`` it would rewrite our source too, slowly and with warnings."""
    rules: Any = sys.modules.get("tensorflow.python.autograph.core.config")  # Private.
    if hasattr(rules, "CONVERSION_RULES"):
        rules.CONVERSION_RULES = (rules.DoNotConvert("sciconfig"), *rules.CONVERSION_RULES)


_exempt_from_autograph()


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


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    return tf.constant(array if dtype is None else array.astype(tf.as_dtype(dtype).as_numpy_dtype))


def variable(x: Tensor) -> Tensor:
    return tf.Variable(x)


def to_numpy(x: Tensor) -> Any:
    return x.numpy()


def prod(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    # From the second derivative on, the native rule is wrong where an entry is zero.
    lengths = np.array(shape(x), object)
    if None in np.ravel(lengths if axis is None else lengths[np.ravel(axis)]):
        return tf.reduce_prod(x, axis, keepdims)
    return product_by_halves(x, axis, keepdims, tf.reduce_sum, tf.ones_like)


def singular_values(x: Tensor) -> Tensor:
    return tf.linalg.svd(x)[0]


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    return tf.sparse.SparseTensor(indices, values, shape)


def is_sparse(x: Any) -> bool:
    return isinstance(x, tf.sparse.SparseTensor)


def to_dense(x: Any) -> Tensor:
    return tf.scatter_nd(x.indices, x.values, x.dense_shape)


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    return tf.sparse.sparse_dense_matmul(tf.cast(x, y.dtype.base_dtype), y)


def regularizer(l1: float | None, l2: float | None, penalty: Unary) -> Any:
    factors = {name: value for name, value in (("l1", l1), ("l2", l2)) if value is not None}
    base = getattr(tf.keras.regularizers, "".join(factors).upper())
    # Under its base's name, it is saved as one of Keras's own and loads without sciconfig.
    members = {"__call__": lambda self, x: penalty(x), "__module__": "keras.regularizers"}
    return type(base.__name__, (base,), members)(**factors)
