"""Random integers in a range, by unsigned arithmetic on int32 or int64 tensors."""

from __future__ import annotations

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of
from sciconfig.random._threefry import derived_keys, low_bits, random_bits, shift_right, width


def signed_order(x: Tensor) -> Tensor:
    """Integers whose order is that of the unsigned ``x``."""
    return native.bitwise_xor(x, constant(-(2 ** (width(x) - 1)), x))


def is_below(x: Tensor, y: Tensor) -> Tensor:
    return signed_order(x) < signed_order(y)


def _remainder(x: Tensor, span: Tensor) -> Tensor:
    """A span of zero stands for the whole range."""
    is_ordinary, half = span > constant(0, span), shift_right(x, 1)
    half = native.where(is_ordinary, native.remainder(half, select(is_ordinary, span, 1)), half)
    rest = half + half + low_bits(x, 1)
    return native.where(is_below(rest, span), rest, rest - span)


def _high_product(x: Tensor, y: Tensor) -> Tensor:
    """The upper word of ``x * y``."""
    half = width(x) // 2
    (x0, x1), (y0, y1) = ((low_bits(z, half), shift_right(z, half)) for z in (x, y))
    first = x1 * y0 + shift_right(x0 * y0, half)
    second = x0 * y1 + low_bits(first, half)
    return x1 * y1 + shift_right(first, half) + shift_right(second, half)


def in_range(key: Tensor, places: Tensor, low: Tensor, span: Tensor, may_be_wide: bool) -> Tensor:
    """Integers from ``low`` below ``low + span``.

    JAX takes two words modulo the span, but only one if the span is wider than half a word. That
    favours the small values, so a word in the last, partial run of the span is drawn again.
    """
    keys = derived_keys(key, constant(0, key), native.table(np.arange, (3,), "int32", key))
    first, second = (random_bits(keys[i], places, dtype_of(span)) for i in (0, 1))
    root = _remainder(native.reshape(constant(2 ** (width(span) // 2), span), (1,)), span)
    rest = _remainder(second, span)
    offset = _remainder(_remainder(first, span) * _remainder(root * root, span) + rest, span)
    if may_be_wide:
        is_wide = is_below(constant(2 ** (width(span) // 2), span), span)
        is_partial = native.logical_and(is_wide, is_below(constant(0, span) - span, second - rest))
        fraction = _high_product(random_bits(keys[2], places, dtype_of(span)), span)
        carry = indicator(is_below(first * span + fraction, fraction), span)
        offset = native.where(is_partial, _high_product(first, span) + carry, offset)
    return low + offset
