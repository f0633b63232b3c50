"""Notices when something that a trace has frozen is changed: an attribute, a global, a cell.

Python does not say what a function reads. So its code is searched for names, as is the code that
those names lead to, and the objects on the way are watched under those names alone. A counter that
only the training loop mentions then costs no new trace.
"""

from __future__ import annotations

import dis
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends import registry
from sciconfig._transforms.keys import PLAIN, Kept
from sciconfig._transforms.wrapping import Transformed
from sciconfig._util import nodes

#: Their code is not searched, nor is the standard library's.
_LIBRARIES = {"sciconfig", "autograd", "scipy", "flax", "optax", "keras", "tf_keras"}
_LIBRARIES |= {spec.framework for spec in registry.built_in()}
_STANDARD = os.path.dirname(os.__file__) + os.sep
#: What Python and the frameworks' layers read by themselves.
_IMPLIED = {"__call__", "__getitem__", "__getattr__", "__iter__", "__len__"}
_IMPLIED |= {"forward", "call", "setup", "training"}
#: Code that mentions one of these may read any attribute.
_REFLECTION = {"getattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"}
#: A longer array or container is compared at this many places, so that a call stays cheap.
_SAMPLES = 256
_DEEPEST = 8
_MISSING = object()


def _is_library(module: Any, path: Any) -> bool:
    if str(module).partition(".")[0] in _LIBRARIES:
        return True
    is_standard = str(path).startswith((_STANDARD, "<frozen")) and "-packages" not in str(path)
    return is_standard and module != "__main__"


def _is_foreign(value: Any) -> bool:
    """Whether it is a function or a module that the user did not write."""
    if isinstance(value, FunctionType):
        return _is_library(value.__globals__.get("__name__"), value.__code__.co_filename)
    if isinstance(value, ModuleType):
        return _is_library(value.__name__, vars(value).get("__file__", "<frozen"))
    return isinstance(value, BuiltinFunctionType)


def _items(value: Any) -> list[Any] | None:
    """What a container holds, or a sample of it."""
    if isinstance(value, (list, tuple)):
        return list(value[:: len(value) // _SAMPLES + 1])
    if isinstance(value, (dict, set, frozenset)):
        return [*value, *(value.values() if isinstance(value, dict) else ())]
    if isinstance(value, MethodType):  # Each look-up makes a new one.
        return [value.__func__, value.__self__]
    opened = nodes.open_registered(value)
    return None if opened is None else list(opened[1])


def _mark(value: Any, kept: Kept | None, depth: int = 0) -> Any:
    """Equal for as long as the value is the same. Objects count by identity, and go to ``kept``."""
    if type(value) in PLAIN or isinstance(value, np.generic):
        return type(value), value
    items = _items(value) if depth < _DEEPEST else None
    if items is not None:
        size = len(value) if isinstance(value, (list, tuple)) else None
        return size, [_mark(item, kept, depth + 1) for item in items]
    if kept is not None:
        kept.add(value)
    if isinstance(value, np.ndarray):
        return id(value), value.flat[:: value.size // _SAMPLES + 1].tobytes()
    return id(value)


def _cell(f: FunctionType, name: str, default: Any) -> Any:
    try:
        return f.__closure__[f.__code__.co_freevars.index(name)].cell_contents  # type: ignore[index]
    except ValueError:
        return default


def _global(f: FunctionType, name: str, default: Any) -> Any:
    return f.__globals__.get(name, default)


class _Guard(NamedTuple):
    #: Gives the owner, or None once it is gone and so can change no more.
    owner: Callable[[], Any]
    read: Callable[[Any, str, Any], Any]
    name: str
    #: The id of the value, where that alone shows that it is unchanged.
    identity: int | None
    mark: Any
    kept: Kept


def _guard(owner: Any, read: Callable[[Any, str, Any], Any], name: str, value: Any) -> _Guard:
    kept = Kept()
    mark = _mark(value, kept)
    is_atom = type(mark) is int or type(value) in PLAIN
    return _Guard(Kept().add(owner), read, name, id(value) if is_atom else None, mark, kept)


def changed(guards: Iterable[_Guard]) -> str | None:
    """The name of something that is not as it was, if there is any."""
    for find_owner, read, name, identity, mark, kept in guards:
        owner = find_owner()
        if owner is not None:
            value = read(owner, name, _MISSING)
            if kept.gone or (id(value) != identity and _mark(value, None) != mark):
                return name
    return None


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that a piece of code reads."""
    found: dict[str, set[str]] = {"LOAD_GLOBAL": set(), "LOAD_ATTR": set()}
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            for names, inner in zip(found.values(), _names(step.argval)):
                names |= inner
        elif step.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            found.get(step.opname, found["LOAD_ATTR"]).add(step.argval)
    return frozenset(found["LOAD_GLOBAL"]), frozenset(found["LOAD_ATTR"])


def _wrapped(value: Any) -> Iterable[Any] | None:
    """What a wrapper passes its calls on to."""
    if isinstance(value, Transformed):
        return value.recipe[1:]
    if isinstance(value, functools.partial):
        return value.func, *value.args, *value.keywords.values()
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if isinstance(value, (property, functools.cached_property)):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, FunctionType) and _is_foreign(value):
        return [_cell(value, name, None) for name in value.__code__.co_freevars]
    return None


def _attributes(owner: Any) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The data of an object and of its classes, and by name the methods of each class."""
    data: dict[str, Any] = {}
    methods: dict[str, list[Any]] = {}
    for kind in (owner if isinstance(owner, type) else type(owner)).__mro__[-2::-1]:
        for name, value in vars(kind).copy().items():
            if isinstance(value, MemberDescriptorType) and not isinstance(owner, type):
                data[name] = getattr(owner, name, None)
            elif hasattr(type(value), "__get__"):
                methods.setdefault(name, []).append(value)
                data.pop(name, None)
            else:
                data[name] = value
    own = {} if isinstance(owner, type) else dict(getattr(owner, "__dict__", {}))
    if "__getattr__" in methods and not isinstance(owner, ModuleType):
        # Such as a torch.nn.Module, which keeps its layers and weights in dicts.
        for table in [value for value in own.values() if isinstance(value, dict)]:
            data.update({key: None for key in table if isinstance(key, str) and key not in methods})
    return {**data, **own}, methods


class _Survey:
    """Goes from some roots to all that their code can read."""

    def __init__(self, package: str) -> None:
        self.guards: list[_Guard] = []
        #: That of the function itself, which counts as the user's wherever it is installed.
        self._package = package
        self._names = set(_IMPLIED)
        #: Those that the user's own code mentions. Only they are looked up in a module.
        self._users_names: set[str] = set()
        self._seen: dict[int, Any] = {}
        #: Each object, with those of its attributes that no code has mentioned yet.
        self._objects: list[tuple[Any, dict[str, Any], dict[str, list[Any]]]] = []

    def run(self, roots: Iterable[Any]) -> None:
        pending = list(roots)
        while pending:
            while pending:
                value = pending.pop()
                if type(value) not in PLAIN and id(value) not in self._seen:
                    self._seen[id(value)] = value
                    pending += self._visit(value)
            pending += self._mentioned()

    def _watch(self, owner: Any, read: Any, name: str) -> Any:
        with suppress(Exception):  # A __getattr__ may raise anything, and then so would the call.
            value = read(owner, name, _MISSING)
            if not (isinstance(value, (ModuleType, type)) or _is_foreign(value)):
                self.guards.append(_guard(owner, read, name, value))
            return value
        return None

    def _is_installed(self, namespace: dict[str, Any]) -> bool:
        package = str(namespace.get("__name__")).partition(".")[0]
        return package != self._package and "-packages" in str(namespace.get("__file__"))

    def _read_by(self, f: FunctionType) -> Iterator[Any]:
        names, attributes = _names(f.__code__)
        if self._is_installed(f.__globals__):
            # Its globals would lead on through every package that it imports, such as Matplotlib.
            self._names |= attributes - _REFLECTION
            for helper in map(f.__globals__.get, names):
                if isinstance(helper, FunctionType) and helper.__globals__ is f.__globals__:
                    yield helper
        else:
            self._names |= attributes | (names & _REFLECTION)
            self._users_names |= attributes
            for name in names & f.__globals__.keys():
                yield self._watch(f, _global, name)
        for name in f.__code__.co_freevars:
            yield self._watch(f, _cell, name)
        yield f.__defaults__, f.__kwdefaults__

    def _visit(self, value: Any) -> Iterator[Any]:
        wrapped = _wrapped(value)
        if wrapped is not None:
            yield from wrapped
        elif isinstance(value, FunctionType):
            yield from self._read_by(value)
        elif nodes.is_array(value):
            if "value" in getattr(value, "__dict__", ()):  # A variable that holds a tensor.
                self._watch(value, getattr, "value")
        else:
            yield from _items(value) or ()
            yield from self._add_object(value)

    def _add_object(self, value: Any) -> Iterator[Any]:
        kind = value if isinstance(value, type) else type(value)
        is_ours = str(kind.__module__).startswith("sciconfig.") and kind is type(value)
        if isinstance(value, ModuleType):
            is_ours = _is_foreign(value)
        elif kind.__module__ == "builtins" or (kind is value and _is_library(kind.__module__, "")):
            return
        if not is_ours:
            data, methods = _attributes(value)
            self._objects.append((value, data, methods))
            yield from methods.get("__init__", ()) if kind is value else ()
            if callable(value) and kind is not value:  # A framework's layer calls those it holds.
                yield data.get("__wrapped__")
                tables = [x for name, x in data.items() if name in ("_modules", "_layers")]
                yield from (x for table in tables for x in _items(table) or ())

    def _mentioned(self) -> Iterator[Any]:
        reads_any = not _REFLECTION.isdisjoint(self._names)
        for owner, data, methods in self._objects:
            names = self._names
            if isinstance(owner, ModuleType):
                names = self._users_names
            elif reads_any:
                names = names | {name for name in data if not name.startswith("_")}
            for name in names & data.keys():
                del data[name]
                yield self._watch(owner, getattr, name)
            for name in names & methods.keys():
                yield from methods.pop(name)


def survey(roots: Sequence[Any]) -> list[_Guard]:
    """Guards on what a call of the functions among the roots may read, as it is now."""
    found = _Survey(str(getattr(roots[0], "__module__", "")).partition(".")[0])
    found.run(roots)
    return found.guards
