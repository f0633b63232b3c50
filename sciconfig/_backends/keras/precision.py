"""The default float in each Keras, whether it is imported before the setting or after."""

from __future__ import annotations

import functools
import sys
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from sciconfig._backends.contract.settings import Undo
from sciconfig._backends.keras import _compat, packages
from sciconfig._util.imports import is_ready, when_imported
from sciconfig._util.messages import warn_once


class _Held(NamedTuple):
    floatx: str = "float32"
    policy: Any = None
    x64_mode: str = "off"


def _x64_mode(keras: Any) -> str:
    return str(getattr(getattr(keras, "config", None), "x64_mode", lambda: "off")())


def _set_x64_mode(keras: Any, mode: str) -> None:
    """Off TensorFlow, Keras 3 computes in float32 even with float64 weights, unless told."""
    if not packages.is_keras3(keras) or keras.backend.backend() == "tensorflow":
        return
    if hasattr(keras.config, "set_x64_mode"):
        if mode != _x64_mode(keras):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*does not match Keras's `x64_mode")
                keras.config.set_x64_mode(mode)
    elif mode != "off":
        warn_once(
            "Keras in float32",
            f"Keras {keras.__version__} keeps float64 weights, but on {keras.backend.backend()} "
            "it does most ops in float32. Upgrade it to a version with keras.config.set_x64_mode.",
        )


class KerasFloat:
    """The part of a backend's float control that reaches Keras."""

    def __init__(self, has_policies: bool = True) -> None:
        #: False in graph mode, where the layers of Keras 2 take the type of their input.
        self._has_policies = has_policies
        self._value: str | None = None
        #: What each Keras had before it was first given a float.
        self._untouched: dict[Any, _Held] = {}

    def apply(self, value: str) -> None:
        self._value = value
        for keras in packages.keras_modules():
            self._give(keras)
        for package in packages.KERAS_PACKAGES:
            if not is_ready(package):
                when_imported(package, self, functools.partial(self._catch_up, package))

    def _catch_up(self, package: str) -> None:
        if sys.modules[package] in packages.keras_modules():
            self._give(sys.modules[package])

    def _give(self, keras: Any) -> None:
        value = self._value
        if value is None:
            return
        untouched = self._untouched.setdefault(keras, _read(keras))
        mode = "explicit_x64" if value == "float64" else untouched.x64_mode
        # Once Keras 3 has made a layer, new ones follow the policy and ignore floatx.
        self._write(keras, _Held(value, "mixed_float16" if value == "mixed" else value, mode))

    def _write(self, keras: Any, held: _Held) -> None:
        keras.backend.set_floatx("float32")
        with suppress(ValueError):  # No floatx is "mixed", and Keras 2 has no bfloat16 one.
            keras.backend.set_floatx(held.floatx)
        state = _compat.keras3_state(keras)
        if state is not None and held.policy is None:
            state.dtype_policy = None
        elif packages.is_keras3(keras) or (self._has_policies and _compat.keras2_takes_policies()):
            keras.mixed_precision.set_global_policy(held.policy)
        _set_x64_mode(keras, held.x64_mode)

    def snapshot(self) -> Undo:
        value, held = self._value, {keras: _read(keras) for keras in packages.keras_modules()}

        def restore() -> None:
            self._value = value
            for keras in packages.keras_modules():
                if keras in held:
                    self._write(keras, held[keras])
                elif value is not None:
                    self._give(keras)
                elif keras in self._untouched:
                    self._write(keras, self._untouched[keras])

        return restore


def explicit_policy(keras: Any) -> Any:
    """The dtype policy, or None while Keras follows floatx."""
    if packages.is_keras3(keras):
        return getattr(_compat.keras3_state(keras), "dtype_policy", None)
    # While none is set, Keras 2 makes a new one at each call.
    policy = keras.mixed_precision.global_policy()
    return policy if policy is keras.mixed_precision.global_policy() else None


def _read(keras: Any) -> _Held:
    return _Held(keras.backend.floatx(), explicit_policy(keras), _x64_mode(keras))
