"""Ops that act on each entry."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import SELU_ALPHA, SELU_SCALE, Tensor
from sciconfig._ops.derivatives import Pullback, Slopes, unbroadcast
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    Caller,
    Operand,
    dtype_of,
    inexact,
    promote,
    tensor,
    tensor_types,
)
from sciconfig._ops.row import DtypeRule, Function, Row, backend_op, given
from sciconfig._util.imports import LateModule

_special = LateModule("scipy.special")
#: Whole exponents up to this are multiplied out.
_LONGEST_PRODUCT = 32
_EACH = "A tensor of the operands' broadcast shape."


def unary(
    name: str,
    doc: str | None,
    slope: Function,
    on: str = "matrix",
    dtypes: DtypeRule = "inexact",
    **facts: Any,
) -> None:
    """A row of one operand, tested ``on`` that sample. With no ``doc`` it is only a primitive."""
    row = Row(name, "elementwise", dtypes, derivative=Slopes(slope), cases=[given(on)], **facts)
    call = Caller(row)

    def op(x: Operand) -> Tensor:
        if type(x) in tensor_types:
            try:
                return call.quick(x)
            except Exception:
                if not call.needs_conversion(x):
                    raise
        return call.careful(x)

    if doc is not None:
        op.__doc__ = doc
        row.spelt(f"backend.{name}", "A tensor of the same shape.")(op)


def indicator(condition: Tensor, like: Tensor) -> Tensor:
    """One where the condition holds and zero elsewhere, in the dtype of ``like``."""
    return native.cast(condition, dtype_of(like))


def _gaussian(x: Tensor, rate: float) -> Tensor:
    return native.exp(native.square(x) * -rate)


def _silu_slope(x: Tensor, y: Tensor) -> Tensor:
    s = native.sigmoid(x)
    return s + y * (1 - s)


def _gelu_slope(x: Tensor, y: Tensor) -> Tensor:
    below = native.erf(x * math.sqrt(0.5)) * 0.5 + 0.5
    return below + x * _gaussian(x, 0.5) * (1 / math.sqrt(2 * math.pi))


def _unit_slope(scale: float, alpha: float) -> Function:
    return lambda x, y: native.where(x > 0, native.ones_like(y) * scale, y + scale * alpha)


def _unit(scale: float, alpha: float) -> Function:
    return lambda x: scale * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


unary("sin", "The sine.", lambda x, y: native.cos(x))
unary("cos", "The cosine.", lambda x, y: -native.sin(x))
unary("sinh", "The hyperbolic sine.", lambda x, y: native.cosh(x))
unary("cosh", "The hyperbolic cosine.", lambda x, y: native.sinh(x))
unary("tanh", "The hyperbolic tangent.", lambda x, y: 1 - y * y)
unary("exp", "The exponential.", lambda x, y: y)
unary("expm1", None, lambda x, y: native.exp(x))
unary("log", "The natural logarithm.", lambda x, y: 1 / x, on="positive")
unary("sqrt", "The square root.", lambda x, y: 0.5 / y, on="positive")
unary("square", "``x * x``.", lambda x, y: x * 2, dtypes="kept")
unary(
    "abs",
    "The magnitude. The slope at zero is zero.",
    lambda x, y: indicator(x > 0, x) - indicator(x < 0, x),
    dtypes="kept",
)
unary(
    "erf",
    "The error function.",
    lambda x, y: _gaussian(x, 1.0) * (2 / math.sqrt(math.pi)),
    reference="special.erf",
)
unary(
    "lgamma",
    "The logarithm of the gamma function's magnitude.",
    lambda x, y: native.polygamma(x, 0),
    on="between_poles",
    reference="special.gammaln",
)
Row("polygamma", "elementwise", derivative=Slopes(lambda x, y, n: native.polygamma(x, n + 1)))
Row("conj", default=lambda x: x.conjugate())

unary("sigmoid", "``1 / (1 + exp(-x))``.", lambda x, y: y * (1 - y), reference="special.expit")
unary(
    "softplus",
    "``log(1 + exp(x))``, without overflow.",
    lambda x, y: native.sigmoid(x),
    reference=lambda x: np.logaddexp(x, 0),
)
unary("silu", "``x * sigmoid(x)``.", _silu_slope, reference=lambda x: x * _special.expit(x))
unary(
    "gelu",
    "``x`` times the normal distribution function: the exact form.",
    _gelu_slope,
    reference=lambda x: x * _special.ndtr(x),
)
unary(
    "relu",
    "``x`` where it is positive, else zero. The slope at zero is zero.",
    lambda x, y: indicator(x > 0, x),
    dtypes="kept",
    reference=lambda x: np.maximum(x, 0),
)
unary(
    "elu",
    "``x`` where it is positive, else ``exp(x) - 1``.",
    _unit_slope(1.0, 1.0),
    reference=_unit(1.0, 1.0),
)
unary(
    "selu",
    "The scaled exponential linear unit.",
    _unit_slope(SELU_SCALE, SELU_ALPHA),
    reference=_unit(SELU_SCALE, SELU_ALPHA),
)


@backend_op(
    _EACH,
    kind="elementwise",
    reference=lambda x, y: np.power(x, y),
    cases=[
        given("positive row"),
        given("positive", y=0.1),
        given("positive", y=-2),
        given("with_zeros", y=5),
    ],
)
def pow(x: Operand, y: Operand) -> Tensor:
    """``x`` to the power ``y``."""
    if type(y) in (int, float) and 0 <= y <= _LONGEST_PRODUCT and y == int(y):
        return native.integer_power(tensor(x) if type(y) is int else inexact(x), int(y))
    if type(y) is int and y < 0:
        x = inexact(x)
    return native.pow(*promote((x, y)))


def _over_radius_squared(top: Tensor, y: Tensor, x: Tensor) -> Tensor:
    square = x * x + y * y
    return top / native.where(square > 0, square, native.ones_like(square))


@backend_op(
    _EACH,
    kind="elementwise",
    dtypes="inexact",
    reference="arctan2",
    derivative=Slopes(
        lambda y, x, _: _over_radius_squared(x, y, x),
        lambda y, x, _: _over_radius_squared(-y, y, x),
    ),
    cases=[given("matrix row")],
)
def atan2(y: Operand, x: Operand) -> Tensor:
    """The angle of the point ``(x, y)``."""
    return native.atan2(*map(inexact, promote((y, x))))


def _share(ahead: Tensor, behind: Tensor, like: Tensor) -> Tensor:
    """One for the chosen operand, and a half for each of two equal ones."""
    return (indicator(ahead > behind, like) + indicator(ahead >= behind, like)) * 0.5


def _chooser(name: str, which: str, *slopes: Function) -> None:
    def op(x: Operand, y: Operand) -> Tensor:
        if type(x) not in tensor_types or type(y) not in tensor_types or x.dtype != y.dtype:
            x, y = promote((x, y))
        return call.primitive(x, y)

    op.__doc__ = f"The {which} of each pair. Equal operands share the gradient evenly."
    row = Row(name, "elementwise", derivative=Slopes(*slopes), cases=[given("matrix row")])
    call = Caller(row)
    row.spelt(f"backend.{name}", _EACH)(op)


_chooser("maximum", "larger", lambda x, y, z: _share(x, y, z), lambda x, y, z: _share(y, x, z))
_chooser("minimum", "smaller", lambda x, y, z: _share(y, x, z), lambda x, y, z: _share(x, y, z))


def _zero(like: Tensor) -> Tensor:
    return native.zeros((), dtype_of(like))


@backend_op(
    _EACH,
    kind="linear",
    derivative=Pullback(
        None,
        lambda g, _, chosen, x, y: unbroadcast(native.where(chosen, g, _zero(g)), x),
        lambda g, _, chosen, x, y: unbroadcast(native.where(chosen, _zero(g), g), y),
    ),
    cases=[given("mask matrix row")],
)
def where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """``x`` where the condition holds, else ``y``.

    Args:
        condition: Booleans, or numbers that count as true unless they are zero.
        x: The entries to take where it holds.
        y: The entries to take elsewhere.
    """
    return native.where(tensor(condition, "bool"), *promote((x, y)))


@backend_op(
    _EACH,
    kind="elementwise",
    reference=lambda x, min, max: np.clip(x, min, max),
    cases=[given("matrix", min=-0.7, max=0.9), given("matrix floor ceiling")],
)
def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """``x`` held between two bounds. The slope at a bound is one.

    Args:
        x: The entries to hold.
        min: The lower bound, or None for no bound.
        max: The upper bound, or None for no bound.
    """
    x, *bounds = promote([x, *(bound for bound in (min, max) if bound is not None)])
    if min is not None:
        x = native.where(x < bounds[0], bounds[0], x)
    if max is not None:
        x = native.where(x > bounds[-1], bounds[-1], x)
    return x
