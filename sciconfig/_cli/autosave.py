"""Save a growing record while its run goes on, so that a run that dies has not lost it all."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

#: Saving may take this part of the run's time, and this many seconds more.
_SHARE, _ALLOWANCE = 0.02, 0.1


@contextmanager
def signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect when the block has ended."""
    arrived: list[int] = []
    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        for held, handler in handlers.items():
            signal.signal(held, handler)
        for late in dict.fromkeys(arrived):
            signal.raise_signal(late)


class Autosave:
    """Calls ``save`` after a change: at once, or else as soon as there is time for it."""

    def __init__(self, save: Callable[[], None]) -> None:
        self._save = save
        self._start, self._spent = time.perf_counter(), 0.0
        self._timer: threading.Timer | None = None

    def changed(self) -> None:
        if self._timer is not None:
            return
        wait = self._start + (self._spent - _ALLOWANCE) / _SHARE - time.perf_counter()
        if wait <= 0:
            self._run()
        else:
            self._timer = timer = threading.Timer(wait, self._run)
            timer.daemon = True
            with suppress(RuntimeError):  # Python is exiting, and the last save follows.
                timer.start()

    def _run(self) -> None:
        self._timer, start = None, time.perf_counter()
        self._save()
        self._spent += time.perf_counter() - start
