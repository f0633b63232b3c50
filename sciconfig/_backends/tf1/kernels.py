"""A kernel's constants belong to one graph, so each graph has kernels of its own."""

import tensorflow.compat.v1 as tf

from sciconfig._backends.tensorflow.kernels import device

graph = tf.get_default_graph

__all__ = ["device", "graph"]
