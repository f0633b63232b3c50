<<<<<<< Updated upstream
"""Keras's private state, for what its public API cannot do.
=======
"""Keras's private state, for what no public call of Keras 2.15 to 3.16 does.

``keras.utils.set_random_seed`` imports TensorFlow and seeds Python, NumPy and the framework again,
and nothing public reads or restores a generator. So seeding, a fork and a checkpoint come here.
>>>>>>> Stashed changes

Each accessor gives None where a release has moved the thing, and imports nothing.
"""

from __future__ import annotations

import sys
from typing import Any

<<<<<<< Updated upstream
KERAS_PACKAGES = ("keras", "tf_keras")

=======
>>>>>>> Stashed changes

def _private(keras: Any, module: str, name: str) -> Any:
    return getattr(sys.modules.get(f"{keras.__name__}.src.{module}"), name, None)


<<<<<<< Updated upstream
def keras_modules() -> list[Any]:
    """Each Keras that is imported. Keras 3 and tf_keras keep separate state."""
    found = (sys.modules.get(name) for name in KERAS_PACKAGES)
    return [keras for keras in found if getattr(keras, "layers", None) is not None]


def keras3() -> Any:
    return next((keras for keras in keras_modules() if keras3_state(keras) is not None), None)


def keras3_state(keras: Any) -> Any:
    """The object whose attributes are Keras 3's global state."""
=======
def keras3_state(keras: Any) -> Any:
    """Keras 3's global state, with ``global_random_seed`` and ``global_seed_generator``.

    Its ``dtype_policy`` is None while new layers follow floatx. The public getter would end that,
    so that the program's own ``set_floatx("float64")`` left them in float32. No public call
    brings it back.
    """
>>>>>>> Stashed changes
    return _private(keras, "backend.common.global_state", "GLOBAL_STATE_TRACKER")


def keras2_seeds(keras: Any) -> Any:
    """The object whose ``generator`` seeds Keras 2's initialisers."""
    return _private(keras, "backend", "_SEED_GENERATOR")


<<<<<<< Updated upstream
def explicit_policy(keras: Any) -> Any:
    """The dtype policy, or None while Keras follows floatx. Keras 3's getter would freeze it."""
    state = keras3_state(keras)
    if state is not None:
        return getattr(state, "dtype_policy", None)
    return _private(keras, "mixed_precision.policy", "_global_policy")
=======
def keras2_takes_policies() -> bool:
    """False in graph mode, where Keras 2's ``set_global_policy`` raises."""
    tf = sys.modules["tensorflow"]
    return bool(tf.executing_eagerly() or tf.__internal__.tf2.enabled())
>>>>>>> Stashed changes
