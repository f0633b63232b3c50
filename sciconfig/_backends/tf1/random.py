"""Draws on TensorFlow 1: those of TensorFlow 2, in a graph."""

from sciconfig._backends.tensorflow.random import counters, fused, traced_once, unpackable

__all__ = ["counters", "fused", "traced_once", "unpackable"]
