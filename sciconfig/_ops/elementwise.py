"""Elementwise formulas that several families of ops are made of."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of, promote, tensor


def select(condition: Tensor, x: Any, y: Any) -> Tensor:
    """``where``, for which one of the two may be a number."""
    if isinstance(x, (int, float)) and not isinstance(x, np.generic):
        return native.where(condition, constant(x, y), y)
    is_number = isinstance(y, (int, float)) and not isinstance(y, np.generic)
    return native.where(condition, x, constant(y, x) if is_number else y)


def indicator(condition: Tensor, like: Tensor) -> Tensor:
    """One where the condition holds and zero elsewhere, in the dtype of ``like``."""
    return tensor(condition, dtype_of(like))


def as_bool(data: Any) -> Tensor:
    """Whether each entry is other than zero."""
    x = tensor(data)
    return x if dtype_of(x) == "bool" else native.not_equal(x, constant(0, x))


def undefined_from(order: int, is_zero: Tensor, x: Tensor) -> Tensor:
    """Where ``x`` is zero: zero, with derivatives that are zero below ``order`` and then NaN.

    The first derivative of ``x`` must be zero there too. It meets the infinite one of a root.
    Elsewhere the result is one.
    """
    return native.pow(*promote((select(is_zero, x, 1), order - 0.5)))


def safe_power(x: Tensor, exponent: float) -> Tensor:
    """``x ** exponent`` for a magnitude or a sum of squares. Its first derivative at zero is zero.

    A higher one is NaN, unless the exponent is higher still. Zero would be a wrong number for a
    smooth function of it, such as the square of a norm.
    """
    is_zero = x <= 0
    result = select(is_zero, 1, x)
    if exponent != 1:
        result = (
            native.sqrt(result) if exponent == 0.5 else native.pow(*promote((result, exponent)))
        )
    if exponent > 0 and not native.is_tracked(x):
        return select(is_zero, 0, result)
    at_zero = undefined_from(max(math.ceil(exponent), 2), is_zero, x)
    return native.where(is_zero, at_zero if exponent > 0 else at_zero + math.inf, result)


def radius_as_divisor(radius: Tensor) -> Tensor:
    """For the derivative ``x / radius``. At zero it is one, and its own derivative is NaN."""
    is_zero = radius <= 0
    return native.where(is_zero, undefined_from(1, is_zero, radius) + 1, radius)


def squared_magnitude(x: Tensor) -> Tensor:
    """It is smooth at zero, which the square of ``abs`` is not."""
    if operands.is_complex(x):
        return native.square(native.real(x)) + native.square(native.imag(x))
    return native.square(x)
