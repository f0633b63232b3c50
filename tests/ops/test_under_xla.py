"""XLA is TensorFlow's default on a GPU, so all that we offer must work under it."""

import pytest

import sciconfig as sc
from sciconfig.testing import Conformance, LoopChecks, StandardChecks

pytestmark = pytest.mark.backends("tensorflow")


@pytest.fixture(autouse=True, params=[None, 0], ids=["unseeded", "seeded"])
def _xla(bkd, request):
    """A seed turns on determinism, under which XLA lacks some kernels."""
    with sc.override(xla_jit=True, random_seed=request.param):
        yield


class TestUnderXla(Conformance, StandardChecks, LoopChecks):
    chains = ("r",)
