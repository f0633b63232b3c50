"""The default float and TF32 on TensorFlow. The float lives in Keras."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from sciconfig._backends.contract.settings import Control, FloatControl, Targets, Undo
from sciconfig._backends.tensorflow import internals
from sciconfig._util.imports import is_imported, when_imported
from sciconfig.errors import UnsupportedError

#: Our tensors' type where floatx cannot hold it: under mixed, or bfloat16 on Keras 2.
_beyond_floatx: str | None = None


@cache
def _floatx() -> Callable[[], str]:
    import tensorflow as tf

    getter: Callable[[], str] = tf.keras.backend.floatx
    return getter


def default_name() -> str:
    return _beyond_floatx or _floatx()()


def _set_policy(keras: Any, policy: Any) -> None:
    import tensorflow as tf

    state = internals.keras3_state(keras)
    if policy is None and state is not None:
        state.dtype_policy = None
    elif state is not None or tf.__internal__.tf2.enabled() or tf.executing_eagerly():
        # In graph mode Keras 2 has no policies, and its layers take the type of their input.
        keras.mixed_precision.set_global_policy(policy)


def _set(keras: Any, value: str) -> None:
    keras.backend.set_floatx("float32")
    with suppress(ValueError):  # No floatx is "mixed", and Keras 2 has no bfloat16 one.
        keras.backend.set_floatx(value)
    # Once Keras 3 has made a layer, new ones follow the policy and ignore floatx.
    _set_policy(keras, "mixed_float16" if value == "mixed" else value)


class Float(FloatControl):
    def __init__(self, has_policies: bool) -> None:
        self._has_policies = has_policies
        self._value: str | None = None

    def check(self, value: str, targets: Targets) -> None:
        if value == "mixed" and not self._has_policies:
            raise UnsupportedError(
                "is not supported: TensorFlow 1 has no mixed precision policy. "
                "Choices: float16, bfloat16, float32, float64."
            )

    def apply(self, value: str, targets: Targets) -> None:
        global _beyond_floatx
        floatx = _floatx()
        for keras in internals.keras_modules():
            _set(keras, value)
        name = "float16" if value == "mixed" else value
        self._value, _beyond_floatx = value, None if floatx() == name else name
        # TensorFlow Probability, for one, imports tf_keras later.
        for package in internals.KERAS_PACKAGES:
            if not is_imported(package):
                when_imported(package, "default_float", self._catch_up(package))

    def _catch_up(self, package: str) -> Callable[[], None]:
        return lambda: None if self._value is None else _set(sys.modules[package], self._value)

    def name(self) -> str:
        return default_name()

    def read(self) -> str:
        """What a new layer would get."""
        keras = sys.modules[_floatx().__module__.partition(".")[0]]
        policy = internals.explicit_policy(keras) if self._has_policies else None
        name = default_name() if policy is None else str(policy.name)
        return "mixed" if name == "mixed_float16" else name

    def snapshot(self) -> Undo:
        _floatx()
        ours = (self._value, _beyond_floatx)
        held = {
            keras: (keras.backend.floatx(), internals.explicit_policy(keras))
            for keras in internals.keras_modules()
        }

        def restore() -> None:
            global _beyond_floatx
            self._value, _beyond_floatx = ours
            for keras in internals.keras_modules():
                if keras not in held and self._value is not None:
                    _set(keras, self._value)
                    continue
                floatx, policy = held.get(keras, ("float32", None))
                keras.backend.set_floatx(floatx)
                _set_policy(keras, policy)

        return restore


class Tf32(Control):
    def apply(self, value: bool, targets: Targets) -> None:
        import tensorflow as tf

        tf.config.experimental.enable_tensor_float_32_execution(value)

    def read(self) -> bool:
        import tensorflow as tf

        return bool(tf.config.experimental.tensor_float_32_execution_enabled())
