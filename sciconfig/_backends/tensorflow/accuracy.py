"""Corrects the value of a kernel that loses digits. Its derivatives stay the kernel's own."""

from __future__ import annotations

import decimal
import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared import sums
from sciconfig._backends.tensorflow import _compat

#: Up to this exponent, the kernel's error is within three times ``eps``.
_LARGEST_PLAIN_EXPONENT = 12
#: The table of logarithms has the multiples of one over this, up to two.
_GRID = 128


def _with_value(rough: Tensor, exact: Tensor, applies: Tensor) -> Tensor:
    zero = tf.zeros((), rough.dtype)
    error = tf.where(applies, tf.stop_gradient(rough), zero) - tf.where(applies, exact, zero)
    return rough - tf.stop_gradient(error)


def _sum_along(x: Tensor, axis: int) -> Tensor:
    """In four steps, each of as many terms as the fourth root of the length."""
    shape, n = tf.shape(x, tf.int64), x.shape[axis]
    if n is not None and n <= sums.SHORT:
        return tf.reduce_sum(x, axis, True)
    before, n, after = tf.reduce_prod(shape[:axis]), shape[axis], tf.reduce_prod(shape[axis + 1 :])
    block = tf.cast(tf.cast(n, tf.float32) ** 0.25, tf.int64) + 1
    cube = block * block * block
    count = (n + cube - 1) // cube
    x = tf.pad(tf.reshape(x, [before, n, after]), [[0, 0], [0, count * cube - n], [0, 0]])
    for left in (cube, block * block, block, 1):
        x, count = tf.reduce_sum(tf.reshape(x, [before, count, left * after]), 1), block
    return tf.reshape(x, tf.concat([shape[:axis], [1], shape[axis + 1 :]], 0))


def correct_sum(rough: Tensor, x: Tensor, axis: Any, keepdims: bool, is_mean: bool) -> Tensor:
    """The kernel's sum or mean of ``x``, without its drift, where a length is open."""
    axes = sorted(np.arange(x.shape.rank)[... if axis is None else np.ravel(axis)].tolist())
    lengths = [x.shape[i] for i in axes]
    if 0 in x.shape or (None not in lengths and math.prod(lengths) <= sums.SHORT):
        return rough
    total = tf.stop_gradient(x)
    for each in axes:
        total = tf.ensure_shape(
            _sum_along(total, each), [1 if i == each else n for i, n in enumerate(total.shape)]
        )
    if is_mean:
        total /= tf.cast(tf.reduce_prod(tf.gather(tf.shape(x, tf.int64), axes)), x.dtype)
    exact = total if keepdims else tf.squeeze(total, axes)
    return _with_value(rough, exact, tf.math.is_finite(tf.abs(tf.stop_gradient(rough))))


@functools.cache
def _logarithms() -> np.ndarray[Any, Any]:
    """Each in two parts. The first is a multiple of ``2 ** -32``, so sums of them are exact."""
    context = decimal.Context(prec=40)
    exact = [context.ln(decimal.Decimal(max(i, 1) / _GRID)) for i in range(2 * _GRID + 1)]
    heads = [round(float(y) * 2**32) / 2**32 for y in exact]
    rests = [float(context.subtract(y, decimal.Decimal(head))) for y, head in zip(exact, heads)]
    return np.array([heads, rests])


def _head(x: Tensor) -> Tensor:
    """The first 26 bits, so that the product of two is exact."""
    return tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(x, tf.int64), -(2**27)), tf.float64)


def _exact_pow(x: Tensor, y: Tensor, exponent: Tensor, mantissa: Tensor) -> Tensor:
    """``exp(y * log(x))``, with nine more bits in the logarithm. Subtractions keep their order."""
    heads, rests = _logarithms()
    index = tf.round(mantissa * _GRID)
    knot, index = index / _GRID, tf.cast(index, tf.int32)
    # log(mantissa / knot) is 2 * atanh(ratio).
    gap, width = mantissa - knot, mantissa + knot
    ratio = gap / width
    first, square = _head(ratio), ratio * ratio
    second = (gap - first * (knot * 2) - first * gap) / width
    series = ratio * square * (square * (square / 7 + 1 / 5) + 1 / 3)
    head = _head(tf.math.log(x))
    rest = first * 2 - (head - (exponent * heads[-1] + tf.gather(heads, index)))
    rest += (second + series) * 2 + exponent * rests[-1] + tf.gather(rests, index)
    leading = _head(y)
    power = tf.exp(leading * head)
    return power + power * tf.math.expm1((y - leading) * head + y * rest)


def _opaque(value: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """``value`` plus a zero that depends on the operands, so that no rewrite of a graph matches."""
    if not value.dtype.is_floating:
        return value
    zero, minus_zero = (tf.constant(each, value.dtype.base_dtype) for each in (0.0, -0.0))
    is_nan = tf.math.is_nan(tf.stop_gradient(x) + tf.stop_gradient(y))
    return value + tf.where(is_nan, zero, minus_zero)


def divide(x: Tensor, y: Tensor) -> Tensor:
    """A graph multiplies by the reciprocal of a constant, and ``41 / 41`` is then below one."""
    if tf.executing_eagerly() or not (tf.is_tensor(x) and tf.is_tensor(y)):
        return x / y
    is_kept = x.shape == y.shape and tf.get_static_value(y) is None and not _compat.is_under_xla()
    return x / (y if is_kept else _opaque(y, x, y))


def _is_plain(x: Tensor, y: Tensor) -> bool:
    """Whether it is certain that the kernel is accurate."""
    base, exponent = tf.get_static_value(x), tf.get_static_value(y)
    is_low = exponent is not None and np.all(np.abs(exponent) <= _LARGEST_PLAIN_EXPONENT)
    return bool(is_low or (base is not None and np.all(base == 2)))


def pow(x: Tensor, y: Tensor) -> Tensor:
    """In float64, the kernel of TensorFlow 2.22 is off by ``y * log(mantissa) / 2`` times eps."""
    rough = tf.pow(x, y)
    if _compat.is_under_xla():  # It takes the logarithm of this for y * log(abs(x)), and loses NaN.
        return _opaque(rough, x, y)
    if rough.dtype != tf.float64 or _is_plain(x, y):
        return rough
    x, y, size = tf.abs(tf.stop_gradient(x)), tf.stop_gradient(y), tf.abs(tf.stop_gradient(rough))
    is_high = (tf.abs(y) > _LARGEST_PLAIN_EXPONENT) & tf.math.is_finite(y)
    applies = is_high & (size > 1e-290) & (size < 1.79e308)
    one = tf.ones((), tf.float64)
    x, y = tf.where(applies, x, one), tf.where(applies, y, one)
    exponent = tf.round(tf.math.log(x) / math.log(2))
    mantissa = x / tf.pow(one * 2, exponent)
    exact = _exact_pow(x, y, exponent, mantissa)
    applies &= tf.not_equal(mantissa, one)  # The kernel is exact at the powers of two.
    return _with_value(rough, tf.where(rough < 0, -exact, exact), applies)
