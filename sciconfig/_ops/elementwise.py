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


def safe_power(x: Tensor, exponent: float) -> Tensor:
    """``x ** exponent`` for ``x >= 0``, with derivative zero where the true one is not finite."""
    zero = x <= 0
    x = native.where(zero, native.ones_like(x), x)
    result = native.sqrt(x) if exponent == 0.5 else native.pow(*promote((x, exponent)))
    return native.where(zero, operands.constant(0 if exponent > 0 else math.inf, x), result)


def squared_magnitude(x: Tensor) -> Tensor:
    """It is smooth at zero, which the square of ``abs`` is not."""
    if operands.is_complex(x):
        return native.square(native.real(x)) + native.square(native.imag(x))
    return native.square(x)
