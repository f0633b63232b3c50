"""Functions that sort, search, and find distinct entries. NaN counts as the largest value."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.primitives import TopK as TopK
from sciconfig._ops.derivatives import ZeroRule
from sciconfig._ops.elementwise import select
from sciconfig._ops.indexing import take, take_along_last
from sciconfig._ops.large_integers import refuse_rounding
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    as_index,
    checked_operand,
    default_dtype,
    dtype_of,
    kind_of,
    promote,
    tensor,
)
from sciconfig._ops.reductions import check_not_empty
from sciconfig._ops.shapes import (
    as_count,
    axis_length,
    move_axis,
    normalize_axis,
    ravel,
    reshape_dynamic,
    shape_of,
    take_static,
)
from sciconfig._ops.value_checks import any_true, is_all_false, require_concrete
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def _sort_keys(op: str, data: Any) -> Tensor:
    x = checked_operand(op, data, "biuf")
    return as_index(x) if dtype_of(x) == "bool" else x


def _define_arg_extreme(name: str, which: str) -> None:
    def op(x: Operand, /, *, axis: SupportsIndex | None = None, keepdims: bool = False) -> Tensor:
        x = _sort_keys(name, x)
        rank = len(x.shape)
        along = None if axis is None else normalize_axis(axis, rank)
        check_not_empty(name, x, None if along is None else [along])
        y = as_index(getattr(native, name)(*((ravel(x), 0) if along is None else (x, along))))
        if not keepdims:
            return y
        return native.reshape(y, (1,) * rank) if along is None else native.expand_dims(y, along)

    op.__name__ = name
    op.__doc__ = f"The index of the first {which} entry. With no axis, in one flat row."
    define(case("with_zeros", axis=1), case("cube"), returns="Integers.", derivative=ZeroRule())(op)


_define_arg_extreme("argmax", "largest")
_define_arg_extreme("argmin", "smallest")


def _order(op: str, x: Tensor, descending: bool) -> Tensor:
    """The indices that sort along the last axis."""
    last, keys = len(x.shape) - 1, _sort_keys(op, x)
    if 0 in shape_of(x):
        return as_index(native.zeros_like(keys))
    if not descending:
        return as_index(native.argsort(keys))
    backward = as_index(native.argsort(native.flip(keys, (last,))))
    return (axis_length(op, x, last) - 1) - native.flip(backward, (last,))


def _sort_last(op: str, data: Any, axis: Any, descending: bool) -> tuple[Tensor, Tensor, Any]:
    """``x`` with the axis last, its order, and a function that moves the axis back."""
    x = tensor(data)
    along, last = normalize_axis(axis, len(x.shape)), len(x.shape) - 1
    x = move_axis(x, along, last)
    return x, _order(op, x, descending), lambda y: move_axis(y, last, along)


@define(case("matrix", axis=0), returns="Integers, in the same shape.", derivative=ZeroRule())
def argsort(
    x: Operand, /, *, axis: SupportsIndex = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort the entries along an axis."""
    _, order, back = _sort_last("argsort", x, axis, descending)
    return back(order)


@define(case("cube", axis=1))
def sort(
    x: Operand, /, *, axis: SupportsIndex = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The entries along an axis, in order."""
    x, order, back = _sort_last("sort", x, axis, descending)
    return back(take_along_last(x, order))


@define(
    case("matrix", 2),
    reference=lambda x, k: (-np.sort(-x)[..., :k], np.argsort(-x)[..., :k]),
    returns="The named tuple ``(values, indices)``.",
    args={"k": "How many entries."},
)
def top_k(x: Operand, k: int, axis: SupportsIndex = -1) -> TopK:
    """The ``k`` largest entries along an axis, largest first. Equal ones keep their order."""
    x, order, back = _sort_last("top_k", x, axis, True)
    if as_count(k, "k") > axis_length("top_k", x, -1):
        raise InvalidValueError(f"k = {k} is more than there are. Pass at most {x.shape[-1]}.")
    return TopK(back(take_along_last(x, order[..., :k])), back(order[..., :k]))


def _search(ordered: Tensor, values: Tensor, side: str) -> Tensor:
    """In a row that may end in NaNs, which send some frameworks' bisection the wrong way."""
    ordered = native.stop_gradient(ordered)
    is_nan = native.isnan(ordered)
    largest = native.max(native.where(is_nan, ordered[:1], ordered), None, False)
    y = as_index(native.searchsorted(native.where(is_nan, largest, ordered), values, side))
    nans = as_index(is_nan)
    numbers = native.sum(1 - nans, None, False)
    end = numbers if side == "left" else numbers + native.sum(nans, None, False)
    return native.where(native.isnan(values), end, native.where(y < numbers, y, numbers))


@define(
    case("knots matrix"),
    derivative=ZeroRule(2),
    returns="Integers, shaped like ``x2``.",
    args={
        "x1": "One row in ascending order.",
        "x2": "The values to place.",
        "side": "On which side of equal entries a value goes.",
        "sorter": "The indices that sort ``x1``, if it is not in order.",
    },
)
def searchsorted(
    x1: Operand, x2: Operand, /, *, side: Literal["left", "right"] = "left", sorter: Operand = None
) -> Tensor:
    """Where each value would go in a sorted row."""
    row, values = (_sort_keys("searchsorted", x) for x in promote((x1, x2), may_round=True))
    if side not in ("left", "right"):
        raise InvalidValueError(f"side = {show(side)} is not known. Choices: 'left', 'right'.")
    if len(row.shape) != 1:
        raise InvalidValueError(f"searchsorted got shape {list(shape_of(row))}. Pass one row.")
    if 0 in (*shape_of(row), *shape_of(values)):
        return as_index(native.zeros_like(values))
    ordered = row if sorter is None else take(row, sorter)
    has_no_nan = kind_of(dtype_of(row)) != "f" or is_all_false(native.isnan(ordered[-1:]))
    y = as_index((native.searchsorted if has_no_nan else _search)(ordered, ravel(values), side))
    y = refuse_rounding(x1, row, refuse_rounding(x2, values, y))
    return reshape_dynamic(y, shape_of(values))


@define(
    case("whole ids"),
    returns="Booleans, shaped like ``x1``.",
    args={"x2": "The values to look among.", "invert": "Whether to give the opposite."},
)
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Whether each entry of ``x1`` is among those of ``x2``."""
    x, among = (native.stop_gradient(each) for each in promote((x1, x2)))
    among = ravel(among)
    if kind_of(dtype_of(x)) in "bc" or 0 in (*shape_of(x), *shape_of(among)):
        found = any_true(native.equal(native.expand_dims(x, len(x.shape)), among), -1)
    else:
        n, among = axis_length("isin", among, 0), sort(among)
        places = searchsorted(among, x)
        nearest = native.take(among, ravel(select(places < n, places, 0)), 0)
        found = native.equal(reshape_dynamic(nearest, shape_of(x)), x)
    return native.logical_not(found) if invert else found


def _indices(array: Any, like: Tensor) -> Tensor:
    return native.constant_like(array, default_dtype("i"), like)


@define(returns="A tuple with a row of indices for each axis.")
def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    """The indices of the entries that are other than zero. It is refused inside ``jit``."""
    x = tensor(x)
    if not len(x.shape):
        raise InvalidValueError("nonzero got a tensor with no axes. Pass one with at least one.")
    return tuple([_indices(each, x) for each in np.nonzero(require_concrete("nonzero", x))])


class UniqueAll(NamedTuple):
    """What ``unique_all`` gives."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """What ``unique_counts`` gives."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """What ``unique_inverse`` gives."""

    values: Tensor
    inverse_indices: Tensor


def _unique(op: str, data: Any) -> UniqueAll:
    x = tensor(data)
    array = require_concrete(op, x)
    _, first, inverse, counts = np.unique(array.ravel(), True, True, True, equal_nan=False)
    rest = [_indices(each, x) for each in (first, inverse.reshape(array.shape), counts)]
    return UniqueAll(take_static(ravel(x), first, 0), *rest)


@define(returns="The named tuple ``(values, indices, inverse_indices, counts)``.")
def unique_all(x: Operand, /) -> UniqueAll:
    """The distinct entries in order, with all about them. It is refused inside ``jit``."""
    return _unique("unique_all", x)


@define(returns="The named tuple ``(values, counts)``.")
def unique_counts(x: Operand, /) -> UniqueCounts:
    """The distinct entries in order, and how often each occurs. It is refused inside ``jit``."""
    found = _unique("unique_counts", x)
    return UniqueCounts(found.values, found.counts)


@define(returns="The named tuple ``(values, inverse_indices)``.")
def unique_inverse(x: Operand, /) -> UniqueInverse:
    """The distinct entries in order, and which each entry is. It is refused inside ``jit``."""
    found = _unique("unique_inverse", x)
    return UniqueInverse(found.values, found.inverse_indices)


@define()
def unique_values(x: Operand, /) -> Tensor:
    """The distinct entries in order. It is refused inside ``jit``."""
    return _unique("unique_values", x).values
