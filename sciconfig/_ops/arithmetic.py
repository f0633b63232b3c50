"""Arithmetic, signs and rounding."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import ElementwiseRule
from sciconfig._ops.dispatch import Elementwise
from sciconfig._ops.elementwise import indicator, radius_as_divisor, select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function, OpDef, case, define
from sciconfig._ops.operands import (
    Operand,
    checked_operand,
    constant,
    dtype_of,
    first_tensor,
    inexact,
    is_complex,
    kind_of,
    promote,
    tensor,
)
from sciconfig._ops.piecewise import polynomial
from sciconfig._ops.value_checks import raise_or_mark
from sciconfig.errors import InvalidValueError

#: Whole exponents up to this are multiplied out.
_LONGEST_PRODUCT = 32
#: Each factor adds a rounding, which shows beside the real power function.
_LONGEST_REAL_PRODUCT = 10
_BROADCAST = "A tensor of the operands' broadcast shape."

_of_one = Elementwise(__name__, takes="iufc", samples="matrix, complex")
_of_two = Elementwise(__name__, takes="iufc", samples="with_zeros row, complex complex_row")
_of_reals = Elementwise(__name__, samples="matrix row")


def _abs_derivative(x: Tensor, y: Tensor) -> Tensor:
    if is_complex(x):
        return native.conj(x) * native.to_complex(1 / radius_as_divisor(y))
    return indicator(x > 0, x) - indicator(x < 0, x)


_of_two.binary("add", "``x1 + x2``.", lambda *_: 1.0, lambda *_: 1.0, default=operator.add)
_of_two.binary("subtract", "``x1 - x2``.", lambda *_: 1.0, lambda *_: -1.0, default=operator.sub)
_of_two.binary(
    "multiply", "``x1 * x2``.", lambda x, y, z: y, lambda x, y, z: x, default=operator.mul
)
_of_two.binary(
    "divide",
    "``x1 / x2``. Integers take the default float.",
    lambda x, y, z: 1 / y,
    lambda x, y, z: native.divide(-z, y),  # The square of y could overflow or vanish.
    default=operator.truediv,
    takes="fc",
)
_of_one.unary("negative", "``-x``.", lambda *_: -1.0, default=operator.neg)
_of_one.unary("positive", "``+x``: a copy.", lambda *_: 1.0, default=lambda x: native.copy(x))
_of_one.unary(
    "reciprocal",
    "``1 / x``.",
    lambda x, y: -y * y,
    default=lambda x: native.divide(constant(1, x), x),
    takes="fc",
)
_of_one.unary("square", "``x * x``.", lambda x, y: x * 2, takes="biufc")
_of_one.unary(
    "abs", "The magnitude. The derivative at zero is zero.", _abs_derivative, takes="biufc"
)


def _is_zero(x: Tensor) -> Tensor:
    return native.abs(native.stop_gradient(x)) <= 0


def _power_derivative(x: Tensor, y: Tensor, by_base: int = 0, by_exponent: int = 0) -> Tensor:
    """Of ``x ** y``, at any order: ``x ** (y - by_base)`` times a polynomial in ``log(x)``."""
    if not by_base and not by_exponent:
        return native.pow(x, y)
    terms: list[Tensor] = [1, *[0] * by_exponent]  # The highest power of the logarithm is first.
    for k in range(by_base):
        lowered = [terms[i] * (by_exponent - i) for i in range(by_exponent)]
        terms = [(y - k) * term + more for term, more in zip(terms, [0, *lowered])]
    if not by_exponent:
        return terms[0] * native.pow(select(_is_zero(terms[0]), 1, x), y - by_base)
    power = native.pow(x, y - by_base)
    return power * polynomial(native.log(select(_is_zero(power), 1, x)), terms)


class _PowerRule(ElementwiseRule):
    def product(self, g: Tensor, derivative: Any, position: int, parameters: Sequence[Any]) -> Any:
        # A derivative by the exponent may not be finite where those by the base are.
        if (position or any(parameters[1:])) and not is_complex(g):
            return native.multiply_if_used(derivative, g)
        return g * derivative


# A derivative times a cotangent. A backend that gives unused results a cotangent of zeros may
# have the product be zero there, whatever the derivative.
OpDef("multiply_if_used", default=operator.mul)
_POWER = _PowerRule(
    lambda x, y, _, i=0, j=0: native.power(x, y, i + 1, j),
    lambda x, y, _, i=0, j=0: native.power(x, y, i, j + 1),
)
# ``pow`` for exponents that may be whole. Every framework's own rule reaches 0 * inf at zero, or
# avoids it by a choice that makes the mixed derivatives wrong.
OpDef("power", "elementwise", _POWER, default=_power_derivative, always_uses_rule=True)


@define(
    case("with_zeros", np.arange(3)),
    case("complex complex_row"),
    case("complex", 0.3),
    case("complex", 3),
    kind="elementwise",
    derivative=_POWER,
    returns=_BROADCAST,
    reference="power",
)
def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 ** x2``. For whole exponents, every derivative at zero is exact."""
    is_number = type(x2) in (int, float)
    if is_number:
        x1 = tensor(x1) if type(x2) is int and x2 >= 0 else inexact(x1)
        if 0 <= x2 <= _LONGEST_PRODUCT and x2 == int(x2) and kind_of(dtype_of(x1)) not in "iu":
            if x2 > _LONGEST_REAL_PRODUCT and kind_of(dtype_of(x1)) == "f":
                return native.power(x1, constant(x2, x1))
            return native.integer_power(x1, int(x2))
    x, y = promote((x1, x2))
    kind = kind_of(dtype_of(checked_operand("pow", x, "iufc")))
    if is_number or kind == "u":
        return native.pow(x, y)
    if kind != "i":
        return native.power(x, y)
    error = InvalidValueError("pow cannot raise integers to a negative integer. Convert to floats.")
    is_invalid = native.less(y, constant(0, y))
    return raise_or_mark(is_invalid, native.pow(x, select(is_invalid, 0, y)), lambda: error)


def _integer_division(name: str) -> Function:
    """For integers. Processors end the process at a division by zero, or one that overflows."""

    def divide(x: Tensor, y: Tensor) -> Tensor:
        is_zero, is_signed = native.equal(y, constant(0, y)), kind_of(dtype_of(y)) == "i"
        if is_signed:
            is_minus_one = native.equal(y, constant(-1, y))
            x, y = native.where(is_minus_one, native.negative(x), x), select(is_minus_one, 1, y)
        error = InvalidValueError(f"{name} cannot divide integers by zero. Convert to floats.")
        return raise_or_mark(
            is_zero, getattr(native, name)(x, select(is_zero, 1, y)), lambda: error
        )

    return divide


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """The quotient that goes with ``remainder``. Rounding would make ``floor(1 / 0.1)`` ten."""
    plain = native.floor(x / y)
    exact = native.round((x - native.remainder(x, y)) / y)
    is_ordinary = native.logical_and(native.isfinite(exact), native.not_equal(exact, plain))
    return native.where(is_ordinary, exact, plain)


def _perturbation(x: Tensor) -> Tensor:
    """Zero, with the derivative of ``x``."""
    return x - native.stop_gradient(x)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    return (
        native.on_host(np.remainder, [x, y])
        + _perturbation(x)
        - native.floor_divide(x, y) * _perturbation(y)
    )


_of_reals.binary(
    "floor_divide",
    "``x1 / x2``, rounded down.",
    takes="iuf",
    by_kind={
        "iu": _integer_division("floor_divide"),
        "f": lambda *xs: _floor_divide(*map(native.stop_gradient, xs)),
    },
    samples="matrix divisors",
)
_of_reals.binary(
    "remainder",
    "What ``floor_divide`` leaves. It has the sign of ``x2``.",
    lambda *_: 1.0,
    lambda x, y, z: -native.round((x - z) / y),
    default=_remainder,
    takes="iuf",
    by_kind={"iu": _integer_division("remainder")},
    samples="matrix divisors",
)


def _first_is_larger(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    """One or zero, and a half where the two are equal."""
    return (indicator(x > y, z) + indicator(x >= y, z)) * 0.5


def _second_is_larger(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return _first_is_larger(y, x, z)


_TIES = "of each pair. Equal operands share the gradient evenly, and NaN spreads."
_of_reals.binary(
    "maximum", f"The larger {_TIES}", _first_is_larger, _second_is_larger, takes="biuf"
)
_of_reals.binary(
    "minimum", f"The smaller {_TIES}", _second_is_larger, _first_is_larger, takes="biuf"
)


def _bound_kind(bound: Operand) -> str:
    if type(bound) in (int, float):
        return "i" if type(bound) is int else "f"
    return kind_of(dtype_of(checked_operand("clip", bound, "biuf")))


def _saturate(bound: Operand, dtype: str) -> Operand:
    """An integer bound, within the range of a dtype, so that a cast cannot wrap it."""
    limits = np.iinfo(dtype)
    if type(bound) is int:
        return sorted([limits.min, bound, limits.max])[1]
    return bound if dtype_of(tensor(bound)) == dtype else clip(bound, limits.min, limits.max)


@define(
    case("matrix floor ceiling"),
    case("matrix", None, 0.9),
    kind="elementwise",
    returns=_BROADCAST,
    args={"min": "The lower bound, or None.", "max": "The upper bound, or None."},
)
def clip(x: Operand, /, min: Operand = None, max: Operand = None) -> Tensor:
    """``x`` held between two bounds, in its own dtype. The derivative at a bound is one."""
    y = checked_operand("clip", tensor(x, None, first_tensor([x, min, max])), "iuf")
    for bound, is_beyond in ((min, native.less), (max, native.greater)):
        if bound is None:
            continue
        kind = _bound_kind(bound)
        if kind_of(dtype_of(y)) in "iu":
            if kind == "f":
                y = inexact(y)
            elif kind != "b":
                bound = _saturate(bound, dtype_of(y))
        limit = tensor(bound, dtype_of(y), y)
        chosen = is_beyond(y, limit)
        if kind_of(dtype_of(y)) == "f" and not (type(bound) in (int, float) and bound == bound):
            chosen = native.logical_or(chosen, native.isnan(limit))
        y = native.where(chosen, limit, y)
    return native.copy(y) if min is None and max is None else y


_rounding = Elementwise(
    __name__, takes="iuf", by_kind={"iu": lambda x: native.copy(x)}, samples="fractions"
)
_rounding.unary("floor", "Rounded down.")
_rounding.unary("ceil", "Rounded up.")
_rounding.unary(
    "trunc",
    "Rounded toward zero.",
    default=lambda x: native.where(x < 0, native.ceil(x), native.floor(x)),
)
_rounding.unary(
    "round", "Rounded to the nearest whole number, and a half to the even one.", takes="iufc"
)


def _sign(x: Tensor) -> Tensor:
    x, zero = native.stop_gradient(x), constant(0, x)
    y = select(native.greater(x, zero), 1, x)
    return y if kind_of(dtype_of(x)) == "u" else select(native.less(x, zero), -1, y)


def _direction(z: Tensor) -> Tensor:
    size = native.abs(z)
    is_zero = size <= 0
    return select(is_zero, 0, native.divide(z, native.to_complex(select(is_zero, 1, size))))


_of_one.unary(
    "sign",
    "-1, 0 or 1. For a complex number, ``x / abs(x)``.",
    default=_sign,
    by_kind={"c": _direction},
    reference=lambda x: x / abs(x + (x == 0)),  # NumPy 1 takes the real part's.
)
_of_reals.binary(
    "copysign",
    "The magnitude of ``x1`` with the sign of ``x2``.",
    lambda x, y, z: native.sign(x) * (1 - 2 * indicator(native.signbit(y), y)),
    lambda *_: 0.0,
    default=lambda x, y: native.where(native.logical_xor(*map(native.signbit, (x, y))), -x, x),
    takes="f",
)
_of_reals.binary(
    "nextafter",
    "The float next to ``x1`` in the direction of ``x2``.",
    lambda *_: 1.0,
    lambda *_: 0.0,
    default=lambda x, y: native.on_host(np.nextafter, [x, y]) + _perturbation(x),
    takes="f",
)
