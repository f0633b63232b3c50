"""Ops that act on each entry."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import SELU_ALPHA, SELU_SCALE, Tensor
from sciconfig._ops.derivatives import Adjoint, Pullback, Slopes, unbroadcast
from sciconfig._ops.native import native, transforms
from sciconfig._ops.operands import (
    Caller,
    Operand,
    complex_of,
    constant,
    dtype_of,
    first_tensor,
    inexact,
    is_complex,
    is_inexact,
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
                pass
        return call.careful(x)

    if doc is not None:
        op.__doc__ = doc
        row.spelt(f"backend.{name}", "A tensor of the same shape.")(op)


def choose(condition: Tensor, x: Any, y: Any) -> Tensor:
    """``where``, for which one of the two may be a number."""
    if isinstance(x, (int, float)) and not isinstance(x, np.generic):
        return native.where(condition, constant(x, y), y)
    is_number = isinstance(y, (int, float)) and not isinstance(y, np.generic)
    return native.where(condition, x, constant(y, x) if is_number else y)


def indicator(condition: Tensor, like: Tensor) -> Tensor:
    """One where the condition holds and zero elsewhere, in the dtype of ``like``."""
    return tensor(condition, dtype_of(like))


def _gaussian(x: Tensor, rate: float) -> Tensor:
    return native.exp(native.square(x) * -rate)


def _silu_slope(x: Tensor, y: Tensor) -> Tensor:
    s = native.sigmoid(x)
    return s + y * (1 - s)


def _gelu_slope(x: Tensor, y: Tensor) -> Tensor:
    below = native.erf(x * math.sqrt(0.5)) * 0.5 + 0.5
    return below + x * _gaussian(x, 0.5) * (1 / math.sqrt(2 * math.pi))


def _abs_slope(x: Tensor, y: Tensor) -> Tensor:
    if is_complex(x):
        return native.conj(x) * native.to_complex(1 / choose(y > 0, y, 1))
    return indicator(x > 0, x) - indicator(x < 0, x)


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
unary("abs", "The magnitude. The slope at zero is zero.", _abs_slope, dtypes="kept")
unary(
    "erf",
    "The error function.",
    lambda x, y: _gaussian(x, 1.0) * (2 / math.sqrt(math.pi)),
    reference="special.erf",
    takes="f",
)
unary(
    "lgamma",
    "The logarithm of the gamma function's magnitude.",
    lambda x, y: native.polygamma(x, 0),
    on="between_poles",
    reference="special.gammaln",
    takes="f",
)
Row("polygamma", "elementwise", derivative=Slopes(lambda x, y, n: native.polygamma(x, n + 1)))

# These four take complex tensors only, or give them. They are linear over the reals.
Row("conj", "linear", derivative=Adjoint(lambda g, x: native.conj(g)))
Row("real", "linear", derivative=Adjoint(lambda g, x: native.to_complex(g)))
Row("imag", "linear", derivative=Adjoint(lambda g, x: native.to_complex(g) * constant(1j, x)))
Row(
    "to_complex",
    "linear",
    derivative=Adjoint(lambda g, x: native.real(g)),
    default=lambda x: native.cast(x, complex_of(dtype_of(x))),
)

unary(
    "sigmoid",
    "``1 / (1 + exp(-x))``.",
    lambda x, y: y * (1 - y),
    reference="special.expit",
    takes="f",
)
unary(
    "softplus",
    "``log(1 + exp(x))``, without overflow.",
    lambda x, y: native.sigmoid(x),
    reference=lambda x: np.logaddexp(x, 0),
    takes="f",
)
unary(
    "silu", "``x * sigmoid(x)``.", _silu_slope, reference=lambda x: x * _special.expit(x), takes="f"
)
unary(
    "gelu",
    "``x`` times the normal distribution function: the exact form.",
    _gelu_slope,
    reference=lambda x: x * _special.ndtr(x),
    takes="f",
)
unary(
    "relu",
    "``x`` where it is positive, else zero. The slope at zero is zero.",
    lambda x, y: indicator(x > 0, x),
    dtypes="kept",
    reference=lambda x: np.maximum(x, 0),
    takes="biuf",
)
unary(
    "elu",
    "``x`` where it is positive, else ``exp(x) - 1``.",
    _unit_slope(1.0, 1.0),
    reference=_unit(1.0, 1.0),
    takes="f",
)
unary(
    "selu",
    "The scaled exponential linear unit.",
    _unit_slope(SELU_SCALE, SELU_ALPHA),
    reference=_unit(SELU_SCALE, SELU_ALPHA),
    takes="f",
)


def _is_zero(x: Tensor) -> Tensor:
    return native.abs(native.stop_gradient(x)) <= 0


def _slope_in_base(x: Tensor, y: Tensor, _: Tensor) -> Tensor:
    # Each derivative lowers a whole exponent by one. Once that is zero it stays there wherever
    # a negative power of x could overflow, since 0 * inf would be NaN.
    smallest = {"float16": 0.1, "float64": 1e-60, "complex128": 1e-60}.get(dtype_of(x), 1e-9)
    is_small = native.abs(native.stop_gradient(x)) < smallest
    return y * native.power(x, choose(is_small, choose(_is_zero(y), 0, y - 1), y - 1))


_POWER = Slopes(_slope_in_base, lambda x, y, z: z * native.log(choose(_is_zero(x), 1, x)))
# ``pow`` for exponents that may be whole. Every framework's own rule reaches 0 * inf at zero.
Row(
    "power",
    "elementwise",
    derivative=_POWER,
    default=lambda *xs: native.pow(*xs),
    always_ruled=True,
)


def raised(x: Operand, y: Operand, promoted: Function) -> Tensor:
    """``x ** y``, under a rule for the dtype of two operands."""
    is_number = type(y) in (int, float)
    if is_number and 0 <= y <= _LONGEST_PRODUCT and y == int(y):
        return native.integer_power(tensor(x) if type(y) is int else inexact(x), int(y))
    x, y = promoted((inexact(x) if type(y) is int and y < 0 else x, y))
    return native.pow(x, y) if is_number or not is_inexact(dtype_of(x)) else native.power(x, y)


@backend_op(
    _EACH,
    kind="elementwise",
    reference=lambda x, y: np.power(x, y),
    derivative=_POWER,
    cases=[
        given("positive row"),
        given("positive", y=0.1),
        given("positive", y=-2),
        given("with_zeros", y=5),
        given("with_zeros whole"),
    ],
)
def pow(x: Operand, y: Operand) -> Tensor:
    """``x`` to the power ``y``."""
    return raised(x, y, promote)


def _over_radius_squared(top: Tensor, y: Tensor, x: Tensor) -> Tensor:
    square = x * x + y * y
    return top / native.where(square > 0, square, native.ones_like(square))


@backend_op(
    _EACH,
    kind="elementwise",
    dtypes="inexact",
    reference="arctan2",
    takes="f",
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
    row = Row(
        name, "elementwise", derivative=Slopes(*slopes), cases=[given("matrix row")], takes="biuf"
    )
    call = Caller(row)
    row.spelt(f"backend.{name}", _EACH)(op)


_chooser("maximum", "larger", lambda x, y, z: _share(x, y, z), lambda x, y, z: _share(y, x, z))
_chooser("minimum", "smaller", lambda x, y, z: _share(y, x, z), lambda x, y, z: _share(x, y, z))


def condition_for(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """The condition of ``where`` as a tensor, on the device of the branches."""
    if type(condition) in tensor_types:
        return condition
    if type(condition) is bool:
        transforms().check_condition(condition)
    if not native.is_tensor(condition):
        return tensor(condition, "bool", first_tensor((x, y)))
    return tensor(condition)


@backend_op(
    _EACH,
    kind="linear",
    derivative=Pullback(
        None,
        lambda g, _, chosen, x, y: unbroadcast(choose(chosen, g, 0), x),
        lambda g, _, chosen, x, y: unbroadcast(choose(chosen, 0, g), y),
    ),
    deciding_operand=1,
    cases=[given("mask matrix row")],
)
def where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """``x`` where the condition holds, else ``y``.

    Args:
        condition: Booleans, or numbers that count as true unless they are zero.
        x: The entries to take where it holds.
        y: The entries to take elsewhere.
    """
    condition = tensor(condition_for(condition, x, y), "bool")
    return native.where(condition, *promote((x, y), condition))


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
