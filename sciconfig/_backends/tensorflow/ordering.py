"""Orders entries on TensorFlow, with NaN last, in ops for which a GPU has kernels."""

from __future__ import annotations

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.tensorflow import _compat


def _bits(x: Tensor) -> Tensor:
    return tf.bitcast(tf.stop_gradient(x), tf.as_dtype(f"int{8 * x.dtype.size}"))


def signbit(x: Tensor) -> Tensor:
    return _bits(x) < 0


def _keys(x: Tensor, sign: int = 1) -> Tensor:
    """Integers in the order of ``sign * x``. NaN, which TensorFlow does not order, comes last."""
    if x.dtype.is_floating:
        size = tf.cast(_bits(tf.abs(x)), tf.int64)
        return tf.where(tf.math.is_nan(x), tf.int64.max, tf.where(x < 0, -size, size) * sign)
    keys = tf.cast(x, tf.int64) + (tf.int64.min if x.dtype == tf.uint64 else 0)
    return keys if sign > 0 else tf.bitwise.invert(keys)


def _first_largest(keys: Tensor, axis: int) -> Tensor:
    # A GPU has no ArgMax of int64.
    return tf.argmax(tf.cast(tf.equal(keys, tf.reduce_max(keys, axis, True)), tf.float32), axis)


def argmax(x: Tensor, axis: int) -> Tensor:
    return _first_largest(_keys(x), axis)


def argmin(x: Tensor, axis: int) -> Tensor:
    return _first_largest(_keys(x, -1), axis)


def argsort(x: Tensor) -> Tensor:
    length = x.shape.as_list()[-1] or tf.shape(x)[-1]
    return tf.math.top_k(tf.bitwise.invert(_keys(x)), length).indices


def bisect(row: Tensor, keys: Tensor, side: str) -> Tensor:
    """``searchsorted`` for integers. XLA's own compares every value with every entry."""
    n = int(row.shape[0])
    count, is_before = tf.zeros_like(keys), tf.less if side == "left" else tf.less_equal
    for bit in reversed(range(n.bit_length())):
        further = tf.minimum(count + 2**bit, n)
        count = tf.where(is_before(tf.gather(row, further - 1), keys), further, count)
    return count


def searchsorted(ordered: Tensor, values: Tensor, side: str) -> Tensor:
    is_quadratic = ordered.shape.is_fully_defined() and _compat.is_under_xla()
    return (bisect if is_quadratic else tf.searchsorted)(_keys(ordered), _keys(values), side)
