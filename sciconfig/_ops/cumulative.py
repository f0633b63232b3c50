"""Running sums and products, and differences between neighbours."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import LinearRule
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    as_index,
    checked_operand,
    dtype_of,
    promote,
    tensor,
)
from sciconfig._ops.reductions import TOTAL, integer_total, widen
from sciconfig._ops.scaling import (
    at_least_single,
    product_in_range,
)
from sciconfig._ops.shapes import (
    as_count,
    axis_length,
    full_along,
    normalize_axis,
    shape_of,
    slice_axis,
)
from sciconfig.errors import InvalidValueError

_BLOCK = 32


def _cumprod(x: Tensor, axis: int) -> Tensor:
    """By doubling. It never divides, so its derivatives hold where an entry is zero."""
    span = 1
    while span < axis_length("cumulative_prod", x, axis):
        later = native.multiply(slice_axis(x, axis, span, None), slice_axis(x, axis, None, -span))
        x, span = native.concat([slice_axis(x, axis, None, span), later], axis), span * 2
    return x


def _running_product(x: Tensor, axis: int) -> Tensor:
    if 0 in shape_of(x) or axis_length("cumulative_prod", x, axis) < 3:
        return native.cumprod(x, axis)
    return product_in_range(x, axis, True)


def _compensated_cumsum(x: Tensor, axis: int) -> Tensor:
    """For a graph that leaves a length open. It adds up what each step lost, and once more."""
    y = native.cumsum(x, axis)
    for _ in range(2):
        totals = native.stop_gradient(y)
        earlier = native.concat([full_along(totals, axis, 1, 0), totals], axis)
        lost = native.stop_gradient(x) - (totals - slice_axis(earlier, axis, None, -1))
        y = y + native.cumsum(select(native.isfinite(native.abs(lost)), lost, 0), axis)
    return y


def _running_sum(x: Tensor, axis: int) -> Tensor:
    """In blocks, since the error of adding one entry after another grows with their number."""
    shape = shape_of(x)
    if 0 in shape or (shape[axis] or math.inf) <= 4 * _BLOCK or native.cumsum_is_pairwise:
        return native.cumsum(x, axis)
    if None in shape:
        return _compensated_cumsum(x, axis)
    before, n, after = shape[:axis], shape[axis], shape[axis + 1 :]
    if n % _BLOCK:
        x = native.concat([x, full_along(x, axis, -n % _BLOCK, 0)], axis)
    within = native.cumsum(native.reshape(x, (*before, -1, _BLOCK, *after)), axis + 1)
    totals = slice_axis(slice_axis(within, axis + 1, -1, None), axis, None, -1)
    starts = native.concat([full_along(totals, axis, 1, 0), _running_sum(totals, axis)], axis)
    y = native.reshape(within + starts, (*before, -1, *after))
    return slice_axis(y, axis, None, n) if n % _BLOCK else y


def _cumsum_vjp(g: Tensor, x: Tensor, axis: int) -> Tensor:
    return native.flip(native.cumsum(native.flip(g, (axis,)), axis), (axis,))


def _cumulative(
    op: str, name: str, data: Any, axis: Any, dtype: Dtype, initial: int | None
) -> Tensor:
    x = widen(op, data, dtype)
    if axis is None and len(x.shape) > 1:
        raise InvalidValueError(f"{op} got shape {list(shape_of(x))} and no axis. Name one.")
    x = x if len(x.shape) else native.expand_dims(x, 0)
    along = normalize_axis(0 if axis is None else axis, len(x.shape))
    if operands.is_inexact(dtype_of(x)):
        y = (_running_sum if name == "cumsum" else _running_product)(at_least_single(x), along)
    else:
        y = integer_total(name, as_index(x), along)
    if initial is not None:
        y = native.concat([full_along(y, along, 1, initial), y], along)
    return tensor(y, dtype_of(x))


@define(
    case("complex", axis=1),
    primitive="cumsum",
    kind="linear",
    derivative=LinearRule(_cumsum_vjp),
    reference="cumsum",
    args=TOTAL,
)
def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: Dtype = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis."""
    return _cumulative("cumulative_sum", "cumsum", x, axis, dtype, 0 if include_initial else None)


@define(
    case("with_zeros", axis=1),
    case("complex", axis=1),
    primitive="cumprod",
    default=_cumprod,
    reference="cumprod",
    args=TOTAL,
)
def cumulative_prod(
    x: Operand,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: Dtype = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along an axis."""
    return _cumulative("cumulative_prod", "cumprod", x, axis, dtype, 1 if include_initial else None)


@define(
    case("matrix", n=2),
    case("complex", axis=0),
    kind="linear",
    args={
        "n": "How many times to take the difference.",
        "prepend": "Entries to put in front along the axis first, or None.",
        "append": "Entries to put behind first, or None.",
    },
)
def diff(
    x: Operand,
    /,
    *,
    axis: SupportsIndex = -1,
    n: int = 1,
    prepend: Operand = None,
    append: Operand = None,
) -> Tensor:
    """The differences between neighbours along an axis."""
    x = checked_operand("diff", x, "iufc")
    along = normalize_axis(axis, len(x.shape))
    if prepend is not None or append is not None:
        parts = promote([each for each in (prepend, x, append) if each is not None])
        x = tensor(x, dtype_of(parts[0]))
        x = native.concat([y if len(y.shape) else full_along(x, along, 1, y) for y in parts], along)
    for _ in range(as_count(n, "n")):
        x = native.subtract(slice_axis(x, along, 1, None), slice_axis(x, along, None, -1))
    return x
