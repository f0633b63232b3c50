"""Paddle 3.3 adds up the gradient of a broadcast operand row by row, which drifts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.paddle import rules
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.patching import Function


def _sum(x: Tensor, axis: int, keepdims: bool) -> Tensor:
    return paddle.sum(x, axis, keepdim=keepdims)


def _spread(x: Tensor, shape: Sequence[int]) -> Tensor:
    """``x``, or else its broadcast under a rule, if the gradient would be a long sum."""
    own = [1] * (len(shape) - x.ndim) + list(x.shape)
    axes = [i for i, (n, wanted) in enumerate(zip(own, shape)) if n == 1 < wanted]
    is_long = math.prod([shape[i] for i in axes]) > sums.LONGEST_BROADCAST and 0 not in own
    if not is_long or x.stop_gradient or x.dtype not in (paddle.float32, paddle.float64):
        return x
    wide = [shape[i] if i in axes else n for i, n in enumerate(own)]

    def vjp(xs: Any, ys: Any, gs: Any, wanted: Any) -> list[Tensor]:
        return [sums.sum_in_blocks(gs[0], axes, True, _sum, paddle.reshape).reshape(xs[0].shape)]

    def expand(x: Tensor) -> list[Tensor]:
        return [x.detach().expand(wide)]

    rule = Rule("broadcast_to", "linear", expand, vjp, lambda xs, ys, ts: [_spread(ts[0], wide)])
    return rules.under_rule(rule, [x])[0]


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
