"""Comparisons, tests, and operations on truth values and bits."""

from __future__ import annotations

import operator

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Flat
from sciconfig._ops.elementwise import choose
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of, kind_of
from sciconfig._ops.row import Function, given
from sciconfig._ops.standard.entrywise import of_one, of_two, row_of

_PAIR = [given("with_zeros zeros")]

for _name, _sign in (("equal", "=="), ("not_equal", "!=")):
    _doc = f"``x1 {_sign} x2``, entry by entry on every backend."
    of_two(row_of(_name, derivative=Flat(2)), _doc, __name__, _PAIR, None)

for _name, _sign, _compare in (
    ("less", "<", operator.lt),
    ("less_equal", "<=", operator.le),
    ("greater", ">", operator.gt),
    ("greater_equal", ">=", operator.ge),
):
    _row = row_of(_name, takes="iuf", derivative=Flat(2), default=_compare)
    of_two(_row, f"``x1 {_sign} x2``.", __name__, _PAIR, None)


def _test(name: str, doc: str, of_integers: bool, of_parts: Function) -> None:
    def of_complex(z: Tensor) -> Tensor:
        test, z = getattr(native, name), native.stop_gradient(z)
        return of_parts(test(native.real(z)), test(native.imag(z)))

    def of_whole(x: Tensor) -> Tensor:
        return (native.equal if of_integers else native.not_equal)(x, x)

    by_kind = {"biu": of_whole, "c": of_complex}
    of_one(row_of(name, derivative=Flat()), doc, __name__, [given("matrix")], by_kind)


_test("isnan", "Whether each entry is NaN.", False, lambda *parts: native.logical_or(*parts))
_test("isinf", "Whether each entry is infinite.", False, lambda *parts: native.logical_or(*parts))
_test("isfinite", "Whether each entry is finite.", True, lambda *parts: native.logical_and(*parts))
of_one(
    row_of("signbit", dtypes="inexact", takes="f", derivative=Flat()),
    "Whether the sign bit is set, as it is for ``-0.0``.",
    __name__,
    [given("matrix")],
    {},
)


def _on_truths(name: str) -> Function:
    return lambda *xs: getattr(native, name)(*xs)


for _name, _doc in (("and", "both"), ("or", "either"), ("xor", "exactly one")):
    _row = row_of(f"logical_{_name}", takes="b")
    of_two(_row, f"Whether {_doc} of two booleans holds.", __name__, [given("mask flags")], None)
    _row = row_of(f"bitwise_{_name}", takes="biu")
    _doc = f"The bits that are set in {_doc} of two integers."
    of_two(_row, _doc, __name__, [given("whole shifts")], {"b": _on_truths(f"logical_{_name}")})

of_one(
    row_of("logical_not", takes="b"), "The opposite of each boolean.", __name__, [given("mask")], {}
)
of_one(
    row_of("bitwise_invert", takes="biu", reference="invert"),
    "Each bit flipped.",
    __name__,
    [given("whole")],
    {"b": _on_truths("logical_not")},
)


def _shift(side: str) -> None:
    name = f"bitwise_{side}_shift"

    def shifted(x: Tensor, y: Tensor) -> Tensor:
        # The frameworks differ on a shift by the whole width or more.
        most = np.iinfo(dtype_of(x)).bits - 1
        is_far = native.logical_or(
            native.greater(y, constant(most, y)), native.less(y, constant(0, y))
        )
        found = getattr(native, name)(x, choose(is_far, most, y))
        keeps_sign = side == "right" and kind_of(dtype_of(x)) == "i"
        return found if keeps_sign else choose(is_far, 0, found)

    row = row_of(name, takes="iu", reference=f"{side}_shift")
    doc = f"The bits of ``x1``, moved ``x2`` places to the {side}."
    of_two(row, doc, __name__, [given("whole shifts")], {"iu": shifted})


_shift("left")
_shift("right")
