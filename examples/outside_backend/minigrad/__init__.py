"""A small framework: tensors that record how they were made, and reverse mode to any order.

It knows nothing of sciconfig, and stands for any framework that one might bring to it.
"""

import numpy as np

from minigrad.tensor import Tensor, gradients, recording

__all__ = ["Tensor", "gradients", "normal", "recording"]

default_dtype = "float32"
generator = np.random.default_rng()


def normal(shape):
    """Random numbers, as a layer would start from."""
    return Tensor(generator.normal(size=shape).astype(default_dtype))
