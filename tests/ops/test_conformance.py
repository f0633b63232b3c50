"""The suite that ships in the package, on each of our own backends."""

import pytest
from support import BACKEND

from sciconfig.testing import Conformance, StandardChecks


@pytest.mark.usefixtures("unoptimized")
class TestConformance(Conformance, StandardChecks):
    # Compiling a third derivative for each case takes minutes, so test_sweeps.py has those.
    chains = ("rrr", "ff") if BACKEND in ("numpy", "pytorch", "paddle") else ("r",)
