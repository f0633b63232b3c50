"""How settings reach TensorFlow. TensorFlow 1 shares most of this."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from sciconfig._backends.contract.settings import Control, Controls, Targets, Undo
from sciconfig._backends.shared.controls import (
    AtStart,
    Blas,
    Mask,
    index_after_own,
    number_in,
    together,
)
from sciconfig._backends.shared.nans import CheckNans
from sciconfig._backends.tensorflow import _compat
from sciconfig._backends.tensorflow.precision import Float, Tf32
from sciconfig._backends.tensorflow.seeding import (
    Deterministic,
    TensorFlowGenerators,
)
from sciconfig._hardware import masks
from sciconfig._hardware.masks import Selection
from sciconfig._hardware.memory import Caps
from sciconfig._util.messages import log
from sciconfig.errors import UnsupportedError

# The variable, since the API refuses growth beside a cap.
_GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"


def _started() -> str | None:
    is_started = _compat.runtime_started()
    return "TensorFlow has already started its runtime" if is_started else None


def _is_gpu_build() -> bool:
    import tensorflow as tf

    return bool(tf.test.is_built_with_gpu_support())


def gpus() -> list[Any]:
    """This reads the driver's mask for good, though it does not start the runtime."""
    import tensorflow as tf

    return list(tf.config.list_physical_devices("GPU"))


def _has_apple_gpu() -> bool:
    import tensorflow as tf

    return sys.platform == "darwin" and bool(tf.config.get_visible_devices("GPU"))


class Devices(Mask):
    picks_own_gpu = True
    #: The one GPU that TensorFlow was told to take, which it then numbers 0.
    own_gpu: int | None = None
    _has_hidden = False

    def vendors(self) -> Collection[str]:
        import tensorflow as tf

        return ["AMD" if tf.test.is_built_with_rocm() else "NVIDIA"] if _is_gpu_build() else []

    def _must_hide(self, value: Selection | None) -> bool:
        """Whether TensorFlow sees a GPU that no mask hides, and that this process must not use."""
        import tensorflow as tf

        if value is not None and value.among:  # Unless the program has picked its own.
            return len(tf.config.get_visible_devices("GPU")) > 1
        return value is not None and not (value.ids or value.is_optional) and _has_apple_gpu()

    def too_late(self, value: Selection | None) -> str | None:
        return _started() if _started() and self._must_hide(value) else super().too_late(value)

    def apply(self, value: Selection, targets: Targets) -> None:
        import tensorflow as tf

        self.probe(value, targets)
        if self._must_hide(value):
            self.own_gpu, self._has_hidden = value.position if value.among else None, True
            tf.config.set_visible_devices([gpus()[value.position]] if value.among else [], "GPU")

    def snapshot(self) -> Undo:
        import tensorflow as tf

        had_hidden = self._has_hidden

        def restore() -> None:
            if self._has_hidden and not had_hidden and not _started():
                tf.config.set_visible_devices(gpus(), "GPU")
                self.own_gpu, self._has_hidden = None, False

        return restore


class Memory(AtStart):
    starts_devices = True

    def check(self, value: Caps, targets: Targets) -> None:
        value.mebibytes()

    def apply(self, value: Caps, targets: Targets) -> None:
        if value.totals:
            self._limit([*[None] * value.first, *value.mebibytes()])

    def _limit(self, sizes: list[int | None]) -> None:
        import tensorflow as tf

        for gpu, size, held in zip(gpus(), sizes, self.read() or ()):
            if size != held:
                limits = size and [tf.config.LogicalDeviceConfiguration(memory_limit=size)]
                tf.config.set_logical_device_configuration(gpu, limits or [])

    def read(self) -> list[int | None] | None:
        import tensorflow as tf

        limits = map(tf.config.get_logical_device_configuration, gpus())
        return [limit[0].memory_limit if limit else None for limit in limits] or None

    def snapshot(self) -> Undo:
        sizes = self.read() or []
        return lambda: self._limit(sizes)


class Preallocate(AtStart):
    user_variables = (_GROWTH,)

    def variables(self, value: bool, targets: Targets) -> Mapping[str, str | None]:
        return {_GROWTH: str(not value).lower()}

    def read(self) -> bool:
        import tensorflow as tf

        if os.environ.get(_GROWTH) in ("true", "false"):
            return os.environ[_GROWTH] == "false"
        return not any(map(tf.config.experimental.get_memory_growth, gpus()))


class Pool(Control):
    """One thread pool. The API reaches eager mode, and the variable reaches every Session."""

    def __init__(self, kind: str) -> None:
        self._option = f"{kind}_op_parallelism_threads"
        self._variable = f"TF_NUM_{kind.upper()}OP_THREADS"
        self._blas = Blas() if kind == "intra" else Control()

    def variables(self, value: int, targets: Targets) -> Mapping[str, str | None]:
        return {
            **self._blas.variables(value, targets),
            self._variable: str(value) if value else None,
        }

    def too_late(self, value: int | None) -> str | None:
        # After the first Session, TensorFlow 1 takes a new count and ignores it.
        # Before that, reading the count would list the GPUs, ahead of a mask in the same call.
        return _started() if _started() and value != self.read() else None

    def _held(self) -> int:
        import tensorflow as tf

        return int(getattr(tf.config.threading, f"get_{self._option}")())

    def _hold(self, value: int) -> None:
        import tensorflow as tf

        if not _started():
            getattr(tf.config.threading, f"set_{self._option}")(value)

    def apply(self, value: int, targets: Targets) -> None:
        self._blas.apply(value, targets)
        self._hold(value)

    def read(self) -> int:
        return self._held() or number_in(self._variable) or 0

    def snapshot(self) -> Undo:
        held = self._held()
        return together(self._blas.snapshot(), lambda: self._hold(held))

    def as_if_unset(self) -> Undo:
        return together(self._blas.as_if_unset(), lambda: self._hold(0))


class Xla(Control):
    """``jit`` is handed this value, and compiles with it."""

    def probe(self, value: bool, targets: Targets) -> None:
        gpus = targets.get("devices")
        is_on_cpu = gpus is not None and not (gpus.ids or gpus.is_optional)
        if value and not is_on_cpu and _has_apple_gpu():
            raise UnsupportedError(
                "is not supported: there is no XLA for Apple's GPU. Choices: false, or true with "
                "devices = 'cpu'."
            )


@cache
def _xla_by_default() -> bool:
    # A GPU that a plugin brings, as Apple's does, has no XLA.
    has_xla = bool(gpus()) and _is_gpu_build() and sys.platform != "darwin"
    if has_xla:
        log.info("XLA is on, since TensorFlow has a GPU")
    return has_xla


class TensorFlowControls(Controls):
    def supports_gpu(self) -> bool:
        return _is_gpu_build()

    def xla(self, requested: bool | None, engine: str | None) -> bool | None:
        if requested is None:
            return engine != "horovod" and _xla_by_default()
        # jit_compile=False would also turn off auto-clustering.
        return requested or None

    def cautions(self) -> list[str]:
        if not (_compat.is_deterministic() and _is_gpu_build() and masks.gpu_shows()):
            return []
        return [
            "TensorFlow's deterministic ops are on, and some sparse ops then fail on a GPU. To do "
            "without them, call set_deterministic(False) and unset TF_DETERMINISTIC_OPS."
        ]

    def device(self, kind: str, index: int) -> Any:
        import tensorflow as tf

        name, index = (
            ("CPU", 0) if kind == "cpu" else ("GPU", index_after_own(_DEVICES.own_gpu, index))
        )
        return tf.DeviceSpec(device_type=name, device_index=index)


_DEVICES = Devices(_started)
CONTROLS = TensorFlowControls(
    {
        "devices": _DEVICES,
        "gpu_memory": Memory(_started),
        "gpu_preallocate": Preallocate(_started),
        "intra_op_threads": Pool("intra"),
        "inter_op_threads": Pool("inter"),
        "default_float": Float(has_policies=True),
        "tf32": Tf32(),
        "xla_jit": Xla(),
        "check_nans": CheckNans(__package__),
        "deterministic": Deterministic(),
    },
    TensorFlowGenerators(),
)
