"""Notices values that leave the framework inside a derivative, and so become constants.

A program may only want to log them, so a read warns. A function of SciPy raises, as it does on the
frameworks that guard themselves.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.stand_ins import Entry, Function
from sciconfig._util.messages import warn
from sciconfig.errors import UnsupportedError

_CURE = (
    "Use sciconfig's ops, or give the function a rule with custom_vjp. If a constant is meant, as "
    "for logging, pass the tensor through stop_gradient first."
)


def report_read(how: str) -> None:
    warn(
        f"{how} reads a tensor that is being differentiated. What is computed from the result "
        f"counts as a constant, which makes the derivative wrong. {_CURE}"
    )


def refuse_function(name: str) -> NoReturn:
    raise UnsupportedError(
        f"{name} cannot take a tensor that is being differentiated: its result would count as a "
        f"constant. {_CURE}"
    )


def watched_reads(
    owner: type, names: str, framework: str, is_differentiated: Callable[[Tensor], bool]
) -> list[Entry]:
    """Stand-ins for the methods of a tensor class that give its values to Python."""

    def watch(name: str, method: Function) -> Function:
        @functools.wraps(method)
        def read(x: Tensor, *args: Any, **kwargs: Any) -> Any:
            if is_differentiated(x):
                module = sys._getframe(1).f_globals.get("__name__", "")
                package = module.partition(".")[0]
                if package == "scipy":
                    refuse_function("A function of SciPy")
                if package != framework and module != __name__:  # It reads to print, for one.
                    how = {"__array__": "NumPy", "numpy": "to_numpy or .numpy()"}.get(name)
                    report_read(how or f"{name.strip('_')}()")
            return method(x, *args, **kwargs)

        return read

    return [(owner, name, functools.partial(watch, name)) for name in names.split()]
