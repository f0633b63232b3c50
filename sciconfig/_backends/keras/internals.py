"""Keras's private state, for what its public API cannot do.

Each accessor gives None where a release has moved the thing, and imports nothing.
"""

from __future__ import annotations

import sys
from typing import Any

KERAS_PACKAGES = ("keras", "tf_keras")


def _private(keras: Any, module: str, name: str) -> Any:
    return getattr(sys.modules.get(f"{keras.__name__}.src.{module}"), name, None)


def keras_modules() -> list[Any]:
    """Each Keras that is imported. Keras 3 and tf_keras keep separate state."""
    found = (sys.modules.get(name) for name in KERAS_PACKAGES)
    return [keras for keras in found if getattr(keras, "layers", None) is not None]


def keras3() -> Any:
    return next((keras for keras in keras_modules() if keras3_state(keras) is not None), None)


def keras3_state(keras: Any) -> Any:
    """The object whose attributes are Keras 3's global state."""
    return _private(keras, "backend.common.global_state", "GLOBAL_STATE_TRACKER")


def keras2_seeds(keras: Any) -> Any:
    """The object whose ``generator`` seeds Keras 2's initialisers."""
    return _private(keras, "backend", "_SEED_GENERATOR")


def explicit_policy(keras: Any) -> Any:
    """The dtype policy, or None while Keras follows floatx. Keras 3's getter would freeze it."""
    state = keras3_state(keras)
    if state is not None:
        return getattr(state, "dtype_policy", None)
    return _private(keras, "mixed_precision.policy", "_global_policy")
