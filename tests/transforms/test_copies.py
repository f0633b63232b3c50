"""Copies and NumPy operands inside a derivative."""

import copy

import numpy as np
import pytest

import sciconfig as sc


def test_a_deep_copy_is_no_constant(bkd):
    def loss(p):
        return sc.xp.sum(p["w"] * copy.deepcopy(p)["w"])

    derivative, p = sc.grad(loss), {"w": bkd.as_real([2.0])}
    if sc.backend_name in ("numpy", "tensorflow.compat.v1"):
        with pytest.raises(sc.UnsupportedError, match="copy cannot read"):
            derivative(p)
    else:
        assert bkd.to_numpy(derivative(p)["w"]).tolist() == [4]


@pytest.mark.backends("pytorch", "paddle", "jax")
def test_a_deep_copy_has_higher_derivatives(bkd):
    for mode in ("forward", "reverse"):
        found = sc.laplacian(lambda x: x * copy.deepcopy(x) ** 2, mode=mode)(np.ones((2, 1)))
        assert bkd.to_numpy(found).ravel().tolist() == [6, 6]


@pytest.mark.backends("pytorch")
def test_the_hint_for_a_numpy_operand(bkd):
    with pytest.raises(sc.UnsupportedError, match=r"as_real\(array\)"):
        sc.grad(lambda x: sc.xp.sum(x * np.ones(1)))(bkd.as_real([2.0]))
