"""``deepxde.config``: sciconfig's setters and live attributes, and what a script may assign."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from sciconfig import config
from sciconfig._api import live_attributes
from sciconfig._api.real import Real
from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import from_code
from sciconfig._settings.parsers import as_integer
from sciconfig._util.messages import blame, caller
from sciconfig.errors import InvalidValueError
from sciconfig.integrations.deepxde import _checks

_SETTINGS = ("autodiff", "backend_name", "parallel_scaling", "random_seed", "xla_jit")


def set_default_float(value: Any) -> None:
    """Set the type of points, tensors and weights: float16, float32, float64 or mixed."""
    (entry,) = from_code({"default_float": value}, "set_default_float")
    with blame(entry.name, entry.value, entry.where):
        _checks.check_float(entry.value)
    runtime.write([entry])


def _assign_real(value: Any) -> None:
    if not hasattr(value, "precision"):
        raise InvalidValueError("is not a Real. Call set_default_float() with a name instead.")
    if value is not config.real:
        config.real.precision = value.precision


def _assign_mixed(value: Any) -> None:
    if bool(value) != config.mixed:
        set_default_float("mixed" if value else "float32")


def _assign_jax_random_seed(value: Any) -> None:
    """This one decides the flax weights alone, so it must restart no other generator."""
    seed = as_integer(value)
    if seed is None:
        raise InvalidValueError("is not a seed. Pass an integer.")
    seeding.seed_state.jax_seed = seed


_ASSIGNERS = {
    "real": _assign_real,
    "mixed": _assign_mixed,
    "jax_random_seed": _assign_jax_random_seed,
}


class _Config(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in live_attributes.READERS:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return live_attributes.READERS[name]()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS:
            live_attributes.assign(self.__name__, name, value)
        elif name in _ASSIGNERS:
            with blame(f"{self.__name__}.{name}", value, caller()[1]):
                _ASSIGNERS[name](value)
        else:  # Such as rank, which a script assigns to quiet DeepXDE. Only DeepXDE sees it.
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *live_attributes.READERS})

    def __reduce__(self) -> Any:
        return import_module, (self.__name__,)


def build(module: ModuleType) -> None:
    backend = sys.modules["deepxde.backend"]
    import_module("deepxde.real")  # DeepXDE's config imports it, so scripts find dde.real bound.
    names = {
        **{name: getattr(config, name) for name in config.__all__},
        **{name: getattr(backend, name) for name in ("tf", "torch", "paddle")},
        "set_default_float": set_default_float,
        "real": config.real,
        "Real": Real,
        "bkd": backend,
    }
    vars(module).update(names, __all__=sorted({*names, *live_attributes.READERS}))
    module.__class__ = _Config
