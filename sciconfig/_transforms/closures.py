"""``closure_convert``: the tensors that a function closes over, as further arguments."""

from __future__ import annotations

import functools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from types import MethodType
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.arguments import check_callable, name_of
from sciconfig.errors import InvalidValueError


class _Thread(threading.local):
    #: For each conversion whose example is running, the ids that ``note_own_weights`` has seen.
    listeners: tuple[set[int], ...] = ()


_thread = _Thread()


def note_own_weights(values: Iterable[Any]) -> None:
    """``apply`` finds a Keras layer's weights by their variables, so those must stay in place."""
    if _thread.listeners:
        ids = set(map(id, values))
        for each in _thread.listeners:
            each.update(ids)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """``change`` of a value, or of the parts of one that cannot be changed in place."""
    kind = type(value)
    parts: tuple[Any, ...]
    if kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
        parts = value
    elif kind is functools.partial:
        parts = value.func, value.args
    elif kind is MethodType:
        parts = (value.__self__,)
    else:
        return change(value)
    new = [_mapped(part, change) for part in parts]
    if all(map(operator.is_, parts, new)):
        return value
    if kind is functools.partial:
        return functools.partial(new[0], *new[1], **value.keywords)
    if kind is MethodType:
        return MethodType(value.__func__, new[0])
    return tuple(new) if kind is tuple else kind._make(new)


def _places(root: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The owner, view and value of each variable, attribute and item that can be reached."""
    from sciconfig._transforms.guards import Snapshot, views

    for owner, view, saved, *_ in Snapshot([root]).records.values():
        if isinstance(view, views.Pairs):
            yield from ((owner, view.item(key), x) for key, x in view.as_dict(saved).items())
        elif isinstance(view, views.Value) and view.write is not None:
            yield owner, view, saved
        elif isinstance(view, views.Elements) and isinstance(owner, list):
            for i, x in enumerate(saved):
                if type(x) not in views.ATOMS:
                    yield owner, views.list_item(i), x


def closure_convert(f: Callable[..., Any], *example: Any) -> tuple[Callable[..., Any], list[Any]]:
    """Turn what a function closes over into arguments, so that ``custom_vjp`` can reach it.

    It finds the float tensors that may be differentiated, in variables, containers, attributes and
    partials. For the time of each call it puts the given tensors in their places, so no other
    thread may use ``f`` meanwhile. A tensor elsewhere, as in a cache of ``jax.jit``, stays closed
    over.

    Args:
        f: The function.
        *example: Arguments with which it is called once, so that it fills any cache of its own.

    Returns:
        A function and a list of tensors. ``converted(*args, *tensors)`` gives ``f(*args)``.

    Raises:
        InvalidValueError: If the converted function gets another number of arguments.

    Example:
        >>> def count(w):
        ...     converted, tensors = sc.closure_convert(lambda x: w * x, 1.0)
        ...     return converted(1.0, *[3 * each for each in tensors])
        >>> float(sc.to_numpy(sc.grad(count)(2.0)))
        3.0
    """
    check_callable(f, "closure_convert")
    own: set[int] = set()
    outer, _thread.listeners = _thread.listeners, (*_thread.listeners, own)
    try:
        f(*example)
    finally:
        _thread.listeners = outer
    operands, holder, count = active.operands(), [f], len(example)
    found: dict[int, Any] = {}

    def take(x: Any) -> Any:
        native = operands.native
        if not native.is_tensor(x) or native.is_sparse(x) or id(getattr(x, "value", None)) in own:
            return x
        y = operands.tensor(x)
        if not (operands.is_inexact(operands.dtype_of(y)) and native.is_tracked(y)):
            return x
        found[id(x)] = x
        return None

    places = [place for place in _places(holder) if _mapped(place[2], take) is not place[2]]

    def converted(*args: Any) -> Any:
        if len(args) != count + len(found):
            raise InvalidValueError(
                f"The converted {name_of(f)} got {len(args)} arguments. Pass its own {count}, and "
                f"then the {len(found)} tensors that closure_convert gave."
            )
        given = dict(zip(found, args[count:]))
        before = [view.read(owner) for owner, view, _ in places]
        try:
            for owner, view, value in places:
                view.write(owner, _mapped(value, lambda x: given.get(id(x), x)))
            return holder[0](*args[:count])
        finally:
            for (owner, view, _), value in zip(places, before):
                view.write(owner, value)

    converted.__wrapped__ = f  # type: ignore[attr-defined]  # The guards follow it.
    return converted, list(map(operands.tensor, found.values()))
