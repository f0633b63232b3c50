"""Finds all the state that a function can read, and records it.

Python does not say what a function reads, so this goes from the function to all that it could
reach. Containers, arrays and the objects of libraries count whole. An object of the user's counts
under the names that the user's code mentions, so that the training loop's counter does not.

A script's functions are searched as soon as they are reached. Searching installed packages so would
lead through all of Matplotlib, so their functions wait until they run, which ``on_call`` is told.
So do methods, since a name such as ``mean`` or ``__eq__`` does not say whose is meant.
"""

from __future__ import annotations

import builtins
import functools
import gc
import importlib.util
import logging
import sys
import threading
import weakref
from collections import Counter, defaultdict, deque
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
from sciconfig._transforms.guards import code, libraries, views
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
#: How many functions of an installed package are searched where nobody will hear their calls.
_MOST_UNHEARD = 200
_LRU_CACHE = type(functools.lru_cache(abs))
_NAME, _CODE, _DEFAULTS, _KEYWORD_DEFAULTS = map(
    views.field, ("__name__", "__code__", "__defaults__", "__kwdefaults__")
)

Action = Callable[[], None]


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
        self.uses_threads = self.writes = self._reads_modules = False
        #: By their paths, the objects whose state cannot be read.
        self.unreadable: dict[str, Any] = {}
        #: By the id of some code, what to do when it runs.
        self.waiting: dict[int, list[Action]] = {}
        #: By their ids, the pieces of code that were searched.
        self.searched: dict[int, CodeType] = {}
        self.library_modules: list[tuple[dict[str, Any], str]] = []
        self._hears, self._searches = hears, not is_whole
        self._pending = [(root, name_of(root)) for root in roots][::-1]
        self._new_names: set[str] = set()
        self._ran: set[int] = set()
        self._methods: set[int] = set()
        self._unheard: deque[tuple[CodeType, str]] = deque()
        self._searched_unheard: Counter[str] = Counter()
        self._strings_seen = -1
        self._compared: set[str] = set()
        self._namespaces: list[tuple[Any, str]] = []
        #: The packages whose objects count whole. The empty name stands for all.
        self._reflective = {""} if is_whole else set[str]()
        self._reflective_code: set[int] = set()
        self._opened: set[int] = set()
        self._by_owner: dict[int, list[Record]] = defaultdict(list)
        self._is_tensor = active.operands().native.is_tensor
        self._tensor_types = active.operands().tensor_types
        self._machinery = (*active.transforms().machinery, *libraries.MACHINERY)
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
        if id(running) not in self._reflective_code:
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
                if not libraries.is_our_patch(namespace[name]):
                    self._record(namespace, views.entry(views.GLOBALS, name), f"{path}.{name}")
        if any(
            code.package_of(each["__name__"]) == "sciconfig" for each, _ in self.library_modules
        ):
            for name in self.names & runtime.current.keys():
                self._record(runtime.current, views.entry(views.GLOBALS, name), name)
        self._pending.clear()

    # The walk

    def _run(self) -> None:
        while self._pending or self._new_names or self._search_more():
            while self._pending:
                value, path = self._pending.pop()
                self.references[id(value)] += 1
                if id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self._visit(value, path if len(path) < 200 else f"{path[:99]}...{path[-90:]}")
            names, self._new_names = self._new_names, set()
            for tables in self.tables.values() if names else ():
                for table in tables:
                    self._record_attributes(table, table.unrecorded.keys() & names)
                    self._record_specials(table, names)
            for module in self.library_modules if names else ():
                self._look_into(*module, names)

    def _search_more(self) -> bool:
        self._search_unheard()
        if self._reads_modules and self._strings_seen != len(self.reads):
            self._strings_seen = len(self.reads)
            for name in libraries.modules_in_reach(self.reads):
                self._record(sys.modules, views.entry(views.GLOBALS, name), name)
        for value, path in self._namespaces:  # Python compares them in C.
            if path.rpartition(".")[2] in self._compared:
                self._make_whole(value)
        return bool(self._pending or self._new_names)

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
                    is_variable = isinstance(view, views.NamedValue)
                    if not is_variable and code.reads_any_attribute(child):
                        self._reflect_through(child, "")
                elif type(child) is str and isinstance(view, views.Value):
                    self.reads.add(child)  # It may name a module, or be a format's template.
                    self._mention(frozenset(code.FORMAT_FIELD.findall(child)))

    def _visit(self, value: Any, path: str) -> None:
        kind = type(value)
        if kind in ATOMS:
            return
        if value is sys.modules:
            self._reads_modules = True
        elif kind in self._tensor_types and not issubclass(kind, np.ndarray):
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
            if libraries.gives_entropy(value):
                self.unreadable[path] = value
            if not isinstance(getattr(value, "__self__", None), ModuleType):
                self._pending.append((getattr(value, "__self__", None), path))
        elif kind is Transformed:
            self._pending += [(each, name_of(each)) for each in value.recipe[1:]]
            self._add_table(value, views.INSTANCE, path)
        else:
            self._visit_object(value, path)

    def _visit_object(self, value: Any, path: str) -> None:
        kind: Any = type(value)
        about = describe(kind)
        is_library, module = about.origin is Origin.LIBRARY, str(kind.__module__)
        name = f"{module}.{kind.__name__}"
        is_ours = is_library and code.package_of(module) == "sciconfig"
        if issubclass(kind, (np.ndarray, np.void)):
            self._record(value, views.OBJECT_ARRAY if value.dtype.hasobject else views.ARRAY, path)
            if not value.flags.writeable and isinstance(value.base, np.ndarray):
                self._pending.append((value.base, path))
        elif issubclass(kind, libraries.OUTSIDE) and not about.views:
            if issubclass(kind, logging.Logger):
                self._record(value, libraries.LOG_LEVEL, f"the level of {path}")
            return
        elif is_library and not is_ours and nodes.is_array(value) and self._is_tensor(value):
            self.tensors.append(value)
            return
        elif name.startswith(self._machinery):
            self._note_library(module)
            self._pending.append((getattr(value, "__dict__", {}).get("__wrapped__"), path))
            return
        elif is_ours and not issubclass(kind, tuple) and not self._is_tensor(value):
            return
        elif about.views is not None:
            for view in about.views:
                self._record(value, view, path)
            if is_library and any(isinstance(view, views.Generator) for view in about.views):
                return
        elif is_library and callable(value) and libraries.is_constant(value):
            return
        else:
            self._visit_extension(value, path, is_library)
        if module != "builtins" or not is_library:
            self._visit_class(kind)
        if name in libraries.NAMESPACES:
            self._namespaces.append((value, path))
        if name == "argparse.Namespace" and Origin.SCRIPT in self._hears:
            for method in (kind.__contains__, kind.__eq__):
                self._reflect_through(method, "")
        if about.origin is Origin.INSTALLED:
            self.installed_objects.append(value)
        # A pytree is a container, which its framework takes apart without naming anything.
        is_whole = (
            (is_library and name not in libraries.NAMESPACES)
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
        if is_library and nodes.is_array(value) and hasattr(value, "tolist"):
            return self._record(value, libraries.FOREIGN_TENSOR, path)
        if type(value) is _LRU_CACHE:
            self._record(value, views.LRU_CACHE, path)
        elif gc.is_tracked(value):
            self._record(value, views.REFERENTS, path)
        with suppress(TypeError, ValueError, BufferError):
            return self._record(value, views.BUFFER, path)
        if hasattr(type(value), "__next__") or not is_library:
            try:
                self._record(value, views.PICKLED, path)
            except Exception:  # Each type refuses in its own way.
                self.unreadable[path] = value

    def _visit_class(self, kind: Any, is_called: bool = False) -> None:
        for base in (*kind.__mro__[:-1], *type(kind).__mro__[:-2]):
            origin = code.origin_of_class(base)
            self._note_library(base.__module__)
            is_known = id(base) in self.tables and not is_called
            is_machinery = str(base.__module__).startswith(self._machinery)
            if origin is Origin.LIBRARY or is_known or is_machinery:
                continue
            (table,) = self.tables.get(id(base)) or [
                self._add_table(base, views.CLASS, base.__name__)
            ]
            self._record(base, views.BASES, f"the bases of {base.__name__}")
            for name, method in list(vars(base).items()):
                codes = code.code_of(method)
                self._methods.update(map(id, codes))
                is_rare = name in _RARE_METHODS
                if is_called and name in ("__new__", "__init__", "__post_init__"):
                    is_rare = Origin.SCRIPT in self._hears
                if is_dunder(name) and codes and not is_rare:
                    self._record_method(table, name)
                elif origin in self._hears:
                    action = functools.partial(self._record_method, table, name)
                    for each in codes:
                        self._wait(each, origin, code.package_of(base.__module__), action)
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
        name = str(module)
        if not self.global_generators and name.startswith(libraries.DRAWING):
            self.global_generators += libraries.global_generators()
        if name == "decimal":
            self._record(sys.modules[name], libraries.DECIMAL_CONTEXT, "the decimal context")
        self.uses_threads |= name.startswith(libraries.THREADED)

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
        self.tables[id(owner)].append(table)
        self._record_attributes(table, list(filter(table.counts(self.names), table.unrecorded)))
        self._record_specials(table, self.names)
        if is_whole and "__wrapped__" in table.unrecorded:
            self._record_attributes(table, ["__wrapped__"])
        return table

    def _record_attributes(self, table: Table, names: Iterable[str]) -> None:
        for name, saved in [(name, table.unrecorded.pop(name)) for name in sorted(names, key=str)]:
            view = views.entry(table.namespace, name)
            self._record(table.owner, view, _attribute(table.path, name), (saved,))

    def _record_specials(self, table: Table, names: set[str]) -> None:
        """What a function or a class keeps outside its dict."""
        is_class = table.namespace is views.CLASS
        if "__name__" in names and (is_class or type(table.owner) is FunctionType):
            self._record(table.owner, _NAME, f"{table.path}.__name__")
        if "__subclasses__" in names and is_class:
            self._record(table.owner, views.SUBCLASSES, f"the subclasses of {table.path}")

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
        search = functools.partial(
            self._search, f, path, "" if origin is Origin.SCRIPT else package
        )
        is_method = Origin.SCRIPT in self._hears and id(f.__code__) in self._methods
        if origin is Origin.SCRIPT and not is_method:
            search()
        else:
            self._wait(f.__code__, origin, package, search)

    def _visit_library_function(self, f: FunctionType, package: str, path: str) -> None:
        self._note_library(f.__module__)
        self._pending += libraries.tables_read_by(f)
        if libraries.gives_entropy(f):
            self.unreadable[path] = f
        elif not libraries.is_constant(f):
            # A decorator, or an optimiser of optax, holds the user's functions and numbers.
            self._pending.append((vars(f).get("__wrapped__"), path))
            if package != "sciconfig" or str(f.__module__).startswith(libraries.OUR_LEAVES):
                self._record_closure(f)
        elif package != "sciconfig":
            for name in libraries.options_read_by(f):
                self._record(f.__globals__, views.entry(views.GLOBALS, name), path)

    def _wait(self, running: CodeType, origin: Origin, package: str, action: Action) -> None:
        if id(running) in self._ran:
            action()
        else:
            self.waiting.setdefault(id(running), []).append(action)
            self._unheard.append((running, package if origin is Origin.INSTALLED else ""))

    def _search_unheard(self) -> None:
        """Code that runs later or in another thread is taken to run, within reason."""
        while self._unheard and (self.uses_threads or not self._hears):
            running, package = self._unheard.popleft()
            self._searched_unheard[package] += 1
            if not package or self._searched_unheard[package] <= _MOST_UNHEARD:
                self._ran.add(id(running))
                for action in self.waiting.pop(id(running), ()):
                    action()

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
        self._compared |= found.compared
        self.writes |= found.writes
        self._record(f, _CODE, f"{path}.__code__")
        self._record_closure(f)
        for name in sorted(found.globals):
            self._record(f.__globals__, views.entry(views.GLOBALS, name), name)
            added = vars(builtins).get(name, abs)  # Such as by gettext, or by IPython.
            if getattr(added, "__module__", None) not in ("builtins", "io", "_io", "_sitebuiltins"):
                self._record(vars(builtins), views.entry(views.GLOBALS, name), name)
        if "__import__" in found.globals:
            self._pending.append((sys.modules, "sys.modules"))
        if not found.globals.isdisjoint(("globals", "eval", "exec")):
            self._add_table(f.__globals__, views.GLOBALS, "", is_whole=True)
        for name in found.imports:
            with suppress(ImportError):
                name = importlib.util.resolve_name(name, f.__globals__.get("__package__"))
                for each in {name, code.package_of(name)}:
                    self._record(sys.modules, views.entry(views.GLOBALS, each), each)
        self._mention(found.attributes)
        through = [self._reflect_through(each, scope) for each in code.reflective_functions(f)]
        indexed = [not libraries.is_module(f.__globals__.get(name)) for name in found.indexed]
        if found.is_reflective or any(through + indexed):
            self._reflective_code.add(id(f.__code__))
            self._reflect(scope)

    def _reflect_through(self, function: Any, scope: str) -> bool:
        """One that is written in Python will show, by its arguments, which objects it reads."""
        if (
            type(function) is FunctionType
            and Origin.SCRIPT in self._hears
            and not self.uses_threads
        ):
            self.waiting.setdefault(id(function.__code__), [])
            self._reflective_code.add(id(function.__code__))
            return False
        self._reflect(scope)
        return True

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


def _is_cython_function(kind: type) -> bool:
    return kind.__name__ in ("cython_function_or_method", "fused_cython_function")


def _attribute(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
