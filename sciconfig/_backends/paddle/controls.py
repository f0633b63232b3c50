"""How settings reach Paddle, which starts its devices when it is imported."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from sciconfig._backends.contract.settings import Controls, Targets, Undo
from sciconfig._backends.paddle import _compat
from sciconfig._backends.paddle.precision import FLOAT, Tf32
from sciconfig._backends.paddle.seeding import Deterministic, PaddleGenerators
from sciconfig._backends.shared.controls import (
    AtStart,
    Mask,
    OpenMp,
    libraries,
    number_in,
    one_for_all,
)
from sciconfig._backends.shared.nans import CheckNans
from sciconfig._hardware.masks import Selection
from sciconfig._hardware.memory import Caps
from sciconfig._util.imports import is_imported

# FLAGS_fraction_of_gpu_memory_to_use is a chunk size, not a cap.
_LIMIT = "FLAGS_gpu_memory_limit_mb"
_STRATEGY = "FLAGS_allocator_strategy"
#: By this Paddle's own launcher gives each rank its GPU.
_PICKED = "FLAGS_selected_gpus"


def _started() -> str | None:
    return "Paddle started its devices when it was imported" if is_imported("paddle") else None


def _flag(name: str) -> Any:
    import paddle

    return paddle.get_flags(name)[name]


class Devices(Mask):
    picks_own_gpu = True

    def vendors(self) -> Collection[str]:
        import paddle

        if not paddle.is_compiled_with_cuda():
            return []
        return ["AMD" if paddle.is_compiled_with_rocm() else "NVIDIA"]

    def own_index(self, value: Selection) -> int:
        picked = number_in(_PICKED)
        return value.position if picked is None else picked

    def apply(self, value: Selection, targets: Targets) -> None:
        import paddle

        self.probe(value, targets)
        if value.among and paddle.get_device() == "gpu:0":  # Or another has been picked.
            paddle.set_device(f"gpu:{self.own_index(value)}")

    def snapshot(self) -> Undo:
        import paddle

        device = paddle.get_device()
        return lambda: None if paddle.get_device() == device else paddle.set_device(device)


class Memory(AtStart):
    def check(self, value: Caps, targets: Targets) -> None:
        self.variables(value, targets)

    def variables(self, value: Caps, targets: Targets) -> Mapping[str, str | None]:
        size = one_for_all(value.mebibytes(), "Paddle", "size")
        return {} if size is None else {_LIMIT: str(size)}

    def read(self) -> int | None:
        return int(_flag(_LIMIT)) or None


class Preallocate(AtStart):
    def variables(self, value: bool, targets: Targets) -> Mapping[str, str | None]:
        return {_STRATEGY: "naive_best_fit" if value else "auto_growth"}

    def too_late(self, value: bool | None) -> str | None:
        return None if value == self.read() else _started()

    def read(self) -> bool:
        return bool(_flag(_STRATEGY) == "naive_best_fit")


class Threads(OpenMp):
    framework = "paddle"
    # Paddle's import prints a complaint about any OMP_NUM_THREADS but 1.
    names = tuple(name for name in OpenMp.names if name != "OMP_NUM_THREADS")

    def hold(self, threads: int) -> None:
        _compat.core().set_num_threads(threads)

    def read(self) -> int | None:
        own = [pool.num_threads for pool in libraries("openmp") if "paddle" in pool.filepath]
        return int(own[0]) if own else super().read()


class PaddleControls(Controls):
    def import_framework(self, name: str) -> None:
        # The import takes over the root logger, which would make every library talk.
        root = logging.getLogger()
        level, handlers = root.level, list(root.handlers)
        warnings.filterwarnings("ignore", "No ccache found", module="paddle")
        try:
            super().import_framework(name)
        finally:
            root.setLevel(level)
            root.handlers[:] = handlers

    def starts_at_import(self) -> bool:
        return True

    def supports_gpu(self) -> bool:
        import paddle

        return bool(paddle.is_compiled_with_cuda())

    def device(self, kind: str, index: int) -> Any:
        import paddle

        if kind == "cpu":
            return paddle.CPUPlace()
        # Paddle may end the process rather than raise.
        if not self.supports_gpu() or index >= paddle.device.cuda.device_count():
            raise ValueError("Paddle sees no such GPU")
        return paddle.CUDAPlace(index)


CONTROLS = PaddleControls(
    {
        "devices": Devices(_started),
        "gpu_memory": Memory(_started),
        "gpu_preallocate": Preallocate(_started),
        "intra_op_threads": Threads(),
        "default_float": FLOAT,
        "tf32": Tf32(),
        "check_nans": CheckNans(__package__),
        "deterministic": Deterministic(),
    },
    PaddleGenerators(),
)
