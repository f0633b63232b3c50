"""TensorFlow 1's primitives: those of TensorFlow 2, in a graph."""

from __future__ import annotations

from typing import Any

import tensorflow.compat.v1 as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.tensorflow import ops as _shared
from sciconfig._backends.tf1 import patches, session

lib, to_numpy = tf, session.value
patches.install()


def variable(x: Tensor) -> Tensor:
    return tf.Variable(x)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_shared, name)
