"""Hooks for saved tensors that belong to one thread. Paddle 3.3 has one pair for the process.

Removing the pair would crash a thread whose op has just found it. So it stays, and passes tensors
through, for as long as another thread that uses Paddle is alive.
"""

from __future__ import annotations

import atexit
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor


class _Thread(threading.local):
    hooks: tuple[Any, Any] | None = None


_thread, _lock = _Thread(), threading.RLock()
_users: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
#: The context of Paddle's that has installed our pair, while it is installed.
_installed: list[Any] = []


def note_thread() -> None:
    """This thread records ops."""
    if threading.current_thread() not in _users:
        with _lock:
            _users.add(threading.current_thread())


@atexit.register
def _remove() -> None:
    """Paddle hangs if it still holds the pair when Python has ended."""
    if _installed:
        _installed.pop().__exit__(None, None, None)


def _remove_if_alone() -> None:
    with _lock:
        others = set(_users) - {threading.current_thread()}
        if _thread.hooks is None and not any(x.is_alive() for x in others):
            _remove()


def _save(x: Tensor) -> Callable[[], Tensor]:
    if _thread.hooks is not None:
        save, recall = _thread.hooks
        return functools.partial(recall, save(x))
    note_thread()
    _remove_if_alone()
    kept = x.detach()
    return lambda: kept


@contextmanager
def hooks(save: Any, recall: Any) -> Iterator[None]:
    note_thread()
    with _lock:
        if not _installed:
            _installed.append(paddle.autograd.saved_tensors_hooks(_save, lambda saved: saved()))
            _installed[0].__enter__()
    outer, _thread.hooks = _thread.hooks, (save, recall)
    try:
        yield
    finally:
        _thread.hooks = outer
        _remove_if_alone()
