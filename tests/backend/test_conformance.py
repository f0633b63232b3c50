"""The suite that ships in the package, on each of our own backends."""

import pytest

from sciconfig.testing import Conformance


@pytest.fixture(autouse=True)
def _own_graph(bkd):
    """Each run of a session takes longer as its graph grows."""
    if bkd.backend_name == "tensorflow.compat.v1":
        with bkd.tf.Graph().as_default():
            yield
    else:
        yield


class TestConformance(Conformance):
    pass
