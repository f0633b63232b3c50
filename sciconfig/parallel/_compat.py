"""What a rank needs of CPython to see its own end, and for which Python has no supported way."""

from __future__ import annotations

import dis
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import FrameType


def ended_by_passing_an_exception(frame: FrameType) -> bool:
    """False for a finished frame that returned, or that raised an exception of its own.

    No version of Python tells an exit handler the status. And a ``SystemExit`` that was caught
    looks just like one that was caught and raised again, as by ``asyncio.run``: only the frames'
    last instructions differ. To take both for caught would hang the other ranks, and to take both
    for failures would end a healthy job. A subclass could report when the interpreter reads its
    ``code``, but would break ``type(error) is SystemExit`` in the program.
    """
    steps = dis.get_instructions(frame.f_code)
    last = [step for step in steps if step.offset <= frame.f_lasti][-1]
    return not (last.opname.startswith("RETURN") or (last.opname == "RAISE_VARARGS" and last.arg))


def before_threads_are_joined(call: Callable[[], None]) -> None:
    """As ``atexit.register``, whose handlers run only once every thread has ended."""
    # Pools wait for their workers in the same list, where the last comes first.
    import_module("concurrent.futures.thread")
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(call)  # type: ignore[attr-defined]
