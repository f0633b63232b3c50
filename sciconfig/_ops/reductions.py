"""Ops that combine the entries along axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

from sciconfig._backends.contract.primitives import Kind, Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import Adjoint, Pullback
from sciconfig._ops.elementwise import indicator
from sciconfig._ops.native import native
from sciconfig._ops.operands import Axes, Caller, Operand, tensor_types
from sciconfig._ops.row import DtypeRule, Function, Row, backend_op, given
from sciconfig.errors import InvalidValueError


def _either(op: str, dim: Any, axis: Any) -> Any:
    if dim is not None and axis is not None:
        raise InvalidValueError(f"{op} got both dim and axis. They mean the same: pass one.")
    return axis if dim is None else dim


def refuse_nothing(op: str, x: Tensor, axes: Sequence[int] | None) -> None:
    """Raise if there is no entry to choose along the axes."""
    lengths = list(native.shape(x))
    if 0 in (lengths if axes is None else [lengths[i] for i in axes]):
        raise InvalidValueError(
            f"{op} has nothing to choose from in shape {lengths}. Pass at least one entry."
        )


def reduced(call: Caller, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """A reduction, with every argument checked."""
    axes = None if axis is None else operands.axes(axis, len(x.shape))
    if call.name in ("min", "max"):
        refuse_nothing(call.name, x, axes)
    return x if axes == () else call.primitive(x, axes, keepdims)


def reduction(name: str, result: str, kind: Kind, dtypes: DtypeRule, **facts: Any) -> None:
    """A row, spelt both as ``name`` and as ``reduce_name``."""
    cases = [given("matrix"), given("matrix", axis=-1), given("cube", axis=(0, 2), keepdims=True)]
    row = Row(name, kind, dtypes, cases=[*cases, *facts.pop("cases", ())], **facts)
    call = Caller(row)

    def along(
        input_tensor: Operand,
        dim: Axes | None = None,
        keepdims: bool = False,
        *,
        axis: Axes | None = None,
    ) -> Tensor:
        if axis is not None:
            dim = _either(name, dim, axis)
        if type(input_tensor) in tensor_types and type(dim) is int:
            try:
                return call.quick(input_tensor, dim, keepdims)
            except Exception:
                pass
        return reduced(call, call.prepared(input_tensor), dim, keepdims)

    def whole(input_tensor: Operand) -> Tensor:
        if type(input_tensor) in tensor_types:
            try:
                return call.quick(input_tensor, None, False)
            except Exception:
                pass
        return reduced(call, call.prepared(input_tensor), None, False)

    along.__doc__ = (
        f"The {result} along one axis, several, or all. ``axis`` is the same as ``dim``."
    )
    whole.__doc__ = f"The {result} of all entries."
    row.spelt(f"backend.{name}", "A tensor without those axes.")(along)
    row.spelt(f"backend.reduce_{name}", "A tensor with no axes.")(whole)


def with_axes(y: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """A reduction of ``x``, in a shape that broadcasts against it."""
    if not keepdims and axis is not None:
        for each in sorted(operands.axes(axis, len(x.shape))):
            y = native.expand_dims(y, each)
    return y


def _to_the_extremes(is_extreme: Function) -> Pullback:
    """Equal entries share the gradient evenly."""

    def pull(g: Tensor, y: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        chosen = indicator(is_extreme(x, with_axes(y, x, axis, keepdims)), x)
        return with_axes(g, x, axis, keepdims) * (chosen / native.sum(chosen, axis, True))

    return Pullback(pull)


reduction("mean", "mean", "linear", "inexact")
reduction("sum", "sum", "linear", "summable")
reduction("prod", "product", "other", "summable", cases=[given("with_zeros", axis=1)])
for _name, _result, _reaches in (("min", "minimum", operator.le), ("max", "maximum", operator.ge)):
    reduction(_name, _result, "other", "kept", derivative=_to_the_extremes(_reaches), takes="biuf")


def _sum_of_the_rest(g: Tensor, x: Tensor, axis: int) -> Tensor:
    return native.flip(native.cumsum(native.flip(g, (axis,)), axis), (axis,))


@backend_op(
    kind="linear",
    dtypes="summable",
    derivative=Adjoint(_sum_of_the_rest),
    cases=[given("matrix", axis=1), given("matrix")],
)
def cumsum(
    input_tensor: Operand, dim: SupportsIndex | None = None, *, axis: SupportsIndex | None = None
) -> Tensor:
    """The running sum along an axis. With no axis, along all entries as one flat row."""
    x, axis = operands.summable(input_tensor), _either("cumsum", dim, axis)
    if axis is None:
        return native.cumsum(native.reshape(x, (-1,)), 0)
    return native.cumsum(x, operands.one_axis(axis, len(x.shape)))
