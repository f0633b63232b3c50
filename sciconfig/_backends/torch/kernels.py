"""Where PyTorch's tensors are, and how a kernel follows them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.utils import _python_dispatch

from sciconfig._backends.contract.primitives import Tensor


def device(x: Tensor) -> Any:
    return None if x.is_cpu else x.device


@contextmanager
def untraced() -> Iterator[None]:
    # A tensor made in inference mode could never again take part in a gradient.
    outside_traces = getattr(_python_dispatch, "_disable_current_modes", nullcontext)
    with torch.inference_mode(False), outside_traces():
        yield


def place(kernel: Any, x: Tensor) -> None:
    if isinstance(kernel, torch.nn.Module):
        kernel.to(x.device)
