"""Draws on Paddle, where no kernel can be called."""

from __future__ import annotations

import paddle

from sciconfig._backends.contract.primitives import Tensor


def counters(count: int, like: Tensor) -> Tensor:
    return paddle.arange(count, dtype="int32", device=like.place)
