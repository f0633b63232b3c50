"""How settings reach JAX, which reads most of them from variables at its first op."""

from __future__ import annotations

import os
import pkgutil
import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

from sciconfig._backends.contract.settings import Control, Controls, Generators, Targets, Undo
from sciconfig._backends.jax import _compat
from sciconfig._backends.jax.compile_cache import CompileCache
from sciconfig._backends.jax.precision import FLOAT, Tf32
from sciconfig._backends.shared.controls import (
    AtStart,
    Blas,
    Mask,
    index_after_own,
    number_in,
    one_for_all,
    together,
)
from sciconfig._backends.shared.nans import CheckNans
from sciconfig._hardware.masks import Selection
from sciconfig._hardware.memory import Caps
from sciconfig._settings import environment
from sciconfig._util.messages import log
from sciconfig.errors import UnsupportedError

# Every release reads the first of these two names, and only later ones the second.
_FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
_NEWER_FRACTION = "XLA_CLIENT_MEM_FRACTION"
_VISIBLE_GPUS = ("jax_cuda_visible_devices", "jax_rocm_visible_devices")
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_ALLOCATOR = "XLA_PYTHON_CLIENT_ALLOCATOR"
_THREADS = "PJRT_NPROC"
_DETERMINISTIC = "--xla_gpu_deterministic_ops"


def _started() -> str | None:
    return "JAX has already started its runtime" if _compat.runtime_started() else None


def _plugin_vendors() -> list[str]:
    folders = [os.path.join(folder, "jax_plugins") for folder in sys.path]
    names = " ".join(plugin.name for plugin in pkgutil.iter_modules(folders))
    return [vendor for word, vendor in (("cuda", "NVIDIA"), ("rocm", "AMD")) if word in names]


class Devices(Mask):
    """Also names the platform for "cpu", since no mask hides a TPU. "auto" leaves that alone."""

    picks_own_gpu = True
    #: The one GPU that JAX was told to take, which it then numbers 0.
    own_gpu: int | None = None

    def vendors(self) -> Collection[str]:
        return _plugin_vendors()

    def variables(self, value: Selection, targets: Targets) -> Mapping[str, str | None]:
        platforms = {} if value.ids or value.is_optional else {"JAX_PLATFORMS": "cpu"}
        return {**super().variables(value, targets), **platforms}

    def check(self, value: Selection, targets: Targets) -> None:
        super().check(value, targets)
        platforms = environment.inherited("JAX_PLATFORMS")
        if (
            value.ids
            and not value.is_optional
            and not re.search("cuda|rocm|gpu", platforms or "gpu")
        ):
            raise UnsupportedError(
                f"cannot be applied: JAX_PLATFORMS={platforms} hides it. Unset that."
            )

    def too_late(self, value: Selection | None) -> str | None:
        needs_pick = _started() and value and value.among and _picked() == "all"
        return _started() if needs_pick else super().too_late(value)

    def apply(self, value: Selection, targets: Targets) -> None:
        import jax

        self.probe(value, targets)
        if not (value.ids or value.is_optional):
            jax.config.update("jax_platforms", "cpu")
        elif jax.config.jax_platforms == "cpu" and not _started():
            jax.config.update("jax_platforms", environment.inherited("JAX_PLATFORMS"))
        if self.own_gpu is not None or _picked() == "all":  # Or the program has picked its own.
            self._pick(value.position if value.among else None)

    def _pick(self, gpu: int | None) -> None:
        import jax

        if gpu != self.own_gpu:
            self.own_gpu = gpu
            for option in _VISIBLE_GPUS:
                jax.config.update(option, "all" if gpu is None else str(gpu))

    def _going_back_to(self, platforms: str | None) -> Undo:
        import jax

        gpu = self.own_gpu
        return together(
            lambda: jax.config.update("jax_platforms", platforms), lambda: self._pick(gpu)
        )

    def snapshot(self) -> Undo:
        import jax

        return self._going_back_to(jax.config.jax_platforms)

    def as_if_unset(self) -> Undo:
        return self._going_back_to(environment.inherited("JAX_PLATFORMS"))


def _picked() -> str:
    import jax

    return str(jax.config.read(_VISIBLE_GPUS[0]))


class Memory(AtStart):
    def check(self, value: Caps, targets: Targets) -> None:
        if (environment.inherited(_ALLOCATOR) or "").lower() == "platform":
            raise UnsupportedError(
                f"cannot be applied: {_ALLOCATOR}=platform has no cap. Unset it."
            )
        self.variables(value, targets)

    def variables(self, value: Caps, targets: Targets) -> Mapping[str, str | None]:
        fraction = value.fraction or one_for_all(value.fractions(), "JAX", "fraction")
        # With both names set, JAX only logs an error, and the run lands on the CPU.
        return {} if fraction is None else {_FRACTION: repr(fraction), _NEWER_FRACTION: None}

    def read(self) -> float | None:
        try:
            return float(os.environ.get(_FRACTION) or os.environ.get(_NEWER_FRACTION, ""))
        except ValueError:
            return None


class Preallocate(AtStart):
    user_variables = (_PREALLOCATE, _FRACTION, _NEWER_FRACTION)

    def variables(self, value: bool, targets: Targets) -> Mapping[str, str | None]:
        return {_PREALLOCATE: str(value).lower()}

    def read(self) -> bool:
        return os.environ.get(_PREALLOCATE) not in ("false", "False", "0")


class Threads(Blas):
    names = (*Blas.names, _THREADS)

    def too_late(self, value: int | None) -> str | None:
        return None if value == self.read() else _started()

    def read(self) -> int:
        return number_in(_THREADS) or 0


class Xla(Control):
    def check(self, value: bool, targets: Targets) -> None:
        if not value:
            raise UnsupportedError("is not supported: JAX always uses XLA. Choices: true.")

    def read(self) -> bool:
        import jax

        return not jax.config.jax_disable_jit


class Deterministic(Control):
    """A flag for the GPU compiler. On a CPU, JAX has no other mode."""

    def check(self, value: str, targets: Targets) -> None:
        self.variables(value, targets)

    def variables(self, value: str, targets: Targets) -> Mapping[str, str | None]:
        flags = (environment.inherited("XLA_FLAGS") or "").strip()
        if flags and not flags.startswith("-"):  # XLA takes that for the name of a file of flags.
            try:
                with open(flags, encoding="utf-8") as file:
                    flags = " ".join(file.read().split())
            except (OSError, ValueError):
                raise UnsupportedError(
                    f"cannot be applied: XLA_FLAGS={flags!r} is neither flags nor a readable file. "
                    "Begin each flag with --."
                ) from None
        theirs = re.sub(rf"{_DETERMINISTIC}\S*\s*", "", flags)
        if value == "off":
            return {} if theirs == flags else {"XLA_FLAGS": theirs}
        # Ours goes first, since XLA stops at the first word that has no dash.
        return {"XLA_FLAGS": f"{_DETERMINISTIC}=true {theirs}".strip()}

    def too_late(self, value: str | None) -> str | None:
        import jax

        is_change = (value not in (None, "off")) != self.read()
        is_on_gpu = _started() is not None and jax.default_backend() != "cpu"
        return "JAX has already started its GPU runtime" if is_change and is_on_gpu else None

    def apply(self, value: str, targets: Targets) -> None:
        from sciconfig._backends.jax import patches

        if value != "off":
            patches.sort_scatters(self.read)

    def read(self) -> bool:
        flags = os.environ.get("XLA_FLAGS", "").split()
        return any(flag in flags for flag in (_DETERMINISTIC, f"{_DETERMINISTIC}=true"))

    def snapshot(self) -> Undo:
        return lambda: None


class Keys(Generators):
    """JAX has no global generator. Keys are made late, since one starts the runtime."""

    def key(self, seed: int, index: int) -> Any:
        import jax
        import numpy as np

        # As uint32, a seed gives the same key with and without 64-bit mode.
        return jax.random.fold_in(jax.random.key(np.uint32(seed)), index)


class JaxControls(Controls):
    def prepare(self) -> None:
        log.info("XLA is on: JAX always uses it")

    def supports_gpu(self) -> bool:
        return bool(_plugin_vendors())

    def xla(self, requested: bool | None, engine: str | None) -> bool:
        return True

    def device(self, kind: str, index: int) -> Any:
        import jax

        if kind == "cpu":
            return jax.devices("cpu")[0]
        return jax.local_devices(backend="gpu")[index_after_own(_DEVICES.own_gpu, index)]


_DEVICES = Devices(_started)
CONTROLS = JaxControls(
    {
        "devices": _DEVICES,
        "gpu_memory": Memory(_started),
        "gpu_preallocate": Preallocate(_started),
        "intra_op_threads": Threads(),
        "default_float": FLOAT,
        "tf32": Tf32(),
        "xla_jit": Xla(),
        "compile_cache": CompileCache(),
        "check_nans": CheckNans(__package__),
        "deterministic": Deterministic(),
    },
    Keys(),
)
