"""The suite that ships in the package, on each of our own backends."""

import pytest
from support import BACKEND

from sciconfig.testing import Conformance, StandardChecks


@pytest.mark.exhaustive_on("tensorflow.compat.v1", matching="float32_derivatives_stay")
@pytest.mark.exhaustive_on("tensorflow.compat.v1", matching="fourth_derivative_of_each")
@pytest.mark.slow_on("jax", "tensorflow", matching="float32_derivatives_stay")
@pytest.mark.slow_on("jax", matching="fourth_derivative_of_each")
@pytest.mark.usefixtures("unoptimized")
class TestConformance(Conformance, StandardChecks):
    # Compiling a third derivative for each case takes minutes, so test_sweeps.py has those.
    chains = ("rrr", "ff") if BACKEND in ("numpy", "pytorch", "paddle") else ("r",)
