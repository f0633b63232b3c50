"""The default float and TF32 on JAX."""

from __future__ import annotations

import sys
import threading

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._backends.shared.floats import SharedFloat
from sciconfig.errors import UnsupportedError


class _Borrowed(threading.local):
    #: Whether x64 is on only for the sake of a 64-bit operand.
    x64 = False


borrowed = _Borrowed()


class _Float(SharedFloat):
    switch = "jax_enable_x64"
    #: JAX has no 16-bit default, so that one reaches only our own tensors and Keras's.
    _half: str | None = None

    def check(self, value: str, targets: Targets) -> None:
        if value == "mixed":
            raise UnsupportedError(
                "is not supported: JAX has no global mixed precision. "
                "Choices: float16, bfloat16, float32, float64."
            )

    def held(self) -> str:
        is_wide = sys.modules["jax"].config.jax_enable_x64 and not borrowed.x64
        return self._half or ("float64" if is_wide else "float32")

    def hold(self, value: str) -> None:
        import jax

        jax.config.update("jax_enable_x64", value == "float64")
        self._half = value if value.endswith("16") else None


FLOAT = _Float()
default_name = FLOAT.name


class Tf32(Control):
    _OPTION = "jax_default_matmul_precision"

    def apply(self, value: bool, targets: Targets) -> None:
        import jax

        jax.config.update(self._OPTION, "tensorfloat32" if value else "highest")

    def replace_default(self) -> None:
        import jax

        if getattr(jax.config, self._OPTION) is None:
            self.apply(False, {})

    def read(self) -> bool:
        import jax

        return getattr(jax.config, self._OPTION) not in ("highest", "float32", "F32_F32_F32")

    def snapshot(self) -> Undo:
        import jax

        precision = getattr(jax.config, self._OPTION)
        return lambda: jax.config.update(self._OPTION, precision)
