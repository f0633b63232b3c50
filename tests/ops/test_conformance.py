"""The suite that ships in the package, on each of our own backends."""

import pytest
from support import BACKEND

from sciconfig.testing import Conformance, StandardChecks


@pytest.fixture(autouse=True)
def _own_graph(bkd):
    """Each run of a session takes longer as its graph grows."""
    if bkd.backend_name == "tensorflow.compat.v1":
        with bkd.tf.Graph().as_default():
            yield
    else:
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_compiles(bkd):
    """Hundreds of programs run once each, so optimising them only takes time."""
    if bkd.jax:
        bkd.jax.config.update("jax_disable_most_optimizations", True)
    yield
    if bkd.jax:
        bkd.jax.config.update("jax_disable_most_optimizations", False)


class TestConformance(Conformance, StandardChecks):
    # Compiling a third derivative for each case takes minutes, so test_sweeps.py has those.
    chains = ("rrr", "ff") if BACKEND in ("numpy", "pytorch", "paddle") else ("r",)
