"""What one function has been compiled to, by settings, static values and what else it reads."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.argument_edits import WithEdits
from sciconfig._transforms.arguments import Frame, join, name_of, split
from sciconfig._transforms.jit_function import Function
from sciconfig._transforms.jit_keys import PLAIN, Kept, key_of
from sciconfig._transforms.jit_validity import TraceValidity, statics_of
from sciconfig._util.messages import show
from sciconfig._util.tracing import SideEffect
from sciconfig.errors import InvalidValueError

#: So that no loop fills memory: the keys of one function, and the states of its objects for each.
_MOST_KEYS, _MOST_STATES = 1000, 16
_NONE: Sequence[Any] = ()

Compiled = Callable[[list[Any]], tuple[list[Any], Frame]]


class _CurrentCall(threading.local):
    #: The frame of the call in progress. A compiled function must not hold on to its objects.
    frame: Any = None


_call = _CurrentCall()


class _Version:
    """The function as it was compiled for one key, in one state of all else that it reads."""

    def __init__(self, function: Function, frame: Frame, is_plain: bool, last: Any) -> None:
        self._function, self.kept = function, Kept()
        for _, _, value in frame[1]:
            key_of(value, self.kept)
        self.watch = watch = TraceValidity(function, set(last.unsettled) if last else set())
        is_uncompiled = bool(last and last.has_side_effects)
        compiles = active.has_compiler() and not is_uncompiled
        function.count()
        known = frame if is_plain else None
        traced: set[Any] = set()

        def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
            given = known or _call.frame
            args = join(tensors, given)
            # A compiler that turns a function down calls it every time, which is no new trace.
            layout = tuple((tuple(x.shape), str(x.dtype)) for x in tensors) if compiles else None
            if layout in traced or not compiles:
                return split(function.run_with_edits(args, given[0]), tensors)
            if traced:
                function.count()
            result = watch.trace(args, given, layout)
            traced.add(layout)
            return split(result, tensors)

        body.__name__ = name_of(function.f)
        made: Compiled
        if active.is_stepwise():
            made = partial(_on_tensors, body)
        elif is_uncompiled:
            made = partial(_refuse_side_effect, last.stale)
        else:
            made = active.transforms().compile(body, active.jit_options())
        self._made = made
        #: None where the function is simply called.
        self.compiled: Compiled | None = None if made is body else made

    def call(self, statics: Sequence[Any], tensors: list[Any]) -> tuple[list[Any], Frame]:
        """The compiled function, for the calls after which there is more to do."""
        watch, is_timed, start = self.watch, self.watch.timings, time.perf_counter()
        try:
            ys, frame = self._made(tensors)
        finally:
            watch.warn_of_side_effects()
        if frame[0] is not None and frame[0][0] is WithEdits:
            self.compiled = self._made
        if is_timed or watch.has_callback:
            # A callback must have run before the program goes on to change what it reads.
            active.transforms().wait(ys)
            middle = time.perf_counter()
            changed = watch.changed(statics)
            if is_timed:
                watch.compare_times(middle - start, time.perf_counter() - middle)
            if changed is None:
                watch.unsettled.discard(None)
            elif watch.has_callback and not watch.stale:
                watch.note_change(f"has a callback that changes {changed}", None)
                watch.warn_of_side_effects()
        return ys, frame


def _refuse_side_effect(reason: str, tensors: list[Any]) -> tuple[list[Any], Frame]:
    raise SideEffect(f"it {reason}")


def _on_tensors(body: Compiled, arguments: list[Any]) -> tuple[list[Any], Frame]:
    """The arguments were made for a compiler, which may take arrays."""
    return body(list(map(active.operands().tensor, arguments)))


def run_uncompiled(function: Function, tensors: list[Any], frame: Frame) -> Any:
    def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
        return split(function.run_with_edits(join(tensors, frame), frame[0]), tensors)

    return join(*_on_tensors(active.transforms().uncompiled(body, active.jit_options()), tensors))


class JitCache:
    def __init__(self, function: Function) -> None:
        self._function = function
        #: For each key, the version that was used last comes first.
        self._versions: dict[Hashable, tuple[_Version, ...]] = {}

    def find(self, frame: Frame) -> Compiled | None:
        """The compiled function for these arguments, or None where it is simply to be called.

        It raises ``SideEffect`` if the function must run uncompiled.
        """
        structure, others = frame
        is_plain, statics = True, _NONE
        for _, kind, _ in others:
            if kind not in PLAIN:
                is_plain, statics = False, statics_of(frame)
                others = tuple([(i, kind, key_of(value)) for i, kind, value in others])
                break
        key = runtime.trace_key(), structure, others
        try:
            version = self._versions[key][0]
        except KeyError:
            version = None
        except TypeError:
            self._refuse(frame)
            raise
        if version is None or version.kept.gone:
            compiled = self._other(key, frame, is_plain, statics)
        elif version.compiled is None:
            return None
        elif (watch := version.watch).changed(statics):
            compiled = self._other(key, frame, is_plain, statics)
        elif watch.timings or watch.has_callback:
            compiled = partial(version.call, statics)
        else:
            compiled = version.compiled
        return compiled if is_plain or compiled is None else partial(_with_frame, compiled, frame)

    def _other(self, key: Hashable, frame: Frame, is_plain: bool, statics: Any) -> Compiled | None:
        """An earlier version that fits again, or else a new one."""
        versions = [each for each in self._versions.get(key, ()) if not each.kept.gone]
        last = versions[0].watch if versions else None
        for version in versions:
            changed = version.watch.changed(statics)
            if changed is None and not (last and last.has_side_effects):
                self._versions[key] = version, *(each for each in versions if each is not version)
                return partial(version.call, statics)
            if version.watch is last and not version.watch.stale:
                self._function.changed = changed
        for old, (newest, *_) in self._versions.copy().items():
            if newest.kept.gone or len(self._versions) >= _MOST_KEYS:
                self._versions.pop(old, None)
        version = _Version(self._function, frame, is_plain, last)
        versions = [
            each
            for each in versions
            if not each.watch.stale and not any(g.kept.gone for g in each.watch.guards)
        ]
        self._versions[key] = version, *versions[: _MOST_STATES - 1]
        return partial(version.call, statics)

    def _refuse(self, frame: Frame) -> None:
        for value in [value for _, _, value in frame[1]] + [frame[0]]:
            try:
                hash(key_of(value) if value is not frame[0] else value)
            except TypeError:
                what = "a static field" if value is frame[0] else show(value)
                raise InvalidValueError(
                    f"jit cannot key its cache for {name_of(self._function.f)} on {what}. Pass "
                    "tensors as ordinary arguments, in lists, tuples, dicts or dataclasses, and "
                    "make anything else hashable or close over it."
                ) from None


def _with_frame(compiled: Compiled, frame: Frame, tensors: list[Any]) -> tuple[list[Any], Frame]:
    _call.frame = frame
    try:
        return compiled(tensors)
    finally:
        _call.frame = None
