"""Patches for the methods that give a tensor's values to Python. Every version needs them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.patching import Function, Patches
from sciconfig._backends.shared.read_guard import ReadGuard


class _Thread(threading.local):
    has_read = False


thread = _Thread()


def _noting(method: Function) -> Function:
    @functools.wraps(method)
    def read(*args: Any, **kwargs: Any) -> Any:
        thread.has_read = True
        return method(*args, **kwargs)

    return read


#: For the trace of ``torch_compile``. A mode would not see these inside a rule or a backward pass.
note_reads = Patches([(torch.Tensor, name, _noting) for name in ("numpy", "tolist")])


def read_guard(is_differentiated: Callable[[Tensor], bool]) -> Patches:
    return ReadGuard(torch.Tensor, "torch", is_differentiated).patches()
