"""The key of ``jit``'s cache for the arguments that are not traced. It keeps none of them alive."""

from __future__ import annotations

import numbers
import weakref
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any

from sciconfig._transforms import active
from sciconfig._util import nodes, trees

PLAIN = frozenset([bool, int, float, complex, str, bytes, type(None)])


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
            self._references.append(lambda: value)
        return self._references[-1]


def key_of(value: Any, kept: Kept | None = None, depth: int = 0) -> Hashable:
    """Equal for values of the same types, since 1, 1.0 and True give different results.

    Objects that count by their identity go to ``kept``. A tensor gives what cannot be hashed.
    """
    kind = type(value)
    if kind in PLAIN:
        return kind, value
    if depth == trees.USUAL_DEPTH:
        trees.check_nesting(value, lambda x: not trees.hashes_by_identity(x), depth)
    items: Any
    if kind is Static:
        return key_of(value.value, kept, depth)
    if isinstance(value, (tuple, list, dict)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
    elif active.operands().is_data(value) and not isinstance(value, numbers.Number):
        return [value]  # type: ignore[return-value]
    elif kind is MethodType or trees.hashes_by_identity(value):
        parts = (value.__func__, value.__self__) if kind is MethodType else (value,)
        for part in parts if kept is not None else ():
            kept.add(part)  # type: ignore[union-attr]
        return tuple(map(id, parts))
    elif (items := _fields(value)) is None:
        return kind, value
    return kind, tuple([key_of(item, kept, depth + 1) for item in items])


def _fields(value: Any) -> list[Any] | None:
    """Those of a dataclass that cannot stand for itself: it may change, or holds a function."""
    opened = nodes.open_dataclass(value) if nodes.is_dataclass(value) else None
    if opened is None or (type(value).__hash__ and not any(map(callable, opened[1]))):  # type: ignore[truthy-function]
        return None
    return [opened[0], *opened[1]]
