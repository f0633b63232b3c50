"""One pass is compared with nested derivatives."""

import logging
from contextlib import ExitStack

import numpy as np
import pytest

import sciconfig as sc


@pytest.fixture(autouse=True)
def _float64(bkd):
    with sc.override(default_float="float64"), ExitStack() as stack:
        if bkd.jax:  # Nearly all the time would go into optimising programs that run once.
            stack.callback(bkd.jax.config.update, "jax_disable_most_optimizations", False)
            bkd.jax.config.update("jax_disable_most_optimizations", True)
        if sc.backend_name == "tensorflow.compat.v1":  # A run costs more the larger the graph is.
            stack.enter_context(bkd.tf.Graph().as_default())
        yield


@pytest.fixture
def fallbacks(bkd, caplog):
    """A function that gives the log's lines about nested derivatives."""
    from sciconfig._transforms.onepass import method

    method._report.cache_clear()
    caplog.set_level(logging.INFO, "sciconfig")
    return lambda: [line for line in caplog.messages if "nested derivatives" in line]


@pytest.fixture
def compare(bkd, fallbacks):
    """Checks derivatives of ``f(w, x)``, their gradient in ``w``, and that they took one pass.

    They are the Laplacian, unless ``wanted`` lists others. With ``falls_back``, the log must name
    that op instead.
    """

    def check(f, w, x, dims=None, falls_back=None, jit=False, wanted=None):
        def method(mode, f):
            if wanted:
                return lambda x: bkd.concat(sc.partials(f, *wanted, mode=mode)(x), 1)
            return sc.laplacian(f, dims, mode)

        def loss(mode, w, x):
            result = method(mode, lambda x: f(w, x))(x)
            return bkd.reduce_sum(bkd.sqrt(bkd.square(result + 0.3) + 1)), result

        def both(w, x):
            return [
                sc.value_and_grad(loss, 1, has_aux=True)(m, w, x) for m in ("forward", "reverse")
            ]

        w, x = sc.tree_map(bkd.as_real, (w, np.asarray(x, float)))
        # Outside jit, JAX would compile each op and TensorFlow 1 would run once for each leaf.
        jit = jit or sc.backend_name in ("jax", "tensorflow.compat.v1")
        ours, expected = sc.tree_map(bkd.to_numpy, (sc.jit(both) if jit else both)(w, x))
        if falls_back is not None:
            assert any(falls_back.lower() in line.lower() for line in fallbacks()), fallbacks()
        else:
            assert not fallbacks()

        def close(a, b):
            assert a.shape == b.shape and a.dtype == b.dtype and np.isfinite(b).all()
            np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-9 * max(1, np.abs(b).max()))

        sc.tree_map(close, ours, expected)
        return ours[0][1]

    return check
