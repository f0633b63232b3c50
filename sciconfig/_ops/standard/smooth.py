"""The transcendental functions, and the parts of a complex number."""

from __future__ import annotations

import math
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Slopes
from sciconfig._ops.elementwise import choose
from sciconfig._ops.native import native
from sciconfig._ops.row import ROWS, Function, given
from sciconfig._ops.standard.entrywise import of_one, of_two, row_of

for _name in "sin cos sinh cosh tanh exp log sqrt square abs".split():
    _doc = str(ROWS[_name].spellings[f"backend.{_name}"].function.__doc__).partition("\n")[0]
    of_one(ROWS[_name], _doc, __name__, [given("complex")], None)
of_one(
    ROWS["expm1"],
    "``exp(x) - 1``, exact near zero.",
    __name__,
    [given("with_zeros"), given("complex")],
    None,
)


def _function(name: str, doc: str, on: str, slope: Function, default: Function) -> None:
    row = row_of(
        name,
        dtypes="inexact",
        reference=name.replace("a", "arc", 1) if name[0] == "a" else name,
        derivative=Slopes(slope),
        default=default,
    )
    of_one(row, doc, __name__, [given(on), given("complex")], None)


def _cosine(x: Tensor) -> Tensor:
    """Of the angle whose sine is ``x``."""
    return native.sqrt((1 - x) * (1 + x))


def _asinh(x: Tensor) -> Tensor:
    size = native.where(x < 0, -x, x)
    y = native.log1p(size + x * x / (1 + native.sqrt(1 + x * x)))
    return native.where(x < 0, -y, y)


def _log1p(x: Tensor) -> Tensor:
    near = native.stop_gradient(choose(native.abs(x) < 0.5, x, 0))
    return native.log(1 + x) - ((1 + near) - 1 - near) / (1 + near)


_function(
    "tan", "The tangent.", "small", lambda x, y: 1 + y * y, lambda x: native.sin(x) / native.cos(x)
)
_function(
    "asin",
    "The inverse sine.",
    "small",
    lambda x, y: 1 / _cosine(x),
    lambda x: native.atan2(x, _cosine(x)),
)
_function(
    "acos",
    "The inverse cosine.",
    "small",
    lambda x, y: -1 / _cosine(x),
    lambda x: native.atan2(_cosine(x), x),
)
_function(
    "atan",
    "The inverse tangent.",
    "small",
    lambda x, y: 1 / (1 + x * x),
    lambda x: native.atan2(x, native.ones_like(x)),
)
_function(
    "asinh",
    "The inverse hyperbolic sine.",
    "small",
    lambda x, y: 1 / native.sqrt(1 + x * x),
    _asinh,
)
_function(
    "acosh",
    "The inverse hyperbolic cosine.",
    "large",
    lambda x, y: 1 / (native.sqrt(x - 1) * native.sqrt(x + 1)),
    lambda x: native.log(x + native.sqrt(x - 1) * native.sqrt(x + 1)),
)
_function(
    "atanh",
    "The inverse hyperbolic tangent.",
    "small",
    lambda x, y: 1 / ((1 - x) * (1 + x)),
    lambda x: (native.log1p(x) - native.log1p(-x)) * 0.5,
)
_function("log1p", "``log(1 + x)``, exact near zero.", "small", lambda x, y: 1 / (1 + x), _log1p)


def _logarithm(base: int) -> None:
    factor = math.log(base)
    _function(
        f"log{base}",
        f"The logarithm to base {base}.",
        "positive",
        lambda x, y: 1 / (x * factor),
        lambda x: native.log(x) / factor,
    )


_logarithm(2)
_logarithm(10)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    first, second = native.abs(native.stop_gradient(x)), native.abs(native.stop_gradient(y))
    larger = native.where(first > second, first, second)
    scale = choose(larger > 0, larger, 1)  # The squares themselves could overflow or vanish.
    found = scale * native.sqrt(native.square(x / scale) + native.square(y / scale))
    return choose(first >= math.inf, math.inf, choose(second >= math.inf, math.inf, found))


def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    larger, smaller = native.where(x > y, x, y), native.where(x > y, y, x)
    # Two equal infinities have no difference.
    gap = choose(smaller >= math.inf, 0, choose(larger <= -math.inf, smaller, smaller - larger))
    return larger + native.log1p(native.exp(gap))


def _pair(name: str, doc: str, on: str, default: Function, *slopes: Function) -> None:
    row = row_of(name, dtypes="inexact", takes="f", derivative=Slopes(*slopes), default=default)
    of_two(row, doc, __name__, [given(on)], None)


_pair(
    "hypot",
    "``sqrt(x1 ** 2 + x2 ** 2)``, without overflow. The slope at the origin is zero.",
    "with_zeros row",
    _hypot,
    lambda x, y, z: x / choose(z > 0, z, 1),
    lambda x, y, z: y / choose(z > 0, z, 1),
)
_pair(
    "logaddexp",
    "``log(exp(x1) + exp(x2))``, without overflow.",
    "with_zeros zeros",
    _logaddexp,
    lambda x, y, z: native.exp(x - z),
    lambda x, y, z: native.exp(y - z),
)
of_two(ROWS["atan2"], "The angle of the point ``(x2, x1)``.", __name__, [given("small row")], None)


def _same(x: Any) -> Any:
    return x


_PARTS = [given("complex"), given("matrix")]
of_one(ROWS["real"], "The real part.", __name__, _PARTS, {"biuf": _same})
of_one(
    ROWS["imag"], "The imaginary part.", __name__, _PARTS, {"biuf": lambda x: native.zeros_like(x)}
)
of_one(ROWS["conj"], "The complex conjugate.", __name__, _PARTS, {"biuf": _same})
