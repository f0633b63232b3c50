"""Refuses to give Python the values of a tensor that is being differentiated.

What is computed from them would count as a constant, and the derivative would be wrong in silence.
Printing is no such read, and neither are ``int`` and ``bool``, whose derivative is zero.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any, NoReturn

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared._compat import is_formatting
from sciconfig._backends.shared.patching import Function, Patch, Patches
from sciconfig.errors import UnsupportedError

#: The methods that give a tensor's values away, each with the name that an error has for it.
READS = {
    "numpy": "to_numpy or .numpy()",
    "item": ".item()",
    "tolist": ".tolist()",
    "__array__": "NumPy or SciPy",
    "__float__": "float() or a function of math",
    "__complex__": "complex()",
    "__dlpack__": "DLPack",
    "__reduce_ex__": "pickle or copy",
}
_ADVICE = (
    "Use xp's functions, or give your own a rule with custom_vjp. In x * array, write "
    "as_real(array). If a constant is meant, read stop_gradient(x), outside jit. To log a value, "
    "print the tensor or return it with has_aux."
)


def report_read(how: str) -> NoReturn:
    raise UnsupportedError(
        f"{how} cannot read a tensor that is being differentiated: the result would count as a "
        f"constant, and the derivative would be wrong. {_ADVICE}"
    )


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class _Thread(threading.local):
    #: Whether a read that was allowed is running. It may be made of others.
    is_reading = False


_thread = _Thread()


class _ReadPatches(Patches):
    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        # For array[i] = x, NumPy covers the refusal with a complaint about a sequence.
        cause = error[1].__cause__ if type(error[1]) is ValueError else None
        if isinstance(cause, UnsupportedError) and _ADVICE in str(cause):
            raise cause from None


class ReadGuard:
    """Patches for the methods of a tensor class that give its values to Python.

    Args:
        owner: The class.
        framework: The package whose own reads pass, such as those that print or check arguments.
        is_differentiated: Whether one of the derivatives that are open passes through a tensor.
        values: For a class that cannot format its numbers: those of a tensor, or None in a trace.
        converters: The framework's functions that read for the user, and so do not pass.
    """

    def __init__(
        self,
        owner: type,
        framework: str,
        is_differentiated: Callable[[Tensor], bool],
        values: Callable[[Tensor], Any] | None = None,
        converters: Collection[str] = (),
    ) -> None:
        self._owner, self._framework, self._converters = owner, framework, converters
        self._is_differentiated, self._values = is_differentiated, values

    def patches(self, before: Collection[Patch] = (), after: Collection[Patch] = ()) -> Patches:
        """A context with the guard in place, over the patches ``before`` and under ``after``."""
        ours: list[Patch] = [
            (self._owner, name, functools.partial(self._guarded, name)) for name in READS
        ]
        if self._values:
            ours.append((self._owner, "__format__", self._formatting))
        if hasattr(self._owner, "__deepcopy__"):
            ours.append((self._owner, "__deepcopy__", self._copying))
        entries = [*before, *ours, *after]
        return _ReadPatches(entries, may_add=[*READS, *(name for _, name, _ in after)])

    def _refuses(self, x: Tensor, caller: FrameType) -> bool:
        while caller.f_back and _package(caller) == "numpy":
            caller = caller.f_back
        is_own = _package(caller) == self._framework
        if _thread.is_reading or (is_own and caller.f_code.co_name not in self._converters):
            return False
        return self._is_differentiated(x)

    def _guarded(self, name: str, method: Function | None) -> Any:
        def read(x: Tensor, *args: Any, **kwargs: Any) -> Any:
            caller, function = sys._getframe(1), method
            if self._refuses(x, caller):
                if name != "__float__" or not is_formatting(caller):
                    report_read(READS[name])
                if self._values:
                    function = self._printed
            if function is None:
                raise TypeError(f"{READS[name]} cannot read a {type(x).__name__}.")
            before, _thread.is_reading = _thread.is_reading, True
            try:
                return function(x, *args, **kwargs)
            finally:
                _thread.is_reading = before

        def look_up(x: Tensor) -> Function:
            """A method that the class lacks stays absent, unless it is there to refuse."""
            if not self._refuses(x, sys._getframe(1)):
                raise AttributeError(f"{type(x).__name__!r} object has no attribute {name!r}")
            return lambda *args, **kwargs: report_read(READS[name])

        if method is not None:
            return functools.wraps(method)(read)
        return read if name.startswith("__") else property(look_up)

    def _copying(self, method: Function) -> Function:
        """PyTorch's and Paddle's own deep copy is a new leaf, which no derivative passes."""
        return lambda x, memo: x * 1 if self._is_differentiated(x) else method(x, memo)

    def _printed(self, x: Tensor) -> float:
        values = self._values and self._values(x)
        if values is None:
            report_read("Inside jit, a format such as %f")
        return float(values)

    def _formatting(self, method: Function) -> Function:
        def format_values(x: Tensor, spec: str) -> Any:
            if not (spec and self._values and self._is_differentiated(x)):
                return method(x, spec)
            values = self._values(x)
            return str(x) if values is None else format(values, spec)

        return format_values
