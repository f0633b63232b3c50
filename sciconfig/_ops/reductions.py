"""Functions that combine the entries along axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Kind, Tensor
from sciconfig._ops import operands
from sciconfig._ops.creation import convert
from sciconfig._ops.derivatives import VjpRule
from sciconfig._ops.dispatch import Dispatcher
from sciconfig._ops.elementwise import as_bool, indicator
from sciconfig._ops.native import native
from sciconfig._ops.opdef import CaseSpec, Function, OpDef, case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    as_index,
    checked_operand,
    default_dtype,
    dtype_of,
    kind_of,
    tensor,
    tensor_types,
)
from sciconfig._ops.scaling import (
    at_least_single,
    in_precision_of,
    product_in_range,
)
from sciconfig._ops.shapes import (
    Axes,
    normalize_axes,
    reshape_dynamic,
    shape_of,
    size_of,
)
from sciconfig._ops.value_checks import any_true, raise_or_mark
from sciconfig.errors import InvalidValueError, UnsupportedError

REDUCED = "A tensor without those axes."
TOTAL = {"dtype": "The dtype to compute in. By default, integers widen to the default integer."}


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


def axes_or_none(x: Tensor, axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else normalize_axes(axis, len(x.shape))


def _reduce(primitive: Function, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if axis is not None:
        rank = native.ndim(x)
        if type(axis) is not int or (rank is not None and not -rank <= axis < rank):
            axis = normalize_axes(axis, len(x.shape))
            if not axis:
                return x
    return primitive(x, axis, keepdims)


def integer_total(name: str, x: Tensor, *parameters: Any) -> Tensor:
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
    shape, axes = shape_of(x), axes_or_none(x, axis) or range(len(x.shape))
    if (size_of([shape[i] for i in axes]) or 0) < 3 or 0 in shape or shape.count(None) > 1:
        return native.prod(x, axis, keepdims)
    y, (first, *others) = at_least_single(x), sorted(axes)
    if others:  # They join the first, since the product along one of them could be out of range.
        order = [i for i in range(len(shape)) if i not in others]
        order[first + 1 : first + 1] = others
        joined = [1 if i in others else n for i, n in enumerate(shape)]
        joined[first] = size_of([shape[i] for i in axes])
        y = reshape_dynamic(native.transpose(y, tuple(order)), tuple(joined))
    y = product_in_range(y, first, False)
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
        y = _reduce(functools.partial(integer_total, name), as_index(x), axis, keepdims)
        return tensor(y, dtype_of(x))

    total.__name__, total.__doc__ = name, f"The {doc} along one axis, several, or all."
    return define(*cases, primitive=name, returns=REDUCED, args=TOTAL)(total)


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
    return define(case(sample, axis=(0,), keepdims=True), primitive=name, returns=REDUCED)(reduce)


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
