"""Keras's private state, for what no public call of Keras 2.15 to 3.16 does.

``keras.utils.set_random_seed`` imports TensorFlow and seeds Python, NumPy and the framework again,
and nothing public reads or restores a generator. So seeding, a fork and a checkpoint come here.

Each accessor gives None where a release has moved the thing, and imports nothing.
"""

from __future__ import annotations

import sys
from typing import Any

#: As ``Transforms.machinery``. Keras 2 counts the seeds that it hands to ops, as they are traced.
MACHINERY = (
    *(f"{keras}.src.backend.RandomGenerator" for keras in ("tf_keras", "keras")),
    "keras.src.ops.node",
    "keras.src.utils.tracking.Tracker",
)
#: The starts of the names of the attributes that a layer keeps, and no later call reads.
BOOKKEEPING = tuple(
    """_self_unconditional _self_update_uid _self_name_based _self_saveable _self_attribute_sentinel
    _self_last_wrapped _last_wrapped _external_modification _non_append_mutation _inbound_nodes
    _outbound_nodes _tracker _auto_config _call_signature call_signature _obj_reference_counts
    _saved_model_ _losses _loss_ids""".split()
)


def _private(keras: Any, module: str, name: str) -> Any:
    return getattr(sys.modules.get(f"{keras.__name__}.src.{module}"), name, None)


def keras3_state(keras: Any) -> Any:
    """Keras 3's global state, with ``global_random_seed`` and ``global_seed_generator``.

    Its ``dtype_policy`` is None while new layers follow floatx. The public getter would end that,
    so that the program's own ``set_floatx("float64")`` left them in float32. No public call
    brings it back.
    """
    return _private(keras, "backend.common.global_state", "GLOBAL_STATE_TRACKER")


def keras2_seeds(keras: Any) -> Any:
    """The object whose ``generator`` seeds Keras 2's initialisers."""
    return _private(keras, "backend", "_SEED_GENERATOR")


def keras2_takes_policies() -> bool:
    """False in graph mode, where Keras 2's ``set_global_policy`` raises."""
    tf = sys.modules["tensorflow"]
    return bool(tf.executing_eagerly() or tf.__internal__.tf2.enabled())
