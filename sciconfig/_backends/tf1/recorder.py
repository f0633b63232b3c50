"""TensorFlow 1's graphs are read like those of TensorFlow 2."""

from sciconfig._backends.tensorflow.recorder import FORMS, has_loop, record, unstack

__all__ = ["FORMS", "has_loop", "record", "unstack"]
