"""Paddle 3.3 adds up the gradient of a broadcast operand row by row, which drifts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.patching import Function


def _sum(x: Tensor, axis: int, keepdims: bool) -> Tensor:
    return paddle.sum(x, axis, keepdim=keepdims)


class _Broadcast(paddle.autograd.PyLayer):  # type: ignore[misc]
    """A rule would keep its result, also in a checkpointed step. This keeps no tensor."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, wide: list[int], axes: list[int]) -> Tensor:
        ctx.shape, ctx.axes = x.shape, axes
        return x.detach().expand(wide)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        return sums.sum_in_blocks(g, ctx.axes, True, _sum, paddle.reshape).reshape(ctx.shape)


def _spread(x: Tensor, shape: Sequence[int]) -> Tensor:
    """``x``, or else its broadcast, if the gradient would be a long sum."""
    own = [1] * (len(shape) - x.ndim) + list(x.shape)
    axes = [i for i, (n, wanted) in enumerate(zip(own, shape)) if n == 1 < wanted]
    is_long = math.prod([shape[i] for i in axes]) > sums.LONGEST_BROADCAST and 0 not in own
    if not is_long or x.stop_gradient or x.dtype not in (paddle.float32, paddle.float64):
        return x
    return _Broadcast.apply(x, [shape[i] if i in axes else n for i, n in enumerate(own)], axes)


def in_operator(native: Function) -> Function:
    def operator(x: Tensor, y: Any) -> Tensor:
        if isinstance(y, paddle.Tensor) and (first := x.shape) != (second := y.shape):
            if math.prod(first) > sums.LONGEST_BROADCAST:
                y = _spread(y, [1] * (len(second) - len(first)) + list(first))
            if math.prod(second) > sums.LONGEST_BROADCAST:
                x = _spread(x, [1] * (len(first) - len(second)) + list(second))
        return native(x, y)

    return operator


def in_expand(native: Function) -> Function:
    def expand(x: Tensor, shape: Any) -> Tensor:
        is_plain = isinstance(shape, (list, tuple)) and all(type(n) is int for n in shape)
        return native(_spread(x, shape) if is_plain and len(shape) >= x.ndim else x, shape)

    return expand
