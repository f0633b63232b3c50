"""Replaces a framework's functions for a while, where it has no hook, and puts them back."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Collection, Iterable
from typing import Any

Function = Callable[..., Any]
#: A module or class, the name of a function in it, and what makes its replacement from it.
Patch = tuple[Any, str, Callable[[Any], Function]]


class Patches:
    """A context in which the patches are in place, for all threads while any is inside it.

    A name that this version of the framework lacks is left out, unless it is in ``may_add``.
    """

    def __init__(self, entries: Iterable[Patch], may_add: Collection[str] = ()) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._entries = [
            (owner, name, functools.lru_cache(maxsize=4)(make))
            for owner, name, make in entries
            if hasattr(owner, name) or (owner and name in may_add)
        ]
        self._replaced: list[tuple[Any, str, Any]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                for owner, name, make in self._entries:
                    self._replaced.append((owner, name, vars(owner).get(name, self)))
                    setattr(owner, name, make(getattr(owner, name, None)))

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            while self._replaced and not self._users:
                owner, name, function = self._replaced.pop()
                if function is self:  # It was inherited, or is new.
                    delattr(owner, name)
                else:
                    setattr(owner, name, function)
