"""The default float and TF32 on Paddle."""

from __future__ import annotations

import sys

from sciconfig._backends.contract.settings import Control, FloatControl, Targets, Undo
from sciconfig.errors import UnsupportedError


class Float(FloatControl):
    def check(self, value: str, targets: Targets) -> None:
        if value == "mixed":
            raise UnsupportedError(
                "is not supported on Paddle. Choices: float32, float64, and on a GPU float16 "
                "and bfloat16."
            )

    def probe(self, value: str, targets: Targets) -> None:
        import paddle

        if value.endswith("16") and paddle.device.get_device() == "cpu":
            raise UnsupportedError(
                "is not supported: on a CPU, Paddle has no matmul or tanh for it. "
                "Choices: float32, float64."
            )

    def apply(self, value: str, targets: Targets) -> None:
        import paddle

        paddle.set_default_dtype(value)

    def read(self) -> str:
        return str(sys.modules["paddle"].get_default_dtype())


class Tf32(Control):
    def _write(self, products: bool, convolutions: bool) -> None:
        import paddle

        paddle.base.core.set_cublas_switch(products)
        paddle.base.core.set_cudnn_switch(convolutions)

    def _switches(self) -> tuple[bool, bool]:
        import paddle

        return paddle.base.core.get_cublas_switch(), paddle.base.core.get_cudnn_switch()

    def apply(self, value: bool, targets: Targets) -> None:
        self._write(value, value)

    def read(self) -> bool:
        return any(self._switches())

    def snapshot(self) -> Undo:
        switches = self._switches()
        return lambda: self._write(*switches)
