"""Functions that sort, search, and find distinct entries. NaN counts as the largest value."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import Flat
from sciconfig._ops.elementwise import choose
from sciconfig._ops.native import native
from sciconfig._ops.operands import Operand, dtype_of, kind_of, tensor
from sciconfig._ops.reductions import refuse_nothing
from sciconfig._ops.row import given
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import (
    any_of,
    deciding_a_shape,
    flat,
    length,
    lengths_of,
    moved,
    reshaped,
)
from sciconfig._ops.standard.indexing import along_last, take
from sciconfig._ops.standard.making import count
from sciconfig._ops.standard.manipulation import picked
from sciconfig._ops.standard.promotion import as_index, default_dtype, operand, promoted
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def _ordered(op: str, data: Any) -> Tensor:
    x = operand(op, data, "biuf")
    return as_index(x) if dtype_of(x) == "bool" else x


def _extreme(name: str, which: str) -> None:
    def op(x: Operand, /, *, axis: SupportsIndex | None = None, keepdims: bool = False) -> Tensor:
        x = _ordered(name, x)
        rank = len(x.shape)
        along = None if axis is None else operands.one_axis(axis, rank)
        refuse_nothing(name, x, None if along is None else [along])
        y = as_index(getattr(native, name)(*((flat(x), 0) if along is None else (x, along))))
        if not keepdims:
            return y
        return native.reshape(y, (1,) * rank) if along is None else native.expand_dims(y, along)

    op.__name__ = name
    op.__doc__ = f"The index of the first {which} entry. With no axis, in one flat row."
    xp_op(given("with_zeros", axis=1), given("cube"), returns="Integers.", derivative=Flat())(op)


_extreme("argmax", "largest")
_extreme("argmin", "smallest")


def _order(op: str, x: Tensor, descending: bool) -> Tensor:
    """The indices that sort along the last axis."""
    last, keys = len(x.shape) - 1, _ordered(op, x)
    if 0 in lengths_of(x):
        return as_index(native.zeros_like(keys))
    if not descending:
        return as_index(native.argsort(keys))
    backward = as_index(native.argsort(native.flip(keys, (last,))))
    return (length(op, x, last) - 1) - native.flip(backward, (last,))


def _sorted(op: str, data: Any, axis: Any, descending: bool) -> tuple[Tensor, Tensor, Any]:
    """``x`` with the axis last, its order, and a function that moves the axis back."""
    x = tensor(data)
    along, last = operands.one_axis(axis, len(x.shape)), len(x.shape) - 1
    x = moved(x, along, last)
    return x, _order(op, x, descending), lambda y: moved(y, last, along)


@xp_op(given("matrix", axis=0), returns="Integers, in the same shape.", derivative=Flat())
def argsort(
    x: Operand, /, *, axis: SupportsIndex = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort the entries along an axis."""
    _, order, back = _sorted("argsort", x, axis, descending)
    return back(order)


@xp_op(given("cube", axis=1))
def sort(
    x: Operand, /, *, axis: SupportsIndex = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The entries along an axis, in order."""
    x, order, back = _sorted("sort", x, axis, descending)
    return back(along_last(x, order))


class TopK(NamedTuple):
    """What ``top_k`` gives."""

    values: Tensor
    indices: Tensor


@xp_op(
    given("matrix", 2),
    reference=lambda x, k: (-np.sort(-x)[..., :k], np.argsort(-x)[..., :k]),
    returns="The named tuple ``(values, indices)``.",
    args={"k": "How many entries."},
)
def top_k(x: Operand, k: int, axis: SupportsIndex = -1) -> TopK:
    """The ``k`` largest entries along an axis, largest first. Equal ones keep their order."""
    x, order, back = _sorted("top_k", x, axis, True)
    if count(k, "k") > length("top_k", x, -1):
        raise InvalidValueError(f"k = {k} is more than there are. Pass at most {x.shape[-1]}.")
    return TopK(back(along_last(x, order[..., :k])), back(order[..., :k]))


@xp_op(
    given("knots matrix"),
    derivative=Flat(2),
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
    row, values = (_ordered("searchsorted", x) for x in promoted((x1, x2)))
    if side not in ("left", "right"):
        raise InvalidValueError(f"side = {show(side)} is not known. Choices: 'left', 'right'.")
    if len(row.shape) != 1:
        raise InvalidValueError(f"searchsorted got shape {list(lengths_of(row))}. Pass one row.")
    if 0 in (*lengths_of(row), *lengths_of(values)):
        return as_index(native.zeros_like(values))
    row = row if sorter is None else take(row, sorter)
    return reshaped(as_index(native.searchsorted(row, flat(values), side)), lengths_of(values))


@xp_op(
    given("whole ids"),
    returns="Booleans, shaped like ``x1``.",
    args={"x2": "The values to look among.", "invert": "Whether to give the opposite."},
)
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Whether each entry of ``x1`` is among those of ``x2``."""
    x, among = (native.stop_gradient(each) for each in promoted((x1, x2)))
    among = flat(among)
    if kind_of(dtype_of(x)) in "bc" or 0 in (*lengths_of(x), *lengths_of(among)):
        found = any_of(native.equal(native.expand_dims(x, len(x.shape)), among), -1)
    else:
        among = sort(among)
        places, n = searchsorted(among, x), length("isin", among, 0)
        nearest = native.take(among, flat(choose(places < n, places, 0)), 0)
        found = native.equal(reshaped(nearest, lengths_of(x)), x)
    return native.logical_not(found) if invert else found


def _indices(array: Any, like: Tensor) -> Tensor:
    return native.constant_like(array, default_dtype("i"), like)


@xp_op(returns="A tuple with a row of indices for each axis.")
def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    """The indices of the entries that are other than zero. It is refused inside ``jit``."""
    x = tensor(x)
    if not len(x.shape):
        raise InvalidValueError("nonzero got a tensor with no axes. Pass one with at least one.")
    return tuple([_indices(each, x) for each in np.nonzero(deciding_a_shape("nonzero", x))])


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
    array = deciding_a_shape(op, x)
    _, first, inverse, counts = np.unique(array.ravel(), True, True, True, equal_nan=False)
    rest = [_indices(each, x) for each in (first, inverse.reshape(array.shape), counts)]
    return UniqueAll(picked(flat(x), first, 0), *rest)


@xp_op(returns="The named tuple ``(values, indices, inverse_indices, counts)``.")
def unique_all(x: Operand, /) -> UniqueAll:
    """The distinct entries in order, with all about them. It is refused inside ``jit``."""
    return _unique("unique_all", x)


@xp_op(returns="The named tuple ``(values, counts)``.")
def unique_counts(x: Operand, /) -> UniqueCounts:
    """The distinct entries in order, and how often each occurs. It is refused inside ``jit``."""
    found = _unique("unique_counts", x)
    return UniqueCounts(found.values, found.counts)


@xp_op(returns="The named tuple ``(values, inverse_indices)``.")
def unique_inverse(x: Operand, /) -> UniqueInverse:
    """The distinct entries in order, and which each entry is. It is refused inside ``jit``."""
    found = _unique("unique_inverse", x)
    return UniqueInverse(found.values, found.inverse_indices)


@xp_op()
def unique_values(x: Operand, /) -> Tensor:
    """The distinct entries in order. It is refused inside ``jit``."""
    return _unique("unique_values", x).values
