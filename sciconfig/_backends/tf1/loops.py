"""TensorFlow 1's loops and batching: those of TensorFlow 2, in a graph."""

from sciconfig._backends.tensorflow.loops import (
    callback,
    checkpointed,
    cond,
    is_needed,
    is_transient,
    scan,
    vmap,
    while_loop,
)

__all__ = [
    "callback",
    "checkpointed",
    "cond",
    "is_needed",
    "is_transient",
    "scan",
    "vmap",
    "while_loop",
]
