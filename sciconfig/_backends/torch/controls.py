"""How settings reach PyTorch."""

from __future__ import annotations

import os
import sys
from typing import Any

from sciconfig._backends.contract.settings import Control, Controls, Targets, Undo
from sciconfig._backends.shared.controls import AtStart, Blas, Mask, count, together
from sciconfig._backends.torch import placement
from sciconfig._backends.torch.precision import Float, Tf32
from sciconfig._backends.torch.seeding import Deterministic, TorchGenerators
from sciconfig._hardware.masks import Selection
from sciconfig._hardware.memory import Caps
from sciconfig.errors import TooLateError, UnsupportedError


def _started() -> str | None:
    cuda = sys.modules.get("torch.cuda")
    return "PyTorch has already started CUDA" if cuda and cuda.is_initialized() else None


def _is_gpu_build() -> bool:
    import torch

    return bool(torch.backends.cuda.is_built())


class Devices(Mask):
    def apply(self, value: Selection, targets: Targets) -> None:
        placement.device = "cuda:0" if value.ids and _is_gpu_build() else None

    def snapshot(self) -> Undo:
        device = placement.device
        return lambda: setattr(placement, "device", device)


class Memory(AtStart):
    """The cap is set as CUDA starts, since setting it sooner would start CUDA."""

    _fractions: tuple[float | None, ...] = ()

    def check(self, value: Caps, targets: Targets) -> None:
        value.fractions()

    def apply(self, value: Caps, targets: Targets) -> None:
        import torch

        self._fractions = tuple(value.fractions())
        if self._fractions and _is_gpu_build():
            getattr(torch.cuda, "_lazy_call", lambda call: call())(self._cap)

    def _cap(self) -> None:
        import torch

        for index, fraction in enumerate(self._fractions):
            if fraction is not None:
                torch.cuda.set_per_process_memory_fraction(float(fraction), index)

    def read(self) -> list[float] | None:
        import torch

        getter = getattr(torch.cuda, "get_per_process_memory_fraction", None)
        if getter is None or not torch.cuda.is_initialized():
            return None
        return [getter(index) for index in range(torch.cuda.device_count())]

    def snapshot(self) -> Undo:
        fractions = self._fractions
        return lambda: setattr(self, "_fractions", fractions)


class IntraOp(Blas):
    def apply(self, value: int, targets: Targets) -> None:
        import torch

        super().apply(value, targets)
        torch.set_num_threads(count(value))

    def read(self) -> int:
        import torch

        return int(torch.get_num_threads())

    def snapshot(self) -> Undo:
        import torch

        threads = self.read()
        return together(super().snapshot(), lambda: torch.set_num_threads(threads))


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

        return torch.device(super().device(kind, index))


CONTROLS = TorchControls(
    {
        "devices": Devices(_started),
        "gpu_memory": Memory(_started),
        "intra_op_threads": IntraOp(),
        "inter_op_threads": InterOp(),
        "default_float": Float(),
        "tf32": Tf32(),
        "torch_compile": Compile(),
        "deterministic": Deterministic(),
    },
    TorchGenerators(),
)
