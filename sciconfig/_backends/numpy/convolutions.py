"""NumPy's convolutions: matrix products with the windows, which are copied a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor

#: The entries of a block, so that it stays in the cache.
_BLOCK = 1 << 17


def _blocks(x: Tensor, geometry: Geometry) -> Iterator[tuple[Any, Tensor]]:
    """An index into ``y``, and its windows as ``(groups, places, window * in / groups)``."""
    rank, groups = len(geometry.window), geometry.groups
    x = np.pad(x, [(0, 0), *geometry.pads, (0, 0)]) if geometry.is_padded else x
    view = sliding_window_view(x, geometry.spans, tuple(range(1, rank + 1)))
    view = view[tuple(slice(None, None, n) for n in (1, *geometry.strides, 1, *geometry.dilation))]
    view = np.moveaxis(view, rank + 1, -1)
    axis = next((i for i in range(rank) if math.prod(view.shape[i + 1 :]) <= _BLOCK), rank)
    step = max(_BLOCK // math.prod(view.shape[axis + 1 :]), 1)
    width = math.prod(view.shape[rank + 1 :]) // groups
    for outer in np.ndindex(view.shape[:axis]):
        for start in range(0, view.shape[axis], step):
            index = (*outer, slice(start, start + step))
            block = view[index]
            block = np.moveaxis(block.reshape(*block.shape[:-1], groups, -1), -2, 0)
            yield index, np.ascontiguousarray(block).reshape(groups, -1, width)


def _by_group(x: Tensor, groups: int) -> Tensor:
    """A matrix for each group of the last axis."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)


def conv(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    y = np.empty((len(x), *geometry.counts, kernel.shape[-1]), x.dtype)
    weights = np.ascontiguousarray(_by_group(kernel, geometry.groups))
    for index, patches in _blocks(x, geometry):
        y[index] = (patches @ weights).swapaxes(0, 1).reshape(y[index].shape)
    return y


def conv_kernel_gradient(x: Tensor, y: Tensor, geometry: Geometry) -> Tensor:
    wide = np.promote_types(x.dtype, np.float32)
    total: Tensor = sum(
        (patches.swapaxes(1, 2) @ _by_group(y[index], geometry.groups)).astype(wide, copy=False)
        for index, patches in _blocks(x, geometry)
    )
    return total.swapaxes(0, 1).reshape(*geometry.window, -1, y.shape[-1]).astype(x.dtype)


def conv_transpose(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    groups, rank = geometry.groups, len(geometry.window)
    # As (*window, out / groups, groups, in / groups).
    weights = kernel.reshape(*kernel.shape[:-1], groups, -1).swapaxes(-1, -3)
    if max(geometry.strides) == 1:
        mirrored = np.flip(weights, tuple(range(rank))).reshape(*weights.shape[:-2], -1)
        pads = [(k - 1 - a, k - 1 - b) for k, (a, b) in zip(geometry.spans, geometry.pads)]
        return conv(y, mirrored, geometry._replace(lengths=geometry.counts, pads=tuple(pads)))
    x = np.zeros((len(y), *geometry.padded, kernel.shape[-2] * groups), y.dtype)
    rows = _by_group(y, groups)
    for offset in np.ndindex(geometry.window):
        product = rows @ np.ascontiguousarray(weights[offset].swapaxes(0, 1))
        x[geometry.under(offset)] += product.swapaxes(0, 1).reshape(*y.shape[:-1], -1)
    inside = [slice(at, at + n) for (at, _), n in zip(geometry.pads, geometry.lengths)]
    return x[(slice(None), *inside)]
