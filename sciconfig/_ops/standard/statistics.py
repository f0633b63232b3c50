"""Functions that combine the entries along axes."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.linalg import safe_power, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    Axes,
    Caller,
    Dtype,
    Operand,
    constant,
    dtype_of,
    inexact,
    kind_of,
    tensor,
    tensor_types,
)
from sciconfig._ops.reductions import reduced
from sciconfig._ops.row import ROWS, Row, given
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import any_of, filled_along, length, lengths_of, part, size_of
from sciconfig._ops.standard.making import converted, count
from sciconfig._ops.standard.promotion import as_index, default_dtype, operand, promoted
from sciconfig.errors import InvalidValueError

_REDUCED = "A tensor without those axes."
_TOTAL = {"dtype": "The dtype to compute in. By default, integers widen to the default integer."}
_SUM, _PROD, _MEAN, _MIN, _MAX = (Caller(ROWS[n]) for n in ("sum", "prod", "mean", "min", "max"))


def widened(op: str, data: Any, dtype: Dtype) -> Tensor:
    """An operand in the dtype of its total."""
    x = converted(op, data, dtype)
    kind = kind_of(dtype_of(x))
    if dtype is not None or kind in "fc":
        return x
    wide = default_dtype("i")
    return tensor(x, f"u{wide}" if kind == "u" and native.holds(f"u{wide}") else wide)


def _total(call: Caller, data: Any, axis: Any, dtype: Dtype, keepdims: bool) -> Tensor:
    x = widened(call.name, data, dtype)
    if operands.is_inexact(dtype_of(x)):
        return reduced(call, call.prepared(x), axis, keepdims)
    return tensor(reduced(call, as_index(x), axis, keepdims), dtype_of(x))


@xp_op(given("complex", axis=1), given("whole"), returns=_REDUCED, args=_TOTAL)
def sum(
    x: Operand, /, *, axis: Axes | None = None, dtype: Dtype = None, keepdims: bool = False
) -> Tensor:
    """The sum along one axis, several, or all."""
    if (
        type(x) in tensor_types
        and dtype is None
        and x.dtype in _SUM.ready
        and (axis is None or type(axis) is int)
    ):
        try:
            return _SUM.usual(x, axis, keepdims)
        except Exception:
            pass
    return _total(_SUM, x, axis, dtype, keepdims)


@xp_op(given("complex", axis=1), given("whole", axis=0), returns=_REDUCED, args=_TOTAL)
def prod(
    x: Operand, /, *, axis: Axes | None = None, dtype: Dtype = None, keepdims: bool = False
) -> Tensor:
    """The product along one axis, several, or all."""
    return _total(_PROD, x, axis, dtype, keepdims)


def _reduction(call: Caller, doc: str, on: str) -> None:
    def op(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
        if type(x) in tensor_types and (axis is None or type(axis) is int):
            try:
                return call.quick(x, axis, keepdims)
            except Exception:
                pass
        return reduced(call, call.prepared(x), axis, keepdims)

    op.__name__, op.__doc__ = call.name, doc
    xp_op(given(on, axis=(0,), keepdims=True), returns=_REDUCED)(op)


_reduction(_MEAN, "The mean along one axis, several, or all.", "complex")
_reduction(_MIN, "The smallest entry along one axis, several, or all.", "matrix")
_reduction(_MAX, "The largest entry along one axis, several, or all.", "matrix")


def _with_ddof(function: Any) -> Any:
    return lambda x, correction=0, **options: function(x, ddof=correction, **options)


@xp_op(
    given("cube", axis=(0, 1), correction=1),
    given("complex"),
    returns=_REDUCED,
    reference=_with_ddof(np.var),
)
def var(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance along one axis, several, or all."""
    x = inexact(x)
    squares = squared_magnitude(x - reduced(_MEAN, x, axis, True))
    found = reduced(_MEAN, squares, axis, keepdims)
    if type(correction) in (int, float) and not correction:
        return found
    shape = lengths_of(x)
    n: Any = size_of(shape if axis is None else [shape[i] for i in operands.axes(axis, len(shape))])
    n = (
        reduced(_SUM, native.ones_like(squares), axis, keepdims)
        if n is None
        else constant(n, found)
    )
    left = n - tensor(correction, dtype_of(found), found)
    return found * (n / native.where(left > 0, left, constant(math.nan, found)))


@xp_op(given("matrix", axis=1), returns=_REDUCED, reference=_with_ddof(np.std))
def std(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation. Where all entries are equal, its gradient is zero."""
    return safe_power(var(x, axis=axis, correction=correction, keepdims=keepdims), 0.5)


def _cumprod(x: Tensor, axis: int) -> Tensor:
    """By doubling. It never divides, so its derivatives hold where an entry is zero."""
    span = 1
    while span < length("cumulative_prod", x, axis):
        later = native.multiply(part(x, axis, span, None), part(x, axis, None, -span))
        x, span = native.concat([part(x, axis, None, span), later], axis), span * 2
    return x


Row("cumprod", default=_cumprod)


def _running(op: str, name: str, data: Any, axis: Any, dtype: Dtype, initial: int | None) -> Tensor:
    x = widened(op, data, dtype)
    if axis is None and len(x.shape) > 1:
        raise InvalidValueError(f"{op} got shape {list(lengths_of(x))} and no axis. Name one.")
    x = x if len(x.shape) else native.expand_dims(x, 0)
    along = operands.one_axis(0 if axis is None else axis, len(x.shape))
    y = x if operands.is_inexact(dtype_of(x)) else as_index(x)
    y = getattr(native, name)(y, along)
    if initial is not None:
        y = native.concat([filled_along(y, along, 1, initial), y], along)
    return tensor(y, dtype_of(x))


@xp_op(given("complex", axis=1), row="cumsum", reference="cumsum", args=_TOTAL)
def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: Dtype = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis."""
    return _running("cumulative_sum", "cumsum", x, axis, dtype, 0 if include_initial else None)


@xp_op(
    given("with_zeros", axis=1),
    given("complex", axis=1),
    row="cumprod",
    reference="cumprod",
    args=_TOTAL,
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
    return _running("cumulative_prod", "cumprod", x, axis, dtype, 1 if include_initial else None)


def truth(data: Any) -> Tensor:
    """Whether each entry is other than zero."""
    x = tensor(data)
    return x if dtype_of(x) == "bool" else native.not_equal(x, constant(0, x))


def _any(flags: Tensor, axis: Any, keepdims: bool) -> Tensor:
    axes = None if axis is None else operands.axes(axis, len(flags.shape))
    return flags if axes == () else any_of(flags, axes, keepdims)


@xp_op(given("with_zeros", axis=0), returns="Booleans, without those axes.")
def any(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether any entry along the axes is true, or other than zero."""
    return _any(truth(x), axis, keepdims)


@xp_op(given("with_zeros", axis=0), returns="Booleans, without those axes.")
def all(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether every entry along the axes is true, or other than zero."""
    return native.logical_not(_any(native.logical_not(truth(x)), axis, keepdims))


@xp_op(given("with_zeros", axis=1), returns="Integers, without those axes.")
def count_nonzero(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """How many entries along the axes are other than zero."""
    return reduced(_SUM, as_index(truth(x)), axis, keepdims)


@xp_op(
    given("matrix", n=2),
    given("complex", axis=0),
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
    x = operand("diff", x, "iufc")
    along = operands.one_axis(axis, len(x.shape))
    if prepend is not None or append is not None:
        parts = promoted([each for each in (prepend, x, append) if each is not None])
        x = tensor(x, dtype_of(parts[0]))
        x = native.concat(
            [y if len(y.shape) else filled_along(x, along, 1, y) for y in parts], along
        )
    for _ in range(count(n, "n")):
        x = native.subtract(part(x, along, 1, None), part(x, along, None, -1))
    return x
