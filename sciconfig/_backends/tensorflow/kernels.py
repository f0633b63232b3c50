"""Where TensorFlow's tensors are, and the way out of a ``tf.function``."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor


def untraced() -> AbstractContextManager[Any]:
    # init_scope also pauses every tape, which in eager mode there is no need for.
    return nullcontext() if tf.executing_eagerly() else tf.init_scope()


@functools.cache
def _unless_default(name: str) -> str | None:
    spec = tf.DeviceSpec.from_string(name)
    default = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    return name if spec.device_index or spec.device_type not in (None, default) else None


def device(x: Tensor) -> str | None:
    return _unless_default(getattr(x, "device", ""))
