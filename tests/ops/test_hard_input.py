"""Input on which a textbook formula, or a framework's own kernel, gives a finite wrong number."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp

pytestmark = pytest.mark.usefixtures("unoptimized")


def both_ways(function, *arrays):
    """The result eagerly, and under ``jit``, where no branch can depend on the values."""
    tensors = [xp.asarray(x) for x in arrays]
    return [sc.to_numpy(f(*tensors)) for f in (function, sc.jit(function))]


def test_det_of_three_rows_keeps_what_the_rows_have_in_common():
    whole = [[[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[0, 2, 1], [3, 1, 4], [-3, 5, 9]]]
    stack = np.float32([*whole, np.zeros((3, 3)), 30000 + 3 * np.eye(3)])
    for found in both_ways(xp.linalg.det, stack):
        assert found[:3].tolist() == [0, -60, 0]
        assert found[3] == pytest.approx(9 * 90003, rel=1e-3)


def test_det_is_right_where_a_product_of_pivots_leaves_the_range():
    diagonals = [
        [1e30, 1e30, 1e-30, -1e-30],
        [1e-30, 1e-30, 1e30, 1e30],
        [2, 3, 5, 7],
        [1, 0, 1, 1],
    ]
    for found in both_ways(xp.linalg.det, np.float32([np.diag(d)[::-1] for d in diagonals])):
        assert found[:2] == pytest.approx([-1, 1], rel=1e-4)
        assert found[2:].tolist() == [210, 0]


@pytest.mark.parametrize("order", [2, 8, -3, 300])
def test_a_norm_that_fits_is_right_and_so_is_its_gradient(order):
    scales, v = np.array([[5e37], [1e19], [1], [1e-7], [1e-24], [1e-36]]), np.array([3.0, 4.0])
    size = np.linalg.norm(v / 4, order) * 4

    def norms(x):
        return xp.linalg.vector_norm(x, axis=1, keepdims=True, ord=order)

    for found in both_ways(norms, np.float32(scales * v)):
        np.testing.assert_allclose(found, scales * size, 1e-6)
    for found in both_ways(sc.grad(lambda x: xp.sum(norms(x))), np.float32(scales * v)[1:-1]):
        np.testing.assert_allclose(found, [(v / size) ** (order - 1)] * 4, 1e-4, 1e-12)
