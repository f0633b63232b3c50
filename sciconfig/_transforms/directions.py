"""Directions that move one coordinate of every point at once, and derivatives along them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.gradients import Tensors, push_forward

Field = Callable[[Any], Any]


def units(like: Any, columns: Sequence[int]) -> Tensors:
    """For each column, a matrix shaped like ``like`` with ones there and zeros elsewhere."""
    width, ones = ops.shape(like)[1], ops.ones_like(like)
    if width == 1:
        return [ones]
    rows = ([float(i == column) for i in range(width)] for column in columns)
    return [ones * active.operands().constant(row, like) for row in rows]


def only(position: int, value: Any, count: int) -> Tensors:
    """Cotangents for ``count`` outputs, of which all but one are zero."""
    return [value if i == position else None for i in range(count)]


def along(f: Field, x: Any, dims: list[int]) -> Tensors:
    """The derivative ``(N, m)`` along each of ``dims``, in forward mode."""
    directions = [[unit] for unit in units(x, dims)]
    return [t for (t,) in push_forward(lambda xs: [f(xs[0])], [x], directions)[1]]
