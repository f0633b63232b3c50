"""Where the objects of a class keep their state."""

from __future__ import annotations

import functools
from types import BuiltinFunctionType, MemberDescriptorType
from typing import NamedTuple

from sciconfig._transforms.guards import code, views
from sciconfig._transforms.guards.code import Origin
from sciconfig._transforms.guards.views import Namespace, View

#: What NumPy and the frameworks ask of an object that acts as an array.
_DUCK_TYPED = frozenset(["shape", "dtype", "ndim", "__array_interface__"])
_SUBCLASSABLE_HEAP_TYPE = 3 << 9


class ClassInfo(NamedTuple):
    """What follows from the class of an object."""

    origin: Origin
    #: The views of a base that is written in C, or None for one that has none of its own.
    views: tuple[View, ...] | None
    slots: Namespace | None
    #: What the methods of its bases from a library mention.
    inherited_names: frozenset[str]
    #: The names that its other classes define.
    methods: frozenset[str]


@functools.lru_cache(maxsize=512)
def describe(kind: type) -> ClassInfo:
    bases = kind.__mro__[:-1]
    in_c = [
        base
        for base in bases
        if base.__flags__ & _SUBCLASSABLE_HEAP_TYPE != _SUBCLASSABLE_HEAP_TYPE
        or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
    ]
    known = next((found for base, found in views.BY_BASE.items() if base in bases), None)
    has_state = any(base.__basicsize__ > object.__basicsize__ for base in in_c)
    slots = {
        name: descriptor
        for base in reversed(bases)
        if "__slots__" in vars(base)
        for name, descriptor in vars(base).items()
        if isinstance(descriptor, MemberDescriptorType)
    }
    origin = code.origin_of_class(kind)
    inherited = [
        code.names_in_class(base)
        for base in bases
        if origin is not Origin.LIBRARY and code.origin_of_class(base) is Origin.LIBRARY
    ]
    return ClassInfo(
        origin,
        known if has_state or known else (),
        views.slots_of(slots) if slots else None,
        _DUCK_TYPED.union(*inherited),
        frozenset().union(
            *(vars(x) for x in bases if code.origin_of_class(x) is not Origin.LIBRARY)
        ),
    )
