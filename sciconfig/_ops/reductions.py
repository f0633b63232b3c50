"""Functions that combine the entries along axes."""

from __future__ import annotations

import functools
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
from sciconfig._ops.elementwise import as_bool, indicator, safe_power, select, squared_magnitude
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
    kind_of,
    promote,
    tensor,
    tensor_types,
)
from sciconfig._ops.scaling import (
    at_least_single,
    in_precision_of,
    product_in_range,
    scaled_squares,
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
from sciconfig._ops.value_checks import any_true, raise_or_mark
from sciconfig.errors import InvalidValueError, UnsupportedError

_BLOCK = 32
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


def _integer_total(name: str, x: Tensor, *parameters: Any) -> Tensor:
    """Where the default integer has only 32 bits, a result that has wrapped is refused."""
    y = getattr(native, name)(x, *parameters)
    if dtype_of(x) == "int64":
        return y
    estimate = getattr(native, name)(native.cast(x, "float32"), *parameters)
    error = UnsupportedError(
        f"The {name} of these integers does not fit int32, and the backend has no int64 under "
        "this default float. Call set_default_float('float64'), or use floats."
    )
    return raise_or_mark(
        native.abs(estimate - native.cast(y, "float32")) > 2.0**31, y, lambda: error
    )


def _product(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    shape, axes = shape_of(x), _axes_or_none(x, axis) or range(len(x.shape))
    if (size_of([shape[i] for i in axes]) or 0) < 3 or 0 in shape or shape.count(None) > 1:
        return native.prod(x, axis, keepdims)
    y = at_least_single(x)
    for each in sorted(axes, reverse=True):
        y = product_in_range(y, each, False)
    return in_precision_of(y if keepdims else native.squeeze(y, tuple(axes)), x)


def _define_total(name: str, doc: str, *cases: CaseSpec, kind: Kind, **fields: Any) -> Function:
    dispatcher = Dispatcher(OpDef(name, kind, **fields))
    fast_paths = dispatcher.fast_paths

    def total(
        x: Operand, /, *, axis: Axes | None = None, dtype: Dtype = None, keepdims: bool = False
    ) -> Tensor:
        if dtype is None and type(x) in tensor_types and (fast_path := fast_paths.get(x.dtype)):
            return _reduce(fast_path, x, axis, keepdims)
        x = widen(name, x, dtype)
        if operands.is_inexact(dtype_of(x)):
            return _reduce(dispatcher.select(x), x, axis, keepdims)
        y = _reduce(functools.partial(_integer_total, name), as_index(x), axis, keepdims)
        return tensor(y, dtype_of(x))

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
    "prod",
    "product",
    case("complex", axis=1),
    case("whole", axis=0),
    kind="other",
    by_kind={"fc": _product},
)
mean = _define_reduction("mean", "mean", "complex", kind="linear", takes="fc")
min = _define_reduction(
    "min", "smallest entry", "matrix", derivative=_extreme_rule(operator.le), takes="biuf"
)
max = _define_reduction(
    "max", "largest entry", "matrix", derivative=_extreme_rule(operator.ge), takes="biuf"
)


def _axes_or_none(x: Tensor, axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else normalize_axes(axis, len(x.shape))


def _deviations(x: Tensor, axis: Any) -> Tensor:
    """From the mean. The first entry is taken off before, so a large offset costs no digits."""
    axes = _axes_or_none(x, axis)
    at = [slice(0, 1) if axes is None or i in axes else slice(None) for i in range(len(x.shape))]
    if operands.is_inexact(dtype_of(x)):
        x = at_least_single(x)
        x = x - native.stop_gradient(x)[tuple(at)]
    else:  # The halves of integers have a difference that cannot wrap.
        x = widen("var", x, None)
        one, real = constant(1, x), native.default_float()
        parts = native.bitwise_right_shift(x, one), native.bitwise_and(x, one)
        high, low = (tensor(part - part[tuple(at)], real) for part in map(as_index, parts))
        x = high * 2 + low
    return x - mean(x, axis=axis, keepdims=True)


def _count(x: Tensor, result: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """How many entries of ``x`` make up each of a reduction's result."""
    shape, axes = shape_of(x), _axes_or_none(x, axis)
    n = size_of(shape if axes is None else [shape[i] for i in axes])
    if n is not None:
        return constant(n, result)
    return sum(tensor(native.ones_like(x), dtype_of(result)), axis=axis, keepdims=keepdims)


def _degrees_of_freedom(count: Tensor, correction: Any) -> Tensor:
    left = count - tensor(correction, dtype_of(count), count)
    return select(left > 0, left, math.nan)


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
    x = tensor(x)
    squares = squared_magnitude(_deviations(x, axis))
    found = mean(squares, axis=axis, keepdims=keepdims)
    if type(correction) not in (int, float) or correction:
        count = _count(squares, found, axis, keepdims)
        found = found * (count / _degrees_of_freedom(count, correction))
    return in_precision_of(found, x)


@define(case("matrix", axis=1), returns=_REDUCED, reference=_with_ddof(np.std))
def std(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation. Where all entries are equal, its gradient is zero."""
    x = tensor(x)
    deviations, axes = _deviations(x, axis), _axes_or_none(x, axis)
    if axes == ():
        return safe_power(var(x, axis=(), correction=correction), 0.5)
    total, scale = scaled_squares(deviations, axes, keepdims)
    count = _count(deviations, total, axis, keepdims)
    y = safe_power(total / _degrees_of_freedom(count, correction), 0.5)
    return in_precision_of(y if scale is None else y * scale, x)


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


def _running_sum(x: Tensor, axis: int) -> Tensor:
    """In blocks, since the error of adding one entry after another grows with their number."""
    shape = shape_of(x)
    if None in shape or 0 in shape or shape[axis] <= 4 * _BLOCK or native.cumsum_is_pairwise:
        return native.cumsum(x, axis)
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
        y = _integer_total(name, as_index(x), along)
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
