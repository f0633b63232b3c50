"""What is in force, where it came from, and what the framework really holds."""

from __future__ import annotations

import platform
import sys
from contextlib import suppress
from typing import Any

from sciconfig._api import live_attributes
from sciconfig._api.devices import list_devices
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._cgen import launch as generated
from sciconfig._hardware import launcher
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings.table import SETTINGS
from sciconfig._version import __version__
from sciconfig.errors import BackendUnavailableError


def _versions(spec: BackendSpec) -> dict[str, str]:
    import numpy

    framework = getattr(sys.modules[spec.framework], "__version__", "unknown")
    return {
        "sciconfig": __version__,
        "python": platform.python_version(),
        "numpy": numpy.__version__,
        spec.framework: str(framework),
    }


def devices() -> list[dict[str, Any]] | None:
    with suppress(BackendUnavailableError):
        return [
            {"device": str(device), **{key: getattr(device, key) for key in _FACTS}}
            for device in list_devices()
        ]
    return None


_FACTS = ("name", "uuid", "free_memory", "total_memory")


def _effective(name: str, spec: BackendSpec) -> Any:
    control = spec.controls.settings.get(name)
    if name == "random_seed":
        return spec.controls.generators.read()
    if name == "parallel_engine":
        return runtime.engine()
    if name == "xla_jit" and (control is None or control.read() is None):
        return bool(runtime.xla_jit())
    if control is not None:
        return control.read()
    # We are the ones who act on a setting that needs no control.
    return None if SETTINGS[name].controlled else _value(name)


def _value(name: str) -> Any:
    if name == "parallel_scaling":
        return live_attributes.READERS[name]()
    if name == "default_float" and name not in runtime.entries():
        return runtime.float_name()
    return runtime.current[name]


def describe() -> dict[str, Any]:
    """Load the backend, and report on it as data that is ready for JSON.

    Returns:
        ``backend``, ``versions``, ``devices``, ``parallel``, ``settings``, ``generated_kernels``
        and ``changed_variables``. ``settings`` maps each name to its ``value``, its ``source``, and
        ``effective``: what the framework holds now, or None where it cannot be asked.
        ``generated_kernels`` has the names of those that ``ran``, and any ``failure`` to compile.
        ``changed_variables`` lists those that were changed after they were read, to no effect.

    Raises:
        ConfigError: If the backend cannot be loaded with the settings given.

    Example:
        >>> sc.set_default_float("float64")
        >>> sc.describe()["settings"]["default_float"]["effective"]
        'float64'
    """
    spec = runtime.load()
    entries, launch = runtime.entries(), launcher.current()
    sources = {name: e.source for name, e in entries.items() if e.source != DETECTED}
    return {
        "backend": spec.name,
        "versions": _versions(spec),
        "devices": devices(),
        "parallel": {
            "launcher": launch.launcher,
            "engine": runtime.engine(),
            "read_from": list(launch.sources),
            "rank": launch.rank,
            "world_size": launch.size,
            "local_rank": launch.local_rank,
            "local_size": launch.local_size,
        },
        "settings": {
            name: {
                "value": _value(name),
                "source": sources.get(name, "default"),
                "effective": _effective(name, spec),
            }
            for name in SETTINGS
        },
        "generated_kernels": generated.summary(),
        "changed_variables": runtime.sources.changed() if runtime.sources else {},
    }
