"""Functions that read and write entries by index. The indices may be traced."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import elementwise, operands
from sciconfig._ops.derivatives import Adjoint
from sciconfig._ops.elementwise import choose
from sciconfig._ops.native import native
from sciconfig._ops.operands import Operand, dtype_of, kind_of, tensor
from sciconfig._ops.row import given
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import (
    OutOfRangeError,
    any_of,
    flat,
    known,
    length,
    lengths_of,
    marked,
    moved,
    reshaped,
    size_of,
)
from sciconfig._ops.standard.making import count as as_count
from sciconfig._ops.standard.making import counting
from sciconfig._ops.standard.manipulation import broadcast_shapes, broadcast_to
from sciconfig._ops.standard.promotion import as_index, operand, promoted
from sciconfig._ops.standard.statistics import truth
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig.errors import InvalidValueError


def _in_range(op: str, data: Any, n: int, like: Tensor, wraps: bool = True) -> tuple[Tensor, Any]:
    """Indices from 0 below ``n``, and flags for those that were out of range, or None."""
    is_on_host = not operands.holds_tensors(data)
    indices = tensor(data, None, like)
    if 0 in lengths_of(indices):
        return as_index(indices), None
    if kind_of(dtype_of(indices)) not in "iu":
        raise InvalidValueError(f"{op} got indices of {dtype_of(indices)}. Pass integers.")
    indices, lowest = as_index(indices), -n if wraps else 0
    if is_on_host:
        ends = np.min(data), np.max(data)
    else:
        ends = known(native.stack([f(indices, None, False) for f in (native.min, native.max)], 0))
    fit = ends is not None and lowest <= ends[0] and ends[1] < n
    if n == 0 or (ends is not None and not fit and not tracing.state.depth):
        index = "An index" if ends is None else f"The index {ends[int(ends[1] >= n)]}"
        choices = f"Use {lowest} to {n - 1}." if n else "There is no entry."
        raise OutOfRangeError(f"{index} of {op} is out of range for length {n}. {choices}")
    if fit and (is_on_host or not runtime.backend().is_symbolic):
        return (indices if ends[0] >= 0 else native.where(indices < 0, indices + n, indices)), None
    is_bad = native.logical_or(indices < lowest, indices >= n)
    return choose(is_bad, 0, native.where(indices < 0, indices + n, indices)), is_bad


def _take_by_slices(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    before = [slice(None)] * axis
    rows = [x[(*before, slice(i, i + 1))] for i in native.to_numpy(indices).tolist()]
    return native.concat(rows or [x[(*before, slice(0, 0))]], axis)


def _pull_take(g: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return moved(native.segment_sum(moved(g, axis, 0), indices, x.shape[axis]), 0, axis)


@xp_op(
    given("matrix picks", axis=1),
    given("complex picks", axis=1),
    given("cube whole"),
    kind="linear",
    derivative=Adjoint(_pull_take),
    default=_take_by_slices,
    returns="A tensor with the axes of ``indices`` in place of that axis.",
)
def take(x: Operand, indices: Operand, /, *, axis: SupportsIndex | None = None) -> Tensor:
    """The entries at the indices along an axis. With no axis, of all entries as one flat row."""
    x = tensor(x, None, operands.first_tensor([indices]))
    x = flat(x) if axis is None else x
    along = 0 if axis is None else operands.one_axis(axis, len(x.shape))
    chosen, is_bad = _in_range("take", indices, length("take", x, along), x)
    y, shape = native.take(x, flat(chosen), along), lengths_of(x)
    if is_bad is not None:
        y = marked(y, reshaped(is_bad, (-1, *[1] * (len(shape) - along - 1))))
    if len(chosen.shape) == 1:
        return y
    return reshaped(y, (*shape[:along], *lengths_of(chosen), *shape[along + 1 :]))


def along_last(x: Tensor, indices: Tensor) -> Tensor:
    """For each row of ``x``, the entries at the indices in that row. They must be in range."""
    *rows, n = lengths_of(x)
    if None in rows:
        ones = native.sum(as_index(native.ones_like(x)), -1, True)
        starts = reshaped(native.cumsum(flat(ones), 0) - n, (*rows, 1))
    else:
        starts = native.reshape(counting(math.prod(rows), x) * n, (*rows, 1))
    places = starts + indices
    return reshaped(native.take(flat(x), flat(places), 0), lengths_of(places))


@xp_op(
    given("matrix within", axis=1),
    given("complex within", axis=0),
    kind="linear",
    args={"indices": "Integers, with as many axes as ``x``. The other axes broadcast."},
)
def take_along_axis(x: Operand, indices: Operand, /, *, axis: SupportsIndex = -1) -> Tensor:
    """For each line along an axis, the entries at that line's own indices."""
    x = tensor(x, None, operands.first_tensor([indices]))
    along, last = operands.one_axis(axis, len(x.shape)), len(x.shape) - 1
    chosen, is_bad = _in_range("take_along_axis", indices, length("take_along_axis", x, along), x)
    if len(chosen.shape) != len(x.shape):
        raise InvalidValueError(
            f"take_along_axis got indices of shape {list(lengths_of(chosen))} for shape "
            f"{list(lengths_of(x))}. Give them as many axes."
        )
    x, chosen = moved(x, along, last), moved(chosen, along, last)
    broadcast_shapes(lengths_of(x)[:-1], lengths_of(chosen)[:-1])
    y = moved(along_last(x, chosen), last, along)
    return y if is_bad is None else marked(y, is_bad)


def _sum_by_slices(x: Tensor, ids: Tensor, count: int) -> Tensor:
    owners = native.to_numpy(ids)
    groups = [tensor(np.flatnonzero(owners == i)) for i in range(count)]
    sums = [native.sum(native.take(x, group, 0), 0, True) for group in groups]
    return native.concat(sums or [x[:0]], 0)


def _summed_in_numpy(x: Any, ids: Any, count: int) -> Any:
    total = np.zeros((count, *x.shape[np.ndim(ids) :]), x.dtype)
    np.add.at(total, ids, x)
    return total


@xp_op(
    given("tall ids", 4),
    given("complex_row ids", 3),
    kind="linear",
    reference=_summed_in_numpy,
    derivative=Adjoint(lambda g, x, ids, count: native.take(g, ids, 0)),
    default=_sum_by_slices,
    returns="A tensor with ``count`` rows.",
    args={
        "ids": "For each row of ``x``, its segment, from 0 below ``count``. In any order.",
        "count": "The number of segments.",
    },
)
def segment_sum(x: Operand, ids: Operand, count: int) -> Tensor:
    """For each segment, the sum of the rows that belong to it."""
    x = operand("segment_sum", tensor(x, None, operands.first_tensor([ids])), "iufc")
    count = as_count(count, "count")
    chosen, is_bad = _in_range("segment_sum", ids, count, x, wraps=False)
    shape, front = lengths_of(x), lengths_of(chosen)
    if len(front) > len(shape) or any(a != b and None not in (a, b) for a, b in zip(shape, front)):
        raise InvalidValueError(
            f"segment_sum got ids of shape {list(front)} for shape {list(shape)}. "
            "Give one id for each row."
        )
    rows = x if len(front) == 1 else reshaped(x, (size_of(front), *shape[len(front) :]))
    y = native.segment_sum(rows, flat(chosen), count)
    return y if is_bad is None else marked(y, any_of(is_bad))


def _scattering(op: str, data: Any, indices: Any, updates: Any, axis: Any, write: Any) -> Tensor:
    x, new = promoted((data, updates), operands.first_tensor([indices]))
    along, shape = operands.one_axis(axis, len(x.shape)), lengths_of(x)
    chosen, is_bad = _in_range(op, indices, length(op, x, along), x)
    wanted = (*shape[:along], *lengths_of(chosen), *shape[along + 1 :])
    new = new if lengths_of(new) == wanted else broadcast_to(new, wanted)
    if 0 in wanted:
        return native.copy(x)
    new = reshaped(new, (*shape[:along], size_of(lengths_of(chosen)), *shape[along + 1 :]))
    y = moved(write(moved(x, along, 0), flat(chosen), moved(new, along, 0)), 0, along)
    return y if is_bad is None else marked(y, any_of(is_bad))


def _overwritten(x: Tensor, indices: Tensor, new: Tensor) -> Tensor:
    """Each row reads its last writer. Native writes leave the winner, and its gradient, open."""
    order, rows = as_index(native.argsort(indices)), counting(x.shape[0], x)
    ordered = native.take(indices, order, 0)
    after = as_index(native.searchsorted(ordered, rows, "right"))
    last = choose(after > 0, after - 1, 0)
    is_written = native.equal(native.take(ordered, last, 0), rows)
    written = native.take(new, native.take(order, last, 0), 0)
    return native.where(native.reshape(is_written, (-1, *[1] * (len(x.shape) - 1))), written, x)


def _scattered_in_numpy(adds: bool) -> Any:
    def scattered(x: Any, indices: Any, updates: Any, axis: int = 0) -> Any:
        y = x.astype(np.result_type(x, updates))
        write: Any = np.add.at if adds else np.ndarray.__setitem__
        write(y, (*[slice(None)] * axis, indices), updates)
        return y

    return scattered


_WRITES = given("matrix ids other", axis=1), given("complex_row picks low")
_UPDATES = {"updates": "The new entries. They broadcast to the shape that ``take`` would give."}


@xp_op(*_WRITES, kind="linear", reference=_scattered_in_numpy(False), args=_UPDATES)
def scatter(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex = 0) -> Tensor:
    """A copy of ``x`` with ``updates`` at the indices. Of a repeated index, the last one counts."""
    return _scattering("scatter", x, indices, updates, axis, _overwritten)


@xp_op(*_WRITES, kind="linear", reference=_scattered_in_numpy(True), args=_UPDATES)
def scatter_add(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex = 0) -> Tensor:
    """A copy of ``x`` with ``updates`` added at the indices. Repeated indices add up."""

    def added(x: Tensor, indices: Tensor, new: Tensor) -> Tensor:
        operands.check_kind("scatter_add", dtype_of(x), "iufc")
        return native.add(x, native.segment_sum(new, indices, x.shape[0]))

    return _scattering("scatter_add", x, indices, updates, axis, added)


@xp_op(
    given("mask complex row"),
    returns="A tensor of the operands' broadcast shape.",
    args={
        "condition": "Booleans, or numbers that count as true unless they are zero.",
        "x1": "The entries to take where it holds.",
        "x2": "The entries to take elsewhere.",
    },
)
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """``x1`` where the condition holds, else ``x2``."""
    condition = elementwise.condition_for(condition, x1, x2)
    return native.where(truth(condition), *promoted((x1, x2), condition))


@xp_op(
    given("matrix knots row"),
    given("small knots complex_row", left=2.0),
    args={
        "x": "Where to evaluate.",
        "xp": "The known points, as one increasing row.",
        "fp": "The value at each of them.",
        "left": "The value below the first point. By default, the first value.",
        "right": "The value above the last point. By default, the last value.",
        "period": "Makes the function periodic, and ``left`` and ``right`` unused.",
    },
    returns="A tensor shaped like ``x``.",
)
def interp(
    x: Operand,
    xp: Operand,
    fp: Operand,
    left: Operand = None,
    right: Operand = None,
    period: Operand = None,
) -> Tensor:
    """Piecewise linear interpolation, as ``numpy.interp``."""
    values = operands.inexact(promoted((fp, x, xp))[0])
    real = operands.PARTS.get(dtype_of(values), dtype_of(values))
    if operands.holds_complex([x, xp]):
        raise InvalidValueError("interp got complex points. Only fp may be complex.")
    x, knots = tensor(x, real, values), tensor(xp, real, values)
    if len(knots.shape) != 1 or lengths_of(knots) != lengths_of(values) or not knots.shape[0]:
        raise InvalidValueError(
            f"interp cannot take xp and fp of shapes {list(lengths_of(knots))} and "
            f"{list(lengths_of(values))}. Pass two rows of one length, with at least one entry."
        )
    if period is not None:
        span = native.abs(tensor(period, real, values))
        x, knots = native.remainder(x, span), native.remainder(knots, span)
        order = as_index(native.argsort(knots))
        knots, values = native.take(knots, order, 0), native.take(values, order, 0)
        knots = native.concat([knots[-1:] - span, knots, knots[:1] + span], 0)
        values = native.concat([values[-1:], values, values[:1]], 0)
    points, n = flat(x), length("interp", knots, 0)
    after = as_index(native.searchsorted(knots, points, "right"))
    high = choose(after < 1, min(1, n - 1), choose(after < n, after, n - 1))
    low = choose(high > 0, high - 1, 0)
    start, width = (
        native.take(knots, low, 0),
        native.take(knots, high, 0) - native.take(knots, low, 0),
    )
    is_below, is_above = points < knots[0], points > knots[-1]
    inside = choose(native.logical_or(is_below, is_above), 0, points - start)
    share = tensor(choose(width > 0, inside / choose(width > 0, width, 1), 1), dtype_of(values))
    y = native.take(values, low, 0) * (1 - share) + native.take(values, high, 0) * share
    for is_outside, given_value, end in ((is_below, left, 0), (is_above, right, -1)):
        value = values[end] if given_value is None else tensor(given_value, dtype_of(y), y)
        y = native.where(is_outside, value, y)
    return reshaped(y, lengths_of(x))
