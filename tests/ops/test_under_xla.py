"""XLA is TensorFlow's default on a GPU, so all that we offer must work under it."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing import Conformance, LoopChecks, StandardChecks
from sciconfig.testing.tools import same

pytestmark = [
    pytest.mark.backends("tensorflow"),
    pytest.mark.filterwarnings("ignore:.*runs as a plain graph"),
]


@pytest.fixture(autouse=True)
def _xla(bkd):
    with sc.override(xla_jit=True):
        yield


class TestUnderXla(Conformance, StandardChecks, LoopChecks):
    chains = ("rr",)

    @pytest.fixture(autouse=True, params=[None, 0], ids=["unseeded", "seeded"])
    def _seed(self, request, _xla):
        """A seed turns on determinism, under which TensorFlow lacks some kernels."""
        with sc.override(random_seed=request.param):
            yield


@pytest.mark.filterwarnings("error::sciconfig.errors.ConfigWarning")
def test_complex_derivatives_are_right_around_a_compiled_function():
    def f(x):
        z = xp.astype(x, "complex128") * (1 + 2j) + 0.5j
        return xp.sum(xp.imag(xp.sqrt(z) * xp.log(z)))

    with sc.override(default_float="float64"):
        wanted = sc.grad(sc.grad(f))(0.3)
        same(sc.jit(sc.grad(sc.grad(f)))(0.3), wanted)
        same(sc.grad(sc.grad(sc.jit(f)))(0.3), wanted)


@pytest.mark.filterwarnings("error::sciconfig.errors.ConfigWarning")
def test_a_concatenation_has_every_derivative():
    def f(x):
        return xp.sum(xp.concat([x[None] * x, x[None]]) ** 3)

    fourth = sc.jit(sc.grad(sc.grad(sc.grad(sc.grad(f)))))
    assert float(fourth(2.0)) == pytest.approx(360 * 4)


def test_a_function_that_xla_would_get_wrong_says_so_and_is_right():
    with pytest.warns(sc.ConfigWarning, match="inv runs as a plain graph.* for solve"):
        assert np.isnan(sc.jit(xp.linalg.inv)(np.array([[1.0, 2], [2, 4]]))).all()
