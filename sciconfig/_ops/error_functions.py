"""The values of the error functions, the normal distribution function, and their inverses."""

from __future__ import annotations

import math

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.piecewise import at_least, at_most, fitted, is_double, is_zero, magnitude

#: Beyond this, ``exp(-x * x / 2)`` is zero in every dtype.
_FAR = 40


def _erfcx(size: Tensor) -> Tensor:
    """``erfc(size) * exp(size ** 2)``, from zero up."""
    v = 4 / (size + 4)
    return fitted("erfcx", v) * v


def erfc(x: Tensor) -> Tensor:
    size = at_most(magnitude(x), _FAR)
    tail = native.exp(-(size * size)) * _erfcx(size)
    return native.where(x < 0, 2 - tail, tail)


def _normal_tail(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mass beyond ``abs(x)``, as ``exp(-x * x / 2)`` and the factor of that."""
    size = magnitude(x)
    decay = native.exp(native.square(at_most(size, _FAR)) * -0.5)
    return decay, _erfcx(size * math.sqrt(0.5)) * 0.5


def ndtr(x: Tensor) -> Tensor:
    decay, factor = _normal_tail(x)
    tail = decay * factor
    return native.where(x < 0, tail, 1 - tail)


def log_ndtr(x: Tensor) -> Tensor:
    (decay, factor), left = _normal_tail(x), at_most(x, 0)
    # The logarithm of the factor is below the rounding of the square long before it underflows.
    below = native.log(at_least(factor, 1e-30)) - native.square(left * 0.5) * 2
    return native.where(x < 0, below, native.log1p(-(decay * factor)))


def normal_ratio(x: Tensor, n: int) -> Tensor:
    """For ``n = 0``, the density over ``ndtr(x)``. Else the ratio of two moments below ``x``.

    The ratios obey ``r[n] = n / (r[n + 1] - x)``. The derivatives of ``log_ndtr`` are products of
    them, which do not cancel in the left tail.
    """
    near = at_least(x, -3) if n else at_least(x, -1e30)
    decay, factor = _normal_tail(near)
    density = select(near < 0, 1, decay) * (1 / math.sqrt(2 * math.pi))
    ratio = density / native.where(near < 0, factor, 1 - decay * factor)
    if not n:
        return native.where(x < -1e30, -x, ratio)
    ratio = ratio + near
    for k in range(1, n):
        ratio = k / ratio + near
    distance = -at_most(x, -3)
    far = native.zeros_like(x)
    for k in range(n + (36 if is_double(x) else 12), n - 1, -1):
        far = k / (distance + far)
    return native.where(x < -3, far, ratio)


def ratio_derivative(x: Tensor, y: Tensor, n: int) -> Tensor:
    following = native.normal_ratio(x, n + 1)
    if n:
        return y * (following - y)
    # Far to the left the product is nearly one, and its own derivative would cancel.
    return native.where(x < -3, ratio_derivative(x, following, 1) - 1, -(y * following))


def _inverse(y: Tensor, rest: Tensor) -> Tensor:
    """``erfinv(y)``, given ``rest = 1 - abs(y)`` with all its digits."""
    is_end = is_zero(rest)
    rest = select(rest < 0, math.nan, select(is_end, 1, rest))
    w = -native.log(rest * (2 - rest))
    root = native.sqrt(at_least(w, 7))
    tail = fitted("erfinv far", 1 / native.sqrt(root)) * root
    ratio = native.where(w < 7, fitted("erfinv near", at_most(w, 7)), tail)
    return select(is_end, math.inf, ratio) * y


def erfinv(x: Tensor) -> Tensor:
    return _inverse(x, 1 - magnitude(x))


def ndtri(p: Tensor) -> Tensor:
    return _inverse(p * 2 - 1, native.where(p < 0.5, p, 1 - p) * 2) * math.sqrt(2)
