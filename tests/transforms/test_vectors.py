"""tree_leaves and ravel."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import minimize

import sciconfig as sc


@dataclasses.dataclass
class Layer:
    w: object
    b: object


@pytest.fixture
def float64(bkd):
    with sc.override(default_float="float64"):
        yield


def test_leaves_come_in_the_order_of_tree_map():
    w, plain = np.ones(2), Layer(1.0, 2.0)
    tree, visited = {"z": [1, None, ("a",)], "a": Layer(w, 3.0), "plain": plain}, []
    sc.tree_map(visited.append, tree)
    assert list(map(id, sc.tree_leaves(tree))) == list(map(id, visited))
    assert sc.tree_leaves(tree) == [1, "a", w, 3.0, plain]


def test_the_way_back_restores_shapes_and_dtypes(bkd, float64):
    tree = {
        "layer": Layer(bkd.as_tensor([[1, 2], [3, 4]], "float32"), np.zeros((0, 3))),
        "rate": 0.1,
        "start": 2,
        "wave": bkd.as_tensor([1 + 2j]),
        "ids": np.array([7], "int32"),
    }
    flat, undo = sc.ravel(tree)
    assert bkd.to_numpy(flat).tolist() == [1, 2, 3, 4, 0.1, 2, 1 + 2j, 7]
    for vector in (flat, bkd.to_numpy(flat)):
        back = undo(vector)
        found = [bkd.to_numpy(x) for x in sc.tree_leaves(back)]
        assert type(back["layer"]) is Layer
        assert [x.shape for x in found] == [(2, 2), (0, 3), (), (), (1,), (1,)]
        names = "float32 float64 float64 float64 complex128 int32".split()
        assert [x.dtype.name for x in found] == names
        assert found[2] == 0.1 and found[4] == 1 + 2j


def test_an_empty_tree(bkd):
    flat, undo = sc.ravel({"a": None})
    assert (bkd.to_numpy(flat).shape, undo(flat)) == ((0,), {"a": None})


def test_the_tree_does_not_share_the_array(bkd, float64):
    vector = np.array([1.0, 2.0])
    (x,) = sc.ravel([bkd.zeros(2)])[1](vector)
    vector[:] = 0
    assert bkd.to_numpy(x).tolist() == [1, 2]


def test_scipy_minimises_a_tree(bkd, float64):
    def loss(tree):
        return bkd.reduce_sum((tree["w"] - 3) ** 2) + (tree["b"] + 1) ** 2

    start, undo = sc.ravel({"w": bkd.zeros((2, 2)), "b": 0.0})
    step = sc.jit(sc.value_and_grad(lambda vector: loss(undo(vector))))
    found = minimize(lambda v: sc.tree_map(bkd.to_numpy, step(v)), bkd.to_numpy(start), jac=True)
    np.testing.assert_allclose(found.x, [3, 3, 3, 3, -1], atol=1e-6)


def test_both_ways_have_derivatives(bkd, float64):
    def f(w, b):
        flat, undo = sc.ravel({"w": w, "b": b})
        return undo(bkd.sin(flat * flat[0]))["w"]

    sc.check_derivatives(f, bkd.as_real([[0.0, 0.5]]), bkd.as_real(0.3), order=3)


@pytest.mark.backends("tensorflow.compat.v1")
def test_arrays_add_nothing_to_the_graph(bkd):
    with bkd.tf.Graph().as_default() as graph:
        flat, undo = sc.ravel([np.ones(2, "float32"), 1.0])
        assert undo(2 * flat)[1] == 2
    assert not graph.get_operations()


def test_bad_input(bkd):
    with pytest.raises(sc.InvalidValueError, match=r"'relu' as tree\['kind'\]"):
        sc.ravel({"kind": "relu"})
    with pytest.raises(sc.InvalidValueError, match=r"tree\[1\].*float32, which may round"):
        sc.ravel([bkd.zeros(1), bkd.as_tensor([2**24 + 1])])
    with pytest.raises(sc.InvalidValueError, match=r"2 numbers.*shape \[3\]"):
        sc.ravel([1.0, 2.0])[1](np.zeros(3))
