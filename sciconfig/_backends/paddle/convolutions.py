"""Paddle's convolutions. They run under rules, since its own are wrong past first order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.paddle._compat import composite_rules


def _channels_first(x: Tensor) -> Tensor:
    return paddle.moveaxis(x, -1, 1)


def _run(name: str, x: Tensor, weights: Tensor, geometry: Geometry, **options: Any) -> Tensor:
    """With channels first, and with the weights in Paddle's layout."""
    _, window, strides, dilation, pads, groups = geometry
    function = getattr(functional, name.format(len(window)))
    sides = [n for pair in pads for n in pair]
    return function(
        x, weights, stride=strides, padding=sides, dilation=dilation, groups=groups, **options
    )


def _weights(kernel: Tensor) -> Tensor:
    return paddle.moveaxis(kernel, (-1, -2), (0, 1))


def conv(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    y = _run("conv{}d", _channels_first(x), _weights(kernel), geometry)
    return paddle.moveaxis(y, 1, -1).contiguous()


def conv_transpose(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    size = list(geometry.lengths)
    x = _run("conv{}d_transpose", _channels_first(y), _weights(kernel), geometry, output_size=size)
    return paddle.moveaxis(x, 1, -1).contiguous()


def _rows(x: Tensor, pads: Sequence[tuple[int, int]]) -> Tensor:
    widths = [0, 0, *[n for pair in pads for n in pair], 0, 0]
    return (functional.pad(x, widths) if any(widths) else x).reshape([-1, x.shape[-1]])


def _shifted_products(x: Tensor, y: Tensor, geometry: Geometry) -> Tensor:
    """On one flat grid, each entry of the window is a shift by a number of rows."""
    left, right = _rows(x, geometry.pads), _rows(y, [(0, span - 1) for span in geometry.spans])
    offsets = np.indices(geometry.window).reshape(len(geometry.window), -1).T * geometry.dilation
    shifts = np.ravel_multi_index(tuple(offsets.T), geometry.padded).tolist()
    count = len(left) - shifts[-1]
    products = [paddle.matmul(left[at : at + count], right[:count], True) for at in shifts]
    return paddle.stack(products).reshape([*geometry.window, x.shape[-1], y.shape[-1]])


def conv_kernel_gradient(x: Tensor, y: Tensor, geometry: Geometry) -> Tensor:
    # Paddle's own gradient comes only after a forward pass, and on a CPU it copies every window.
    is_dense = max(*geometry.strides, geometry.groups) == 1 and math.prod(geometry.window) <= 27
    if is_dense and x.place.is_cpu_place():
        return _shifted_products(x, y, geometry)
    leaf = paddle.zeros([y.shape[-1], x.shape[-1] // geometry.groups, *geometry.window], x.dtype)
    leaf = leaf.to(x.place)
    leaf.stop_gradient = False
    x, y = _channels_first(x.detach()), _channels_first(y.detach())
    with paddle.enable_grad(), composite_rules(False):
        # Unlike paddle.grad, this can run inside a backward pass.
        paddle.autograd.backward(_run("conv{}d", x, leaf, geometry), y)
    return paddle.moveaxis(leaf.grad, (0, 1), (-1, -2)).contiguous()
