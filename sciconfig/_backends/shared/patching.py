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
_lock = threading.RLock()
#: For each module or class, the layers that are in place, with the newest last.
_stacks: dict[Any, list[_Layer]] = {}


class _Layer:
    """Patches for one module or class. They go in and out at each step, so in bulk."""

    def __init__(self, owner: Any, makers: list[tuple[str, Any]]) -> None:
        self._owner, self._makers, self._names = owner, makers, list(dict(makers))
        self._stack, self._users = _stacks.setdefault(owner, []), 0
        self._own: list[Any] = []
        self._make = functools.lru_cache(maxsize=8)(self._replacements)

    def _replacements(self, *functions: Any) -> dict[str, Any]:
        made = dict(zip(self._names, functions))
        for name, make in self._makers:
            made[name] = make(made[name])
        return made

    def enter(self) -> None:
        if self not in self._stack:
            owner, names = self._owner, self._names
            self._own = list(map(vars(owner).get, names, repeat(_INHERITED)))
            self._write(self._make(*map(getattr, repeat(owner), names, repeat(None))).items())
            self._stack.append(self)
        self._users += 1

    def leave(self) -> None:
        """Threads leave in any order. A layer stays until those that were put over it are gone."""
        self._users -= 1
        while self._stack and not self._stack[-1]._users:
            top = self._stack.pop()
            top._write(zip(top._names, top._own))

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
        makers: dict[Any, list[tuple[str, Any]]] = {}
        for owner, name, make in entries:
            if hasattr(owner, name) or (owner and name in may_add):
                makers.setdefault(owner, []).append((name, make))
        self._layers = [_Layer(*each) for each in makers.items()]

    def __enter__(self) -> None:
        with _lock:
            for layer in self._layers:
                layer.enter()

    def __exit__(self, *error: object) -> None:
        with _lock:
            for layer in self._layers:
                layer.leave()
