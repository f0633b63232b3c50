"""The live attributes: each read asks the runtime, and each assignment goes through a setter."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from sciconfig._api.real import real
from sciconfig._hardware import launcher
from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import from_code
from sciconfig._settings.table import SETTINGS
from sciconfig._util.lazy import is_looking
from sciconfig._util.messages import suggest, warn
from sciconfig.errors import ConfigError


def _value(name: str) -> Any:
    """Until the load nothing is kept, so that what is read first changes nothing."""
    return runtime.current[name] if runtime.loaded else runtime.value(name)


def _applied(name: str) -> Any:
    """Load first, so that the value is never one that the framework has not been given."""
    runtime.load()
    return runtime.current[name]


def _mixed() -> bool:
    """Asks the framework, since Keras drops its policy at ``clear_session``."""
    control = runtime.load().controls.settings.get("default_float")
    return control is not None and control.read() == "mixed"


def _jax_random_seed() -> int:
    runtime.load()
    return seeding.seed_state.jax_seed


def _parallel_scaling() -> str | None:
    scaling: str | None = _value("parallel_scaling")
    return scaling or ("weak" if launcher.current().size > 1 else None)


def _from_engine(name: str) -> Any:
    """``comm`` or ``hvd``. One process imports no engine."""
    if launcher.current().size == 1:
        return None
    from sciconfig.parallel import _job

    return getattr(_job.current(), name)()


READERS: dict[str, Callable[[], Any]] = {
    "backend_name": lambda: runtime.backend().name,
    "real": lambda: real,
    "mixed": _mixed,
    "random_seed": lambda: _applied("random_seed"),
    "jax_random_seed": _jax_random_seed,
    "xla_jit": runtime.xla_jit,
    "autodiff": lambda: _value("autodiff"),
    "parallel_scaling": _parallel_scaling,
    "world_size": lambda: launcher.current().size,
    "rank": lambda: launcher.current().rank,
    "comm": lambda: _from_engine("comm"),
    "hvd": lambda: _from_engine("hvd"),
}
#: In place of those that load the backend, fix it or connect the ranks, when somebody only looks.
_PREVIEWS: dict[str, Callable[[], Any]] = {
    "backend_name": lambda: runtime.chosen_backend().value,
    "mixed": lambda: _value("default_float") == "mixed",
    "random_seed": lambda: _value("random_seed"),
    "jax_random_seed": lambda: _value("random_seed"),
    "xla_jit": lambda: _value("xla_jit"),
    "comm": lambda: None,
    "hvd": lambda: None,
}
_HINTS = {
    "real": "Call set_default_float().",
    "mixed": "Call set_default_float('mixed').",
    "jax_random_seed": "Call set_random_seed().",
}


def read(name: str) -> Any:
    reader = READERS.get(name) or functools.partial(_value, name)
    if runtime.loaded or not is_looking():
        return reader()
    try:
        return _PREVIEWS.get(name, reader)()
    except ConfigError as error:
        raise AttributeError(str(error)) from None


def assign(module: str, name: str, value: Any) -> bool:
    """Write a setting that is assigned as an attribute. False if the name is not ours."""
    setting = "backend" if name == "backend_name" else name
    if setting in SETTINGS:
        value = False if name == "xla_jit" and value is None else value
        runtime.write(from_code({setting: value}, f"{module}.__setattr__"))
        return True
    if name in READERS:
        hint = _HINTS.get(name, "It comes from the launcher.")
        raise AttributeError(f"{module}.{name} cannot be assigned. {hint}")
    if name not in dir(sys.modules[module]) and (hint := suggest(name, [*SETTINGS, *READERS])):
        warn(f"{module}.{name} is not a setting, so assigning it changes nothing. {hint.strip()}")
    return False
