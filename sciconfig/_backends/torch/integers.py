"""Products of integers on a GPU, for which PyTorch has no kernel."""

from __future__ import annotations

import math

import torch

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.matrices import with_vectors

#: The most products that are held at once, unless the result alone has more entries.
_BLOCK = 1 << 24


def _matmul(x: Tensor, y: Tensor) -> Tensor:
    shape = (*torch.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    total, step = x.new_zeros(shape), max(1, _BLOCK // max(1, math.prod(shape)))
    for start in range(0, x.shape[-1], step):
        inner = slice(start, start + step)
        total = total + (x[..., inner, None] * y[..., None, inner, :]).sum(-2, dtype=x.dtype)
    return total


matmul = with_vectors(_matmul, torch.unsqueeze)
