"""Run a script in this process, as ``python script.py`` would."""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import NoReturn

from sciconfig._cli.output import INTERRUPTED
from sciconfig.errors import InvalidValueError

_replaced: list[ModuleType] = []


def read(words: list[str]) -> bytes:
    """The source of the script that a command line names."""
    if not words:
        raise InvalidValueError("No script was named. Put its path after the options.")
    try:
        with open(words[0], "rb") as file:
            return file.read()
    except OSError as error:
        raise InvalidValueError(
            f"The script {words[0]} cannot be read: {error.strerror}. "
            "The first word after the options must be a Python file."
        ) from None


def enter(words: list[str]) -> ModuleType:
    """Give the script its arguments, its import path and the module ``__main__``.

    Unlike runpy's, that module stays after the last line, for threads and exit handlers that
    pickle what it defines.
    """
    path = os.path.abspath(words[0])
    module = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    _replaced.append(sys.modules["__main__"])
    sys.modules["__main__"] = module
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = module
    sys.argv[:] = words
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    return module


def execute(source: bytes, module: ModuleType) -> BaseException | None:
    """What ended the script, or None if it reached its last line."""
    try:
        exec(compile(source, str(module.__file__), "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        ours: TracebackType | None = error.__traceback__
        return error.with_traceback(ours.tb_next if ours else None)
    return None


def exit_status(ending: BaseException | None) -> int:
    if isinstance(ending, SystemExit):
        return int(ending.code) if isinstance(ending.code, int) else int(ending.code is not None)
    return 0 if ending is None else INTERRUPTED if isinstance(ending, KeyboardInterrupt) else 1


def end_with(ending: BaseException) -> NoReturn:
    """Let the interpreter see the script's exception, with no frame of ours in its traceback.

    Only then does Ctrl-C end in its signal, and the failure of a rank in the end of its job.
    """
    if isinstance(ending, SystemExit):
        sys.exit(ending.code)  # Under a launcher, this is where the status is watched.
    hook, trace = sys.excepthook, ending.__traceback__

    def show(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, error.with_traceback(trace), trace)

    sys.excepthook = show
    raise ending
