"""Runs a function under a snapshot, to learn what it reads and whether it has side effects."""

from __future__ import annotations

import functools
import queue
import random
import sys
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any, TypeVar

from sciconfig._backends.shared.patching import Patches
from sciconfig._transforms import active
from sciconfig._transforms.guards import code, libraries, views
from sciconfig._transforms.guards.code import Origin
from sciconfig._transforms.guards.records import Record
from sciconfig._transforms.guards.snapshot import Snapshot
from sciconfig._util import nodes
from sciconfig._util.tracing import SideEffect, state
from sciconfig._util.trees import hashes_by_identity
from sciconfig.errors import UnsupportedError

_R = TypeVar("_R")


class _Thread(threading.local):
    #: The traces in progress, from the outermost.
    traces: tuple[Trace, ...] = ()


thread = _Thread()


#: Those of all threads that may hand work to other threads.
_threaded: weakref.WeakSet[Trace] = weakref.WeakSet()


def _note_entropy() -> None:
    traces, caller = {*thread.traces, *_threaded}, sys._getframe(2)
    while caller.f_back and caller.f_globals is vars(random):
        caller = caller.f_back
    if traces and not code.discards_entropy(caller):
        for trace in traces:
            trace.has_drawn_entropy = True


def _noting_urandom(urandom: Any) -> Any:
    return lambda count: _note_entropy() or urandom(count)  # type: ignore[func-returns-value]


def _noting_seed(seed: Any) -> Any:
    @functools.wraps(seed)
    def noting(self: Any, a: Any = None, *args: Any, **kwargs: Any) -> Any:
        if a is None:
            _note_entropy()
        return seed(self, a, *args, **kwargs)

    return noting


#: A generator that is made with no seed has no earlier state to compare. NumPy's and Python's take
#: their entropy through these two.
_entropy = Patches([(random, "_urandom", _noting_urandom), (random.Random, "seed", _noting_seed)])


class Trace:
    """One run of a function that a framework will replay without it.

    Args:
        roots: The function and the objects that it is given.
        is_exact: Whether to leave out the methods that do not run, which takes longer.
    """

    def __init__(self, roots: Iterable[Any], is_exact: bool) -> None:
        hears = (Origin.INSTALLED, Origin.SCRIPT) if is_exact else (Origin.INSTALLED,)
        self.snapshot, self.is_exact = Snapshot(roots, hears), is_exact
        self.has_drawn_entropy = self.has_callback = False
        #: Whether a debugger took our hook, so that some of the function's calls went unheard.
        self.is_incomplete = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """If the function raises, what it has changed is put back, since it may hold tracers."""
        outer = thread.traces, state.on_open
        thread.traces, state.on_open = (*thread.traces, self), _count_whole
        if self.snapshot.uses_threads:
            _threaded.add(self)
        try:
            with _entropy, active.transforms().tracing(), self._listening():
                yield
        except BaseException:
            if not active.transforms().traces_real_values:
                _undo(self.changes())
            raise
        finally:
            thread.traces, state.on_open = outer
            _threaded.discard(self)
            self.snapshot.waiting.clear()  # It refers back, and would keep all until a collection.

    @contextmanager
    def _listening(self) -> Iterator[None]:
        """Tell the snapshot of each call. A debugger or a profiler may hold either of two hooks."""
        waiting, on_call = self.snapshot.waiting, self.snapshot.on_call
        if not waiting:
            yield
            return
        is_free = sys.getprofile() is None
        get, install = (sys.gettrace, sys.settrace)
        if sys.gettrace() is not None and is_free:
            get, install = sys.getprofile, sys.setprofile  # type: ignore[assignment]
        previous = get()

        def hook(frame: FrameType, event: Any, argument: Any) -> Any:
            if id(frame.f_code) in waiting and event == "call":
                on_call(frame)
            if previous is None:
                return None
            found = previous(frame, event, argument)
            install(hooks[0])  # Coverage's tracer puts itself back when it is called.
            return found

        hooks = [hook]
        install(hook)
        try:
            yield
        finally:
            self.is_incomplete = get() is not hooks.pop()
            if not self.is_incomplete:
                install(previous)

    def changes(self) -> list[Record]:
        """What the function has changed, as it was before."""
        records = [*self.snapshot.global_generators, *self.snapshot.records.values()]
        changes = [*filter(Record.has_changed, records), *self.snapshot.added()]
        if changes and not self.snapshot.writes:
            shared = _in_other_threads()
            changes = [x for x in changes if id(x.owner) not in shared or not _is_container(x)]
        return changes

    def describe(self, changes: list[Record]) -> str | None:
        """The side effect of the run, if it had any, as the rest of a sentence."""
        if changes:
            record = changes[0]
            return (
                f"{'draws from' if _is_generator(record) else 'changes'} {_path_of_change(record)}"
            )
        return "draws from a generator that has no seed" if self.has_drawn_entropy else None

    def has_leaked(self, changes: list[Record]) -> bool:
        """Whether the function has stored a tracer, which means nothing outside its trace."""
        if not changes or active.transforms().traces_real_values:
            return False
        new = [x for each in changes for x in each.view.children(each.view.read(each.owner))]
        stored = Snapshot([x for x in new if id(x) not in self.snapshot.seen], is_whole=True)
        return any(active.is_traced(x) for x in stored.tensors if id(x) not in self.snapshot.seen)

    def undo(self, changes: list[Record], name: str, hint: str) -> None:
        """Put the state back, so that the function can run again in plain Python."""
        for record in _undo(changes):
            cause = "cannot be put back" if record.view.write is None else "another thread uses"
            raise UnsupportedError(
                f"While {name} was traced, something changed {record.path}, which {cause}. A "
                f"trace cannot repeat that. {hint}"
            )

    def has_made(self, value: Any) -> bool:
        """Whether it is an object that can change, and that was not there before the run."""
        kind: Any = type(value)
        if id(value) in self.snapshot.seen or callable(value) or nodes.is_array(value):
            return False
        is_users = code.origin_of_class(kind) is not Origin.LIBRARY
        return not isinstance(value, Hashable) or (is_users and hashes_by_identity(value))


def _is_container(record: Record) -> bool:
    return type(record.owner) in (list, dict, set, deque)


def _is_generator(record: Record) -> bool:
    return isinstance(record.view, views.Generator)


def _count_whole(instance: Any) -> None:
    for trace in thread.traces:
        trace.snapshot.count_whole([instance])


def _in_other_threads() -> set[int]:
    """The ids of the objects that the code of other threads has at hand."""
    found: set[int] = set()
    for ident, top in sys._current_frames().items():
        frames = [] if ident == threading.get_ident() else [x for x, _ in traceback.walk_stack(top)]
        names = {name for frame in frames for name in frame.f_code.co_names}
        values = [x for frame in frames for x in frame.f_locals.values()]
        values += [x.f_globals.get(name) for x in frames for name in x.f_code.co_names]
        for _ in range(3):
            found.update(map(id, values))
            tables = [(x, vars(x)) for x in values if type(x).__dictoffset__ and not callable(x)]
            values = [
                item
                for owner, table in tables
                for name, item in list(table.items())
                if name in names or isinstance(owner, queue.Queue)
            ]
    return found


def _undo(changes: list[Record]) -> list[Record]:
    """Gives those that stay. What another thread has at hand may hold that thread's changes."""
    shared, staying = _in_other_threads() if changes else set(), []
    for record in changes:
        owner, view, saved, _, _ = record
        if view.write is None or (id(owner) in shared and not _is_generator(record)):
            staying.append(record)
        elif saved is not views.MISSING or not isinstance(view.read(owner), ModuleType):
            view.write(owner, saved)  # Unless it is an import, which Python would not repeat.
    return staying


def _path_of_change(record: Record) -> str:
    view = record.view
    if isinstance(view, views.Pairs):
        now, before = view.read(record.owner), view.as_dict(record.saved)
        for i, (key, value) in enumerate(view.as_dict(now).items()):
            if not views.same(before.get(key, views.MISSING), value):
                return view.path(record.path, now, i)
    return record.path


def without_side_effects(
    f: Callable[..., _R], args: Sequence[Any], name: str, roots: Sequence[Any]
) -> _R:
    """``f(*args)``. If it changes what ``roots`` lead to, that is undone, and this raises."""
    trace = Trace(roots, is_exact=False)
    snapshot = trace.snapshot
    for path, value in snapshot.unreadable.items():
        if isinstance(value, Iterator) or libraries.gives_entropy(value):
            raise SideEffect(f"takes values from {path}")
    with trace.running():
        result = f(*args)
    changes = trace.changes()
    if all(_is_log(record, snapshot) for record in changes) and not trace.has_leaked(changes):
        changes = []
    effect = trace.describe(changes)
    if effect is None:
        return result
    trace.undo(changes, name, "Do that before the loop, and pass the results in as a tensor.")
    raise SideEffect(effect)


def _is_log(record: Record, snapshot: Snapshot) -> bool:
    """Whether it is a list that the code only appends to, and so has no bearing on a result."""
    name = record.path.rpartition(".")[2]
    is_unread = name.isidentifier() and name not in snapshot.reads
    return type(record.owner) is list and is_unread and snapshot.references[id(record.owner)] == 1
