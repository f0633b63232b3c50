"""TensorFlow's and Keras's private state, for what their public APIs cannot do.

Each accessor gives None where a release has moved the thing, and imports nothing.
"""

from __future__ import annotations

import sys
from typing import Any

KERAS_PACKAGES = ("keras", "tf_keras")


def private(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def eager_context() -> Any:
    return private("tensorflow.python.eager.context", "_context")


def runtime_started() -> bool:
    return getattr(eager_context(), "_context_handle", None) is not None


def session_started() -> bool:
    counter = private("tensorflow.python.client.session", "_python_session_create_counter")
    return counter is not None and counter.get_cell().value() > 0


def global_generator() -> Any:
    """The global ``Generator``, if there is one. The public getter would make one."""
    return private("tensorflow.python.ops.stateful_random_ops", "global_generator")


def keras_modules() -> list[Any]:
    """Each Keras that is imported. Keras 3 and tf_keras keep separate state."""
    return [sys.modules[name] for name in KERAS_PACKAGES if private(name, "layers") is not None]


def keras3_state(keras: Any) -> Any:
    """The object whose attributes are Keras 3's global state."""
    return private(f"{keras.__name__}.src.backend.common.global_state", "GLOBAL_STATE_TRACKER")


def keras2_seeds(keras: Any) -> Any:
    """The object whose ``generator`` seeds Keras 2's initialisers."""
    return private(f"{keras.__name__}.src.backend", "_SEED_GENERATOR")


def explicit_policy(keras: Any) -> Any:
    """The dtype policy, or None while Keras follows floatx. Keras 3's getter would freeze it."""
    state = keras3_state(keras)
    if state is not None:
        return getattr(state, "dtype_policy", None)
    return private(f"{keras.__name__}.src.mixed_precision.policy", "_global_policy")
