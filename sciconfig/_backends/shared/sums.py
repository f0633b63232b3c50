"""Sums of long axes, for a framework that adds their entries one after another.

The error of such a sum grows with its length: in float32, the mean of a million equal rows is off
by a percent. Here no partial sum has more than a block of terms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Reduction, Shape, Tensor

_BLOCK = 16
#: Up to so many entries, a plain sum is as good.
SHORT = 128
#: Up to so many terms, the gradient of a bias keeps its one kernel, and is right to 1e-4 at worst.
LONGEST_BROADCAST = 4096


def long_axes(shape: Shape, axis: Any) -> tuple[Sequence[int], int]:
    """The axes and their number of entries, or no axes if a plain sum of them is accurate."""
    rank = len(shape)
    axes = range(rank) if axis is None else (axis,) if type(axis) is int else axis
    if None in shape or 0 in shape:
        return (), 0
    count = math.prod([shape[i] or 0 for i in axes])
    return sorted([i % rank for i in axes]) if count > SHORT else (), count


def has_long_segments(rows: int, count: int) -> bool:
    """Whether ``count`` segments have so many rows on average that their plain sums drift."""
    return 0 < 8 * SHORT * count < rows


def sum_in_blocks(
    x: Tensor, axes: Sequence[int], keepdims: bool, total: Reduction, reshape: Any
) -> Tensor:
    """The sum along ascending axes, from a framework's own ``total``."""
    shape = list(x.shape)
    wanted = [1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes]
    first, last = axes[0], axes[-1]
    if last - first + 1 == len(axes) > 1:
        x = reshape(x, [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]])
        axes = [first]
    for axis in reversed(axes):
        x = _sum_along(x, axis, total, reshape)
    return reshape(x, wanted)


def _sum_along(x: Tensor, axis: int, total: Reduction, reshape: Any) -> Tensor:
    before, n, after = list(x.shape[:axis]), x.shape[axis], list(x.shape[axis + 1 :])
    if n <= _BLOCK:
        return total(x, axis, True)
    block = next((size for size in range(_BLOCK, 4, -1) if n % size == 0), _BLOCK)
    if n % block:
        start, end = [slice(None)] * axis, n - n % block
        rest = total(x[(*start, slice(end, None))], axis, True)
        return _sum_along(x[(*start, slice(0, end))], axis, total, reshape) + rest
    sums = total(reshape(x, [*before, block, n // block, *after]), axis, False)
    return _sum_along(sums, axis, total, reshape)
