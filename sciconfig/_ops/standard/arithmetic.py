"""Arithmetic, signs and rounding."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Flat, Slopes
from sciconfig._ops.elementwise import choose, indicator, raised
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    Operand,
    constant,
    dtype_of,
    first_tensor,
    inexact,
    kind_of,
    tensor,
)
from sciconfig._ops.row import ROWS, Function, given
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.entrywise import of_one, of_two, row_of
from sciconfig._ops.standard.guards import unless
from sciconfig._ops.standard.promotion import operand, promoted
from sciconfig.errors import InvalidValueError

_BOTH = [given("with_zeros row"), given("complex complex_row")]
_EACH = "A tensor of the operands' broadcast shape."


def _operator(name: str, doc: str, default: Function, *slopes: Function, **facts: Any) -> None:
    row = row_of(name, takes="iufc", derivative=Slopes(*slopes), default=default, **facts)
    if len(slopes) == 2:
        of_two(row, doc, __name__, _BOTH, None)
    else:
        of_one(row, doc, __name__, [given("matrix"), given("complex")], {})


_operator("add", "``x1 + x2``.", operator.add, lambda *_: 1.0, lambda *_: 1.0)
_operator("subtract", "``x1 - x2``.", operator.sub, lambda *_: 1.0, lambda *_: -1.0)
_operator("multiply", "``x1 * x2``.", operator.mul, lambda x, y, z: y, lambda x, y, z: x)
_operator(
    "divide",
    "``x1 / x2``. Integers take the default float.",
    operator.truediv,
    lambda x, y, z: 1 / y,
    lambda x, y, z: -z / y,
    dtypes="inexact",
)
_operator("negative", "``-x``.", operator.neg, lambda *_: -1.0)
_operator("positive", "``+x``: a copy.", lambda x: native.copy(x), lambda *_: 1.0)
_operator(
    "reciprocal",
    "``1 / x``.",
    lambda x: native.divide(constant(1, x), x),
    lambda x, y: -y * y,
    dtypes="inexact",
)


def _whole_powers(x: Tensor, y: Tensor) -> Tensor:
    error = InvalidValueError("pow cannot raise integers to a negative integer. Convert to floats.")
    is_bad = native.less(y, constant(0, y))
    return unless(is_bad, native.pow(x, choose(is_bad, 0, y)), lambda: error)


@xp_op(
    given("with_zeros", np.arange(3)),
    given("complex complex_row"),
    given("complex", 0.3),
    given("complex", 3),
    returns=_EACH,
    reference="power",
)
def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 ** x2``. For whole exponents, every derivative at zero is exact."""
    is_whole = type(x2) is int and x2 >= 0 and kind_of(dtype_of(x1 := tensor(x1))) in "iu"
    if is_whole or type(x2) not in (int, float):
        x1, x2 = promoted((x1, x2))
        if kind_of(dtype_of(operand("pow", x1, "iufc"))) == "i":
            return _whole_powers(x1, x2)
    return raised(x1, x2, promoted)


def _dividing(name: str) -> Function:
    """For integers. Processors end the process at a division by zero, or one that overflows."""

    def divided(x: Tensor, y: Tensor) -> Tensor:
        is_zero, is_signed = native.equal(y, constant(0, y)), kind_of(dtype_of(y)) == "i"
        if is_signed:
            is_minus_one = native.equal(y, constant(-1, y))
            x, y = native.where(is_minus_one, native.negative(x), x), choose(is_minus_one, 1, y)
        error = InvalidValueError(f"{name} cannot divide integers by zero. Convert to floats.")
        return unless(is_zero, getattr(native, name)(x, choose(is_zero, 1, y)), lambda: error)

    return divided


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """The quotient that goes with ``remainder``. Rounding would make ``floor(1 / 0.1)`` ten."""
    plain = native.floor(x / y)
    exact = native.round((x - native.remainder(x, y)) / y)
    is_ordinary = native.logical_and(native.isfinite(exact), native.not_equal(exact, plain))
    return native.where(is_ordinary, exact, plain)


of_two(
    row_of("floor_divide", takes="iuf", derivative=Flat(2)),
    "``x1 / x2``, rounded down.",
    __name__,
    [given("matrix divisors")],
    {
        "iu": _dividing("floor_divide"),
        "f": lambda *xs: _floor_divide(*map(native.stop_gradient, xs)),
    },
)


def _moved(x: Tensor) -> Tensor:
    """Zero, with the derivative of ``x``."""
    return x - native.stop_gradient(x)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    return native.on_host(np.remainder, [x, y]) + _moved(x) - native.floor_divide(x, y) * _moved(y)


of_two(
    row_of(
        "remainder",
        takes="iuf",
        default=_remainder,
        derivative=Slopes(lambda *_: 1.0, lambda x, y, z: -native.round((x - z) / y)),
    ),
    "What ``floor_divide`` leaves. It has the sign of ``x2``.",
    __name__,
    [given("matrix divisors")],
    {"iu": _dividing("remainder")},
)

for _name, _which in (("maximum", "larger"), ("minimum", "smaller")):
    _doc = f"The {_which} of each pair. Equal operands share the gradient evenly, and NaN spreads."
    of_two(ROWS[_name], _doc, __name__, [given("matrix row")], None)


@xp_op(
    given("matrix floor ceiling"),
    given("matrix", None, 0.9),
    returns=_EACH,
    args={"min": "The lower bound, or None.", "max": "The upper bound, or None."},
)
def clip(x: Operand, /, min: Operand = None, max: Operand = None) -> Tensor:
    """``x`` held between two bounds, in its own dtype. The slope at a bound is one."""
    y = operand("clip", tensor(x, None, first_tensor([min, max])), "iuf")
    for bound, is_beyond in ((min, native.less), (max, native.greater)):
        if bound is None:
            continue
        if kind_of(dtype_of(y)) in "iu":
            if type(bound) is int:
                limits = np.iinfo(dtype_of(y))
                bound = sorted([limits.min, bound, limits.max])[1]
            elif kind_of(dtype_of(tensor(bound))) == "f":
                y = inexact(y)
        limit = tensor(bound, dtype_of(y), y)
        chosen = is_beyond(y, limit)
        if kind_of(dtype_of(y)) == "f" and not (type(bound) in (int, float) and bound == bound):
            chosen = native.logical_or(chosen, native.isnan(limit))
        y = native.where(chosen, limit, y)
    return native.copy(y) if min is None and max is None else y


def _step(name: str, doc: str, default: Function | None = None, takes: str = "iuf") -> None:
    row = row_of(name, takes=takes, derivative=Flat(), default=default)
    of_one(row, doc, __name__, [given("fractions")], {"iu": lambda x: native.copy(x)})


_step("floor", "Rounded down.")
_step("ceil", "Rounded up.")
_step(
    "trunc", "Rounded toward zero.", lambda x: native.where(x < 0, native.ceil(x), native.floor(x))
)
_step("round", "Rounded to the nearest whole number, and a half to the even one.", takes="iufc")


def _sign(x: Tensor) -> Tensor:
    x, zero = native.stop_gradient(x), constant(0, x)
    y = choose(native.greater(x, zero), 1, x)
    return y if kind_of(dtype_of(x)) == "u" else choose(native.less(x, zero), -1, y)


def _direction(z: Tensor) -> Tensor:
    size = native.abs(z)
    is_zero = size <= 0
    return choose(is_zero, 0, native.divide(z, native.to_complex(choose(is_zero, 1, size))))


of_one(
    row_of(
        "sign",
        takes="iufc",
        derivative=Flat(),
        default=_sign,
        reference=lambda x: x / abs(x + (x == 0)),  # NumPy 1 takes the real part's.
    ),
    "-1, 0 or 1. For a complex number, ``x / abs(x)``.",
    __name__,
    [given("matrix"), given("complex")],
    {"c": _direction},
)


def _signs(x: Tensor) -> Tensor:
    return 1 - 2 * indicator(native.signbit(x), x)


def _of_floats(name: str, doc: str, slope: Function, default: Function | None = None) -> None:
    derivative = Slopes(slope, lambda *_: 0.0)
    row = row_of(name, dtypes="inexact", takes="f", derivative=derivative, default=default)
    of_two(row, doc, __name__, [given("matrix row")], None)


_of_floats(
    "copysign",
    "The magnitude of ``x1`` with the sign of ``x2``.",
    lambda x, y, z: native.sign(x) * _signs(y),
    lambda x, y: native.where(native.logical_xor(native.signbit(x), native.signbit(y)), -x, x),
)
_of_floats(
    "nextafter",
    "The float next to ``x1`` in the direction of ``x2``.",
    lambda *_: 1.0,
    lambda x, y: native.on_host(np.nextafter, [x, y]) + _moved(x),
)
