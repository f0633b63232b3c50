"""Take back what a test, or a worker's task, has stated."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Stated
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util.messages import warn
from sciconfig.errors import TooLateError


class Mark(NamedTuple):
    stated: Stated
    imports: int


def mark() -> Mark:
    return Mark(runtime.stated, len(runtime.defaults_from_imports))


def _restate(before: Stated, names: Collection[str]) -> None:
    wanted = {key: entry for key, entry in runtime.stated.items() if key[1] not in names}
    wanted.update({key: entry for key, entry in before.items() if key[1] in names})
    if wanted != runtime.stated:
        runtime.restate(wanted)


def go_back(to: Mark) -> list[Entry]:
    """Gives the entries that stay, as their deadline has passed.

    The defaults of a library that was first imported since stay too: it will not give them again.
    """
    imported = runtime.defaults_from_imports[to.imports :]
    before = {**to.stated, **{(entry.level, entry.name): entry for entry in imported}}
    if before == runtime.stated:
        return []
    _restate(before, [name for name in SETTINGS if name not in WITH_DEADLINE])
    kept = []
    # Each goes by itself, so that one that is too late holds back no other.
    for name in WITH_DEADLINE:
        new = [e for key, e in runtime.stated.items() if e.name == name and before.get(key) != e]
        try:
            _restate(before, [name])
        except TooLateError:
            kept += new
    return kept


@contextmanager
def isolated() -> Iterator[None]:
    """For a test. It is no override, which would refuse the writes of the test's threads."""
    restore_generators, start = seeding.snapshot(runtime.load()), mark()
    try:
        yield
    finally:
        restore_generators()
        for entry in go_back(start):
            warn(
                f"sciconfig_isolated cannot undo {entry.name} = {entry.value!r} (from "
                f"{entry.where}), as its deadline has passed, so it holds for the tests that "
                "follow. Test such a setting in a process of its own."
            )
