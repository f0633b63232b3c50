"""PyTorch's convolutions and pools, on views in its ``channels_last`` memory format.

Inside a nested derivative, the convolutions run under rules. In PyTorch 2.13, their own third
derivative raises if they have ``output_padding``, and for some shapes with one channel.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.torch.patches import decomposition_mode


def _run(name: str, x: Tensor, *arguments: Any) -> Tensor:
    y = getattr(functional, f"{name}{x.ndim - 2}d")(x.movedim(-1, 1), *arguments)
    return y.movedim(1, -1)


def _weights(kernel: Tensor, like: Tensor) -> Tensor:
    """Under autocast, a cotangent is narrower than the kernel."""
    rank = kernel.ndim - 2
    weights = kernel.permute(rank + 1, rank, *range(rank))
    return weights.to(like.dtype, memory_format=torch.contiguous_format, copy=True)


def _evenly_padded(x: Tensor, geometry: Geometry) -> tuple[Tensor, list[int]]:
    """``x`` with the odd zeros at its end, and how many are left to add on both sides."""
    odd = [n for before, after in geometry.pads[::-1] for n in (0, after - before)]
    return functional.pad(x, [0, 0, *odd]) if any(odd) else x, [at for at, _ in geometry.pads]


def run_convolution(plain: Any, ruled: Any, *arguments: Any) -> Tensor:
    # A rule keeps its result, which the caller may want to change in place.
    return ruled(*arguments).clone() if decomposition_mode.is_active() else plain(*arguments)


def conv(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    _, _, strides, dilation, _, groups = geometry
    x, both = _evenly_padded(x, geometry)
    return _run("conv", x, _weights(kernel, x), None, strides, both, dilation, groups)


def conv_transpose(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    lengths, _, strides, dilation, pads, groups = geometry
    both = [before for before, _ in pads]
    missing = [n + 2 * at - covered for n, at, covered in zip(lengths, both, geometry.covered)]
    extra = [max(n, 0) for n in missing]
    x = _run("conv_transpose", y, _weights(kernel, y), None, strides, both, extra, groups, dilation)
    return x if extra == missing else x[(slice(None), *map(slice, lengths))]


def conv_kernel_gradient(x: Tensor, y: Tensor, geometry: Geometry) -> Tensor:
    _, window, strides, dilation, _, groups = geometry
    x, both = _evenly_padded(x.to(y.dtype), geometry)
    shape = y.shape[-1], x.shape[-1] // groups, *window
    found = getattr(torch.nn.grad, f"conv{len(window)}d_weight")(
        x.movedim(-1, 1), shape, y.movedim(-1, 1), strides, both, dilation, groups
    )
    return found.permute(*range(2, found.ndim), 1, 0)


def average_pool(x: Tensor, geometry: Geometry) -> Tensor:
    return _run("avg_pool", x, geometry.window, geometry.strides)


def max_pool(x: Tensor, geometry: Geometry) -> Tensor:
    return _run("max_pool", x, geometry.window, geometry.strides)
