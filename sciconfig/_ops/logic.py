"""Comparisons, tests, and operations on truth values and bits."""

from __future__ import annotations

import operator

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.dispatch import Elementwise
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function
from sciconfig._ops.operands import constant, dtype_of, kind_of

_comparisons = Elementwise(__name__, takes="iuf", samples="with_zeros zeros")
_comparisons.binary("equal", "``x1 == x2``, entry by entry on every backend.", takes="biufc")
_comparisons.binary("not_equal", "``x1 != x2``, entry by entry on every backend.", takes="biufc")
_comparisons.binary("less", "``x1 < x2``.", default=operator.lt)
_comparisons.binary("less_equal", "``x1 <= x2``.", default=operator.le)
_comparisons.binary("greater", "``x1 > x2``.", default=operator.gt)
_comparisons.binary("greater_equal", "``x1 >= x2``.", default=operator.ge)

_tests = Elementwise(__name__, samples="matrix")


def _primitive(name: str) -> Function:
    return lambda *xs: getattr(native, name)(*xs)


def _define_test(name: str, doc: str, holds_for_integers: bool, combine: str) -> None:
    def of_complex(z: Tensor) -> Tensor:
        test, z = getattr(native, name), native.stop_gradient(z)
        return getattr(native, combine)(test(native.real(z)), test(native.imag(z)))

    def of_integers(x: Tensor) -> Tensor:
        return (native.equal if holds_for_integers else native.not_equal)(x, x)

    _tests.unary(name, doc, by_kind={"biu": of_integers, "c": of_complex})


_define_test("isnan", "Whether each entry is NaN.", False, "logical_or")
_define_test("isinf", "Whether each entry is infinite.", False, "logical_or")
_define_test("isfinite", "Whether each entry is finite.", True, "logical_and")
_tests.unary("signbit", "Whether the sign bit is set, as it is for ``-0.0``.", takes="f")

_logical = Elementwise(__name__, takes="b", derivative=None, samples="mask flags")
_bitwise = Elementwise(__name__, takes="biu", derivative=None, samples="whole shifts")

for _name, _which in (("and", "both"), ("or", "either"), ("xor", "exactly one")):
    _logical.binary(f"logical_{_name}", f"Whether {_which} of two booleans holds.")
    _bitwise.binary(
        f"bitwise_{_name}",
        f"The bits that are set in {_which} of two integers.",
        by_kind={"b": _primitive(f"logical_{_name}")},
    )

_logical.unary("logical_not", "The opposite of each boolean.", samples="mask")
_bitwise.unary(
    "bitwise_invert",
    "Each bit flipped.",
    by_kind={"b": _primitive("logical_not")},
    reference="invert",
    samples="whole",
)


def _define_shift(side: str) -> None:
    name = f"bitwise_{side}_shift"

    def shift(x: Tensor, y: Tensor) -> Tensor:
        # The frameworks differ on a shift by the whole width or more.
        most = np.iinfo(dtype_of(x)).bits - 1
        is_far = native.logical_or(
            native.greater(y, constant(most, y)), native.less(y, constant(0, y))
        )
        found = getattr(native, name)(x, select(is_far, most, y))
        keeps_sign = side == "right" and kind_of(dtype_of(x)) == "i"
        return found if keeps_sign else select(is_far, 0, found)

    doc = f"The bits of ``x1``, moved ``x2`` places to the {side}."
    _bitwise.binary(name, doc, takes="iu", by_kind={"iu": shift}, reference=f"{side}_shift")


_define_shift("left")
_define_shift("right")
