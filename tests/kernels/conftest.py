import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import kernels
from sciconfig.kernels import _factories


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    """Tests name their functions alike, and must not meet each other's kernels."""
    monkeypatch.setattr(_factories, "_registered", {})
    kernels.clear()


@pytest.fixture
def on():
    with sc.override(kernels="on"):
        yield


@pytest.fixture
def verify():
    with sc.override(kernels="verify"):
        yield


@pytest.fixture(autouse=True)
def own_graph(request):
    """Each run of a session takes longer as its graph grows, and verifying makes many."""
    if BACKEND != "tensorflow.compat.v1" or "bkd" not in request.fixturenames:
        yield
        return
    with request.getfixturevalue("bkd").tf.Graph().as_default():
        yield
