"""The draws that have numbers alone for parameters, in portable ops.

Each takes a key, a row of counters, a dtype and its parameters, and gives a row. The kernel in
``_cgen/threefry.c`` has a case for each.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of
from sciconfig.random import _integers, _normal, _rounding
from sciconfig.random._threefry import (
    derived_keys,
    low_bits,
    random_bits,
    rotate_left,
    shift_left,
    shift_right,
    words,
)

#: JAX's 16-bit floats take their few bits from the bottom of a word. A rotation by so many places
#: puts those first in a float32, and the other bits refine them.
ROTATIONS = {"float16": 16, "bfloat16": 24}


def working_dtype(dtype: str) -> str:
    return "float32" if dtype in ROTATIONS else dtype


def keys(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    return derived_keys(key, constant(0, key), places)


def folded(key: Tensor, places: Tensor, dtype: str, high: Tensor, low: Tensor) -> Tensor:
    return derived_keys(key, high, places + low)


def fractions(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    """Multiples of the dtype's epsilon, from 0 below 1."""
    if dtype == "float64":
        x0, x1 = words(key, places)
        low = native.bitwise_or(shift_left(low_bits(x0, 6), 20), shift_right(x1, 12))
        return (
            native.cast(shift_right(x0, 6), dtype) * 2.0**-26 + native.cast(low, dtype) * 2.0**-52
        )
    bits = random_bits(key, places)
    bits = rotate_left(bits, ROTATIONS[dtype]) if dtype in ROTATIONS else bits
    return native.cast(shift_right(bits, 9), "float32") * 2.0**-23


def uniform(key: Tensor, places: Tensor, dtype: str, low: Tensor, span: Tensor) -> Tensor:
    return _rounding.multiply_add(fractions(key, places, dtype), span, low)


def plain_uniform(key: Tensor, places: Tensor, dtype: str, low: Tensor, span: Tensor) -> Tensor:
    """For bounds with which the product or the sum is exact."""
    return fractions(key, places, dtype) * span + low


def normal(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    x = fractions(key, places, dtype) * 2.0
    return quantiles(x - constant(1 - np.finfo(dtype_of(x)).epsneg, x))


def quantiles(x: Tensor, erfinv: Callable[[Tensor], Tensor] = _normal.erfinv) -> Tensor:
    """Those of the normal distribution, for probabilities that are spread from -1 to 1."""
    return erfinv(x) * constant(math.sqrt(2), x)


def clip(x: Tensor, least: Tensor, most: Tensor) -> Tensor:
    return native.where(x < least, least, native.where(x > most, most, x))


def inside_one(x: Tensor) -> Tensor:
    most = constant(1 - np.finfo(dtype_of(x)).epsneg, x)
    return clip(x, -most, most)


def truncated_normal(
    key: Tensor, places: Tensor, dtype: str, low: Tensor, span: Tensor, least: Tensor, most: Tensor
) -> Tensor:
    return clip(quantiles(inside_one(uniform(key, places, dtype, low, span))), least, most)


def exponential(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    x = fractions(key, places, dtype)
    return native.abs(native.log(constant(1, x) - x))


def gumbel(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    x = fractions(key, places, dtype)
    x = select(x > constant(0, x), x, float(np.finfo(dtype_of(x)).tiny))
    return -native.log(-native.log(x))


def bernoulli(key: Tensor, places: Tensor, dtype: str, p: Tensor) -> Tensor:
    return fractions(key, places, dtype) < p


def signs(key: Tensor, places: Tensor, dtype: str) -> Tensor:
    x = fractions(key, places, dtype)
    return select(x < constant(0.5, x), 1, constant(-1, x))


def integers(key: Tensor, places: Tensor, dtype: str, low: Tensor, span: Tensor) -> Tensor:
    return _integers.in_range(key, places, low, span, True)


def narrow_integers(key: Tensor, places: Tensor, dtype: str, low: Tensor, span: Tensor) -> Tensor:
    """For a span of at most half a word."""
    return _integers.in_range(key, places, low, span, False)


#: For each sampler, its case in the kernel.
CASES: dict[Callable[..., Tensor], str] = {
    keys: "KEYS",
    folded: "KEYS",
    random_bits: "BITS",
    fractions: "FRACTIONS",
    uniform: "UNIFORM",
    plain_uniform: "UNIFORM",
    normal: "NORMAL",
    truncated_normal: "TRUNCATED_NORMAL",
    exponential: "EXPONENTIAL",
    gumbel: "GUMBEL",
    bernoulli: "BERNOULLI",
    signs: "SIGNS",
    integers: "INTEGERS",
    narrow_integers: "INTEGERS",
}
