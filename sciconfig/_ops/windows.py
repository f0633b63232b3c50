"""The arguments and the padding that convolutions and pools share."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Union

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant
from sciconfig._ops.shapes import as_ints, full_along, shape_of, slice_axis, static_length
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

Padding = Union[str, int, Sequence[Any]]
Pair = tuple[int, int]

LAYOUT = "(batch, *space, channels), with one to three axes of space"
CHANNELS_FIRST = "If the channels come first, pass xp.moveaxis(x, 1, -1)."
ARGS = {
    "x": "The signals, as ``(batch, *space, channels)``.",
    "strides": "The step of the window: an int, or one for each axis of space.",
    "padding": '"valid", "same", "circular" or an int, or for each axis a name or a pair.',
    "dilation_rate": "The distance between the kernel's entries, given like ``strides``.",
}
_NAMES = ("valid", "same", "circular")


def space_of(op: str, x: Tensor) -> tuple[int, ...]:
    """The lengths between the batch and the channels. A graph may leave only the batch open."""
    shape = shape_of(x)
    if not 3 <= len(shape) <= 5:
        raise InvalidValueError(f"{op} cannot take shape {list(shape)}. Pass {LAYOUT}.")
    return tuple([static_length(op, shape, axis) for axis in range(1, len(shape))][:-1])


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> tuple[int, ...]:
    found = as_ints(value, what)
    is_single = not isinstance(value, (list, tuple, range)) and not len(getattr(value, "shape", ()))
    found = found * rank if is_single else found
    if len(found) != rank or min(found) < least:
        raise InvalidValueError(
            f"{what} = {show(value)} does not fit {rank}-D space. Pass an int from {least} up, or "
            "one for each axis between the batch and the channels."
        )
    return found


def parse_padding(padding: Padding, rank: int) -> list[str | Pair]:
    """A name or a pair for each axis."""

    def is_width(n: Any) -> bool:
        return isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0

    def parse(each: Any) -> str | Pair | None:
        if isinstance(each, str):
            return each.lower() if each.lower() in _NAMES else None
        is_pair = isinstance(each, (list, tuple)) and len(each) == 2 and all(map(is_width, each))
        return (int(each[0]), int(each[1])) if is_pair else None

    given: Any = padding.tolist() if hasattr(padding, "tolist") else padding
    is_int = is_width(given)
    given = (given, given) if is_int else given
    # With more axes, a bare pair could mean the two ends, as in NumPy, or two axes, as in PyTorch.
    is_shared = isinstance(given, str) or is_int or (rank == 1 and parse(given))
    entries = [given] * rank if is_shared else given
    found = [parse(each) for each in entries] if isinstance(entries, (list, tuple)) else []
    if len(found) != rank or None in found:
        raise InvalidValueError(
            f"padding = {show(padding)} does not fit {rank}-D space. Pass 'valid', 'same', "
            "'circular' or an int from 0 up, or for each axis a name or a pair (before, after)."
        )
    return [each for each in found if each is not None]


def same_pads(geometry: Geometry) -> tuple[Pair, ...]:
    """Those that give ``ceil(length / stride)`` results. An odd one goes after."""
    axes = zip(geometry.lengths, geometry.spans, geometry.strides)
    totals = [max((n - 1) // stride * stride + span - n, 0) for n, span, stride in axes]
    return tuple([(total // 2, total - total // 2) for total in totals])


def wrap(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    """``x``, continued periodically."""
    n = x.shape[axis]
    head = [slice_axis(x, axis, n - before % n, n)] if before % n else []
    tail = [slice_axis(x, axis, 0, after % n)] if after % n else []
    parts = [*head, *[x] * (before // n + 1 + after // n), *tail]
    return native.concat(parts, axis) if before or after else x


def fill(x: Tensor, pads: Sequence[Pair], value: float = 0) -> Tensor:
    """``x`` with a constant around its space."""
    for axis, pair in enumerate(pads, 1):
        before, after = ([full_along(x, axis, n, value)] if n else [] for n in pair)
        x = native.concat([*before, x, *after], axis) if any(pair) else x
    return x


def unpadded(geometry: Geometry) -> Geometry:
    """The geometry after ``fill``."""
    return geometry._replace(lengths=geometry.padded, pads=((0, 0),) * len(geometry.pads))


def apply_padding(
    op: str, x: Tensor, geometry: Geometry, padding: Padding, kernel: Tensor = None
) -> tuple[Tensor, Geometry]:
    """``x`` with its circular axes continued, and the geometry with the pads of the others."""
    shape, pads = shape_of(x), []
    entries = parse_padding(padding, len(geometry.lengths))
    for axis, (entry, same) in enumerate(zip(entries, same_pads(geometry)), 1):
        if entry == "circular" and shape[axis]:
            x = wrap(x, axis, *same)
        pads.append(same if entry == "same" else (0, 0) if isinstance(entry, str) else entry)
    geometry = geometry._replace(lengths=shape_of(x)[1:-1], pads=tuple(pads))
    if 0 in (*geometry.lengths, *geometry.window) or min(geometry.counts) < 1:
        source = "" if kernel is None else f" The kernel has shape {list(kernel.shape)}."
        raise InvalidValueError(
            f"{op} cannot fit a window that spans {list(geometry.spans)} into shape {list(shape)} "
            f"with padding = {show(padding)}.{source} Pass x as {LAYOUT}. {CHANNELS_FIRST}"
        )
    return x, geometry


def zeros_from(operands: Sequence[Tensor], space: Sequence[int], channels: int) -> Tensor:
    """The result where an operand is empty. It stays on their backward graph."""
    x, *others = operands
    total = native.sum(x, tuple(range(1, len(x.shape))), True)
    for other in others:
        total = total * native.sum(other, None, False)
    return total + native.broadcast_to(constant(0, x), (1, *space, channels))
