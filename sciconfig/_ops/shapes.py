"""Ops that rearrange entries."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsIndex

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import Adjoint
from sciconfig._ops.operands import Axes, Lengths, Operand, native, tensor_types
from sciconfig._ops.operands import tensor as _tensor
from sciconfig._ops.row import backend_op, given
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


@backend_op(
    kind="linear", reference=lambda x, shape: x.reshape(shape), cases=[given("cube", shape=[-1, 4])]
)
def reshape(tensor: Operand, shape: Lengths) -> Tensor:
    """The same entries in another shape. One length may be -1."""
    return native.reshape(
        tensor if type(tensor) in tensor_types else _tensor(tensor),
        shape if type(shape) is tuple else operands.lengths(shape),
    )


@backend_op(kind="linear", cases=[given("cube"), given("cube", axes=(1, -1, 0))])
def transpose(tensor: Operand, axes: Axes | None = None) -> Tensor:
    """Permute the axes. By default, reverse their order.

    Args:
        tensor: The entries to rearrange.
        axes: For each axis of the result, the axis that it comes from.
    """
    x = _tensor(tensor)
    rank = len(x.shape)
    order = tuple(range(rank))[::-1] if axes is None else operands.axes(axes, rank)
    if len(order) != rank:
        raise InvalidValueError(f"axes = {show(axes)} is no permutation. Name all {rank} axes.")
    return native.transpose(x, order) if rank > 1 else x


@backend_op(kind="linear", cases=[given("column", shape=(2, 3, 2))])
def broadcast_to(tensor: Operand, shape: Lengths) -> Tensor:
    """Repeat the entries to fill ``shape``, by NumPy's rules."""
    return native.broadcast_to(_tensor(tensor), operands.lengths(shape))


def _parts(values: Iterable[Any], op: str) -> list[Tensor]:
    parts = list(values)
    if not parts:
        raise InvalidValueError(f"{op} got no tensors. Pass at least one.")
    return operands.promote(parts)


@backend_op(kind="linear", reference="concatenate", cases=[given("[matrix narrow]", axis=-1)])
def concat(values: Iterable[Operand], axis: SupportsIndex = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    parts = _parts(values, "concat")
    return native.concat(parts, operands.one_axis(axis, len(parts[0].shape)))


@backend_op(kind="linear", cases=[given("[matrix other]", axis=1)])
def stack(values: Iterable[Operand], axis: SupportsIndex = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts(values, "stack")
    return native.stack(parts, operands.one_axis(axis, len(parts[0].shape) + 1))


@backend_op(kind="linear", cases=[given("matrix", axis=-1), given("matrix", axis=(0, 2))])
def expand_dims(tensor: Operand, axis: Axes) -> Tensor:
    """Insert an axis of length one, or several."""
    x = _tensor(tensor)
    if type(axis) is int:
        return native.expand_dims(x, operands.one_axis(axis, len(x.shape) + 1))
    for each in sorted(operands.axes(axis, len(x.shape) + len(operands.integers(axis, "axis")))):
        x = native.expand_dims(x, each)
    return x


@backend_op(kind="linear", cases=[given("padded"), given("padded", axis=1)])
def squeeze(tensor: Operand, axis: Axes | None = None) -> Tensor:
    """Remove axes of length one: the given ones, or all."""
    x = _tensor(tensor)
    lengths = native.shape(x)
    if axis is None:
        chosen = tuple(i for i, length in enumerate(lengths) if length == 1)
    else:
        chosen = operands.axes(axis, len(lengths))
    if any(lengths[i] not in (1, None) for i in chosen):
        raise InvalidValueError(
            f"axis = {show(axis)} cannot be squeezed from shape {list(lengths)}. "
            "Name only axes of length one."
        )
    return native.squeeze(x, chosen) if chosen else x


@backend_op(
    row="flip",
    kind="linear",
    derivative=Adjoint(lambda g, x, axes: native.flip(g, axes)),
    cases=[given("matrix", axis=0), given("cube", axis=[0, -1])],
)
def reverse(tensor: Operand, axis: Axes | None = None) -> Tensor:
    """Reverse the entries along one axis, several, or all."""
    x = _tensor(tensor)
    rank = len(x.shape)
    chosen = tuple(range(rank)) if axis is None else operands.axes(axis, rank)
    return native.flip(x, chosen) if chosen else x


@backend_op(
    kind="linear",
    cases=[
        given("matrix", shift=1, axis=-1),
        given("cube", shift=(1, -4), axis=(0, 1)),
        given("matrix", shift=2),
    ],
)
def roll(tensor: Operand, shift: Axes, axis: Axes | None = None) -> Tensor:
    """Shift the entries cyclically. With no axis, shift them as one flat row.

    Args:
        tensor: The entries to shift.
        shift: By how many places, in all or for each axis.
        axis: The axis or axes to shift along.
    """
    x = _tensor(tensor)
    if axis is None:
        return native.reshape(roll(native.reshape(x, (-1,)), shift, 0), tuple(native.shape(x)))
    shifts, along = operands.integers(shift, "shift"), operands.integers(axis, "axis")
    if len(shifts) != len(along) and 1 not in (len(shifts), len(along)):
        raise InvalidValueError(
            f"shift = {show(shift)} does not match axis = {show(axis)}. Give one for each axis."
        )
    for i in range(max(len(shifts), len(along))):
        each = operands.one_axis(along[i % len(along)], len(x.shape))
        x = native.roll(x, shifts[i % len(shifts)], each)
    return x
