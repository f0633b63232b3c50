"""Where PyTorch's tensors are, and how a kernel follows them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.torch import _compat


def device(x: Tensor) -> Any:
    return None if x.is_cpu else x.device


@contextmanager
def untraced() -> Iterator[None]:
    # A tensor made in inference mode could never again take part in a gradient.
    with torch.inference_mode(False), _compat.outside_dispatch_modes():
        yield


def place(kernel: Any, x: Tensor) -> None:
    if isinstance(kernel, torch.nn.Module):
        kernel.to(x.device)
