"""The backends that exist, and which one to take when none is named. Imports no framework."""

from __future__ import annotations

import importlib
import sys
from functools import cache
from typing import Any

from sciconfig._core.imports import is_installed
from sciconfig._core.messages import suggest
from sciconfig._core.parsers import fold
from sciconfig._core.protocol import BackendSpec
from sciconfig.errors import BackendUnavailableError, InvalidValueError

ENTRY_POINT_GROUP = "sciconfig.backends"
DETECTION_ORDER = ("pytorch", "jax", "tensorflow", "paddle")
_FOLDERS = ("_numpy", "_torch", "_jax", "_tensorflow", "_tf1", "_paddle")


@cache
def built_in() -> tuple[BackendSpec, ...]:
    return tuple(importlib.import_module(f"sciconfig.backend.{f}.spec").SPEC for f in _FOLDERS)


def entry_points(group: str) -> list[Any]:
    """The entry points that installed packages declare in a group, not yet loaded."""
    from importlib import metadata

    if sys.version_info >= (3, 10):
        return list(metadata.entry_points(group=group))
    return list(metadata.entry_points().get(group, ()))


def _key(name: str) -> str:
    return fold(name).replace("_", ".")


def _built_in(name: str) -> BackendSpec | None:
    return next((s for s in built_in() if _key(name) in (s.name, *s.aliases)), None)


def _outside() -> dict[str, Any]:
    """Outside backends by name. They cannot replace a built-in one."""
    points = entry_points(ENTRY_POINT_GROUP)
    return {point.name: point for point in points if _built_in(point.name) is None}


def names() -> list[str]:
    """Every backend's name, installed or not."""
    return [spec.name for spec in built_in()] + sorted(_outside())


def is_name(text: str) -> bool:
    return _built_in(text) is not None or _key(text) in map(_key, _outside())


def find(name: object) -> BackendSpec:
    """The backend with this name or alias, in any letter case."""
    if isinstance(name, str):
        spec = _built_in(name)
        if spec is not None:
            return spec
        for known, point in _outside().items():
            if _key(known) == _key(name):
                return _load_outside(point)
    choices = names()
    hint = suggest(fold(name), choices) if isinstance(name, str) else ""
    raise InvalidValueError(f"is not a backend. {hint}Choices: {', '.join(choices)}.")


def _load_outside(point: Any) -> BackendSpec:
    cure = "Mend or reinstall the package that provides it."
    try:
        spec = point.load()
    except Exception as error:
        raise BackendUnavailableError(
            f"has an entry point, {point.value}, that fails to load: {error!r}. {cure}"
        ) from error
    if not isinstance(spec, BackendSpec) or _key(spec.name) != _key(point.name):
        raise BackendUnavailableError(
            f"has an entry point, {point.value}, that is not a BackendSpec of that name. {cure}"
        )
    return spec


def installed() -> list[BackendSpec]:
    """The backends whose framework is there. Its import may still break."""
    found = []
    for name in names():
        try:
            spec = find(name)
        except BackendUnavailableError:
            continue
        if is_installed(spec.framework):
            found.append(spec)
    return found


def require(spec: BackendSpec) -> None:
    if not is_installed(spec.framework):
        others = ", ".join(other.name for other in installed())
        raise BackendUnavailableError(
            f"needs the package {spec.framework}, which is not installed. "
            f"Run `{spec.install}`, or name an installed backend: {others}."
        )


def _imported_by_the_program() -> set[str]:
    modules = [name for name, module in sys.modules.copy().items() if module is not None]
    roots = list(dict.fromkeys(name.partition(".")[0] for name in modules))
    # Importing TensorFlow imports JAX, so JAX counts only when it was there first.
    if "tensorflow" in roots and "jax" in roots[roots.index("tensorflow") :]:
        roots.remove("jax")
    return set(roots)


def detect() -> list[BackendSpec]:
    """The candidates when no backend is named, best first."""
    present = [spec for spec in map(find, DETECTION_ORDER) if is_installed(spec.framework)]
    imported = _imported_by_the_program()
    return [spec for spec in present if spec.framework in imported] or present or [find("numpy")]
