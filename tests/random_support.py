"""What the tests of ``sciconfig.random`` share."""

import pytest

GRAPHS = ("jax", "tensorflow", "tensorflow.compat.v1")

#: For a test that takes seconds to compile. It gets an argument ``kind``.
exhaustive_in_graphs = pytest.mark.parametrize(
    "kind",
    [
        pytest.param("eager", marks=pytest.mark.backends("numpy", "pytorch", "paddle")),
        pytest.param("graph", marks=[pytest.mark.backends(*GRAPHS), pytest.mark.exhaustive]),
    ],
)
