"""Functions that rearrange, join and repeat entries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import LinearRule
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import Operand, promote, tensor, tensor_types
from sciconfig._ops.shapes import (
    Axes,
    Lengths,
    as_count,
    as_ints,
    as_shape,
    axis_length,
    full_along,
    normalize_axes,
    normalize_axis,
    ravel,
    reshape_dynamic,
    shape_of,
    size_of,
    slice_axis,
    take_static,
)
from sciconfig._ops.value_checks import require_concrete
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


@define(returns="A tuple of ints.", args={"*shapes": "Tuples of lengths."})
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


def _fits(have: Sequence[Any], wanted: tuple[Any, ...]) -> bool:
    """Whether one shape broadcasts to the other, as far as their lengths are known."""
    for i, n in enumerate(have, len(wanted) - len(have)):
        if i < 0 or (n not in (1, None) and type(wanted[i]) is int and n != wanted[i]):
            return False
    return True


@define(case("column", (2, 3, 2)), case("complex_row", (2, 3)), kind="linear")
def broadcast_to(x: Operand, /, shape: Lengths) -> Tensor:
    """Repeat the entries to fill ``shape``."""
    x, shape = tensor(x), as_shape(shape)
    if type(shape) is tuple and not _fits(native.shape(x), shape):
        raise InvalidValueError(
            f"The shapes {list(shape_of(x))} and {list(shape)} do not broadcast to the second. "
            "Only an axis of length one can grow."
        )
    return native.broadcast_to(x, shape)


@define(
    case("column row"),
    kind="linear",
    returns="A tuple of tensors of one shape.",
)
def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Each operand, broadcast to the shape of them all."""
    xs = [tensor(x, None, operands.first_tensor(arrays)) for x in arrays]
    shape = broadcast_shapes(*map(shape_of, xs))
    if None not in shape:
        return tuple([native.broadcast_to(x, shape) for x in xs])
    everywhere = sum(native.cast(native.zeros_like(x), "int32") for x in xs) < 1
    return tuple([native.where(everywhere, x, x) for x in xs])


def _parts(op: str, arrays: Iterable[Operand]) -> list[Tensor]:
    parts = list(arrays)
    if not parts:
        raise InvalidValueError(f"{op} got no tensors. Pass at least one.")
    return promote(parts)


@define(
    case("[matrix row]", axis=None),
    case("[complex matrix]"),
    kind="linear",
    reference="concatenate",
)
def concat(arrays: Iterable[Operand], /, *, axis: SupportsIndex | None = 0) -> Tensor:
    """Join tensors along an axis that they have. With no axis, join them as flat rows."""
    parts = _parts("concat", arrays)
    if axis is None:
        return native.concat([ravel(x) for x in parts], 0)
    return native.concat(parts, normalize_axis(axis, len(parts[0].shape)))


@define(case("[complex other]", axis=-1), kind="linear")
def stack(arrays: Iterable[Operand], /, *, axis: SupportsIndex = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", arrays)
    return native.stack(parts, normalize_axis(axis, len(parts[0].shape) + 1))


@define(
    case("matrix", axis=1),
    case("complex", axis=0),
    kind="linear",
    returns="A tuple of tensors without that axis.",
    reference=lambda x, axis: tuple(np.moveaxis(x, axis, 0)),
)
def unstack(x: Operand, /, *, axis: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """The slices along an axis."""
    x = tensor(x)
    along = normalize_axis(axis, len(x.shape))
    return tuple([x[(*[slice(None)] * along, i)] for i in range(axis_length("unstack", x, along))])


@define(case("complex", (0, -1)), kind="linear")
def expand_dims(x: Operand, /, axis: Axes) -> Tensor:
    """Insert an axis of length one, or several."""
    x = tensor(x)
    if type(axis) is int:
        return native.expand_dims(x, normalize_axis(axis, len(x.shape) + 1))
    for each in sorted(normalize_axes(axis, len(x.shape) + len(as_ints(axis, "axis")))):
        x = native.expand_dims(x, each)
    return x


@define(case("padded", 1), kind="linear")
def squeeze(x: Operand, /, axis: Axes | None) -> Tensor:
    """Remove axes of length one: the given ones, or with None all."""
    x = tensor(x)
    lengths = native.shape(x)
    if axis is None:
        chosen = tuple(i for i, length in enumerate(lengths) if length == 1)
    else:
        chosen = normalize_axes(axis, len(lengths))
    if any(lengths[i] not in (1, None) for i in chosen):
        raise InvalidValueError(
            f"axis = {show(axis)} cannot be squeezed from shape {list(lengths)}. "
            "Name only axes of length one."
        )
    return native.squeeze(x, chosen) if chosen else x


@define(
    case("complex", axis=-1),
    kind="linear",
    derivative=LinearRule(lambda g, x, axes: native.flip(g, axes)),
)
def flip(x: Operand, /, *, axis: Axes | None = None) -> Tensor:
    """Reverse the entries along one axis, several, or all."""
    x = tensor(x)
    rank = len(x.shape)
    chosen = tuple(range(rank)) if axis is None else normalize_axes(axis, rank)
    return native.flip(x, chosen) if chosen else x


@define(
    case("complex", 2, axis=1),
    kind="linear",
    args={"shift": "By how many places, in all or for each axis."},
)
def roll(x: Operand, /, shift: Axes, *, axis: Axes | None = None) -> Tensor:
    """Shift the entries cyclically. With no axis, shift them as one flat row."""
    x = tensor(x)
    if axis is None:
        return native.reshape(roll(native.reshape(x, (-1,)), shift, axis=0), shape_of(x))
    shifts, along = as_ints(shift, "shift"), as_ints(axis, "axis")
    if len(shifts) != len(along) and 1 not in (len(shifts), len(along)):
        raise InvalidValueError(
            f"shift = {show(shift)} does not match axis = {show(axis)}. Give one for each axis."
        )
    for i in range(max(len(shifts), len(along))):
        each = normalize_axis(along[i % len(along)], len(x.shape))
        x = native.roll(x, shifts[i % len(shifts)], each)
    return x


@define(
    case("complex", (1, 0)),
    primitive="transpose",
    kind="linear",
    reference="transpose",
    args={"axes": "For each axis of the result, the axis that it comes from."},
)
def permute_dims(x: Operand, /, axes: Axes | None) -> Tensor:
    """Put the axes in another order. None reverses them."""
    x = tensor(x)
    rank = len(x.shape)
    order = tuple(range(rank))[::-1] if axes is None else normalize_axes(axes, rank)
    if len(order) != rank:
        raise InvalidValueError(f"axes = {show(axes)} is no permutation. Name all {rank} axes.")
    return native.transpose(x, order) if rank > 1 else x


@define(
    case("cube", 0, -1),
    kind="linear",
    args={"source": "The axis or axes to move.", "destination": "Where each is to be."},
)
def moveaxis(x: Operand, source: Axes, destination: Axes, /) -> Tensor:
    """Move axes, and keep the others in their order."""
    x = tensor(x)
    sources, places = (normalize_axes(each, len(x.shape)) for each in (source, destination))
    if len(sources) != len(places):
        raise InvalidValueError(
            f"destination = {show(destination)} does not match source = {show(source)}. "
            "Give one for each."
        )
    order = [i for i in range(len(x.shape)) if i not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return permute_dims(x, order)


@define(case("complex", (3, -1)), kind="linear", args={"copy": "True for a new tensor."})
def reshape(x: Operand, /, shape: Lengths, *, copy: bool | None = None) -> Tensor:
    """The same entries in another shape. One length may be -1."""
    x = x if type(x) in tensor_types else tensor(x)
    y = native.reshape(x, shape if type(shape) is tuple else as_shape(shape, allow_negative=True))
    return native.copy(y) if copy else y


def _repeat_axis(x: Tensor, axis: int, times: int, each_entry: bool) -> Tensor:
    """``x`` repeated along an axis, as a whole or entry by entry."""
    shape, new = shape_of(x), axis + each_entry
    if times == 0:
        return slice_axis(x, axis, 0, 0)
    if None in shape:
        wide = native.stack([x] * times, new)
    else:
        wide = native.broadcast_to(native.expand_dims(x, new), (*shape[:new], times, *shape[new:]))
    return reshape_dynamic(wide, (*shape[:axis], size_of([shape[axis], times]), *shape[axis + 1 :]))


def _repeated_indices(n: int, counts: Any) -> Any:
    return np.repeat(np.arange(n), np.asarray(counts, np.int64))


@define(
    case("matrix", 2, axis=0),
    case("complex", 2),
    case("row", [2, 0, 1]),
    kind="linear",
    args={"repeats": "How often: one count, or one for each entry. Inside ``jit``, ints only."},
)
def repeat(x: Operand, repeats: Operand, /, *, axis: SupportsIndex | None = None) -> Tensor:
    """Repeat each entry. With no axis, as one flat row."""
    runtime.load_for(x, repeats)
    x = ravel(tensor(x)) if axis is None else tensor(x)
    along = 0 if axis is None else normalize_axis(axis, len(x.shape))
    if isinstance(repeats, (int, np.integer)):
        return _repeat_axis(x, along, as_count(repeats, "repeats"), True)
    is_static = isinstance(repeats, (list, tuple)) and not operands.holds_tensors(repeats)
    counts = np.asarray(repeats) if is_static else require_concrete("repeat", tensor(repeats))
    n = axis_length("repeat", x, along)
    if (
        counts.shape not in ((), (1,), (n,))
        or (counts.size and counts.dtype.kind not in "iu")
        or (counts < 0).any()
    ):
        raise InvalidValueError(
            f"repeats = {show(repeats)} does not fit {n} entries. Pass one count, or one for each."
        )
    if not is_static:
        return take_static(x, _repeated_indices(n, counts), along)
    args, index = (n, tuple(repeats)), operands.default_dtype("i")
    return native.take(x, native.table(_repeated_indices, args, index, x), along)


@define(case("matrix", (2, 1, 2)), kind="linear", args={"repetitions": "How often, for each axis."})
def tile(x: Operand, repetitions: Sequence[int], /) -> Tensor:
    """Repeat the whole tensor along each axis."""
    x, counts = tensor(x), as_shape(as_ints(repetitions, "repetitions"))
    while len(x.shape) < len(counts):
        x = native.expand_dims(x, 0)
    for axis, times in enumerate(counts, len(x.shape) - len(counts)):
        x = x if times == 1 else _repeat_axis(x, axis, times, False)
    return native.copy(x)


_MODES = ("constant", "edge", "reflect", "wrap")


def _padding(x: Tensor, axis: int, widths: Sequence[int], mode: str) -> list[Tensor] | None:
    """``x`` between slices of itself, or None if it must be repeated to fill the widths."""
    n, (before, after) = x.shape[axis], widths
    if mode == "edge":
        ends = (slice_axis(x, axis, at, at + 1) for at in (0, n - 1))
        sides = [count and _repeat_axis(end, axis, count, True) for end, count in zip(ends, widths)]
    elif max(widths) >= n:
        return None
    elif mode == "wrap":
        sides = [slice_axis(x, axis, n - before, n), slice_axis(x, axis, 0, after)]
    else:
        spans = (1, before + 1), (n - 1 - after, n - 1)
        sides = [
            count and native.flip(slice_axis(x, axis, *span), (axis,))
            for span, count in zip(spans, widths)
        ]
    return [*sides[: bool(before)], x, *sides[1 : 1 + bool(after)]]


def _pad_indices(n: int, before: int, after: int, mode: Any) -> Any:
    return np.pad(np.arange(n), (before, after), mode)


def _pad_pairs(value: Any, rank: int, what: str, kinds: str) -> Any:
    if type(value) is int and 0 <= value < 2**31:
        return [(value, value)] * rank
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


@define(
    case("matrix", ((1, 0), (2, 1)), constant_values=0.5),
    case("complex", (0, 1)),
    *(case("matrix", (1, 4), mode=mode) for mode in _MODES[1:]),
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
    pairs = _pad_pairs(pad_width, rank, "pad_width", "iu")
    if native.is_tensor(constant_values) and not len(constant_values.shape):
        values = [[constant_values] * 2] * rank
    else:
        values = _pad_pairs(constant_values, rank, "constant_values", "biufc")
    for axis, widths in enumerate(pairs):
        if any(widths) and mode == "constant":
            ends = [[full_along(x, axis, n, v)] if n else [] for n, v in zip(widths, values[axis])]
            x = native.concat([*ends[0], x, *ends[1]], axis)
        elif any(widths):
            if not axis_length("pad", x, axis):
                raise InvalidValueError(
                    f"pad cannot extend an empty axis by {mode!r}. Use 'constant'."
                )
            parts = _padding(x, axis, widths, mode)
            if parts is None:
                args, index = (x.shape[axis], *widths, mode), operands.default_dtype("i")
                x = native.take(x, native.table(_pad_indices, args, index, x), axis)
            else:
                x = native.concat(parts, axis)
    return x
