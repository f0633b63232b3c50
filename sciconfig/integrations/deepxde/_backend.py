"""``deepxde.backend`` and its submodules. Building it loads the framework."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

import sciconfig
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import log
from sciconfig.integrations.deepxde import _checks, _ops, _patches, _startup

#: Ours alone. A star import leaves them out, or they would hide a script's own ``sqrt``.
_ADDED = (
    "as_real", "atan2", "available_backends", "bfloat16", "broadcast_to", "cast", "clip", "cosh",
    "cumsum", "erf", "eye", "log", "maximum", "ones", "ones_like", "sinh", "softplus", "solve",
    "sqrt", "squeeze", "stop_gradient", "where",
)  # fmt: skip


def load_backend(mod_name: str) -> None:
    """Accept the backend in use. DeepXDE has bound that one, so any other is too late."""
    sciconfig.set_backend(mod_name)


def backend_message(backend_name: str) -> None:
    log.info("DeepXDE runs on %s", backend_name)


def _fill(module: ModuleType, names: dict[str, Any]) -> None:
    vars(module).update(names, __all__=[name for name in names if name not in _ADDED])


def _submodule(name: str, names: dict[str, Any], is_package: bool = False) -> ModuleType:
    spec = ModuleSpec(name, None, origin="sciconfig", is_package=is_package)
    module = sys.modules[name] = module_from_spec(spec)
    _fill(module, names)
    return module


def build(module: ModuleType) -> None:
    _checks.check_version(getattr(sys.modules["deepxde"], "__version__", "of unknown version"))
    name = _checks.check_plan(runtime.preview()).name
    runtime.load()
    _startup.prepare(name)
    _patches.register(name)
    backend_message(name)

    ours = sciconfig.backend
    names = {**{key: getattr(ours, key) for key in vars(ours)["__all__"]}, **_ops.adapted(name)}
    # Both exist from the start, as a later import would put them over the attributes of the same
    # name: ``jax``, ``paddle`` and ``set_default_backend``.
    _submodule(
        f"{module.__name__}.set_default_backend", {"set_default_backend": ours.set_default_backend}
    )
    folder = name.replace(".", "_")
    inner = {**names, "data_type_dict": ours.data_type_dict.copy}
    if name == "jax":
        inner["jnp"] = ours.lib.numpy
    tensor = _submodule(f"{module.__name__}.{folder}.tensor", inner)
    package = _submodule(f"{module.__name__}.{folder}", {**inner, "tensor": tensor}, True)
    extras = {"load_backend": load_backend, "backend_message": backend_message}
    _fill(module, {folder: package, **names, **extras})
