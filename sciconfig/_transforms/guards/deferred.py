"""Runs a function later than the line that passed it, in the state that it would have seen there.

Python binds closures late, so the ``backward`` of a ``custom_vjp`` in a loop would see the last
value of the loop's variable. What the program has changed since the line is put back for the time
of the call. What such functions change themselves, such as a log of gradients, stays.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

from sciconfig._transforms import active
from sciconfig._transforms.arguments import name_of
from sciconfig._transforms.guards import side_effects, views
from sciconfig._transforms.guards.records import Record
from sciconfig._transforms.guards.snapshot import Snapshot
from sciconfig._transforms.guards.views import MISSING
from sciconfig._util.tracing import SideEffect
from sciconfig.errors import UnsupportedError


class _OwnChange:
    """A part of the state, before deferred functions changed it and after."""

    def __init__(self, before: Record, after: Record) -> None:
        self.before, self.after, self.start = before, after, next(_clock)


_own_changes: weakref.WeakValueDictionary[Hashable, _OwnChange] = weakref.WeakValueDictionary()
_clock = itertools.count()
_turn = threading.RLock()


class _Undone(NamedTuple):
    saved: Record
    present: Record


def _now(record: Record) -> Record:
    return record._replace(saved=record.view.read(record.owner))


def _write(record: Record) -> None:
    record.view.write(record.owner, record.saved)


def _changed_parts(record: Record) -> Iterator[Record]:
    """The record if it has changed, or for a dict, a record of each key that has."""
    view = record.view
    if not record.has_changed():
        return
    if not isinstance(view, views.Pairs):
        yield record
        return
    before, now = view.as_dict(record.saved), view.as_dict(view.read(record.owner))
    for key in {**before, **now}:
        saved = before.get(key, MISSING)
        if not views.same(saved, now.get(key, MISSING)):
            yield Record(record.owner, view.item(key), saved, record.path, (record.place, key))


def _is_own_change(record: Record, since: int) -> bool:
    """Whether only deferred functions have changed it since the record was made."""
    own = _own_changes.get(record.place)
    if own is None or own.after.has_changed():
        return False
    return own.start < since or record.view.equal(own.before.saved, record.saved)


def _merged(saved: Record, present: Record) -> Record:
    """For a part that the program and then the function have changed, as in a count or a log."""
    old, now, new = saved.saved, present.saved, _now(saved).saved
    if isinstance(saved.owner, (list, deque)):
        return present._replace(saved=now + new[len(old) :])
    if type(old) is type(now) is type(new) is int:
        return present._replace(saved=now + new - old)
    return _now(saved) if isinstance(saved.view, views.Value) else present


class Deferred:
    """A function, with the state that can be reached from ``roots`` as it is now.

    A framework may run callbacks in several threads at once, so they take turns.
    """

    def __init__(self, f: Callable[..., Any], *roots: Any, is_callback: bool = False) -> None:
        self._f, self._turn = f, _turn if is_callback else nullcontext()
        self.snapshot = snapshot = Snapshot(roots)
        self._records = [
            record
            for record in snapshot.records.values()
            # A generator goes on: its draws are fresh. A variable may be assigned after the line.
            if record.view.write is not None
            and not isinstance(record.view, views.Generator)
            and record.view is not views.LRU_CACHE
            and not (isinstance(record.view, views.NamedValue) and record.saved is MISSING)
        ]
        for x in snapshot.tensors:
            if active.transforms().version(x) is not None:
                view = views.IN_PLACE_TENSOR
                self._records.append(Record(x, view, view.read(x), "", id(x)))
        self._start = next(_clock)
        self._changes: dict[Hashable, _OwnChange] = {}
        generators = [x for x in snapshot.records.values() if isinstance(x.view, views.Generator)]
        #: A framework traces ``backward`` once for all the steps, samples or calls of these.
        self._traces = (
            () if is_callback else tuple(map(weakref.ref, side_effects.thread.traces[-1:]))
        )
        self._generators = [*snapshot.global_generators, *generators] if self._traces else []
        self._name = name_of(roots[0])
        if is_callback and not all(trace.is_exact for trace in side_effects.thread.traces):
            # A compiler may call it once for all steps. SciPy's distributions hold one in any case.
            paths = [x.path for x in generators if not x.path.endswith("._random_state")]
            for path in [*paths, *snapshot.names & {"rvs", "default_rng"}]:
                raise SideEffect(f"has a callback that draws from {path}")
        # A compiled function must guard all that will be put back here.
        for trace in side_effects.thread.traces:
            trace.has_callback |= is_callback
            for code in snapshot.searched.values():
                trace.snapshot.assume_call(code)
            trace.snapshot.count_whole(snapshot.installed_objects[:])

    def __call__(self, *args: Any) -> Any:
        is_replayed = any(trace() not in side_effects.thread.traces for trace in self._traces)
        generators = list(map(_now, self._generators)) if is_replayed else []
        with self._turn:
            result = self._call(args)
        for generator in filter(Record.has_changed, generators):
            raise UnsupportedError(
                f"{self._name} draws from {generator.path} in a rule that is traced once for many "
                "steps, samples or calls. Draw outside, and pass the numbers as an argument."
            )
        return result

    def _call(self, args: tuple[Any, ...]) -> Any:
        added = [each for each in self.snapshot.added() if type(each.owner) is not dict]
        parts = [part for record in self._records for part in _changed_parts(record)]
        undone = [_Undone(x, _now(x)) for x in parts + added if not _is_own_change(x, self._start)]
        for each in undone:
            _write(each.saved)
        before = list(map(_now, self._records + added)) if parts or added else self._records
        try:
            return self._f(*args)
        finally:
            written = [part for record in before for part in _changed_parts(record)]
            known = {record.place for record in added}
            written += [each for each in self.snapshot.added() if each.place not in known]
            self._finish(undone, {record.place: record for record in written})

    def _finish(self, undone: list[_Undone], written: dict[Hashable, Record]) -> None:
        for saved, present in undone:
            is_written = written.pop(saved.place, None) is not None
            _write(_merged(saved, present) if is_written else present)
        for place, record in written.items():
            own = _own_changes.get(place)
            if own is None or not record.view.equal(own.after.saved, record.saved):
                own = _own_changes[place] = _OwnChange(record, record)
            own.after, self._changes[place] = _now(record), own
