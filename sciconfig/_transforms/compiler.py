"""``jit``: one cache and one set of rules over each backend's compiler."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.arguments import (
    Frame,
    check_callable,
    join,
    name_of,
    positions,
    split,
    split_leaves,
    transformed,
)
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import state
from sciconfig._util.trees import flatten
from sciconfig.errors import InvalidValueError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    _P = ParamSpec("_P")
_R = TypeVar("_R")

#: The number of traces of one function at which it warns.
_MANY_TRACES = 8

_Compiled = Callable[[list[Any]], tuple[list[Any], Frame]]


class _Keywords(dict[str, Any]):
    """The keyword arguments of a call, as the last of its positional ones."""


class _Static:
    """A static argument: one leaf, whatever it holds, and equal only to one of the same types."""

    def __init__(self, value: Any) -> None:
        self.value, self._key = value, _typed(value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and bool(self._key == other._key)

    def __repr__(self) -> str:
        return repr(self.value)


def _typed(value: Any) -> Any:
    # 1, 1.0 and True are equal, and give different results.
    if isinstance(value, (tuple, list)):
        return type(value), tuple(map(_typed, value))
    if isinstance(value, dict):
        return type(value), _typed(list(value.items()))
    if active.operands().is_data(value) and not isinstance(value, numbers.Number):
        return [value]  # Unhashable on every backend, as tensors are on most.
    return type(value), value


def _plain(value: Any) -> Any:
    return value.value if type(value) is _Static else value


def _static_places(f: Callable[..., Any], static: tuple[int, ...]) -> frozenset[int | str]:
    """The static positions, and the names under which those arguments may arrive instead."""
    import inspect

    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:
        return frozenset(static)
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return frozenset([*static, *(names[i] for i in static if 0 <= i < len(names))])
    if not all(-len(names) <= i < len(names) for i in static):
        raise InvalidValueError(
            f"static_argnums = {list(static)} is out of range: {name_of(f)} has {len(names)} "
            "positional arguments. They count from zero."
        )
    return frozenset([*(i % len(names) for i in static), *(names[i] for i in static)])


def _number(value: Any) -> Any:
    # A rate that came from np.exp is a float to the user, and must not bring float64 with it.
    return (
        float(value)
        if isinstance(value, float) and not active.operands().native.is_tensor(value)
        else value
    )


def _argument(value: Any) -> Any:
    return active.transforms().argument(_number(value), active.operands().tensor)


def _inner_argument(value: Any) -> Any:
    return active.operands().tensor(_number(value))


class _Cache:
    """What one function has been compiled to, by settings and static values."""

    def __init__(self, f: Callable[..., Any], has_statics: bool) -> None:
        self.f, self.has_statics = f, has_statics
        self.compiled: dict[Any, _Compiled | None] = {}
        self.traces = 0

    def run(self, args: Sequence[Any]) -> Any:
        kwargs: dict[str, Any] = {}
        if args and type(args[-1]) is _Keywords:
            *args, kwargs = args
        if self.has_statics:
            args, kwargs = [_plain(x) for x in args], {k: _plain(x) for k, x in kwargs.items()}
        state.depth += 1
        try:
            return self.f(*args, **kwargs)
        finally:
            state.depth -= 1

    def count(self) -> None:
        self.traces += 1
        if self.traces == _MANY_TRACES:
            warn(
                f"jit has met {_MANY_TRACES} kinds of arguments for {name_of(self.f)}, and a "
                "compiler traces it again for each. Ints, strings, static arguments and shapes "
                "key the cache: pass a number that changes as a float, and keep shapes fixed."
            )

    def find(self, frame: Frame) -> _Compiled | None:
        """The compiled function for these arguments, or None where ``f`` is simply called."""
        key = runtime.trace_key(), frame
        try:
            return self.compiled[key]
        except KeyError:
            pass
        except TypeError:
            self.refuse(frame)
            raise
        return self.add(key, frame)

    def add(self, key: Any, frame: Frame) -> _Compiled | None:
        backend, options = active.transforms(), active.jit_options()
        compiles = backend.has_compiler(options)
        traced: set[Any] = {None}

        def body(tensors: list[Any]) -> tuple[list[Any], Frame]:
            # A compiler that turns a function down calls it every time, which is no new trace.
            layout = tuple((tuple(x.shape), str(x.dtype)) for x in tensors) if compiles else None
            if layout not in traced:
                traced.add(layout)
                self.count()
            return split(self.run(join(tensors, frame)))

        body.__name__ = name_of(self.f)
        made = backend.compile(body, options)
        compiled = None if made is body else made
        if not compiles:
            self.count()
            if len(self.compiled) > 1000:  # There is nothing to save: let no loop fill memory.
                return compiled
        return self.compiled.setdefault(key, compiled)

    def refuse(self, frame: Frame) -> None:
        for _, _, value in frame[1]:
            try:
                hash(value)
            except TypeError:
                raise InvalidValueError(
                    f"jit cannot key its cache for {name_of(self.f)} on {show(value)}. Pass "
                    "tensors as ordinary arguments, in lists, tuples or dicts, and make anything "
                    "else hashable or close over it."
                ) from None


_NO_FUNCTION: Any = object()


@overload
def jit(f: Callable[_P, _R], static_argnums: int | Sequence[int] = ()) -> Callable[_P, _R]: ...
@overload
def jit(
    *, static_argnums: int | Sequence[int] = ()
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]: ...
def jit(f: Any = _NO_FUNCTION, static_argnums: int | Sequence[int] = ()) -> Any:
    """Compile a function, where the backend has a compiler.

    Tensors, NumPy arrays and Python floats are traced, also inside trees. Ints, strings and other
    objects key the cache.

    Args:
        f: The function. Without it, the result is a decorator: ``@jit(static_argnums=1)``.
        static_argnums: The positions of arguments that key the cache, whatever they hold.

    Returns:
        A function with the arguments and the result of ``f``.
    """
    chosen = positions(static_argnums, "static_argnums")
    if f is _NO_FUNCTION:
        return functools.partial(jit, static_argnums=chosen)
    check_callable(f, "jit")
    static = _static_places(f, chosen) if chosen else None
    cache = _Cache(f, bool(static))

    def jitted(*args: Any, **kwargs: Any) -> Any:
        if static:
            args = tuple(
                _Static(x) if i in static or i - len(args) in static else x
                for i, x in enumerate(args)
            )
            kwargs = {name: _Static(x) if name in static else x for name, x in kwargs.items()}
        if kwargs:
            args = (*args, _Keywords(kwargs))
        leaves, structure = flatten(args)
        if not state.depth:
            tensors, frame = split_leaves(leaves, structure, _argument)
            compiled = cache.find(frame)
            if compiled is not None:
                return join(*compiled(tensors))
        else:
            tensors, frame = split_leaves(leaves, structure, _inner_argument)
        # Inside another jit, or with nothing to compile, f only gets and gives tensors.
        result = cache.run(args if tensors is leaves else join(tensors, frame))
        leaves, structure = flatten(result)
        tensors, frame = split_leaves(leaves, structure)
        return result if tensors is leaves else join(tensors, frame)

    return transformed(jitted, jit, f, chosen)
