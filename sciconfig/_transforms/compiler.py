"""``jit``: one cache and one set of rules over each backend's compiler."""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from sciconfig._transforms import active, argument_edits
from sciconfig._transforms.argument_edits import WithEdits
from sciconfig._transforms.arguments import (
    check_callable,
    explain_float_types,
    join,
    name_of,
    positions,
    split_leaves,
    transformed,
)
from sciconfig._transforms.jit_cache import JitCache, run_uncompiled
from sciconfig._transforms.jit_function import Function, Keywords
from sciconfig._transforms.jit_keys import Static
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.nodes import is_array
from sciconfig._util.tracing import SideEffect, state
from sciconfig._util.trees import flatten, holds_tensor, leaf_types
from sciconfig.errors import InvalidValueError

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    _P = ParamSpec("_P")
_R = TypeVar("_R")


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


def _argument(place: DevicePlacer, value: Any) -> Any:
    return active.transforms().argument(_number(value), place.tensor)


def _inner_argument(place: DevicePlacer, value: Any) -> Any:
    return place.tensor(_number(value))


def _unshared(y: Any, arguments: Iterable[int]) -> Any:
    """Where tensors are NumPy arrays, a result may be an argument or a view of one."""
    is_shared = getattr(y, "base", None) is not None or id(y) in arguments
    return active.operands().owned(y) if is_shared else y


def _is_traced(instance: Any) -> bool:
    """Whether a dataclass is opened. To a compiler, one of NumPy's scalars is a plain number."""
    if type(instance).__hash__ is None or not active.has_compiler():
        return holds_tensor(instance)
    return holds_tensor(instance, lambda x: is_array(x) and not isinstance(x, numbers.Number))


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
    objects key the cache. All else that the function reads has a guard, and a change traces it
    again. A function with side effects runs uncompiled, with a warning.

    Args:
        f: The function. Without it, the result is a decorator: ``@jit(static_argnums=1)``.
        static_argnums: The positions of arguments that key the cache, whatever they hold.

    Returns:
        A function with the arguments and the result of ``f``.

    Raises:
        InvalidValueError: If an argument is neither a tensor nor hashable.
        ConfigError: If ``f`` changes a setting or draws from an ``rng`` stream.

    Example:
        >>> step = sc.jit(lambda w, rate: w - rate * sc.grad(xp.square)(w))
        >>> float(sc.to_numpy(step(1.0, 0.25)))
        0.5
    """
    chosen = positions(static_argnums, "static_argnums")
    if f is _NO_FUNCTION:
        return functools.partial(jit, static_argnums=chosen)
    check_callable(f, "jit")
    static = _static_places(f, chosen) if chosen else None
    return transformed(compile_function(f, static), jit, f, chosen)


def compile_function(
    f: Callable[..., Any], static: frozenset[int | str] | None = None, must_compile: bool = False
) -> Callable[..., Any]:
    """With ``must_compile``, a call that would run ``f`` uncompiled raises ``SideEffect``."""
    function = Function(f, bool(static), must_compile)
    cache = JitCache(function)

    def jitted(*args: Any, **kwargs: Any) -> Any:
        active.load_for(args, kwargs)
        if static:
            args = tuple(
                Static(x) if i in static or i - len(args) in static else x
                for i, x in enumerate(args)
            )
            kwargs = {name: Static(x) if name in static else x for name, x in kwargs.items()}
        if kwargs:
            args = (*args, Keywords(kwargs))
        if leaf_types.issuperset(map(type, args)):  # The usual call, for a microsecond less.
            given, structure = list(args), (tuple, None, (None,) * len(args))
        else:
            given, structure = flatten(args, _is_traced)
        try:
            if not state.depth:
                tensors, frame = split_leaves(given, structure, _argument)
                compiled = cache.find(frame)
                if compiled is not None:
                    try:
                        result = join(*compiled(tensors))
                    except SideEffect:
                        if must_compile:
                            raise
                        result = run_uncompiled(function, tensors, frame)
                    return (
                        argument_edits.apply(result, args) if type(result) is WithEdits else result
                    )
            else:
                tensors, frame = split_leaves(given, structure, _inner_argument)
            # Inside another jit, or with nothing to compile, f only gets and gives tensors.
            if tensors is given or not state.depth:
                result = function.run(args if tensors is given else join(tensors, frame))
            else:
                result = function.run_with_edits(join(tensors, frame), structure)
                result = argument_edits.apply(result, args) if type(result) is WithEdits else result
        except Exception as error:
            explain_float_types(error, given, f)
            raise
        operands = active.operands()
        if type(result) in operands.tensor_types:
            return _unshared(result, map(id, given)) if operands.native.host_arrays else result
        leaves, structure = flatten(result)
        tensors, frame = split_leaves(leaves, structure, beside=given)
        if operands.native.host_arrays:
            arguments = set(map(id, given))
            copies = [_unshared(y, arguments) for y in tensors]
            tensors = tensors if all(map(operator.is_, copies, tensors)) else copies
        return result if tensors is leaves else join(tensors, frame)

    return jitted
