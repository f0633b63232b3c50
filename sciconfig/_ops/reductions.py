"""Functions that combine the entries along axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Kind, Tensor
from sciconfig._ops import operands
from sciconfig._ops.creation import convert
from sciconfig._ops.derivatives import LinearRule, VjpRule
from sciconfig._ops.dispatch import Dispatcher
from sciconfig._ops.elementwise import as_bool, indicator, safe_power, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.opdef import CaseSpec, Function, OpDef, case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    as_index,
    checked_operand,
    constant,
    default_dtype,
    dtype_of,
    inexact,
    kind_of,
    promote,
    tensor,
    tensor_types,
)
from sciconfig._ops.shapes import (
    Axes,
    as_count,
    axis_length,
    full_along,
    normalize_axes,
    normalize_axis,
    shape_of,
    size_of,
    slice_axis,
)
from sciconfig._ops.value_checks import any_true
from sciconfig.errors import InvalidValueError

_REDUCED = "A tensor without those axes."
_TOTAL = {"dtype": "The dtype to compute in. By default, integers widen to the default integer."}


def widen(op: str, data: Any, dtype: Dtype) -> Tensor:
    """An operand in the dtype of its total."""
    x = convert(op, data, dtype)
    kind = kind_of(dtype_of(x))
    if dtype is not None or kind in "fc":
        return x
    wide = default_dtype("i")
    return tensor(x, f"u{wide}" if kind == "u" and native.holds(f"u{wide}") else wide)


def check_not_empty(op: str, x: Tensor, axes: Sequence[int] | None) -> None:
    """Raise if there is no entry to choose along the axes."""
    lengths = list(native.shape(x))
    if 0 in (lengths if axes is None else [lengths[i] for i in axes]):
        raise InvalidValueError(
            f"{op} has nothing to choose from in shape {lengths}. Pass at least one entry."
        )


def _reduce(primitive: Function, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if axis is not None:
        rank = native.ndim(x)
        if type(axis) is not int or (rank is not None and not -rank <= axis < rank):
            axis = normalize_axes(axis, len(x.shape))
            if not axis:
                return x
    return primitive(x, axis, keepdims)


def _define_total(name: str, doc: str, *cases: CaseSpec, kind: Kind) -> Function:
    dispatcher = Dispatcher(OpDef(name, kind))
    fast_paths = dispatcher.fast_paths

    def total(
        x: Operand, /, *, axis: Axes | None = None, dtype: Dtype = None, keepdims: bool = False
    ) -> Tensor:
        if dtype is None and type(x) in tensor_types and (fast_path := fast_paths.get(x.dtype)):
            return _reduce(fast_path, x, axis, keepdims)
        x = widen(name, x, dtype)
        if operands.is_inexact(dtype_of(x)):
            return _reduce(dispatcher.select(x), x, axis, keepdims)
        return tensor(_reduce(getattr(native, name), as_index(x), axis, keepdims), dtype_of(x))

    total.__name__, total.__doc__ = name, f"The {doc} along one axis, several, or all."
    return define(*cases, primitive=name, returns=_REDUCED, args=_TOTAL)(total)


def _define_reduction(name: str, doc: str, sample: str, **fields: Any) -> Function:
    dispatcher, needs_entries = Dispatcher(OpDef(name, **fields)), name != "mean"
    fast_paths = dispatcher.fast_paths

    def reduce(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
        primitive = fast_paths.get(x.dtype) if type(x) in tensor_types else None
        if primitive is None:
            x = checked_operand(name, x, dispatcher.op.takes)
            primitive = dispatcher.select(x)
        if needs_entries and 0 in x.shape:
            check_not_empty(name, x, None if axis is None else normalize_axes(axis, len(x.shape)))
        return _reduce(primitive, x, axis, keepdims)

    reduce.__name__, reduce.__doc__ = name, f"The {doc} along one axis, several, or all."
    return define(case(sample, axis=(0,), keepdims=True), primitive=name, returns=_REDUCED)(reduce)


def _restore_axes(y: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """A reduction of ``x``, in a shape that broadcasts against it."""
    if not keepdims and axis is not None:
        for each in sorted(normalize_axes(axis, len(x.shape))):
            y = native.expand_dims(y, each)
    return y


def _extreme_rule(is_extreme: Function) -> VjpRule:
    """Equal entries share the gradient evenly."""

    def vjp(g: Tensor, y: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        chosen = indicator(is_extreme(x, _restore_axes(y, x, axis, keepdims)), x)
        return _restore_axes(g, x, axis, keepdims) * (chosen / native.sum(chosen, axis, True))

    return VjpRule(vjp)


sum = _define_total("sum", "sum", case("complex", axis=1), case("whole"), kind="linear")
prod = _define_total(
    "prod", "product", case("complex", axis=1), case("whole", axis=0), kind="other"
)
mean = _define_reduction("mean", "mean", "complex", kind="linear", takes="fc")
min = _define_reduction(
    "min", "smallest entry", "matrix", derivative=_extreme_rule(operator.le), takes="biuf"
)
max = _define_reduction(
    "max", "largest entry", "matrix", derivative=_extreme_rule(operator.ge), takes="biuf"
)


def _with_ddof(function: Any) -> Any:
    return lambda x, correction=0, **options: function(x, ddof=correction, **options)


@define(
    case("cube", axis=(0, 1), correction=1),
    case("complex"),
    returns=_REDUCED,
    reference=_with_ddof(np.var),
)
def var(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance along one axis, several, or all."""
    x = inexact(x)
    squares = squared_magnitude(x - mean(x, axis=axis, keepdims=True))
    found = mean(squares, axis=axis, keepdims=keepdims)
    if type(correction) in (int, float) and not correction:
        return found
    shape = shape_of(x)
    n: Any = size_of(
        shape if axis is None else [shape[i] for i in normalize_axes(axis, len(shape))]
    )
    n = (
        sum(native.ones_like(squares), axis=axis, keepdims=keepdims)
        if n is None
        else constant(n, found)
    )
    left = n - tensor(correction, dtype_of(found), found)
    return found * (n / native.where(left > 0, left, constant(math.nan, found)))


@define(case("matrix", axis=1), returns=_REDUCED, reference=_with_ddof(np.std))
def std(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation. Where all entries are equal, its gradient is zero."""
    return safe_power(var(x, axis=axis, correction=correction, keepdims=keepdims), 0.5)


def _cumprod(x: Tensor, axis: int) -> Tensor:
    """By doubling. It never divides, so its derivatives hold where an entry is zero."""
    span = 1
    while span < axis_length("cumulative_prod", x, axis):
        later = native.multiply(slice_axis(x, axis, span, None), slice_axis(x, axis, None, -span))
        x, span = native.concat([slice_axis(x, axis, None, span), later], axis), span * 2
    return x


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
    y = x if operands.is_inexact(dtype_of(x)) else as_index(x)
    y = getattr(native, name)(y, along)
    if initial is not None:
        y = native.concat([full_along(y, along, 1, initial), y], along)
    return tensor(y, dtype_of(x))


@define(
    case("complex", axis=1),
    primitive="cumsum",
    kind="linear",
    derivative=LinearRule(_cumsum_vjp),
    reference="cumsum",
    args=_TOTAL,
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
    return _cumulative("cumulative_prod", "cumprod", x, axis, dtype, 1 if include_initial else None)


def _any(flags: Tensor, axis: Any, keepdims: bool) -> Tensor:
    axes = None if axis is None else normalize_axes(axis, len(flags.shape))
    return flags if axes == () else any_true(flags, axes, keepdims)


@define(case("with_zeros", axis=0), returns="Booleans, without those axes.")
def any(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether any entry along the axes is true, or other than zero."""
    return _any(as_bool(x), axis, keepdims)


@define(case("with_zeros", axis=0), returns="Booleans, without those axes.")
def all(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether every entry along the axes is true, or other than zero."""
    flags = as_bool(x)
    return native.logical_not(_any(native.logical_not(flags), axis, keepdims))


@define(case("with_zeros", axis=1), returns="Integers, without those axes.")
def count_nonzero(x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """How many entries along the axes are other than zero."""
    return sum(as_bool(x), axis=axis, keepdims=keepdims)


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
