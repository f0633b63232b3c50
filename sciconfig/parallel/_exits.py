"""How the program ended, which Python tells no exit handler."""

from __future__ import annotations

import builtins
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from sciconfig.parallel._compat import ended_by_passing_an_exception


class _Exit(NamedTuple):
    status: int
    #: The frames that it has to unwind.
    stack: list[FrameType]
    identity: object


#: The main thread's last call of an exit function, unless that is known to have been caught.
_last: _Exit | None = None


def uncaught_error() -> BaseException | None:
    """The exception that ended the program, whichever hook printed it."""
    trace = getattr(sys, "last_traceback", None)
    # pytest and IPython put errors there too, which they caught on the way.
    if trace is None or trace.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return None
    is_outermost = trace.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main")
    return getattr(sys, "last_value", None) if is_outermost else None


def exit_status() -> int:
    """The status of the call of ``sys.exit`` that ended the program, or 0 if none did."""
    global _last
    last, _last = _last, None  # The frames may hold files that have yet to be closed.
    return last.status if last and all(map(ended_by_passing_an_exception, last.stack)) else 0


class _Tag:
    """Lives as long as a ``SystemExit``. If that dies while the program runs, it was caught."""

    def __init__(self) -> None:
        self.identity = object()

    def __del__(self) -> None:
        global _last
        if _last and _last.identity is self.identity and sys._getframe().f_back is not None:
            _last = None


def _note(leaving: SystemExit) -> None:
    global _last
    stack, frame = [], sys._getframe(1).f_back
    while frame is not None:
        stack.append(frame)
        frame = frame.f_back
    status = int(leaving.code) if isinstance(leaving.code, int) else int(leaving.code is not None)
    tag = vars(leaving)["_sciconfig_tag"] = _Tag()
    _last = _Exit(status, stack, tag.identity) if status else None


def _noting(leave: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
    def exit(*args: Any, **kwargs: Any) -> NoReturn:
        try:
            leave(*args, **kwargs)
        except SystemExit as leaving:
            if threading.current_thread() is threading.main_thread():
                _note(leaving)
            raise

    return exit


def note_exits() -> None:
    """Have the exit functions note their status. What they raise stays as it is."""
    for module, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
        if hasattr(module, name):
            setattr(module, name, _noting(getattr(module, name)))
