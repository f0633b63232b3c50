"""What one function has been compiled to, by settings, static values and what else it reads."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.active import guards
from sciconfig._transforms.arguments import Frame, join, name_of, split
from sciconfig._transforms.keys import PLAIN, Kept, Static, key_of
from sciconfig._util import trees
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import SideEffect, state
from sciconfig.errors import InvalidValueError

#: The number of traces of one function at which it warns.
_MANY_TRACES = 8
#: So that no loop fills memory: the keys of one function, and the states of its objects for each.
_MOST_KEYS, _MOST_STATES = 1000, 16
#: Guards that may take this long are timed in a few calls, and warn above this share of one.
_NOTICEABLE_MICROSECONDS, _TIMED_CALLS, _NOTICEABLE_SHARE = 100, 3, 0.1
_NONE: Sequence[Any] = ()

Compiled = Callable[[list[Any]], tuple[list[Any], Frame]]


class Keywords(dict[str, Any]):
    """The keyword arguments of a call, as the last of its positional ones."""


class _Call(threading.local):
    #: The frame of the call in progress. A compiled function must not hold on to its objects.
    frame: Any = None


_call = _Call()


class Function:
    """The user's function. It leads to nothing compiled, so dropping a cache frees it at once."""

    def __init__(self, f: Callable[..., Any], has_statics: bool, must_compile: bool) -> None:
        self.f, self.has_statics = f, has_statics
        #: Whether the caller has a plain function of its own to run, and says so itself.
        self.must_compile = must_compile
        self.traces = 0
        #: The attribute or variable whose change has last cost a trace.
        self.changed: str | None = None
        self._warned: set[str] = set()

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    def run(self, args: Sequence[Any]) -> Any:
        kwargs: dict[str, Any] = {}
        if args and type(args[-1]) is Keywords:
            *args, kwargs = args
        if self.has_statics:
            args, kwargs = [_plain(x) for x in args], {k: _plain(x) for k, x in kwargs.items()}
        state.depth += 1
        try:
            return self.f(*args, **kwargs)
        finally:
            state.depth -= 1

    def run_and_check(self, args: Sequence[Any]) -> Any:
        """Warn if it changes an object among its arguments, of which it has only a copy."""
        before = [(item, trees.flatten(item)[0]) for item in _objects(args)]
        result = self.run(args)
        returned = set(map(id, trees.flatten(result)[0])) if before else set()
        for item, leaves in before:
            if set(map(id, trees.flatten(item)[0])) - set(map(id, leaves)) - returned:
                warn(
                    f"{name_of(self.f)} changes the {type(item).__name__} that it is given, and "
                    "inside jit that may be a copy. Return it, and go on with the result."
                )
        return result

    def count(self) -> None:
        self.traces += 1
        if self.traces != _MANY_TRACES:
            return
        if self.changed:
            warn(
                f"{name_of(self.f)} reads {self.changed}, which keeps changing, and jit traces "
                "it again for each value. Pass that value as an argument."
            )
        else:
            warn(
                f"jit has met {_MANY_TRACES} kinds of arguments for {name_of(self.f)}, and a "
                "compiler traces it again for each. Ints, strings, static arguments and shapes "
                "key the cache: pass a number that changes as a float, and keep shapes fixed."
            )


def _plain(value: Any) -> Any:
    return value.value if type(value) is Static else value


def _objects(tree: Any) -> list[Any]:
    """The outermost branches that are neither sequences nor dicts."""
    opened = trees.branch(tree)
    if opened is None or tree is None:
        return []
    if not isinstance(tree, (list, tuple, dict)):
        return [tree]
    return [found for item in opened[1] for found in _objects(item)]


class _Watch:
    """What the traces of one version have shown. It leads to nothing compiled."""

    def __init__(self, function: Function, unsettled: set[Hashable]) -> None:
        self._function = function
        self.guards: list[Any] = []
        #: What the function has changed, or why else the traces must not be used again.
        self.stale: str | None = None
        self.has_side_effects = self.has_callback = False
        #: The layouts of the arguments whose last trace changed something.
        self.unsettled = unsettled
        #: How many more calls are timed, to see whether the guards are a noticeable share.
        self.timings = 0

    def changed(self, statics: Sequence[Any]) -> str | None:
        found = self.stale
        for each in self.guards:
            found = found or each.changed(statics)
        return found

    def trace(self, args: Sequence[Any], frame: Frame, layout: Hashable) -> Any:
        function, statics = self._function, _statics(frame)
        name = name_of(function.f)
        constants = [function.f, *_constants(frame[0])]
        trace = guards.Trace(_named(function.f, [*constants, *statics]), is_exact=True)
        snapshot = trace.snapshot
        if self._is_unreadable(snapshot):
            raise SideEffect(f"it {self.stale}")
        try:
            with trace.running():
                result = function.run_and_check(args)
        except Exception as error:
            if not active.transforms().forbids_change(error):
                raise
            self._give_up(f"changes a module that it closes over ({str(error).rstrip('.')})")
            raise SideEffect(f"it {self.stale}") from None
        changes = trace.changes()
        effect, has_leaked = trace.describe(changes), trace.has_leaked(changes)
        if has_leaked:
            trace.undo(changes, name, "Return the value, and keep it outside jit.")
        if effect is not None:
            self.note_change(effect, layout)
        else:
            self.unsettled.discard(layout)
        if has_leaked:
            raise SideEffect(f"it {effect}")
        if trace.is_incomplete:
            self.stale = self.stale or "state that a debugger has hidden"
        if not self.stale and not self._is_unreadable(snapshot):
            snapshot.record_library_modules()
            self._add(guards.Guards(snapshot, constants, statics))
            self.has_callback |= trace.has_callback
        return result

    def _add(self, new: Any) -> None:
        if not any(new.places <= each.places for each in self.guards):
            self.guards = [each for each in self.guards if not each.places <= new.places] + [new]
            self.timings = _TIMED_CALLS if new.cost > _NOTICEABLE_MICROSECONDS else 0

    def _is_unreadable(self, snapshot: Any) -> bool:
        for path, value in snapshot.unreadable.items():
            self._give_up(f"reads {path}, a {type(value).__name__} whose state Python cannot see")
            return True
        return False

    def note_change(self, effect: str, layout: Hashable) -> None:
        """The first change may be an initialisation. The second is a side effect."""
        if layout in self.unsettled:
            self._give_up(f"{effect} at each call, which a trace cannot repeat")
        self.stale = self.stale or effect
        self.unsettled.add(layout)

    def _give_up(self, reason: str) -> None:
        self.stale, self.has_side_effects = reason, True

    def warn_of_side_effects(self) -> None:
        """Not from inside a trace, where the warning would point into the framework."""
        if self.has_side_effects and not self._function.must_compile:
            self._function.warn_once(
                "uncompiled",
                f"{name_of(self._function.f)} {self.stale}. So jit runs it uncompiled, which is "
                "slower. Do that outside the function, and pass the result as an argument.",
            )


def _statics(frame: Frame) -> list[Any]:
    """The arguments that are not traced."""
    return [_plain(value) for _, kind, value in frame[1] if kind not in PLAIN]


def _constants(structure: trees.Structure) -> list[Any]:
    """The classes, keys and static fields of the arguments, all of which the cache's key holds."""
    if structure is None:
        return []
    own = [structure[0], *trees.statics(structure)]
    return own + [each for child in structure[2] for each in _constants(child)]


def _named(f: Any, roots: list[Any]) -> list[tuple[str, Any]]:
    owner = getattr(f, "__self__", f)
    return [("self" if owner is not f and x is f else name_of(x), x) for x in roots]


class _Version:
    """The function as it was compiled for one key, in one state of all else that it reads."""

    def __init__(self, function: Function, frame: Frame, is_plain: bool, last: Any) -> None:
        self._function, self.kept = function, Kept()
        for _, _, value in frame[1]:
            key_of(value, self.kept)
        self.watch = watch = _Watch(function, set(last.unsettled) if last else set())
        is_uncompiled = bool(last and last.has_side_effects)
        compiles = active.has_compiler() and not is_uncompiled
        if not compiles:
            function.count()
        known = frame if is_plain else None
        traced: set[Any] = set()

        def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
            given = known or _call.frame
            args = join(tensors, given)
            # A compiler that turns a function down calls it every time, which is no new trace.
            layout = tuple((tuple(x.shape), str(x.dtype)) for x in tensors) if compiles else None
            if layout in traced:
                return split(function.run(args), tensors)
            if compiles:
                function.count()
            result = watch.trace(args, given, layout) if compiles else function.run_and_check(args)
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
        if is_timed or watch.has_callback:
            # A callback must have run before the program goes on to change what it reads.
            active.transforms().wait(ys)
            middle = time.perf_counter()
            changed = watch.changed(statics)
            if is_timed:
                self._compare_times(middle - start, time.perf_counter() - middle)
            if changed is None:
                watch.unsettled.discard(None)
            elif watch.has_callback and not watch.stale:
                watch.note_change(f"has a callback that changes {changed}", None)
                watch.warn_of_side_effects()
        return ys, frame

    def _compare_times(self, call: float, check: float) -> None:
        self.watch.timings -= 1
        if check > _NOTICEABLE_SHARE * call:
            self.watch.timings = 0
            value = max(self.watch.guards, key=lambda each: each.cost).costliest
            self._function.warn_once(
                "slow guards",
                f"{name_of(self._function.f)} reads {value}, which jit must compare at each call. "
                f"That takes {check / (call + check):.0%} of the time. Pass it as an argument, or "
                "make it a tensor with as_real.",
            )


def _refuse_side_effect(reason: str, tensors: list[Any]) -> tuple[list[Any], Frame]:
    raise SideEffect(f"it {reason}")


def _on_tensors(body: Compiled, arguments: list[Any]) -> tuple[list[Any], Frame]:
    """The arguments were made for a compiler, which may take arrays."""
    return body(list(map(active.operands().tensor, arguments)))


def run_uncompiled(function: Function, tensors: list[Any], frame: Frame) -> Any:
    def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
        return split(function.run(join(tensors, frame)), tensors)

    return join(*_on_tensors(active.transforms().uncompiled(body, active.jit_options()), tensors))


class Cache:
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
                is_plain, statics = False, _statics(frame)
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
