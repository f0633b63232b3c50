"""The default float and TF32 on PyTorch."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._backends.shared.floats import SharedFloat
from sciconfig.errors import UnsupportedError


class _Float(SharedFloat):
    switch = "torch.set_default_dtype"

    def probe(self, value: str, targets: Targets) -> None:
        import torch

        needs_newer = value in ("float16", "mixed") and not torch.backends.cuda.is_built()
        if needs_newer and torch.__version__ < "2.2":  # It compares as a version, not as text.
            raise UnsupportedError(
                f"is not supported: PyTorch {torch.__version__} cannot compute in float16 on a "
                "CPU. Upgrade it. Choices: bfloat16, float32, float64."
            )

    def held(self) -> str:
        return str(sys.modules["torch"].get_default_dtype())[len("torch.") :]

    def hold(self, value: str) -> None:
        import torch

        # Mixed precision stores float32. It is ``jit`` that opens the autocast region.
        torch.set_default_dtype(getattr(torch, "float32" if value == "mixed" else value))

    def read(self) -> str:
        return "mixed" if self.value == "mixed" and self.held() == "float32" else self.held()


FLOAT = _Float()
default_name = FLOAT.name


class Tf32(Control):
    """Prefers the older switches, whose getters raise once the newer ones disagree with them."""

    def apply(self, value: bool, targets: Targets) -> None:
        self._write("high" if value else "highest", value)

    def replace_default(self) -> None:
        import torch

        # Only convolutions have it on by default. The program may have asked for it everywhere.
        owners = torch.backends, torch.backends.cudnn
        if all(getattr(owner, "fp32_precision", None) != "tf32" for owner in owners):
            self._write_convolutions(False)

    def _write(self, products: str, convolutions: bool) -> None:
        import torch

        torch.set_float32_matmul_precision(products)
        self._write_convolutions(convolutions)

    def _write_convolutions(self, convolutions: bool) -> None:
        import torch

        cudnn = torch.backends.cudnn
        cudnn.allow_tf32 = convolutions
        # Turned off, these two inherit from torch.backends.fp32_precision, which may say tf32.
        for kind in (getattr(cudnn, name, None) for name in ("conv", "rnn")):
            if not convolutions and getattr(kind, "fp32_precision", None) == "tf32":
                kind.fp32_precision = "ieee"  # type: ignore[union-attr]

    def _flags(self) -> tuple[bool, bool]:
        import torch

        products, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
        try:
            return products.allow_tf32, cudnn.allow_tf32
        except RuntimeError:
            return products.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"

    def read(self) -> bool:
        return any(self._flags())

    def snapshot(self) -> Undo:
        import torch

        products, convolutions = self._flags()
        precision = "high" if products else "highest"
        with suppress(RuntimeError):
            precision = torch.get_float32_matmul_precision()
        # The older switches each write several of the newer ones, the CPU's included.
        backends: Any = torch.backends
        kinds = []
        if hasattr(backends, "fp32_precision"):
            cudnn = backends.cudnn
            kinds = [backends.cuda.matmul, backends.mkldnn.matmul, cudnn.conv, cudnn.rnn]
        newer = [(kind, kind.fp32_precision) for kind in kinds]

        def undo() -> None:
            self._write(precision, convolutions)
            for kind, value in newer:
                if kind.fp32_precision != value:
                    kind.fp32_precision = value

        return undo
