"""How settings reach PyTorch."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from typing import Any

from sciconfig._backends.contract.settings import Control, Controls, Targets, Undo
from sciconfig._backends.shared.controls import AtStart, Mask, OpenMp, count
from sciconfig._backends.shared.nans import CheckNans
from sciconfig._backends.torch import _compat, default_device
from sciconfig._backends.torch.compile_cache import CompileCache
from sciconfig._backends.torch.precision import FLOAT, Tf32
from sciconfig._backends.torch.seeding import Deterministic, TorchGenerators
from sciconfig._hardware.masks import APPLE_GPU, Selection
from sciconfig._hardware.memory import Caps
from sciconfig.errors import TooLateError, UnsupportedError


def _started() -> str | None:
    cuda = sys.modules.get("torch.cuda")
    return "PyTorch has already started CUDA" if cuda and cuda.is_initialized() else None


def _is_gpu_build() -> bool:
    import torch

    return bool(torch.backends.cuda.is_built())


class Devices(Mask):
    picks_own_gpu = True

    def vendors(self) -> Collection[str]:
        import torch

        return ["AMD" if torch.version.hip else "NVIDIA"] if _is_gpu_build() else []

    def check(self, value: Selection, targets: Targets) -> None:
        if value == APPLE_GPU and targets.get("default_float") == "float64":
            raise UnsupportedError(
                "cannot be used with default_float = 'float64': Apple's GPU (mps) has no float64. "
                "Use float32 there, or devices = 'cpu'."
            )

    def probe(self, value: Selection, targets: Targets) -> None:
        import torch

        super().probe(value, targets)
        if value != APPLE_GPU:
            return
        if not torch.backends.mps.is_available():
            raise UnsupportedError(
                "cannot be applied: PyTorch finds no Apple GPU (mps), which needs a Mac with "
                "macOS 12.3 or later. Write 'cpu' or 'auto'."
            )
        if torch.get_default_dtype() == torch.float64:
            self.check(value, {"default_float": "float64", **targets})

    def apply(self, value: Selection, targets: Targets) -> None:
        import torch

        self.probe(value, targets)
        # PyTorch 2.1 keeps its first count of the GPUs, whatever the mask then becomes.
        getattr(torch.cuda.device_count, "cache_clear", lambda: None)()
        if value == APPLE_GPU:
            default_device.choose(default_device.DeviceChoice("mps"))
        elif value.ids and self.can_use(value):
            default_device.choose(
                default_device.DeviceChoice(f"cuda:{value.position}", value.is_optional)
            )
            if value.among and not torch.cuda.is_initialized():
                _compat.call_as_cuda_starts(default_device.make_current)
        else:
            default_device.choose(None)

    def read(self) -> str | None:
        return (
            "mps" if default_device.chosen == default_device.DeviceChoice("mps") else super().read()
        )

    def snapshot(self) -> Undo:
        chosen = default_device.chosen
        return lambda: default_device.choose(chosen)


class Memory(AtStart):
    """The cap is set as CUDA starts, since setting it sooner would start CUDA."""

    _fractions: tuple[float | None, ...] = ()

    def check(self, value: Caps, targets: Targets) -> None:
        value.fractions()

    def apply(self, value: Caps, targets: Targets) -> None:
        self._fractions = (*[None] * value.first, *value.fractions())
        if self._fractions and _is_gpu_build():
            _compat.call_as_cuda_starts(self._cap)

    def _cap(self) -> None:
        import torch

        current = torch.cuda.current_device()
        for index, fraction in enumerate(self._fractions):
            if fraction is not None:
                torch.cuda.set_per_process_memory_fraction(float(fraction), index)
        if torch.cuda.current_device() != current:  # Some versions leave the capped GPU current.
            torch.cuda.set_device(current)

    def read(self) -> list[float] | None:
        import torch

        getter = getattr(torch.cuda, "get_per_process_memory_fraction", None)
        if getter is None or not torch.cuda.is_initialized():
            return None
        return [getter(index) for index in range(torch.cuda.device_count())]

    def snapshot(self) -> Undo:
        fractions = self._fractions
        return lambda: setattr(self, "_fractions", fractions)


class IntraOp(OpenMp):
    framework = "torch"

    def hold(self, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)

    def read(self) -> int:
        import torch

        return int(torch.get_num_threads())


class InterOp(Control):
    """PyTorch takes this count once, and a second call raises even for the same value."""

    _REASON = "PyTorch has already sized its inter-op pool"
    _is_sized = False
    is_final = True

    def too_late(self, value: int | None) -> str | None:
        return self._REASON if self._is_sized and count(value or 0) != self.read() else None

    def apply(self, value: int, targets: Targets) -> None:
        import torch

        if self.read() == count(value) or (value == 0 and not self._is_sized):
            return
        try:
            torch.set_num_interop_threads(count(value))
        except RuntimeError:
            raise TooLateError(
                f"cannot be applied: {self._REASON}. Set it at the top of the program, or run "
                f"with SCICONFIG_INTER_OP_THREADS={value}."
            ) from None
        self._is_sized = True

    def read(self) -> int:
        import torch

        return int(torch.get_num_interop_threads())

    def snapshot(self) -> Undo:
        return lambda: None


class Compile(Control):
    """``jit`` is handed this value, and compiles with it."""

    _is_on = False

    def check(self, value: bool, targets: Targets) -> None:
        import shutil

        # PyTorch's own choice. It would find out only at the first call, deep in a traceback.
        usual = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
        compiler = os.environ.get("CXX") or usual
        if value and shutil.which(compiler) is None:
            raise UnsupportedError(
                f"cannot be applied: PyTorch needs a C++ compiler, and {compiler!r} was not "
                "found. Install one, or name yours in the variable CXX."
            )

    def apply(self, value: bool, targets: Targets) -> None:
        self._is_on = value

    def read(self) -> bool:
        return self._is_on


class TorchControls(Controls):
    def supports_gpu(self) -> bool:
        return _is_gpu_build()

    def device(self, kind: str, index: int) -> Any:
        import torch

        return torch.device(kind if kind == "mps" else super().device(kind, index))


CONTROLS = TorchControls(
    {
        "devices": Devices(_started),
        "gpu_memory": Memory(_started),
        "intra_op_threads": IntraOp(),
        "inter_op_threads": InterOp(),
        "default_float": FLOAT,
        "tf32": Tf32(),
        "torch_compile": Compile(),
        "compile_cache": CompileCache(),
        "check_nans": CheckNans(__package__),
        "deterministic": Deterministic(),
    },
    TorchGenerators(),
)
