"""The default float and TF32 on Paddle."""

from __future__ import annotations

import sys
from contextlib import suppress

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._backends.paddle import _compat
from sciconfig._backends.shared.floats import SharedFloat
from sciconfig.errors import UnsupportedError


class _Float(SharedFloat):
    switch = "paddle.set_default_dtype"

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

    def held(self) -> str:
        return str(sys.modules["paddle"].get_default_dtype())

    def hold(self, value: str) -> None:
        import paddle

        paddle.set_default_dtype(value)


FLOAT = _Float()
default_name = FLOAT.name


class Tf32(Control):
    """Paddle has flags beside its older switches, and a build may lack either."""

    def _switches(self) -> dict[str, bool]:
        """Those that this build has."""
        import paddle

        found = {}
        for library in ("cublas", "cudnn"):
            flag, getter = f"FLAGS_{library}_allow_tf32", f"get_{library}_switch"
            with suppress(ValueError):
                found[flag] = bool(paddle.get_flags(flag)[flag])
            if hasattr(_compat.core(), getter):
                found[f"set_{library}_switch"] = bool(getattr(_compat.core(), getter)())
        return found

    def _write(self, switches: dict[str, bool]) -> None:
        import paddle

        for name, is_on in switches.items():
            if name.startswith("FLAGS_"):
                paddle.set_flags({name: is_on})
            else:
                getattr(_compat.core(), name)(is_on)

    def apply(self, value: bool, targets: Targets) -> None:
        self._write(dict.fromkeys(self._switches(), value))

    def replace_default(self) -> None:
        # This flag alone is off by default. The older switch for cuBLAS is on.
        switches = self._switches()
        if switches.pop("FLAGS_cublas_allow_tf32", False):
            switches.pop("set_cublas_switch", None)
        self._write(dict.fromkeys(switches, False))

    def read(self) -> bool:
        return any(self._switches().values())

    def snapshot(self) -> Undo:
        switches = self._switches()
        return lambda: self._write(switches)
