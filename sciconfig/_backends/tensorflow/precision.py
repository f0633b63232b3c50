"""The default float and TF32 on TensorFlow. The float lives in Keras."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._backends.keras.precision import explicit_policy
from sciconfig._backends.shared.controls import together
from sciconfig._backends.shared.floats import SharedFloat
from sciconfig.errors import UnsupportedError


@cache
def _floatx() -> Callable[[], str]:
    import tensorflow as tf

    getter: Callable[[], str] = tf.keras.backend.floatx
    return getter


class Float(SharedFloat):
    switch = "Keras's floatx"
    #: Our tensors' type where floatx may not hold it: under mixed, or bfloat16 on Keras 2.
    _half: str | None = None

    def __init__(self, has_policies: bool) -> None:
        super().__init__(has_policies)
        self._has_policies = has_policies

    def check(self, value: str, targets: Targets) -> None:
        if value == "mixed" and not self._has_policies:
            raise UnsupportedError(
                "is not supported: TensorFlow 1 has no mixed precision policy. "
                "Choices: float16, bfloat16, float32, float64."
            )

    def held(self) -> str:
        return self._half or _floatx()()

    def hold(self, value: str) -> None:
        global _in_use
        _in_use = self
        self._half = {"mixed": "float16", "bfloat16": "bfloat16"}.get(value)

    def snapshot(self) -> Undo:
        half = self._half
        return together(super().snapshot(), lambda: setattr(self, "_half", half))

    def read(self) -> str:
        """What a new layer would get."""
        keras = sys.modules[_floatx().__module__.partition(".")[0]]
        policy = explicit_policy(keras) if self._has_policies else None
        name = self.held() if policy is None else str(policy.name)
        return "mixed" if name == "mixed_float16" else name


#: Each of the two TensorFlows has a control, and they share their ops.
_in_use = Float(has_policies=True)


def default_name() -> str:
    return _in_use.name()


class Tf32(Control):
    def apply(self, value: bool, targets: Targets) -> None:
        import tensorflow as tf

        tf.config.experimental.enable_tensor_float_32_execution(value)

    def replace_default(self) -> None:
        self.apply(False, {})

    def read(self) -> bool:
        import tensorflow as tf

        return bool(tf.config.experimental.tensor_float_32_execution_enabled())
