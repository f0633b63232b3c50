"""TensorFlow 1's graphs are read like those of TensorFlow 2."""

from sciconfig._backends.tensorflow.onepass import record, unstack

__all__ = ["record", "unstack"]
