"""Draws on PyTorch, where no kernel can be called."""

from __future__ import annotations

import torch

from sciconfig._backends.contract.primitives import Tensor


def counters(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, dtype=torch.int32, device=like.device)
