"""Which factory builds the kernel of a name: from ``register``, or from an entry point."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any, Union

from sciconfig._backends import registry
from sciconfig._runtime.state import runtime
from sciconfig._util.imports import entry_points
from sciconfig._util.messages import blame, caller, show, warn_once
from sciconfig.errors import InvalidValueError
from sciconfig.kernels._cache import cache_of

ENTRY_POINT_GROUP = "sciconfig.kernels"

Factory = Union[Callable[..., Any], str]

#: By name, then by backend. A backend of None stands for all.
_registered: dict[str, dict[str | None, Factory]] = {}
#: Grows with each registration, so that a method knows when to look for its name again.
version = 0


def _is_path(text: object) -> bool:
    if not isinstance(text, str):
        return False
    module, _, attribute = text.partition(":")
    return all(part.isidentifier() for part in f"{module}.{attribute}".split("."))


def _backend_names(backends: Any, where: str) -> list[str]:
    given = list(backends) if isinstance(backends, Iterable) else [backends]
    names = []
    for backend in [backends] if isinstance(backends, str) or not given else given:
        with blame("backends", backend, where):
            names.append(registry.find(backend).name)
    return names


def register(name: str, factory: Factory, backends: str | Iterable[str] | None = None) -> None:
    """Say what builds the kernel for the function, or the class, called ``name``.

    Args:
        name: Its cached kernels are dropped.
        factory: A callable, or a ``"module:attribute"`` string that is imported on first use. It
            is called with the shape tuple spread out, and returns the kernel.
        backends: Where it replaces any earlier factory. By default, on all.
    """
    global version
    where = f"register() at {caller()[1]}"
    if not isinstance(name, str) or not name:
        raise InvalidValueError(
            f"name = {show(name)} (from {where}) is not a name. Pass the name of the "
            "accelerated function, or of its class, as a string."
        )
    if not callable(factory) and not _is_path(factory):
        raise InvalidValueError(
            f"factory = {show(factory)} (from {where}) cannot build a kernel. Pass a callable, "
            "or a string such as 'package.module:attribute'."
        )
    chosen = None if backends is None else _backend_names(backends, where)
    cache = cache_of(name)
    with cache.lock:
        if chosen is None:
            _registered[name] = {None: factory}
        else:
            _registered.setdefault(name, {}).update(dict.fromkeys(chosen, factory))
        version += 1
        cache.drop()


@functools.cache
def _installed() -> dict[tuple[str, str | None], list[str]]:
    """The entry points, which are called ``name`` or ``name.backend``."""
    found: dict[tuple[str, str | None], list[str]] = {}
    active = runtime.backend()
    endings = [f".{name}" for name in (active.name, *active.aliases)]
    for point in entry_points(ENTRY_POINT_GROUP):
        # A name may have a dot of its own. One for another backend is never asked for.
        ending = max((e for e in endings if point.name.lower().endswith(e)), key=len, default="")
        key = point.name[: len(point.name) - len(ending)], active.name if ending else None
        found.setdefault(key, []).append(point.value)
    return {key: sorted(set(paths)) for key, paths in found.items()}


def find(name: str) -> Factory | None:
    """The factory for a name on the backend in use. Code goes before entry points."""
    backends, given = (runtime.backend().name, None), _registered.get(name, {})
    for backend in backends:
        if backend in given:
            return given[backend]
    for backend in backends:
        if (name, backend) in _installed():
            first, *others = _installed()[name, backend]
            if others:
                warn_once(
                    ("kernel entry points", name),
                    f"Several packages provide a kernel for {name}, so {first} was chosen over "
                    f"{', '.join(others)}. Choose one with register({name!r}, {first!r}).",
                )
            return first
    return None


def load(factory: Factory) -> Callable[..., Any]:
    if not isinstance(factory, str):
        return factory
    module, _, attribute = (part.strip() for part in factory.partition(":"))
    found: Any = importlib.import_module(module)
    return functools.reduce(getattr, attribute.split("."), found)  # type: ignore[no-any-return]
