"""How settings reach JAX, which reads most of them from variables at its first op."""

from __future__ import annotations

import os
import pkgutil
import re
import sys
from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Control, Controls, Generators, Targets, Undo
from sciconfig._backends.jax.precision import Float, Tf32
from sciconfig._backends.shared.controls import AtStart, Blas, Mask, number_in, one_for_all
from sciconfig._hardware.masks import Selection
from sciconfig._hardware.memory import Caps
from sciconfig._settings import environment
from sciconfig._util.messages import log
from sciconfig.errors import UnsupportedError

_FRACTION = "XLA_CLIENT_MEM_FRACTION"
_OLD_FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_ALLOCATOR = "XLA_PYTHON_CLIENT_ALLOCATOR"
_THREADS = "PJRT_NPROC"
_DETERMINISTIC = "--xla_gpu_deterministic_ops"


def _started() -> str | None:
    bridge = sys.modules.get("jax._src.xla_bridge")  # Private, and the only way to ask.
    is_started = getattr(bridge, "backends_are_initialized", lambda: False)()
    return "JAX has already started its runtime" if is_started else None


class Devices(Mask):
    """Also names the platform for the CPU, where a GPU plugin with no card would complain."""

    def variables(self, value: Selection, targets: Targets) -> Mapping[str, str | None]:
        platforms = {} if value.ids else {"JAX_PLATFORMS": "cpu"}
        return {**super().variables(value, targets), **platforms}

    def check(self, value: Selection, targets: Targets) -> None:
        is_needed = value.ids and not value.is_optional
        if is_needed and environment.inherited("JAX_PLATFORMS") == "cpu":
            raise UnsupportedError("cannot be applied: JAX_PLATFORMS=cpu hides it. Unset that.")

    def apply(self, value: Selection, targets: Targets) -> None:
        import jax

        if not value.ids:
            jax.config.update("jax_platforms", "cpu")
        elif jax.config.jax_platforms == "cpu" and not _started():
            jax.config.update("jax_platforms", environment.inherited("JAX_PLATFORMS"))

    def snapshot(self) -> Undo:
        import jax

        platforms = jax.config.jax_platforms
        return lambda: jax.config.update("jax_platforms", platforms)

    def as_if_unset(self) -> Undo:
        import jax

        return lambda: jax.config.update("jax_platforms", environment.inherited("JAX_PLATFORMS"))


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
        return {} if fraction is None else {_FRACTION: repr(fraction), _OLD_FRACTION: None}

    def read(self) -> float | None:
        try:
            return float(os.environ.get(_FRACTION) or os.environ.get(_OLD_FRACTION, ""))
        except ValueError:
            return None


class Preallocate(AtStart):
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
        folders = [os.path.join(folder, "jax_plugins") for folder in sys.path]
        return any(re.search("cuda|rocm", plugin.name) for plugin in pkgutil.iter_modules(folders))

    def xla(self, requested: bool | None, engine: str | None) -> bool:
        return True

    def device(self, kind: str, index: int) -> Any:
        import jax

        return jax.devices("cpu")[0] if kind == "cpu" else jax.devices("gpu")[index]


CONTROLS = JaxControls(
    {
        "devices": Devices(_started),
        "gpu_memory": Memory(_started),
        "gpu_preallocate": Preallocate(_started),
        "intra_op_threads": Threads(),
        "default_float": Float(),
        "tf32": Tf32(),
        "xla_jit": Xla(),
        "deterministic": Deterministic(),
    },
    Keys(),
)
