"""Functions that read and write entries by index. The indices may be traced."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared import sums
from sciconfig._ops import operands
from sciconfig._ops.derivatives import LinearRule, VjpRule, unbroadcast
from sciconfig._ops.elementwise import as_bool, select
from sciconfig._ops.large_integers import refuse_rounding
from sciconfig._ops.manipulation import broadcast_shapes, broadcast_to
from sciconfig._ops.native import native, transforms
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    as_index,
    checked_operand,
    dtype_of,
    kind_of,
    promote,
    tensor,
    tensor_types,
)
from sciconfig._ops.scaling import at_least_single, in_precision_of
from sciconfig._ops.shapes import (
    as_count,
    axis_length,
    index_range,
    move_axis,
    normalize_axis,
    ravel,
    reshape_dynamic,
    shape_of,
    size_of,
)
from sciconfig._ops.value_checks import (
    OutOfRangeError,
    any_true,
    concrete_value,
    is_all_false,
    is_assuming,
    mark_invalid,
)
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig.errors import InvalidValueError


def _check_indices(
    op: str, data: Any, n: int, like: Tensor, wraps: bool = True
) -> tuple[Tensor, Any]:
    """Indices from 0 below ``n``, and flags for those that were out of range, or None."""
    is_on_host = not operands.holds_tensors(data)
    indices = tensor(data, None, like)
    if 0 in shape_of(indices):
        return as_index(indices), None
    if kind_of(dtype_of(indices)) not in "iu":
        raise InvalidValueError(f"{op} got indices of {dtype_of(indices)}. Pass integers.")
    is_unsigned = kind_of(dtype_of(indices)) == "u"  # The largest become negative here.
    indices, lowest = as_index(indices), -n if wraps and not is_unsigned else 0
    if is_on_host:
        ends = np.min(data), np.max(data)
    else:
        ends = concrete_value(
            native.stack([f(indices, None, False) for f in (native.min, native.max)], 0)
        )
    fit = ends is not None and lowest <= ends[0] and ends[1] < n
    if n == 0 or (ends is not None and not fit and not tracing.state.depth):
        index = "An index" if ends is None else f"The index {ends[int(ends[1] >= n)]}"
        choices = f"Use {lowest} to {n - 1}." if n else "There is no entry."
        raise OutOfRangeError(f"{index} of {op} is out of range for length {n}. {choices}")
    if fit and (is_on_host or not runtime.backend().is_symbolic):
        return (indices if ends[0] >= 0 else native.where(indices < 0, indices + n, indices)), None
    is_invalid = native.logical_or(indices < lowest, indices >= n)
    chosen = select(is_invalid, 0, native.where(indices < 0, indices + n, indices))
    return chosen, None if is_assuming() and is_all_false(is_invalid) else is_invalid


def _take_by_slices(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    before = [slice(None)] * axis
    rows = [x[(*before, slice(i, i + 1))] for i in native.to_numpy(indices).tolist()]
    return native.concat(rows or [x[(*before, slice(0, 0))]], axis)


def _take_from_copies(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """An entry that is taken very often gets copies, so that its gradient is summed in blocks."""
    shape, n = shape_of(x), shape_of(indices)[0] or 0
    is_often = None not in shape and 0 not in shape and sums.has_long_segments(n, shape[axis])
    if not (is_often and operands.is_inexact(dtype_of(x)) and native.is_tracked(x)):
        return native.take(x, indices, axis)
    before, count, after = shape[:axis], shape[axis], shape[axis + 1 :]
    blocks = math.isqrt(n // count)
    copies = native.broadcast_to(native.expand_dims(x, axis), (*before, blocks, count, *after))
    block = native.floor_divide(index_range(n, x), operands.constant(-(-n // blocks), indices))
    return native.take(native.reshape(copies, (*before, -1, *after)), indices + block * count, axis)


def _take_vjp(g: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return move_axis(native.segment_sum(move_axis(g, axis, 0), indices, x.shape[axis]), 0, axis)


@define(
    case("matrix picks", axis=1),
    case("complex picks", axis=1),
    case("cube whole"),
    kind="linear",
    derivative=LinearRule(_take_vjp),
    default=_take_by_slices,
    returns="A tensor with the axes of ``indices`` in place of that axis.",
)
def take(x: Operand, indices: Operand, /, *, axis: SupportsIndex | None = None) -> Tensor:
    """The entries at the indices along an axis. With no axis, of all entries as one flat row."""
    x = tensor(x, None, operands.first_tensor([x, indices]))
    x = ravel(x) if axis is None else x
    along = 0 if axis is None else normalize_axis(axis, len(x.shape))
    chosen, is_invalid = _check_indices("take", indices, axis_length("take", x, along), x)
    y, shape = _take_from_copies(x, ravel(chosen), along), shape_of(x)
    if is_invalid is not None:
        y = mark_invalid(y, reshape_dynamic(is_invalid, (-1, *[1] * (len(shape) - along - 1))))
    if len(chosen.shape) == 1:
        return y
    return reshape_dynamic(y, (*shape[:along], *shape_of(chosen), *shape[along + 1 :]))


def take_along_last(x: Tensor, indices: Tensor) -> Tensor:
    """For each row of ``x``, the entries at the indices in that row. They must be in range."""
    *rows, n = shape_of(x)
    *lines, count = shape_of(indices)
    is_often = sums.has_long_segments(count or 0, n or 0)
    if rows and n and None not in rows and rows == lines and not is_often:
        taken = native.take_in_rows(x, indices)
        if taken is not None:
            return taken
    if None in rows:
        ones = native.sum(as_index(native.ones_like(x)), -1, True)
        starts = reshape_dynamic(native.cumsum(ravel(ones), 0) - n, (*rows, 1))
    else:
        starts = native.reshape(index_range(math.prod(rows), x) * n, (*rows, 1))
    places = starts + indices
    return reshape_dynamic(_take_from_copies(ravel(x), ravel(places), 0), shape_of(places))


@define(
    case("matrix within", axis=1),
    case("complex within", axis=0),
    kind="linear",
    args={"indices": "Integers, with as many axes as ``x``. The other axes broadcast."},
)
def take_along_axis(x: Operand, indices: Operand, /, *, axis: SupportsIndex = -1) -> Tensor:
    """For each line along an axis, the entries at that line's own indices."""
    x = tensor(x, None, operands.first_tensor([x, indices]))
    along, last = normalize_axis(axis, len(x.shape)), len(x.shape) - 1
    chosen, is_invalid = _check_indices(
        "take_along_axis", indices, axis_length("take_along_axis", x, along), x
    )
    if len(chosen.shape) != len(x.shape):
        raise InvalidValueError(
            f"take_along_axis got indices of shape {list(shape_of(chosen))} for shape "
            f"{list(shape_of(x))}. Give them as many axes."
        )
    x, chosen = move_axis(x, along, last), move_axis(chosen, along, last)
    broadcast_shapes(shape_of(x)[:-1], shape_of(chosen)[:-1])
    y = move_axis(take_along_last(x, chosen), last, along)
    return y if is_invalid is None else mark_invalid(y, is_invalid)


def _sum_by_slices(x: Tensor, ids: Tensor, count: int) -> Tensor:
    owners = native.to_numpy(ids)
    groups = [tensor(np.flatnonzero(owners == i)) for i in range(count)]
    sums = [native.sum(native.take(x, group, 0), 0, True) for group in groups]
    return native.concat(sums or [x[:0]], 0)


def _add_rows(x: Tensor, ids: Tensor, count: int) -> Tensor:
    """Kernels add one row after another, so long segments are summed block by block."""
    wide, (n, *rest) = at_least_single(x), shape_of(x)
    is_rounded = operands.is_inexact(dtype_of(x))
    if not (is_rounded and sums.has_long_segments(n or 0, count) and size_of(rest)):
        return in_precision_of(native.segment_sum(wide, ids, count), x)
    length = sums.SHORT * count
    blocks = -(-n // length)
    block = native.floor_divide(index_range(n, ids), operands.constant(length, ids))
    totals = native.segment_sum(wide, ids + block * count, blocks * count)
    return in_precision_of(native.sum(native.reshape(totals, (blocks, count, *rest)), 0, False), x)


def _segment_sum_reference(x: Any, ids: Any, count: int) -> Any:
    total = np.zeros((count, *x.shape[np.ndim(ids) :]), x.dtype)
    np.add.at(total, ids, x)
    return total


@define(
    case("tall ids", 4),
    case("complex_row ids", 3),
    kind="linear",
    reference=_segment_sum_reference,
    derivative=LinearRule(lambda g, x, ids, count: native.take(g, ids, 0)),
    default=_sum_by_slices,
    returns="A tensor with ``count`` rows.",
    args={
        "ids": "For each row of ``x``, its segment, from 0 below ``count``. In any order.",
        "count": "The number of segments.",
    },
)
def segment_sum(x: Operand, ids: Operand, count: int) -> Tensor:
    """For each segment, the sum of the rows that belong to it."""
    x = checked_operand("segment_sum", tensor(x, None, operands.first_tensor([x, ids])), "iufc")
    count = as_count(count, "count")
    chosen, is_invalid = _check_indices("segment_sum", ids, count, x, wraps=False)
    shape, front = shape_of(x), shape_of(chosen)
    if len(front) > len(shape) or any(a != b and None not in (a, b) for a, b in zip(shape, front)):
        raise InvalidValueError(
            f"segment_sum got ids of shape {list(front)} for shape {list(shape)}. "
            "Give one id for each row."
        )
    rows = x if len(front) == 1 else reshape_dynamic(x, (size_of(front), *shape[len(front) :]))
    y = _add_rows(rows, ravel(chosen), count)
    return y if is_invalid is None else mark_invalid(y, any_true(is_invalid))


def _scatter(op: str, data: Any, indices: Any, updates: Any, axis: Any, write: Any) -> Tensor:
    x, new = promote((data, updates), operands.first_tensor([data, updates, indices]))
    along, shape = normalize_axis(axis, len(x.shape)), shape_of(x)
    chosen, is_invalid = _check_indices(op, indices, axis_length(op, x, along), x)
    wanted = (*shape[:along], *shape_of(chosen), *shape[along + 1 :])
    new = new if shape_of(new) == wanted else broadcast_to(new, wanted)
    if 0 in wanted:
        return native.copy(x)
    new = reshape_dynamic(new, (*shape[:along], size_of(shape_of(chosen)), *shape[along + 1 :]))
    y = move_axis(write(move_axis(x, along, 0), ravel(chosen), move_axis(new, along, 0)), 0, along)
    return y if is_invalid is None else mark_invalid(y, any_true(is_invalid))


def _overwrite(x: Tensor, indices: Tensor, new: Tensor) -> Tensor:
    """Each row reads its last writer. Native writes leave the winner, and its gradient, open."""
    order, rows = as_index(native.argsort(indices)), index_range(x.shape[0], x)
    ordered = native.take(indices, order, 0)
    after = as_index(native.searchsorted(ordered, rows, "right"))
    last = select(after > 0, after - 1, 0)
    is_written = native.equal(native.take(ordered, last, 0), rows)
    written = native.take(new, native.take(order, last, 0), 0)
    return native.where(native.reshape(is_written, (-1, *[1] * (len(x.shape) - 1))), written, x)


def _scatter_reference(adds: bool) -> Any:
    def reference(x: Any, indices: Any, updates: Any, axis: int = 0) -> Any:
        y = x.astype(np.result_type(x, updates))
        write: Any = np.add.at if adds else np.ndarray.__setitem__
        write(y, (*[slice(None)] * axis, indices), updates)
        return y

    return reference


_SCATTER_CASES = case("matrix ids other", axis=1), case("complex_row picks low")
_UPDATES = {"updates": "The new entries. They broadcast to the shape that ``take`` would give."}


@define(*_SCATTER_CASES, kind="linear", reference=_scatter_reference(False), args=_UPDATES)
def scatter(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex = 0) -> Tensor:
    """A copy of ``x`` with ``updates`` at the indices. Of a repeated index, the last one counts."""
    return _scatter("scatter", x, indices, updates, axis, _overwrite)


@define(*_SCATTER_CASES, kind="linear", reference=_scatter_reference(True), args=_UPDATES)
def scatter_add(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex = 0) -> Tensor:
    """A copy of ``x`` with ``updates`` added at the indices. Repeated indices add up."""

    def add(x: Tensor, indices: Tensor, new: Tensor) -> Tensor:
        operands.check_kind("scatter_add", dtype_of(x), "iufc")
        totals = _add_rows(at_least_single(new), indices, x.shape[0])
        return in_precision_of(native.add(at_least_single(x), totals), x)

    return _scatter("scatter_add", x, indices, updates, axis, add)


@define(
    case("mask complex row"),
    kind="linear",
    derivative=VjpRule(
        None,
        lambda g, _, chosen, x, y: unbroadcast(select(chosen, g, 0), x),
        lambda g, _, chosen, x, y: unbroadcast(select(chosen, 0, g), y),
    ),
    dtype_argnum=1,
    returns="A tensor of the operands' broadcast shape.",
    args={
        "condition": "Booleans, or numbers that count as true unless they are zero.",
        "x1": "The entries to take where it holds.",
        "x2": "The entries to take elsewhere.",
    },
)
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """``x1`` where the condition holds, else ``x2``."""
    if type(condition) not in tensor_types:
        like = operands.first_tensor((condition, x1, x2))
        if type(condition) is bool:
            transforms().check_condition(condition)
        condition = tensor(condition, None if native.is_tensor(condition) else "bool", like)
    return native.where(as_bool(condition), *promote((x1, x2), condition))


def _on_line(x: Tensor, start: Tensor, end: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """From the nearer end, so that a knot, and a flat stretch, give their value exactly."""
    # Halved where the knots are so far apart that their difference would overflow.
    is_wide = end * 0.5 - start * 0.5 > 1
    x, start, end = (native.where(is_wide, each * 0.5, each) for each in (x, start, end))
    is_late = native.logical_or(x - start > end - x, end <= start)
    near, far = native.where(is_late, last, first), native.where(is_late, first, last)
    distance = native.where(is_late, end - x, x - start)
    share = tensor(distance / select(end > start, end - start, 1), dtype_of(near))
    is_finite = native.logical_and(native.abs(near) < math.inf, native.abs(far) < math.inf)
    # The difference of the halves cannot overflow.
    half = select(is_finite, far, 0) * 0.5 - select(is_finite, near, 0) * 0.5
    y = near + native.multiply(half, share * 2)
    # Beside an infinity or NaN, all but the knot itself takes that.
    return native.where(native.logical_or(is_finite, distance <= 0), y, y + far)


@define(
    case("matrix knots row"),
    case("small knots complex_row", left=2.0),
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
    values = operands.inexact(promote((fp, x, xp))[0])
    real = operands.PARTS.get(dtype_of(values), dtype_of(values))
    if operands.holds_complex([x, xp]):
        raise InvalidValueError("interp got complex points. Only fp may be complex.")
    x, knots = (refuse_rounding(each, tensor(each, real, values)) for each in (x, xp))
    if len(knots.shape) != 1 or shape_of(knots) != shape_of(values) or not knots.shape[0]:
        raise InvalidValueError(
            f"interp cannot take xp and fp of shapes {list(shape_of(knots))} and "
            f"{list(shape_of(values))}. Pass two rows of one length, with at least one entry."
        )
    if period is not None:
        span = native.abs(tensor(period, real, values))
        x, knots = native.remainder(x, span), native.remainder(knots, span)
        order = as_index(native.argsort(knots))
        knots, values = native.take(knots, order, 0), native.take(values, order, 0)
        knots = native.concat([knots[-1:] - span, knots, knots[:1] + span], 0)
        values = native.concat([values[-1:], values, values[:1]], 0)
    points, n = ravel(x), axis_length("interp", knots, 0)
    after = as_index(native.searchsorted(knots, points, "right"))
    high = select(after < 1, min(1, n - 1), select(after < n, after, n - 1))
    low = select(high > 0, high - 1, 0)
    is_below, is_above = points < knots[0], points > knots[-1]
    inside = native.where(is_below, knots[0], native.where(is_above, knots[-1], points))
    y = _on_line(inside, *[native.take(z, at, 0) for z in (knots, values) for at in (low, high)])
    for is_outside, given_value, end in ((is_below, left, 0), (is_above, right, -1)):
        value = values[end] if given_value is None else tensor(given_value, dtype_of(y), y)
        y = native.where(is_outside, value, y)
    return reshape_dynamic(y, shape_of(x))
