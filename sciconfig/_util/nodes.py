"""The objects that are branches of a tree: dataclasses, and what a framework has registered."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Optional, Protocol

from sciconfig._util.tracing import state


class Recipe(Protocol):
    """What is left of an object once its children are taken out. It is hashable."""

    def labels(self) -> Sequence[str]:
        """How a path names each child, such as ``.weights``."""

    def statics(self) -> Sequence[Any]:
        """The values that it holds besides its children."""

    def build(self, kind: Any, children: list[Any]) -> Any:
        """An object like the first, with these children."""


Opened = tuple[Recipe, Sequence[Any]]
#: Each opens the objects that a framework has registered, and gives None for any other.
registries: list[Callable[[Any], Optional[Opened]]] = []  # noqa: UP045


def is_array(value: Any) -> bool:
    """Whether it looks like a tensor of any framework, or like NumPy's array or scalar."""
    return hasattr(type(value), "__mul__") and hasattr(value, "dtype") and hasattr(value, "shape")


def is_dataclass(value: Any) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


class _Fields(NamedTuple):
    names: tuple[str, ...]
    #: The fields that are marked as static, with their values.
    static: tuple[tuple[str, Hashable], ...]

    def labels(self) -> Sequence[str]:
        return [f".{name}" for name in self.names]

    def statics(self) -> Sequence[Any]:
        return [value for _, value in self.static]

    def build(self, kind: Any, children: list[Any]) -> Any:
        # Not through __init__: a __post_init__ that scales a field would do so once more.
        instance = object.__new__(kind)
        for name, value in (*zip(self.names, children), *self.static):
            object.__setattr__(instance, name, value)
        return instance


@functools.lru_cache(maxsize=256)
def _declared(kind: Any) -> dict[str, bool]:
    """For each field, whether it is marked as static, in JAX's way or in flax's."""
    import dataclasses

    return {
        field.name: field.metadata.get("static") or not field.metadata.get("pytree_node", True)
        for field in dataclasses.fields(kind)
    }


def open_dataclass(instance: Any) -> Opened | None:
    """Its fields, and any further attributes. None for a layer of a framework."""
    if state.on_open is not None:
        state.on_open(instance)
    kind: Any = type(instance)
    declared = _declared(kind)
    further = [
        name
        for name in getattr(instance, "__dict__", ())
        # What is cached would not follow the fields, in a derivative least of all.
        if name not in declared and type(getattr(kind, name, None)) is not functools.cached_property
    ]
    if callable(instance) and any(name.startswith("_") for name in further):
        return None
    present = [name for name in declared if hasattr(instance, name)]
    names = (*(name for name in present if not declared[name]), *further)
    static = tuple([(name, getattr(instance, name)) for name in present if declared[name]])
    return _Fields(names, static), [getattr(instance, name) for name in names]


def open_registered(value: Any) -> Opened | None:
    for registry in registries:
        opened = registry(value)
        if opened is not None:
            return opened
    return None
