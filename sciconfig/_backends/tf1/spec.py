"""Describes the TensorFlow 1 backend without importing it."""

from dataclasses import replace

from sciconfig._backends.tensorflow.spec import SPEC as _TENSORFLOW
from sciconfig._settings.backend_names import ALIASES

SPEC = replace(
    _TENSORFLOW,
    name="tensorflow.compat.v1",
    package="sciconfig._backends.tf1",
    aliases=ALIASES["tensorflow.compat.v1"],
    engines=("horovod", "mpi", "torch"),
    is_symbolic=True,
)
