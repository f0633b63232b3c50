"""The key of ``jit``'s cache for the arguments that are not traced. It keeps none of them alive."""

from __future__ import annotations

import itertools
import numbers
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any

from sciconfig._transforms import active
from sciconfig._util import nodes, trees

PLAIN = frozenset([bool, int, float, complex, str, bytes, type(None)])
#: The types met so far whose values count by their identity.
_identity_types: set[type] = set()


class Static:
    """An argument at ``static_argnums``: one leaf, whatever it holds."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


trees.leaf_types.add(Static)


class Kept:
    """Objects that are known by their ids, which mean them only until one is ``gone``."""

    def __init__(self) -> None:
        self.gone: list[Any] = []
        self._references: list[Callable[[], Any]] = []

    def add(self, value: Any) -> Callable[[], Any]:
        try:
            self._references.append(weakref.ref(value, self.gone.append))
        except TypeError:
            self._references.append(itertools.repeat(value).__next__)
        return self._references[-1]


def key_of(value: Any, kept: Kept | None = None, depth: int = 0) -> Any:
    """Equal for values of the same types, since 1, 1.0 and True give different results.

    Objects that count by their identity go to ``kept``. A tensor gives what cannot be hashed.
    """
    kind = type(value)
    if kind in PLAIN:
        return kind, repr(value) if kind is float else value  # -0.0 equals 0.0, and NaN nothing.
    if kind in _identity_types:
        if kept is not None:
            kept.add(value)
        return id(value)
    if depth == trees.USUAL_DEPTH:
        trees.check_nesting(value, lambda x: not trees.hashes_by_identity(x), depth)
    items: Any
    if kind is Static:
        return key_of(value.value, kept, depth)
    if isinstance(value, (tuple, list, dict)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
    elif active.operands().is_data(value) and not isinstance(value, numbers.Number):
        return [value]
    elif kind is MethodType:
        for part in (value.__func__, value.__self__) if kept is not None else ():
            kept.add(part)  # type: ignore[union-attr]
        return id(value.__func__), id(value.__self__)
    elif trees.hashes_by_identity(value):
        if len(_identity_types) > 1000:  # A loop may make classes too.
            _identity_types.clear()
        _identity_types.add(kind)
        return key_of(value, kept)
    elif (items := _fields(value)) is None:
        return kind, value
    return kind, tuple([key_of(item, kept, depth + 1) for item in items])


def _fields(value: Any) -> list[Any] | None:
    """Those of a dataclass that cannot stand for itself: it may change, or holds a function."""
    opened = nodes.open_dataclass(value) if nodes.is_dataclass(value) else None
    if opened is None or (type(value).__hash__ and not any(map(callable, opened[1]))):  # type: ignore[truthy-function]
        return None
    return [opened[0], *opened[1]]
