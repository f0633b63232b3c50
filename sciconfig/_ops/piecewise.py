"""The parts that the special functions are made of.

Every piece of a function runs on all entries. So each gets an operand that is held within its own
range, where it cannot overflow or give NaN.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.fits import FITS
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function
from sciconfig._ops.operands import constant, dtype_of, tensor
from sciconfig._ops.scaling import at_least_single


def is_double(x: Tensor) -> bool:
    return dtype_of(x) == "float64"


def in_full_precision(function: Function, count: int = 1) -> Function:
    """``function``, whose first ``count`` arguments are computed with in 32 bits at least."""

    def widened(*arguments: Any) -> Tensor:
        y = native.fuse(function, *arguments[count:])(*map(at_least_single, arguments[:count]))
        return tensor(y, dtype_of(arguments[0]))

    return widened


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """By Horner's rule, from the highest power down. The degree is at least one."""
    total = x * coefficients[0] + coefficients[1]
    for term in coefficients[2:]:
        total = total * x + term
    return total


@cache
def _coefficients(text: str) -> list[float]:
    return [float(word) for word in text.split()]


def fitted(name: str, x: Tensor) -> Tensor:
    """A polynomial of ``fits.py``, of the degree that the dtype needs."""
    centre, single, double = FITS[name]
    return polynomial(x - centre, _coefficients(double if is_double(x) else single))


def at_most(x: Tensor, limit: float) -> Tensor:
    return select(x > limit, limit, x)


def at_least(x: Tensor, limit: float) -> Tensor:
    return select(x < limit, limit, x)


def negated(is_negated: Tensor, x: Tensor) -> Tensor:
    return native.where(is_negated, -x, x)


def magnitude(x: Tensor) -> Tensor:
    """``abs`` for a function that is smooth at zero. Its derivative there is one."""
    return negated(x < 0, x)


def is_zero(x: Tensor) -> Tensor:
    return native.equal(x, constant(0, x))


def fraction(x: Tensor) -> Tensor:
    """The signed distance from the nearest whole number, which is exact. It is zero at infinity."""
    x = select(native.isinf(x), 0, x)
    return x - native.round(x)


def half_turns(x: Tensor) -> tuple[Tensor, Tensor]:
    """An angle within ``pi / 2`` and a sign: ``sin(pi * x)`` is ``sin(angle) * sign``."""
    rest = fraction(x)
    return rest * math.pi, 1 - native.abs(fraction(native.stop_gradient(x - rest) * 0.5)) * 4


def sin_pi(x: Tensor) -> Tensor:
    angle, sign = half_turns(x)
    return native.sin(angle) * sign
