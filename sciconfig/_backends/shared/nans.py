"""What the backends share of ``check_nans``: the control, the user's line, and the error."""

from __future__ import annotations

import importlib
import sys
from types import FrameType

from sciconfig._backends.contract.settings import Control, Targets, Undo

_NOT_THE_USERS = frozenset(
    "sciconfig numpy scipy autograd torch paddle contextlib functools".split()
)


class CheckNans(Control):
    """Calls ``turn_on`` in a backend's ``nans`` module, which gives the function that undoes it.

    False undoes only that, so a switch that the program has set itself stays as it is.
    """

    def __init__(self, package: str | None) -> None:
        self._module = f"{package}.nans"
        self._turn_off: Undo | None = None

    def apply(self, value: bool, targets: Targets) -> None:
        if value and self._turn_off is None:
            self._turn_off = importlib.import_module(self._module).turn_on()
        elif not value and self._turn_off is not None:
            self._turn_off()
            self._turn_off = None

    def read(self) -> bool:
        return self._turn_off is not None


def users_line() -> str:
    """The ``file:line`` of the nearest frame that is neither ours nor the framework's."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def not_finite(op: str, line: str) -> FloatingPointError:
    return FloatingPointError(
        f"{op} made a NaN or an infinity, at {line}. Keep its operands inside its domain, also in "
        "a branch of where that is not taken, or turn check_nans off."
    )
