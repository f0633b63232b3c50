"""Finds the user's line for a difference, and warns of it or keeps it for a report."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sciconfig._backends.strict.differences import DIFFERENCES, FUNCTIONS
from sciconfig.errors import ConfigWarning

#: What these do with a tensor, they do for whoever called them.
_GO_BETWEENS = ("numpy", "scipy", "autograd", "matplotlib", "contextlib", "functools", "importlib")


class Place(NamedTuple):
    path: str
    line: int
    #: The functions of ours between that line and here, outermost first, as "_ops.shapes:roll".
    through: tuple[str, ...] = ()


class Finding(NamedTuple):
    path: str
    line: int
    text: str
    #: A note does not make the code unportable.
    is_note: bool = False

    def __str__(self) -> str:
        path = self.path.removeprefix(os.getcwd() + os.sep)
        return f"{path}:{self.line}: {'note: ' * self.is_note}{self.text}"


_reports: list[dict[Finding, None]] = []


def place(only_directly: bool = False) -> Place | None:
    """The user's line. With ``only_directly``, None if code of ours is the one at work."""
    frame, through = sys._getframe(1), []
    while frame.f_back is not None:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if package == "sciconfig" and not module.startswith(str(__package__)):
            if only_directly:
                return None
            through.append(f"{module.partition('.')[2]}:{frame.f_code.co_name}")
        elif package != "sciconfig" and package not in _GO_BETWEENS:
            break
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno, tuple(through[::-1]))


def keep(finding: Finding) -> None:
    if _reports:
        _reports[-1][finding] = None
    else:
        warnings.warn_explicit(finding.text, ConfigWarning, *finding[:2], registry=_warned)


_warned: dict[str | tuple[str, type[Warning], int], int] = {}


def report(key: str, at: Place | None = None, attribute: str = "") -> None:
    """A row of the table, if the user's own code has just done it, or did it ``at`` this place."""
    at, row = at or place(only_directly=True), DIFFERENCES[key]
    if at is not None:
        keep(Finding(at.path, at.line, str(row)))
        function = FUNCTIONS.get(attribute)
        if function and f"{function}(" not in row.instead:
            keep(Finding(at.path, at.line, f"For `.{attribute}`, use `{function}`."))


class NoSuchAttribute(AttributeError):
    """It is a finding only if it ends the run: asking by ``hasattr`` is portable."""

    def __init__(self, name: str) -> None:
        function = FUNCTIONS.get(name, "a function of xp")
        super().__init__(f"A portable tensor has no attribute {name!r}. Use {function}.")
        self.attribute, self.at = name, place(only_directly=True)


@contextmanager
def collected() -> Iterator[dict[Finding, None]]:
    """Keep the findings of a block, in order, and warn of none."""
    _reports.append({})
    try:
        yield _reports[-1]
    finally:
        _reports.pop()


def by_line(findings: dict[Finding, None]) -> list[str]:
    """One entry for each line, with all that was found there."""
    lines: dict[tuple[str, int, bool], list[str]] = {}
    for each in sorted(findings, key=lambda each: each[:2]):
        lines.setdefault((each.path, each.line, each.is_note), []).append(each.text)
    return [
        str(Finding(path, line, " ".join(texts), note))
        for (path, line, note), texts in lines.items()
    ]
