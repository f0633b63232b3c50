"""Loops, batching, rules by hand and callbacks."""

import pytest

from sciconfig.testing.loops import LoopChecks


@pytest.fixture(autouse=True)
def _own_graph(bkd):
    """Each run of a session takes longer as its graph grows."""
    if bkd.backend_name == "tensorflow.compat.v1":
        with bkd.tf.Graph().as_default():
            yield
    else:
        yield


class TestLoops(LoopChecks):
    pass
