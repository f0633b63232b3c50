"""The backends that exist, and which one to take when none is named. Imports no framework."""

from __future__ import annotations

import importlib
import sys
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.strict.spec import SPEC as STRICT_SPEC
from sciconfig._settings.backend_names import STRICT, key, names, outside, parse_backend
from sciconfig._util.imports import is_installed
from sciconfig.errors import BackendUnavailableError

if TYPE_CHECKING:
    from sciconfig._backends.contract.modules import Modules

DETECTION_ORDER = ("pytorch", "jax", "tensorflow", "paddle")
_FOLDERS = ("numpy", "torch", "jax", "tensorflow", "tf1", "paddle")


@cache
def built_in() -> tuple[BackendSpec, ...]:
    return tuple(importlib.import_module(f"sciconfig._backends.{f}.spec").SPEC for f in _FOLDERS)


def find(name: object) -> BackendSpec:
    """The backend with this name or alias, in any letter case."""
    exact = parse_backend(name)
    spec = next((spec for spec in built_in() if spec.name == exact), None)
    if spec is None and exact == STRICT and exact not in outside():
        return STRICT_SPEC
    return spec or _load_outside(outside()[exact])


def _load_outside(point: Any) -> BackendSpec:
    hint = "Fix or reinstall the package that provides it."
    try:
        spec = point.load()
    except Exception as error:
        raise BackendUnavailableError(
            f"has an entry point, {point.value}, that fails to load: {error!r}. {hint}"
        ) from error
    if not isinstance(spec, BackendSpec) or key(spec.name) != key(point.name):
        raise BackendUnavailableError(
            f"has an entry point, {point.value}, that is not a BackendSpec of that name. {hint}"
        )
    return replace(spec, name=point.name)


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


def owner_of(value: object) -> BackendSpec | None:
    """The built-in backend of a tensor's framework. A NumPy array is data for all of them."""
    for spec in built_in():
        module = sys.modules.get(spec.framework)
        if any(isinstance(value, getattr(module, name, ())) for name in spec.tensor_classes):
            return spec
    return None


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


#: For each library's base class of layers, by its package and name, the folder that handles it. On
#: PyTorch, a layer of Keras is a module of ``torch.nn`` too.
_MODULES = {
    ("keras", "Layer"): "keras",
    ("flax.nnx", "Module"): "jax",
    ("torch.nn", "Module"): "torch",
    ("paddle.nn", "Layer"): "paddle",
}


def modules_for(module: object) -> Modules | None:
    """The ``modules`` file of the library that a native module belongs to."""
    for (package, name), folder in _MODULES.items():
        if isinstance(module, getattr(sys.modules.get(package), name, ())):
            return cast("Modules", importlib.import_module(f"sciconfig._backends.{folder}.modules"))
    return None
