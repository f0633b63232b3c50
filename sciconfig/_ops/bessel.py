"""The values of the Bessel functions of orders zero and one, and parts of their derivatives."""

from __future__ import annotations

import math

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.piecewise import (
    at_least,
    at_most,
    fitted,
    is_double,
    is_zero,
    magnitude,
    negated,
    polynomial,
)

#: Where the fits near zero end, for the ordinary functions and the modified ones.
_NEAR, _NEAR_MODIFIED = 5, 8


def _near(kind: str, size: Tensor, n: int) -> Tensor:
    found = fitted(f"{kind}{n} near", size * size)
    return found * size if n else found


def _far(size: Tensor, n: int, is_second_kind: bool) -> Tensor:
    """Hankel's form. Taking ``pi / 4`` from a large operand would round its phase."""
    size = at_least(size, _NEAR)
    inverse, angle = 1 / size, select(size >= math.inf, 0, size)
    sine, cosine = native.sin(angle), native.cos(angle)
    first, second = cosine + sine, sine - cosine
    for _ in range(n + is_second_kind):  # Each is a quarter of a turn later.
        first, second = second, -first
    square = inverse * inverse
    found = fitted(f"p{n} far", square) * first - fitted(f"q{n} far", square) * inverse * second
    return found / native.sqrt(size)


def first_kind(x: Tensor, n: int) -> Tensor:
    size = magnitude(x)
    found = native.where(size > _NEAR, _far(size, n, False), _near("j", at_most(size, _NEAR), n))
    return negated(x < 0, found) if n else found


def second_kind(x: Tensor, n: int) -> Tensor:
    size = select(x < 0, math.nan, select(is_zero(x), 1, at_most(x, _NEAR)))
    singular = native.log(size) * _near("j", size, n)
    near = _near("y", size, n) + (singular - 1 / size if n else singular) * (2 / math.pi)
    return select(is_zero(x), -math.inf, native.where(x > _NEAR, _far(x, n, True), near))


def modified(x: Tensor, n: int, is_scaled: bool) -> Tensor:
    size = magnitude(x) if is_scaled else at_most(magnitude(x), 1000)
    small, large = at_most(size, _NEAR_MODIFIED), at_least(size, _NEAR_MODIFIED)
    near, far = _near("i", small, n), fitted(f"i{n} far", 1 / large) / native.sqrt(large)
    if is_scaled:
        near = near * native.exp(-small)
    else:
        root = native.exp(large * 0.5)  # The whole exponential overflows before the result does.
        far = far * root * root
    found = native.where(size > _NEAR_MODIFIED, far, near)
    return negated(x < 0, found) if n else found


def over_operand(x: Tensor, y: Tensor, sign: int) -> Tensor:
    """``y / x``, smooth at zero. ``y`` is ``i1(x)``, or for a negative sign ``j1(x)``."""
    is_near = native.abs(native.stop_gradient(x)) < 1
    terms = [(sign / 4) ** k / (2 * math.factorial(k) * math.factorial(k + 1)) for k in range(9)]
    near = polynomial(native.square(select(is_near, x, 0)), terms[::-1])
    return native.where(is_near, near, select(native.isinf(y), 0, y) / select(is_near, 1, x))


def scaled_derivative(x: Tensor, n: int, order: int) -> Tensor:
    """A derivative of ``i0e`` or ``i1e``. Their differences would cancel far from zero.

    Near zero it is the trapezoidal rule on ``exp(x * (cos(t) - 1)) * cos(n * t)`` over half a turn,
    and far from it the asymptotic series. Both are differentiated term by term.
    """
    size, (edge, steps) = magnitude(x), (22, 22) if is_double(x) else (12, 12)
    small, inverse = at_most(size, edge), 1 / at_least(size, edge)
    near, at_zero = native.zeros_like(x), 0.0
    for j in range(steps + order):
        cosine = math.cos(math.pi * (j + 0.5) / (steps + order))
        weight = cosine**n / (steps + order)
        near = near + native.exp(small * (cosine - 1)) * (weight * (cosine - 1) ** order)
        at_zero += weight * cosine**order  # There abs(x) counts as a constant.
    terms, term = [], 1 / math.sqrt(2 * math.pi)
    for k in range(steps):
        terms.append(term * math.prod(-k - 0.5 - i for i in range(order)))
        term *= ((2 * k + 1) ** 2 - 4 * n) / (8 * (k + 1))
    far = polynomial(inverse, terms[::-1]) * native.sqrt(inverse)
    found = native.where(size > edge, far * native.integer_power(inverse, order), near)
    if (n + order) % 2:
        return select(is_zero(x), 0, negated(x < 0, found))
    return select(is_zero(x), at_zero, found)
