"""Describes the TensorFlow 1 backend without importing it."""

from dataclasses import replace

from sciconfig.backend._tensorflow.spec import SPEC as _TENSORFLOW

SPEC = replace(
    _TENSORFLOW,
    name="tensorflow.compat.v1",
    package="sciconfig.backend._tf1",
    aliases=("tf1",),
    engines=("horovod", "mpi", "torch"),
    is_symbolic=True,
)
