"""Functions that rearrange, join and repeat entries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands, shapes
from sciconfig._ops.native import native
from sciconfig._ops.operands import Axes, Lengths, Operand, tensor, tensor_types
from sciconfig._ops.row import given
from sciconfig._ops.standard import guards
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import filled_along, flat, length, lengths_of, reshaped
from sciconfig._ops.standard.making import count, shape_of
from sciconfig._ops.standard.promotion import default_dtype, promoted
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def picked(x: Tensor, indices: Any, axis: int) -> Tensor:
    """The entries at a row of indices that are on the host, and in range."""
    return native.take(x, native.constant_like(indices, default_dtype("i"), x), axis)


@xp_op(returns="A tuple of ints.", args={"*shapes": "Tuples of lengths."})
def broadcast_shapes(*shapes: Sequence[Any]) -> tuple[Any, ...]:
    """The shape to which these broadcast."""
    rank, found = max(map(len, shapes), default=0), []
    for axis in range(-rank, 0):
        met = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(met - {None}) > 1:
            raise InvalidValueError(
                f"The shapes {[list(shape) for shape in shapes]} do not broadcast. From the last "
                "axis on, lengths must be equal or one."
            )
        found.append(next(iter(met - {None} or met), 1))
    return tuple(found)


@xp_op(given("column", (2, 3, 2)), given("complex_row", (2, 3)))
def broadcast_to(x: Operand, /, shape: Lengths) -> Tensor:
    """Repeat the entries to fill ``shape``."""
    x, shape = tensor(x), shape_of(shape)
    if broadcast_shapes(lengths_of(x), shape) != shape:
        raise InvalidValueError(
            f"Shape {list(lengths_of(x))} does not broadcast to {list(shape)}. Only an axis of "
            "length one can grow."
        )
    return native.broadcast_to(x, shape)


@xp_op(
    given("column row"),
    kind="linear",
    returns="A tuple of tensors of one shape.",
    args={"*arrays": "Tensors, arrays or numbers."},
)
def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Each operand, broadcast to the shape of them all."""
    xs = [tensor(x, None, operands.first_tensor(arrays)) for x in arrays]
    shape = broadcast_shapes(*map(lengths_of, xs))
    if None not in shape:
        return tuple([native.broadcast_to(x, shape) for x in xs])
    everywhere = sum(native.cast(native.zeros_like(x), "int32") for x in xs) < 1
    return tuple([native.where(everywhere, x, x) for x in xs])


def _parts(op: str, arrays: Sequence[Operand]) -> list[Tensor]:
    parts = list(arrays)
    if not parts:
        raise InvalidValueError(f"{op} got no tensors. Pass at least one.")
    return promoted(parts)


@xp_op(given("[matrix row]", axis=None), given("[complex matrix]"), reference="concatenate")
def concat(arrays: Sequence[Operand], /, *, axis: SupportsIndex | None = 0) -> Tensor:
    """Join tensors along an axis that they have. With no axis, join them as flat rows."""
    parts = _parts("concat", arrays)
    if axis is None:
        return native.concat([flat(x) for x in parts], 0)
    return native.concat(parts, operands.one_axis(axis, len(parts[0].shape)))


@xp_op(given("[complex other]", axis=-1))
def stack(arrays: Sequence[Operand], /, *, axis: SupportsIndex = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", arrays)
    return native.stack(parts, operands.one_axis(axis, len(parts[0].shape) + 1))


@xp_op(
    given("matrix", axis=1),
    given("complex", axis=0),
    kind="linear",
    returns="A tuple of tensors without that axis.",
    reference=lambda x, axis: tuple(np.moveaxis(x, axis, 0)),
)
def unstack(x: Operand, /, *, axis: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """The slices along an axis."""
    x = tensor(x)
    along = operands.one_axis(axis, len(x.shape))
    return tuple([x[(*[slice(None)] * along, i)] for i in range(length("unstack", x, along))])


@xp_op(given("complex", (0, -1)))
def expand_dims(x: Operand, /, axis: Axes) -> Tensor:
    """Insert an axis of length one, or several."""
    return shapes.expand_dims(x, axis)


@xp_op(given("padded", 1))
def squeeze(x: Operand, /, axis: Axes) -> Tensor:
    """Remove axes of length one."""
    return shapes.squeeze(x, axis)


@xp_op(given("complex", axis=-1))
def flip(x: Operand, /, *, axis: Axes | None = None) -> Tensor:
    """Reverse the entries along one axis, several, or all."""
    return shapes.reverse(x, axis)


@xp_op(given("complex", 2, axis=1), args={"shift": "By how many places, in all or for each axis."})
def roll(x: Operand, /, shift: Axes, *, axis: Axes | None = None) -> Tensor:
    """Shift the entries cyclically. With no axis, shift them as one flat row."""
    return shapes.roll(x, shift, axis)


@xp_op(
    given("complex", (1, 0)),
    row="transpose",
    reference="transpose",
    args={"axes": "For each axis of the result, the axis that it comes from."},
)
def permute_dims(x: Operand, /, axes: Axes) -> Tensor:
    """Put the axes in another order."""
    return shapes.transpose(x, axes)


@xp_op(
    given("cube", 0, -1),
    kind="linear",
    args={"source": "The axis or axes to move.", "destination": "Where each is to be."},
)
def moveaxis(x: Operand, source: Axes, destination: Axes, /) -> Tensor:
    """Move axes, and keep the others in their order."""
    x = tensor(x)
    sources, places = (operands.axes(each, len(x.shape)) for each in (source, destination))
    if len(sources) != len(places):
        raise InvalidValueError(
            f"destination = {show(destination)} does not match source = {show(source)}. "
            "Give one for each."
        )
    order = [i for i in range(len(x.shape)) if i not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return shapes.transpose(x, order)


@xp_op(given("complex", (3, -1)), args={"copy": "True for a new tensor."})
def reshape(x: Operand, /, shape: Lengths, *, copy: bool | None = None) -> Tensor:
    """The same entries in another shape. One length may be -1."""
    y = native.reshape(
        x if type(x) in tensor_types else tensor(x),
        shape if type(shape) is tuple else operands.lengths(shape),
    )
    return native.copy(y) if copy else y


def _multiplied(x: Tensor, axis: int, times: int, each_entry: bool) -> Tensor:
    """``x`` repeated along an axis, as a whole or entry by entry."""
    shape, new = lengths_of(x), axis + each_entry
    if times == 0:
        return guards.part(x, axis, 0, 0)
    if None in shape:
        wide = native.stack([x] * times, new)
    else:
        wide = native.broadcast_to(native.expand_dims(x, new), (*shape[:new], times, *shape[new:]))
    return reshaped(wide, (*shape[:axis], guards.size_of([shape[axis], times]), *shape[axis + 1 :]))


@xp_op(
    given("matrix", 2, axis=0),
    given("complex", 2),
    given("row", [2, 0, 1]),
    kind="linear",
    args={"repeats": "How often: one count, or one for each entry. Inside ``jit``, ints only."},
)
def repeat(x: Operand, repeats: Operand, /, *, axis: SupportsIndex | None = None) -> Tensor:
    """Repeat each entry. With no axis, as one flat row."""
    x = flat(tensor(x)) if axis is None else tensor(x)
    along = 0 if axis is None else operands.one_axis(axis, len(x.shape))
    if isinstance(repeats, (int, np.integer)):
        return _multiplied(x, along, count(repeats, "repeats"), True)
    is_static = isinstance(repeats, (list, tuple)) and not operands.holds_tensors(repeats)
    counts = (
        np.asarray(repeats) if is_static else guards.deciding_a_shape("repeat", tensor(repeats))
    )
    n = length("repeat", x, along)
    if (
        counts.shape not in ((), (1,), (n,))
        or (counts.size and counts.dtype.kind not in "iu")
        or (counts < 0).any()
    ):
        raise InvalidValueError(
            f"repeats = {show(repeats)} does not fit {n} entries. Pass one count, or one for each."
        )
    return picked(x, np.repeat(np.arange(n), counts.astype(np.int64)), along)


@xp_op(given("matrix", (2, 1, 2)), kind="linear", args={"repetitions": "How often, for each axis."})
def tile(x: Operand, repetitions: Sequence[int], /) -> Tensor:
    """Repeat the whole tensor along each axis."""
    x, counts = tensor(x), shape_of(repetitions)
    while len(x.shape) < len(counts):
        x = native.expand_dims(x, 0)
    for axis, times in enumerate(counts, len(x.shape) - len(counts)):
        x = x if times == 1 else _multiplied(x, axis, times, False)
    return native.copy(x)


_MODES = ("constant", "edge", "reflect", "wrap")


def _for_each_side(value: Any, rank: int, what: str, kinds: str) -> Any:
    try:
        sides = np.broadcast_to(np.asarray(value), (rank, 2))
        if sides.dtype.kind in kinds and (what != "pad_width" or (sides >= 0).all()):
            return sides.tolist()
    except (TypeError, ValueError):
        pass
    raise InvalidValueError(
        f"{what} = {show(value)} does not fit {rank} axes. Pass one value, a pair (before, after), "
        "or a pair for each axis. Widths are ints from 0 up."
    )


@xp_op(
    given("matrix", ((1, 0), (2, 1)), constant_values=0.5),
    given("complex", (0, 1)),
    *(given("matrix", (1, 4), mode=mode) for mode in _MODES[1:]),
    kind="linear",
    args={
        "pad_width": "How many to add: one int, ``(before, after)``, or that for each axis.",
        "mode": 'One of "constant", "edge", "reflect" and "wrap".',
        "constant_values": 'What "constant" adds, like ``pad_width``, or a tensor with no axes.',
    },
)
def pad(
    x: Operand,
    pad_width: Any,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    *,
    constant_values: Any = 0,
) -> Tensor:
    """Extend the axes at both ends, as ``numpy.pad``."""
    x = tensor(x)
    rank = len(x.shape)
    if mode not in _MODES:
        raise InvalidValueError(f"mode = {show(mode)} is not known. Choices: {', '.join(_MODES)}.")
    if native.is_tensor(constant_values) and not len(constant_values.shape):
        values = [[constant_values] * 2] * rank
    else:
        values = _for_each_side(constant_values, rank, "constant_values", "biufc")
    for axis, widths in enumerate(_for_each_side(pad_width, rank, "pad_width", "iu")):
        if any(widths) and mode == "constant":
            ends = [
                [filled_along(x, axis, n, v)] if n else [] for n, v in zip(widths, values[axis])
            ]
            x = native.concat([*ends[0], x, *ends[1]], axis)
        elif any(widths):
            if not length("pad", x, axis):
                raise InvalidValueError(
                    f"pad cannot extend an empty axis by {mode!r}. Use 'constant'."
                )
            x = picked(x, np.pad(np.arange(length("pad", x, axis)), widths, mode), axis)
    return x
