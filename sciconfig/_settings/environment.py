"""The variables that sciconfig writes for the frameworks, and what stood there before."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

#: name -> (the value that we found, the value that we wrote)
_written: dict[str, tuple[str | None, str | None]] = {}


def inherited(name: str) -> str | None:
    """The variable as it would be if we had never written it."""
    now = os.environ.get(name)
    found, ours = _written.get(name, (now, now))
    return found if now == ours else now


def written() -> dict[str, str | None]:
    return {name: ours for name, (_, ours) in _written.items()}


def _put(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def write(wanted: Mapping[str, str | None], insist: bool = False) -> None:
    """Make ``wanted`` the whole of our changes. None removes a variable.

    One that the program has changed since we wrote it is written again only if we ``insist``.
    """
    for name in [name for name in _written if name not in wanted]:
        _put(name, inherited(name))
        del _written[name]
    for name, value in wanted.items():
        if insist or name not in _written or _written[name][1] != value:
            _written[name] = (inherited(name), value)
            _put(name, value)


def snapshot() -> Callable[[], None]:
    """A function that undoes every ``write`` from now on, even one that was cut short."""
    notes, values = dict(_written), {name: os.environ.get(name) for name in _written}

    def restore() -> None:
        for name in _written.keys() - notes.keys():
            _put(name, inherited(name))
        for name, value in values.items():
            _put(name, value)
        _written.clear()
        _written.update(notes)

    return restore
