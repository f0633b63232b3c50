"""What a transform returns: a function that is named, bound and pickled as its original is."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, SupportsIndex


class Transformed(functools.partial[Any]):
    """Pickle cannot ship a closure. A partial can say how, and adds no frame to a call."""

    __name__: str
    __qualname__: str
    #: The transform, then the function that it was given, then its other arguments.
    recipe: tuple[Any, ...]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"{self.recipe[0].__name__}({self.recipe[1]!r})"

    def __copy__(self) -> Transformed:
        return self

    def __deepcopy__(self, memo: Any) -> Transformed:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        transform, f, *options = self.recipe
        place = _places(f).get(self)
        if place is not None and int(protocol) < 4:  # These cannot follow the name of the copy.
            return place
        if place is not None and isinstance(f, FunctionType):
            f = self._original
        return _restore, (place is not None, transform, f, *options)

    @functools.cached_property
    def _original(self) -> FunctionType:
        """A decorator took the name of the function. So pickle gets a copy with a name of its own.

        Our name alone would not do: cloudpickle must ship the code of a script's functions.
        """
        f = self.recipe[1]
        copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
        copy.__kwdefaults__, copy.__module__ = f.__kwdefaults__, f.__module__
        copy.__doc__, copy.__qualname__ = f.__doc__, f"{_places(f)[self]}._original"
        vars(copy).update(vars(f))
        return copy


def _plain_name(f: Any) -> str:
    return (
        str(getattr(f, "__qualname__", "")).removesuffix("._original").replace(".__wrapped__", "")
    )


def _places(f: Any) -> dict[Transformed, str]:
    """The transforms that stand as decorators on the definition of ``f``, with their paths."""
    name = _plain_name(f)
    found: Any = sys.modules.get(getattr(f, "__module__", ""))
    for part in name.split("."):
        found = getattr(found, part, None)
    places = {}
    while isinstance(found, (FunctionType, Transformed)):
        if isinstance(found, Transformed):
            places[found] = name
        found, name = getattr(found, "__wrapped__", None), f"{name}.__wrapped__"
    return places


def _restore(is_decorator: bool, transform: Any, f: Any, *options: Any) -> Any:
    """A decorated function that this process has too is used again, with all it has compiled."""
    for found in _places(f) if is_decorator else ():
        if f is found.recipe[1] or f is vars(found).get("_original"):
            return found
    made = transform(f, *options)
    made.__qualname__ = _plain_name(made)
    return made


def transformed(
    call: Callable[..., Any], transform: Callable[..., Any], f: Callable[..., Any], *options: Any
) -> Any:
    """``call``, as the result of ``transform(f, *options)``.

    It has the name, docstring and signature of ``f``, and pickles wherever ``f`` and the options
    do. ``transform`` must be a function of a module, and take its options by position.
    """
    made = Transformed(call)
    made.__name__ = made.__qualname__ = type(f).__name__
    # A module's own attributes, its weights and layers, are not copied.
    functools.update_wrapper(made, f, updated=())
    made.recipe = transform, f, *options
    return made
