"""The hot steps of the one-pass Laplacian, in fewer kernels than autograd would use.

Each backward is made of differentiable ops on inputs and outputs, so they nest to any order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


class _SumOfSquares(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, *parts: Any) -> Any:
        ctx.save_for_backward(*parts)
        total = parts[0] * parts[0]
        for part in parts[1:]:
            total.addcmul_(part, part)
        return total

    @staticmethod
    def backward(ctx: Any, g: Any) -> Any:
        twice = g + g
        return tuple(twice * part for part in ctx.saved_tensors)


def sum_of_squares(parts: Sequence[Any]) -> Any:
    return _SumOfSquares.apply(*parts)


class _ThroughTanh(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, y: Any, laplacian: Any, squares: Any) -> Any:
        slope = torch.addcmul(y.new_ones(()), y, y, value=-1)
        ctx.save_for_backward(y, laplacian, squares, slope)
        ctx.set_materialize_grads(False)
        return slope, torch.addcmul(laplacian, y, squares, value=-2).mul_(slope)

    @staticmethod
    def backward(ctx: Any, by_slope: Any, g: Any) -> Any:
        y, laplacian, squares, slope = ctx.saved_tensors
        if g is None:
            return None if by_slope is None else by_slope * y * -2, None, None
        inner = torch.addcmul(laplacian, y, squares, value=-2)
        by_slope = g * inner if by_slope is None else torch.addcmul(by_slope, g, inner)
        by_inner = g * slope
        twice = by_inner * -2
        by_y = torch.addcmul(twice * squares, by_slope, y, value=-2)
        return by_y, by_inner if ctx.needs_input_grad[1] else None, twice * y


def through_tanh(y: Any, laplacian: Any, squares: Any) -> Any:
    """The slope and the Laplacian of ``y = tanh(x)``, from those terms of ``x``."""
    return _ThroughTanh.apply(y, y.new_zeros(()) if laplacian is None else laplacian, squares)
