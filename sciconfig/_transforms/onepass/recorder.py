"""The loaded backend's ``onepass`` module, which it need not have."""

from __future__ import annotations

import functools
import importlib.util
import threading
from collections.abc import Callable
from typing import Any

from sciconfig._backends.recording.program import Recording
from sciconfig._runtime.state import runtime


class _Thread(threading.local):
    open_records = 0


_thread = _Thread()


@functools.cache
def module() -> Any:
    spec = runtime.load()
    return spec.module("onepass") if importlib.util.find_spec(f"{spec.package}.onepass") else None


def record(f: Callable[[Any], Any], x: Any) -> Recording:
    _thread.open_records += 1
    try:
        recording: Recording = module().record(f, x)
    finally:
        _thread.open_records -= 1
    return recording


def fused(name: str) -> Any:
    """The backend's own form of a step, unless an enclosing Laplacian would need a rule for it."""
    return None if _thread.open_records else getattr(module(), name, None)
