"""Replaces a framework's functions for a while, where it has no hook, and puts them back."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Collection, Iterable
from itertools import repeat
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
#: A module or class, the name of a function in it, and what makes its replacement from it.
Patch = tuple[Any, str, Callable[[Any], Function]]
_INHERITED = object()


class _Owner:
    """The patches of one module or class. They go in and out at each step, so in bulk."""

    def __init__(self, owner: Any, makers: list[tuple[str, Any]]) -> None:
        self._owner, self._makers = owner, makers
        self._names = list(dict(makers))
        self._own: list[Any] = []
        self._make = functools.lru_cache(maxsize=8)(self._replacements)

    def _replacements(self, *functions: Any) -> dict[str, Any]:
        made = dict(zip(self._names, functions))
        for name, make in self._makers:
            made[name] = make(made[name])
        return made

    def patch(self) -> None:
        owner, names = self._owner, self._names
        self._own = list(map(vars(owner).get, names, repeat(_INHERITED)))
        self._write(self._make(*map(getattr, repeat(owner), names, repeat(None))).items())

    def restore(self) -> None:
        self._write(zip(self._names, self._own))

    def _write(self, functions: Iterable[tuple[str, Any]]) -> None:
        if type(self._owner) is ModuleType and _INHERITED not in self._own:
            vars(self._owner).update(functions)
            return
        for name, function in functions:
            if function is _INHERITED:
                delattr(self._owner, name)
            else:
                setattr(self._owner, name, function)


class Patches:
    """A context in which the patches are in place, for all threads while any is inside it.

    A name that this version of the framework lacks is left out, unless it is in ``may_add``.
    """

    def __init__(self, entries: Iterable[Patch], may_add: Collection[str] = ()) -> None:
        self._lock, self._users = threading.Lock(), 0
        makers: dict[Any, list[tuple[str, Any]]] = {}
        for owner, name, make in entries:
            if hasattr(owner, name) or (owner and name in may_add):
                makers.setdefault(owner, []).append((name, make))
        self._owners = [_Owner(*each) for each in makers.items()]

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                for owner in self._owners:
                    owner.patch()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for owner in self._owners:
                    owner.restore()
