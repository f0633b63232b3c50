"""Finds all the state that a function can read, and records it.

Python does not say what a function reads, so this goes from the function to all that it could
reach. Containers, arrays and the objects of libraries count whole. An object of the user's counts
under the names that the user's code mentions, so that the training loop's counter does not.

A script's functions are searched as soon as they are reached. Searching installed packages so would
lead through all of Matplotlib, so their functions wait until they run, which ``on_call`` is told.
So do the methods that nothing mentions, such as ``__eq__``.
"""

from __future__ import annotations

import functools
import gc
import importlib.util
import io
import logging
import os
import random
import sys
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.arguments import name_of
from sciconfig._transforms.guards import code, views
from sciconfig._transforms.guards.classes import describe
from sciconfig._transforms.guards.code import Origin
from sciconfig._transforms.guards.records import Record, Table, is_dunder
from sciconfig._transforms.guards.views import ATOMS, MISSING, Namespace, View
from sciconfig._transforms.wrapping import Transformed
from sciconfig._util import nodes

#: These mention every attribute, and seldom run.
_RARE_METHODS = frozenset(
    f"__{name}__"
    for name in """init post_init new repr str format eq ne hash getstate setstate reduce reduce_ex
    copy deepcopy del dir init_subclass set_name class_getitem replace setattr delattr""".split()
)
#: The classes of Python's own that only hold attributes for the user.
_NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace", "_thread._local"}
#: These libraries may draw from NumPy's or Python's global generator without naming it.
_DRAWING = ("scipy", "keras", "tf_keras", "numpy.random", "numpy.matlib", "statistics")
#: Like files, these stand for the world outside, and their caches change by themselves.
_OUTSIDE = (io.IOBase, logging.Filterer, logging.Manager, threading.Thread)
_LRU_CACHE = type(functools.lru_cache(abs))
_CODE, _DEFAULTS, _KEYWORD_DEFAULTS = map(
    views.field, ("__code__", "__defaults__", "__kwdefaults__")
)


class Snapshot:
    """The state that can be reached from some roots.

    Args:
        hears: The origins of the code whose calls ``on_call`` will be told of.
        is_whole: Whether to record every attribute, and to search no code.
    """

    def __init__(
        self,
        roots: Iterable[Any],
        hears: tuple[Origin, ...] = (),
        is_whole: bool = False,
    ) -> None:
        self.records: dict[Hashable, Record] = {}
        self.tables: dict[int, list[Table]] = defaultdict(list)
        #: The attributes that the searched code mentions, and the methods that have run.
        self.names, self.called = set[str](), set[str]()
        self.reads: set[str] = set()
        #: By id, every object that was reached, and in how many ways.
        self.seen: dict[int, Any] = {}
        self.references: Counter[int] = Counter()
        #: Those of the global generators, which matter only if a trace draws from them.
        self.global_generators: list[Record] = []
        self.tensors: list[Any] = []
        self.installed_objects: list[Any] = []
        #: By their paths, the objects whose state cannot be read.
        self.unreadable: dict[str, Any] = {}
        #: By the id of some code, what to do when it runs.
        self.waiting: dict[int, list[Callable[[], None]]] = {}
        #: By their ids, the pieces of code that were searched.
        self.searched: dict[int, CodeType] = {}
        self.library_modules: list[tuple[dict[str, Any], str]] = []
        self._hears, self._searches = hears, not is_whole
        self._pending = [(root, name_of(root)) for root in roots][::-1]
        self._new_names: set[str] = set()
        self._ran: set[int] = set()
        #: The package of the first function. Without ``hears``, it is searched like a script.
        self._home: str | None = None
        #: The packages whose objects count whole. The empty name stands for all.
        self._reflective = {""} if is_whole else set[str]()
        self._reflective_code: set[int] = set()
        self._opened: set[int] = set()
        self._by_owner: dict[int, list[Record]] = defaultdict(list)
        self._is_tensor = active.operands().native.is_tensor
        self._tensor_types = active.operands().tensor_types
        self._machinery = active.transforms().machinery
        self._bookkeeping = active.transforms().bookkeeping
        self._run()

    # From outside

    def on_call(self, frame: FrameType) -> None:
        """Take in the code of a frame that is about to run, whose id is in ``waiting``."""
        self.assume_call(frame.f_code)
        if id(frame.f_code) in self._reflective_code:
            self.waiting[id(frame.f_code)] = []  # Each call may bring other objects.
            named = map(frame.f_globals.get, code.mentions(frame.f_code).globals)
            self.count_whole([*frame.f_locals.values(), *named])

    def assume_call(self, running: CodeType) -> None:
        self._ran.add(id(running))
        while self.waiting.get(id(running)):
            for action in self.waiting.pop(id(running)):
                action()
            self._run()
        self.waiting.pop(id(running), None)

    def count_whole(self, values: list[Any]) -> None:
        """Record all the attributes of these objects, and of those that they hold."""
        for value in values:
            if isinstance(value, ModuleType):
                self._make_whole(vars(value))
        while values:
            value = values.pop()
            is_code = issubclass(type(value), (ModuleType, type, FunctionType))
            if id(value) in self.seen and id(value) not in self._opened and not is_code:
                self._opened.add(id(value))
                self._make_whole(value)
                self._run()
                for record in self._by_owner.get(id(value), ()):
                    values += record.view.children(record.saved)
        self._run()

    def records_of(self, owner: Any) -> list[Record]:
        return self._by_owner.get(id(owner), [])

    def added(self) -> Iterator[Record]:
        """Records of the attributes that were absent, and are there now."""
        mentioned = self.names | self.called
        for tables in self.tables.values():
            for table in tables:
                new = table.namespace.table(table.owner).keys() - table.names
                for name in filter(table.counts(mentioned), new) if new else ():
                    view, path = views.entry(table.namespace, name), _attribute(table.path, name)
                    yield Record(table.owner, view, MISSING, path, (id(table.owner), name))

    def record_library_modules(self) -> None:
        """After a trace, since these modules load their parts as they are first used."""
        for namespace, path in self.library_modules:
            for name in self.names & namespace.keys():
                if not _is_our_patch(namespace[name]):
                    self._record(namespace, views.entry(views.GLOBALS, name), f"{path}.{name}")
        if any(
            code.package_of(each["__name__"]) == "sciconfig" for each, _ in self.library_modules
        ):
            for name in self.names & runtime.current.keys():
                self._record(runtime.current, views.entry(views.GLOBALS, name), name)
        self._pending.clear()

    # The walk

    def _run(self) -> None:
        while self._pending or self._new_names:
            while self._pending:
                value, path = self._pending.pop()
                self.references[id(value)] += 1
                if id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self._visit(value, path[-200:])
            names, self._new_names = self._new_names, set()
            for tables in self.tables.values() if names else ():
                for table in tables:
                    self._record_attributes(table, table.unrecorded.keys() & names)
            for module in self.library_modules if names else ():
                self._look_into(*module, names)

    def _record(
        self, owner: Any, view: View, path: str, saved: Any = None, place: Hashable = None
    ) -> None:
        """Without ``saved``, which holds the value in a tuple, the value is read now."""
        place = place or (id(owner), view.key)
        if place not in self.records:
            record = Record(owner, view, saved[0] if saved else view.read(owner), path, place)
            self.records[place] = record
            self._by_owner[id(owner)].append(record)
            for i, child in enumerate(view.children(record.saved)):
                if type(child) not in ATOMS:
                    self._pending.append((child, view.path(path, record.saved, i)))
                    # A function's own variables count for its package alone, in _search.
                    is_variable = isinstance(view, views.Variable)
                    if not is_variable and code.reads_any_attribute(child):
                        self._reflect("")

    def _visit(self, value: Any, path: str) -> None:
        kind = type(value)
        if kind in ATOMS:
            return
        if kind in self._tensor_types and not issubclass(kind, np.ndarray):
            self.tensors.append(value)
        elif kind is FunctionType:
            self._visit_function(value, path)
        elif issubclass(kind, type):
            self._visit_class(value, is_called=True)
        elif issubclass(kind, ModuleType):
            self._visit_module(value, path)
        elif kind in weakref.ProxyTypes:
            with suppress(ReferenceError, AttributeError):
                self._record(value, views.Value("target", lambda p: p.__repr__.__self__), path)
        elif kind in (BuiltinFunctionType, MethodWrapperType) or _is_cython_function(kind):
            self._note_library(getattr(value, "__module__", None))
            if not isinstance(getattr(value, "__self__", None), ModuleType):
                self._pending.append((getattr(value, "__self__", None), path))
        elif kind is Transformed:
            self._pending += [(each, path) for each in value.recipe[1:]]
            self._add_table(value, views.INSTANCE, path)
        else:
            self._visit_object(value, path)

    def _visit_object(self, value: Any, path: str) -> None:
        kind: Any = type(value)
        about = describe(kind)
        is_library, module = about.origin is Origin.LIBRARY, str(kind.__module__)
        is_ours = is_library and code.package_of(module) == "sciconfig"
        if issubclass(kind, (np.ndarray, np.void)):
            self._record(value, views.OBJECT_ARRAY if value.dtype.hasobject else views.ARRAY, path)
        elif issubclass(kind, _OUTSIDE) and not about.views:
            return
        elif is_library and not is_ours and kind not in views.BY_BASE and self._is_tensor(value):
            self.tensors.append(value)
            return
        elif is_library and f"{module}.{kind.__name__}".startswith(self._machinery):
            self._pending.append((getattr(value, "__dict__", {}).get("__wrapped__"), path))
            return
        elif is_ours and not issubclass(kind, tuple) and not self._is_tensor(value):
            return
        elif about.views is not None:
            for view in about.views:
                self._record(value, view, path)
            if is_library and any(isinstance(view, views.Generator) for view in about.views):
                return
        elif is_library and callable(value) and self._is_library_constant(value):
            return
        else:
            self._visit_extension(value, path, is_library)
        if module != "builtins" or not is_library:
            self._visit_class(kind)
        if about.origin is Origin.INSTALLED:
            self.installed_objects.append(value)
        # A pytree is a container, which its framework takes apart without naming anything.
        is_whole = (
            (is_library and f"{module}.{kind.__name__}" not in _NAMESPACES)
            or (about.origin is Origin.INSTALLED and not self._hears)
            or not self._reflective.isdisjoint(("", code.package_of(module)))
            or (not is_library and nodes.open_registered(value) is not None)
        )
        spaces = (
            [views.INSTANCE] if kind.__dictoffset__ or issubclass(kind, threading.local) else []
        )
        for namespace in filter(None, [*spaces, about.slots]):
            self._add_table(value, namespace, path, about.inherited_names, is_whole)
        if Origin.SCRIPT not in self._hears:
            self._mention((about.inherited_names & about.methods) - _RARE_METHODS)

    def _visit_extension(self, value: Any, path: str, is_library: bool) -> None:
        """An object that is written in C, of a type that ``views`` does not know."""
        if type(value) is _LRU_CACHE:
            self._record(value, views.LRU_CACHE, path)
        elif gc.is_tracked(value):
            self._record(value, views.REFERENTS, path)
        with suppress(TypeError, ValueError):
            return self._record(value, views.BUFFER, path)
        if hasattr(type(value), "__next__") or not is_library:
            try:
                self._record(value, views.PICKLED, path)
            except Exception:  # Each type refuses in its own way.
                self.unreadable[path] = value

    def _is_library_constant(self, function: Any) -> bool:
        module = sys.modules.get(getattr(function, "__module__", None) or "")
        origin = module and code.origin_of_namespace(vars(module))
        return origin is Origin.LIBRARY and code.is_importable(function)

    def _visit_class(self, kind: Any, is_called: bool = False) -> None:
        for base in (*kind.__mro__[:-1], *type(kind).__mro__[:-2]):
            origin = code.origin_of_class(base)
            self._note_library(base.__module__)
            if origin is Origin.LIBRARY or (id(base) in self.tables and not is_called):
                continue
            (table,) = self.tables.get(id(base)) or [
                self._add_table(base, views.CLASS, base.__name__)
            ]
            for name, method in list(table.unrecorded.items()):
                codes = code.code_of(method)
                is_rare = name in _RARE_METHODS
                if is_called and name in ("__new__", "__init__", "__post_init__"):
                    is_rare = Origin.SCRIPT in self._hears
                if is_dunder(name) and codes and not is_rare:
                    self._record_method(table, name)
                elif origin in self._hears:
                    for each in codes:
                        self._wait(each, functools.partial(self._record_method, table, name))
            if not self._reflective.isdisjoint(("", code.package_of(base.__module__))):
                self._make_whole(base)

    def _record_method(self, table: Table, name: str) -> None:
        self.called.add(name)
        self._record_attributes(table, table.unrecorded.keys() & {name})

    def _visit_module(self, module: ModuleType, path: str) -> None:
        namespace = object.__getattribute__(module, "__dict__")
        if code.origin_of_namespace(namespace) is Origin.LIBRARY:
            self._note_library(namespace.get("__name__"))
            self.library_modules.append((namespace, path))
            self._look_into(namespace, path, self.names)
        elif id(namespace) not in self.tables:
            is_script = code.origin_of_namespace(namespace) is Origin.SCRIPT
            is_whole = is_script and "" in self._reflective and self._searches
            self._add_table(namespace, views.GLOBALS, path, frozenset(["__getattr__"]), is_whole)
            self._visit_class(type(module))

    def _note_library(self, module: Any) -> None:
        if not self.global_generators and self._hears and str(module).startswith(_DRAWING):
            for path, draw in (("np.random", np.random.rand), ("random", random.random)):
                owner: Any = getattr(draw, "__self__", None)
                for view in describe(owner.__class__).views or ():
                    place = id(owner), view.key
                    self.global_generators.append(
                        Record(owner, view, view.read(owner), path, place)
                    )

    def _look_into(self, namespace: dict[str, Any], path: str, names: set[str]) -> None:
        for name in namespace.keys() & names:
            self._pending.append((namespace[name], f"{path}.{name}"))

    def _add_table(
        self,
        owner: Any,
        namespace: Namespace,
        path: str,
        own_names: frozenset[str] = frozenset(),
        is_whole: bool = False,
    ) -> Table:
        table = Table(owner, namespace, path)
        table.own_names, table.is_whole = own_names, is_whole
        table.ignored = self._bookkeeping if namespace is views.INSTANCE else ()
        self.tables[id(owner)].append(table)
        self._record_attributes(table, list(filter(table.counts(self.names), table.unrecorded)))
        if is_whole and "__wrapped__" in table.unrecorded:
            self._record_attributes(table, ["__wrapped__"])
        return table

    def _record_attributes(self, table: Table, names: Iterable[str]) -> None:
        for name in sorted(names, key=str):
            view, saved = views.entry(table.namespace, name), (table.unrecorded.pop(name),)
            self._record(table.owner, view, _attribute(table.path, name), saved)

    def _make_whole(self, owner: Any) -> None:
        for table in self.tables.get(id(owner), ()):
            table.is_whole = True
            names = list(filter(table.counts(self.names), table.unrecorded))
            if table.namespace is views.CLASS and Origin.SCRIPT in self._hears:
                names = [name for name in names if not code.code_of(table.unrecorded[name])]
            self._record_attributes(table, [name for name in names if name != "_abc_impl"])

    # Code

    def _visit_function(self, f: FunctionType, path: str) -> None:
        origin = code.origin_of_namespace(f.__globals__)
        package = code.package_of(f.__globals__.get("__name__"))
        if origin is Origin.LIBRARY:
            self._visit_library_function(f, package, path)
            return
        self._add_table(f, views.INSTANCE, path)
        if not self._searches:
            self._record_closure(f)
            return
        self._home = self._home or package
        if origin is Origin.SCRIPT or (not self._hears and package == self._home):
            self._search(f, path, "")
        elif self._hears:
            self._wait(f.__code__, functools.partial(self._search, f, path, package))

    def _visit_library_function(self, f: FunctionType, package: str, path: str) -> None:
        self._note_library(f.__module__)
        if f is os.getenv:
            self._pending.append((os.environ, "os.environ"))
        elif f is importlib.import_module:
            self._pending.append((sys.modules, "sys.modules"))
        elif not self._is_library_constant(f):
            # A decorator, or an optimiser of optax, holds the user's functions and numbers.
            self._pending.append((vars(f).get("__wrapped__"), path))
            if package != "sciconfig":
                self._record_closure(f)

    def _wait(self, running: CodeType, action: Callable[[], None]) -> None:
        if id(running) in self._ran:
            action()
        else:
            self.waiting.setdefault(id(running), []).append(action)

    def _record_closure(self, f: FunctionType) -> None:
        for i, name in enumerate(f.__code__.co_freevars):
            self._record(f, views.cell(i), name, place=id(f.__closure__[i]))  # type: ignore[index]
        for view in (_DEFAULTS, _KEYWORD_DEFAULTS):
            if view.read(f) is not None:
                self._record(f, view, f"{f.__name__}.{view.key}")

    def _search(self, f: FunctionType, path: str, scope: str) -> None:
        found = code.mentions(f.__code__)
        self.searched[id(f.__code__)] = f.__code__
        self.reads |= found.reads
        self._record(f, _CODE, f"{path}.__code__")
        self._record_closure(f)
        for name in sorted(found.globals):
            self._record(f.__globals__, views.entry(views.GLOBALS, name), name)
        if not found.globals.isdisjoint(("globals", "eval", "exec")):
            self._add_table(f.__globals__, views.GLOBALS, "", is_whole=True)
        for name in found.imports:
            with suppress(ImportError):
                name = importlib.util.resolve_name(name, f.__globals__.get("__package__"))
                for each in {name, code.package_of(name)}:
                    self._record(sys.modules, views.entry(views.GLOBALS, each), each)
        self._mention(found.attributes)
        if code.is_reflective(f):
            self._reflective_code.add(id(f.__code__))
            self._reflect(scope)

    def _mention(self, names: frozenset[str]) -> None:
        self._new_names |= names - self.names
        self.names |= names

    def _reflect(self, package: str) -> None:
        """Some code of this package may read attributes without mentioning them."""
        if package not in self._reflective:
            self._reflective.add(package)
            for table, *_ in list(self.tables.values()):
                owner = table.owner
                if table.namespace is views.GLOBALS:
                    is_concerned = not package and code.origin_of_namespace(owner) is Origin.SCRIPT
                else:
                    kind = owner if table.namespace is views.CLASS else type(owner)
                    is_concerned = package in ("", code.package_of(kind.__module__))
                if is_concerned:
                    self._make_whole(owner)


def _is_our_patch(value: Any) -> bool:
    """Whether it stands in a framework's module only while a backend traces."""
    is_function = type(value) is FunctionType and hasattr(value, "__wrapped__")
    return is_function and value.__globals__["__name__"].startswith("sciconfig._backends.")


def _is_cython_function(kind: type) -> bool:
    return kind.__name__ in ("cython_function_or_method", "fused_cython_function")


def _attribute(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
