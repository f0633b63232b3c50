"""PyTorch's generators and its deterministic mode."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Control, Generators, Targets, Undo
from sciconfig._backends.torch._compat import COMPILER_CONFIG
from sciconfig._settings import environment
from sciconfig._util.imports import is_imported, when_imported
from sciconfig._util.messages import warn_once
from sciconfig.errors import UnsupportedError

_CUBLAS = "CUBLAS_WORKSPACE_CONFIG"
_CUBLAS_STARTED = f"this PyTorch has started CUDA, and reads {_CUBLAS} only once"


class TorchGenerators(Generators):
    def seed(self, seed: int | None) -> None:
        import torch

        torch.manual_seed(int.from_bytes(os.urandom(7), "little") if seed is None else seed)

    def offer(self, seed: int) -> bool:
        # It starts from a random seed of over 50 bits, and nobody types one as long.
        return self.read() >= 2**32 and super().offer(seed)

    def read(self) -> int:
        import torch

        return int(torch.initial_seed())

    def get_state(self) -> dict[str, Any]:
        import torch

        # Asking for a GPU's state would start it. Until then its state is the seed.
        gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        return {
            "cpu": torch.get_rng_state().numpy().tobytes(),
            "cuda": [state.numpy().tobytes() for state in gpus],
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        import torch

        def tensor(raw: bytes) -> Any:
            return torch.frombuffer(bytearray(raw), dtype=torch.uint8)

        if state["cuda"] and len(state["cuda"]) != torch.cuda.device_count():
            raise UnsupportedError(
                f"holds the generators of {len(state['cuda'])} GPUs, and PyTorch sees "
                f"{torch.cuda.device_count()}. Resume with as many GPUs."
            )
        torch.set_rng_state(tensor(state["cpu"]))
        if state["cuda"]:
            torch.cuda.init()  # A seed that is still queued would run after a queued state.
            torch.cuda.set_rng_state_all([tensor(raw) for raw in state["cuda"]])
        else:
            torch.cuda.manual_seed_all(torch.initial_seed())

    def unsaved(self) -> list[str]:
        import torch

        return ["the generator of Apple's GPU"] if torch.backends.mps.is_available() else []


def _tell_the_compiler() -> None:
    import torch

    mode = torch.get_deterministic_debug_mode()
    if hasattr(sys.modules[COMPILER_CONFIG], "deterministic"):
        sys.modules[COMPILER_CONFIG].deterministic = mode > 0  # type: ignore[attr-defined]


def _is_cublas_settled() -> bool:
    """Before 2.13, cuBLAS repeats only with a workspace setting that PyTorch reads once."""
    import torch

    is_needed = torch.__version__ < "2.13" and not torch.version.hip
    is_set = os.environ.get(_CUBLAS) in (":4096:8", ":16:8")
    return is_needed and not is_set and bool(torch.cuda.is_initialized())


class Deterministic(Control):
    #: The strictness that we asked for, as opposed to the program.
    _mode = 0
    _was_benchmarking = False
    #: Whether the variable is ours, and was written after it could count.
    _came_late = False

    def variables(self, value: str, targets: Targets) -> Mapping[str, str | None]:
        is_needed = value != "off" and not environment.inherited(_CUBLAS)
        return {_CUBLAS: ":4096:8"} if is_needed else {}

    def too_late(self, value: str | None) -> str | None:
        is_late = value == "strict" and (self._came_late or _is_cublas_settled())
        return _CUBLAS_STARTED if is_late else None

    def probe(self, value: str, targets: Targets) -> None:
        """What a seed implies still holds for all but cuBLAS, so it is not refused."""
        if value == "implied" and _is_cublas_settled():
            self._came_late = True
            warn_once(
                _CUBLAS,
                f"Matrix products on the GPU may not repeat: {_CUBLAS_STARTED}. Set the seed at "
                f"the top of the program, or run with {_CUBLAS}=:4096:8.",
            )

    def apply(self, value: str, targets: Targets) -> None:
        import torch

        is_on = value != "off"
        # A seed must not weaken a strict mode that the program turned on itself.
        is_theirs = self._mode != 2 and torch.get_deterministic_debug_mode() == 2
        mode = {"off": 0, "implied": 2 if is_theirs else 1, "strict": 2}[value]
        # Benchmarking picks kernels by their timing. It comes back when the mode goes off.
        self._was_benchmarking |= torch.backends.cudnn.benchmark
        benchmark = self._was_benchmarking and not is_on
        self._was_benchmarking &= is_on
        # Filling empty() with NaN costs a pass over every buffer, and changes no right answer.
        self._write(mode, is_on, benchmark, not is_on)
        self._mode = 0 if value == "implied" else mode

    def _write(self, mode: int, cudnn: bool, benchmark: bool, fill: bool) -> None:
        import torch

        # use_deterministic_algorithms does the same, but spends two seconds importing the compiler.
        torch.set_deterministic_debug_mode(mode)
        if is_imported(COMPILER_CONFIG):
            _tell_the_compiler()
        else:
            when_imported(COMPILER_CONFIG, "deterministic", _tell_the_compiler)
        torch.backends.cudnn.deterministic = cudnn
        torch.backends.cudnn.benchmark = benchmark
        if hasattr(torch.utils, "deterministic"):
            torch.utils.deterministic.fill_uninitialized_memory = fill

    def read(self) -> bool:
        import torch

        return bool(torch.are_deterministic_algorithms_enabled())

    def snapshot(self) -> Undo:
        import torch

        cudnn, ours = torch.backends.cudnn, (self._mode, self._was_benchmarking)
        fill = getattr(
            getattr(torch.utils, "deterministic", None), "fill_uninitialized_memory", True
        )
        state = (torch.get_deterministic_debug_mode(), cudnn.deterministic, cudnn.benchmark, fill)

        def restore() -> None:
            self._write(*state)
            self._mode, self._was_benchmarking = ours

        return restore
