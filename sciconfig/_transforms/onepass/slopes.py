"""First and second derivatives of elementwise ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import elementwise
from sciconfig._ops.operands import native
from sciconfig._transforms.gradients import vjp
from sciconfig._transforms.onepass.terms import Term, spread, sum_of_squares


class Curve(NamedTuple):
    """The second derivative is ``bend * factor``, and times ``slope`` too if ``relative``."""

    slope: Term
    bend: Term
    factor: float = 1.0
    relative: bool = False


def _reciprocal(x: Tensor, y: Tensor) -> Curve:
    return Curve(-native.square(y), y, -2.0, True)


def _log(x: Tensor, y: Tensor) -> Curve:
    slope = 1 / x
    return Curve(slope, slope, -1.0, True)


def _erf(x: Tensor, y: Tensor) -> Curve:
    return Curve(native.exp(-native.square(x)) * (2 / math.sqrt(math.pi)), x, -2.0, True)


def _silu(x: Tensor, y: Tensor) -> Curve:
    s = native.sigmoid(x)
    rest = 1 - s
    return Curve(s + y * rest, rest * (s * 2 + y * (rest - s)))


def _gelu(x: Tensor, y: Tensor) -> Curve:
    square = native.square(x)
    density = native.exp(square * -0.5) * (1 / math.sqrt(2 * math.pi))
    slope = native.erf(x * math.sqrt(0.5)) * 0.5 + 0.5 + x * density
    return Curve(slope, density * (2 - square))


#: Each takes the operand and the result.
CURVES: dict[str, Callable[[Tensor, Tensor], Curve]] = {
    "tanh": lambda x, y: Curve(1 - sum_of_squares([y]), y, -2.0, True),
    "sigmoid": lambda x, y: Curve(y * (1 - y), 0.5 - y, 2.0, True),
    "sin": lambda x, y: Curve(native.cos(x), y, -1.0),
    "cos": lambda x, y: Curve(-native.sin(x), y, -1.0),
    "sinh": lambda x, y: Curve(native.cosh(x), y),
    "cosh": lambda x, y: Curve(native.sinh(x), y),
    "exp": lambda x, y: Curve(y, 1.0, 1.0, True),
    "sqrt": lambda x, y: Curve(0.5 / y, 1 / x, -0.5, True),
    "square": lambda x, y: Curve(x * 2, 2.0),
    "reciprocal": _reciprocal,
    "log": _log,
    "erf": _erf,
    "silu": _silu,
    "gelu": _gelu,
}


def power(x: Tensor, n: float) -> Curve:
    """Of ``x ** n``. Low whole powers are written out, since ``0 * 0 ** -1`` is not zero."""

    def raised(exponent: float) -> Tensor:
        if exponent == 0:
            return 1.0
        return x if exponent == 1 else elementwise.pow(x, exponent)

    if n in (0, 1):
        return Curve(float(n), None)
    return Curve(raised(n - 1) * n, raised(n - 2), n * (n - 1.0))


def partials(
    op: Callable[..., Tensor],
    values: Sequence[Tensor],
    varying: Sequence[int],
    result: Tensor,
) -> tuple[dict[int, Tensor], dict[tuple[int, int], Tensor]]:
    """The framework's own first and second derivatives of ``op`` in the varying operands."""
    values = [spread(v, result) if i in varying else v for i, v in enumerate(values)]

    def along(i: int, f: Callable[..., Tensor], at: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        y, pullback = vjp(lambda v: f(*at[:i], v, *at[i + 1 :]), at[i])
        return y, pullback(native.ones_like(y))

    def slope(i: int) -> Callable[..., Tensor]:
        return lambda *at: along(i, op, at)[1]

    first, second = {}, {}
    for i in varying:
        for j in varying:
            if i <= j:
                first[i], second[i, j] = along(j, slope(i), values)
    return first, second
