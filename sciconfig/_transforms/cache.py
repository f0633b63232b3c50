"""What one function has been compiled to, by settings, static values and what else it reads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.arguments import Frame, join, name_of, split
from sciconfig._transforms.keys import PLAIN, Kept, Static, key_of
from sciconfig._util import trees
from sciconfig._util.imports import LateModule
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import state
from sciconfig.errors import InvalidValueError

# Decorating a function must not import NumPy.
watching = LateModule("sciconfig._transforms.watching")

#: The number of traces of one function at which it warns.
_MANY_TRACES = 8
#: So that no loop fills memory: the keys of one function, and the states of its objects for each.
_MOST_KEYS, _MOST_STATES = 1000, 16

Compiled = Callable[[list[Any]], tuple[list[Any], Frame]]


class Keywords(dict[str, Any]):
    """The keyword arguments of a call, as the last of its positional ones."""


class _Call(threading.local):
    #: The frame of the call in progress. A compiled function must not hold on to its objects.
    frame: Any = None


_call = _Call()


class Function:
    """The user's function. It leads to nothing compiled, so dropping a cache frees it at once."""

    def __init__(self, f: Callable[..., Any], has_statics: bool) -> None:
        self.f, self.has_statics = f, has_statics
        self.traces = 0
        #: The attribute or variable whose change has last cost a trace.
        self.changed: str | None = None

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
        for item, leaves in before:
            new = [x for x in trees.flatten(item)[0] if not any(x is y for y in leaves)]
            if new and not set(map(id, new)) <= set(map(id, trees.flatten(result)[0])):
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
                f"{name_of(self.f)} reads {self.changed!r}, which keeps changing, and jit traces "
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


class _Version:
    """The function as it was compiled for one key, in one state of all else that it reads."""

    def __init__(self, function: Function, frame: Frame, is_plain: bool) -> None:
        compiles = active.has_compiler()
        self.kept, self.guards = Kept(), []
        for _, _, value in frame[1]:
            key_of(value, self.kept)
        if compiles:
            roots = [function.f, *(_plain(value) for _, _, value in frame[1])]
            self.guards = watching.survey([*roots, *_classes(frame[0])])
        else:
            function.count()
        guards, known = self.guards, frame if is_plain else None
        traced: set[Any] = set()

        def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
            args = join(tensors, known or _call.frame)
            # A compiler that turns a function down calls it every time, which is no new trace.
            layout = tuple((tuple(x.shape), str(x.dtype)) for x in tensors) if compiles else None
            if layout in traced:
                result = function.run(args)
            else:
                traced.add(layout)
                if compiles:
                    function.count()
                result = function.run_and_check(args)
            # What the function changes itself, such as a log of its calls, is not its input.
            guards[:] = [guard for guard in guards if watching.changed([guard]) is None]
            return split(result, tensors)

        body.__name__ = name_of(function.f)
        made: Compiled
        if active.is_stepwise():
            made = partial(_uncompiled, body)
        else:
            made = active.transforms().compile(body, active.jit_options())
        self.first: Compiled = made
        #: None where the function is simply called.
        self.compiled: Compiled | None = None if made is body else made


def _uncompiled(body: Compiled, arguments: list[Any]) -> tuple[list[Any], Frame]:
    """The arguments were made for a compiler, which may take arrays."""
    return body(list(map(active.operands().tensor, arguments)))


def _classes(structure: trees.Structure) -> list[Any]:
    """Those of the objects that are branches: their methods are code that the call may run."""
    if structure is None:
        return []
    return [structure[0], *(kind for child in structure[2] for kind in _classes(child))]


class Cache:
    def __init__(self, function: Function) -> None:
        self._function = function
        #: For each key, the version that was used last comes first.
        self._versions: dict[Hashable, tuple[_Version, ...]] = {}

    def find(self, frame: Frame) -> Compiled | None:
        """The compiled function for these arguments, or None where it is simply to be called."""
        structure, others = frame
        is_plain = True
        for _, kind, _ in others:
            if kind not in PLAIN:
                is_plain = False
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
        if (
            version
            and not version.kept.gone
            and not (version.guards and watching.changed(version.guards))
        ):
            compiled = version.compiled
        else:
            compiled = self._other(key, frame, is_plain)
        return compiled if is_plain or compiled is None else partial(_with_frame, compiled, frame)

    def _other(self, key: Hashable, frame: Frame, is_plain: bool) -> Compiled | None:
        """An earlier version that fits again, or else a new one."""
        versions = [each for each in self._versions.get(key, ()) if not each.kept.gone]
        for version in versions:
            changed = watching.changed(version.guards)
            if changed is None:
                self._versions[key] = version, *(each for each in versions if each is not version)
                return version.compiled
            self._function.changed = changed
        for old, (last, *_) in self._versions.copy().items():
            if last.kept.gone or len(self._versions) >= _MOST_KEYS:
                self._versions.pop(old, None)
        version = _Version(self._function, frame, is_plain)
        versions = [each for each in versions if not any(g.kept.gone for g in each.guards)]
        self._versions[key] = version, *versions[: _MOST_STATES - 1]
        return version.first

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
