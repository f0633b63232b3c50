"""TensorFlow 1's graphs are read like those of TensorFlow 2."""

from sciconfig._backends.tensorflow.recorder import FORMS, record, unstack

__all__ = ["FORMS", "record", "unstack"]
