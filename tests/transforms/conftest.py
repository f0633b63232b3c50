import contextlib

import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import backend as bkd


@pytest.fixture
def in_float64():
    """With what makes many small programs quick, each of which runs once."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(sc.override(default_float="float64"))
        if BACKEND == "tensorflow.compat.v1":  # Each run takes longer as its graph grows.
            stack.enter_context(bkd.tf.Graph().as_default())
        if BACKEND == "jax":
            bkd.jax.config.update("jax_disable_most_optimizations", True)
            stack.callback(bkd.jax.config.update, "jax_disable_most_optimizations", False)
        yield
