"""``check_nans`` on NumPy: its own floating-point flags, with the op and the line of the cause."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from sciconfig._backends.contract.settings import Undo
from sciconfig._backends.shared.nans import not_finite, users_line

is_on = False


class _Thread(threading.local):
    #: The op whose derivative rule is running, and the line that called that op.
    cause: tuple[str, str] | None = None


_thread = _Thread()


class _Log:
    def write(self, message: str) -> None:
        """NumPy writes, for one, "Warning: invalid value encountered in log"."""
        op = message.partition(" encountered in ")[2].strip().removeprefix("scalar ")
        raise not_finite(*(_thread.cause or (op, users_line())))


def blamed(rule: Callable[..., Any], op: str) -> Callable[..., Any]:
    """The derivative rule of an op that runs now. What goes wrong in it is put down to that op."""
    cause = _thread.cause or (f"The derivative of {op}", users_line())

    def call(*args: Any) -> Any:
        before, _thread.cause = _thread.cause, cause
        try:
            found = rule(*args)
            return found and tuple(found)  # autograd's rules may be generators.
        finally:
            _thread.cause = before

    return call


def turn_on() -> Undo:
    global is_on
    handler, modes = np.seterrcall(_Log()), np.seterr(divide="log", over="log", invalid="log")
    poles = special.seterr(singular="raise")  # Its functions, lgamma for one, set no flag.
    is_on = True

    def turn_off() -> None:
        global is_on
        is_on = False
        special.seterr(**poles)
        np.seterr(**modes)
        np.seterrcall(handler)

    return turn_off
