"""Where each case must be compiled, the usual run takes a sample. The rest are exhaustive."""

import zlib

import pytest
from support import BACKEND, TENSORFLOWS

#: For each sweep, the usual run keeps one case in so many on JAX and TensorFlow.
ONE_IN = {
    "test_op": 2,
    "test_op_derivatives": 3,
    "test_composed": 12,
    "test_standard": 12,
    "test_one_pass": 24,
    "test_a_few_calls": 5,
    "test_a_result_follows_its_operands": 16,
    "test_derivatives_follow_the_operands": 48,
    "test_a_transform_follows_its_arguments": 8,
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items if BACKEND in ("jax", *TENSORFLOWS) else ():
        one_in = ONE_IN.get(item.originalname, 1) if item.nodeid.startswith("tests/ops") else 1
        if "TestUnderXla" in item.nodeid:
            one_in = max(8 * one_in, 12)
        if zlib.crc32(f"{BACKEND} {item.name}".encode()) % one_in:
            item.add_marker(pytest.mark.exhaustive)


@pytest.fixture
def unoptimized(bkd):
    """Hundreds of programs run once each, so optimising them only takes time."""
    if bkd.jax:
        bkd.jax.config.update("jax_disable_most_optimizations", True)
        yield
        bkd.jax.config.update("jax_disable_most_optimizations", False)
    elif BACKEND == "tensorflow.compat.v1":
        with bkd.tf.Graph().as_default():  # Each run of a session takes longer as its graph grows.
            yield
    else:
        yield
