"""Every case of ``xp`` under the framework's batching, and in the body of its loop."""

import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.cases import STANDARD_CASES
from sciconfig.testing.orders import along_a_line, is_smooth

pytestmark = [pytest.mark.exhaustive, pytest.mark.usefixtures("in_float64")]


# TensorFlow 1 runs the graphs of TensorFlow 2, and elsewhere these are loops in Python.
@pytest.mark.backends("pytorch", "jax", TENSORFLOWS[1])
@pytest.mark.parametrize("case", list(filter(is_smooth, STANDARD_CASES)), ids=lambda c: c.name)
def test_the_gradient_of_the_last_sample(bkd, case):
    f, wanted = along_a_line(case)

    def scanned(ts):
        return sc.scan(lambda _, t: (None, f(t)), None, ts)[1]

    def gradients(ts):
        around = [sc.grad(lambda ts, g=g: xp.sum(g(ts)))(ts) for g in (sc.vmap(f), scanned)]
        return xp.stack([*around, sc.vmap(sc.grad(f))(ts)])[:, -1]

    found = bkd.to_numpy(sc.jit(gradients)(np.array([0.05, 0.0])))
    np.testing.assert_allclose(found, wanted[1], 2e-6, 2e-8)
