"""How the bridge replaces a part of DeepXDE, once it has seen that the part is as expected."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from sciconfig.integrations.deepxde._checks import BACKENDS

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Except:
    """An object with a few names replaced, for the eyes of one part of DeepXDE only."""

    def __init__(self, original: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


@contextmanager
def swapped(owner: Any, **attributes: Any) -> Iterator[None]:
    """Give an object other attributes for a while, past any ``__setattr__`` of a framework."""
    names = vars(owner)
    before = {name: names[name] for name in attributes if name in names}
    names.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            names.pop(name, None)
        names.update(before)


def modules() -> list[Any]:
    """DeepXDE's modules, as far as they are imported."""
    return [m for name, m in list(sys.modules.items()) if name.partition(".")[0] == "deepxde"]


def find(path: str) -> Any:
    """DeepXDE's object at a path such as ``model:Model.save``, or its module at ``model``."""
    module, _, names = path.partition(":")
    found = sys.modules[f"deepxde.{module}" if module else "deepxde"]
    return functools.reduce(getattr, names.split("."), found) if names else found


class _Part(NamedTuple):
    path: str
    #: The names that the function there takes first, or None if any object will do.
    parameters: str | None
    backends: Sequence[str]
    change: Callable[[Any], Any]

    def surprise(self) -> str | None:
        name = f"deepxde.{self.path.replace(':', '.')}"
        try:
            found = find(self.path)
        except (KeyError, AttributeError):
            return f"{name} is missing"
        if self.parameters is None:
            return None
        actual, expected = list(inspect.signature(found).parameters), self.parameters.split()
        if actual[: len(expected)] == expected:
            return None
        return f"{name} takes ({', '.join(actual)}), not ({', '.join(expected)})"


def _rebind(path: str, new: Any) -> None:
    module, _, names = path.partition(":")
    inner, _, name = names.rpartition(".")
    old = find(path)
    # DeepXDE's modules import one another's functions by name.
    owners = [find(f"{module}:{inner}")] if inner else modules()
    for owner in owners:
        if inner or vars(owner).get(name) is old:
            setattr(owner, name, new)


def _passing_on(replacement: Callable[..., Any], original: Any, known: list[str]) -> Any:
    """A replacement that hands the original the arguments which a later DeepXDE has added."""
    signature = inspect.signature(original)
    if inspect.getfullargspec(replacement).varkw or len(signature.parameters) == len(known):
        return replacement

    def call(original: Any, *arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        added = {name: x for name, x in bound.arguments.items() if name not in known}
        for name in list(added):
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                added.update(added.pop(name))
        bound.apply_defaults()
        return replacement(functools.partial(original, **added), *bound.args[: len(known)])

    return call


class Feature:
    """Changes that only work together, so that all are made or none is."""

    def __init__(self, name: str, backends: Sequence[str] = BACKENDS) -> None:
        self.name = name
        self._backends = backends
        self._parts: list[_Part] = []

    def changes(
        self, path: str, parameters: str | None = None, on: Sequence[str] = ()
    ) -> Callable[[_Function], _Function]:
        """The decorated function is called once, with the object at the path."""

        def register(change: _Function) -> _Function:
            self._parts.append(_Part(path, parameters, on or self._backends, change))
            return change

        return register

    def needs(self, path: str, parameters: str | None = None, on: Sequence[str] = ()) -> None:
        """Something that the feature uses and leaves as it is."""
        self.changes(path, parameters, on)(lambda found: None)

    def wraps(
        self, path: str, parameters: str, on: Sequence[str] = ()
    ) -> Callable[[_Function], _Function]:
        """The decorated function stands in for the one at the path, which it is given first."""

        def register(replacement: _Function) -> _Function:
            def change(original: Any) -> None:
                call = _passing_on(replacement, original, parameters.split())

                @functools.wraps(original)
                def wrapper(*arguments: Any, **keywords: Any) -> Any:
                    return call(original, *arguments, **keywords)

                _rebind(path, wrapper)

            self.changes(path, parameters, on)(change)
            return replacement

        return register

    def install(self, backend: str) -> str | None:
        """Make the changes. If DeepXDE is not as expected, make none, and say what differs."""
        parts = [part for part in self._parts if backend in part.backends]
        surprise = next(filter(None, (part.surprise() for part in parts)), None)
        for part in () if surprise else parts:
            part.change(find(part.path))
        return surprise
