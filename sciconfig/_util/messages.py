"""Logging, warnings, and the wording that errors share."""

from __future__ import annotations

import logging
import os
import reprlib
import sys
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from sciconfig.errors import ConfigError, ConfigWarning

log = logging.getLogger("sciconfig")

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_warned: set[Hashable] = set()
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 120


def _is_ours(filename: str) -> bool:
    return filename.startswith((_PACKAGE, "<frozen ")) or filename.endswith("contextlib.py")


def caller() -> tuple[int, str]:
    """The stack level and the ``file:line`` of the nearest frame that is not ours."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and _is_ours(frame.f_code.co_filename):
        frame = frame.f_back
        # The warnings module does not count the frames of an import.
        level += "importlib._bootstrap" not in frame.f_code.co_filename
    return level, f"{frame.f_code.co_filename}:{frame.f_lineno}"


def is_importing() -> bool:
    """Whether the caller runs as part of a module's import."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def warn(message: str) -> None:
    """Warn, pointing at the user's line."""
    warnings.warn(message, ConfigWarning, stacklevel=caller()[0])


def warn_once(key: Hashable, message: str) -> None:
    """Warn the first time that this process meets ``key``."""
    if key not in _warned:
        warn(message)
        _warned.add(key)


def show(value: object) -> str:
    """A ``repr`` that is short enough for a message, whatever the value."""
    try:
        return _short.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"<a huge {type(value).__name__}>"


def suggest(word: object, choices: Iterable[str]) -> str:
    """``"Did you mean 'x'? "`` for a near miss, else an empty string."""
    import difflib

    if not isinstance(word, str):
        return ""
    choices = list(choices)
    # A name's last word, such as "seed", is too short to look like the whole of it.
    close = sorted((choice for choice in choices if choice.endswith(f"_{word}")), key=len)
    close = close or difflib.get_close_matches(word[:100], choices, n=1)
    return f"Did you mean {close[0]!r}? " if close else ""


@contextmanager
def blame(name: str, value: object, source: str) -> Iterator[None]:
    """Put the setting, its value and its source before the reason that a refusal gives.

    Parsers and controls raise only the rest of the sentence, such as "is not a count."
    """
    try:
        yield
    except ConfigError as error:
        raise type(error)(f"{name} = {show(value)} (from {source}) {error}") from error.__cause__
