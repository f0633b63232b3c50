"""TensorFlow 1 is real graph mode."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig.testing.tools import MODES, same

pytestmark = pytest.mark.backends("tensorflow.compat.v1")


@pytest.fixture
def tf(bkd):
    with bkd.tf.Graph().as_default():
        yield bkd.tf


def test_ops_are_symbolic_and_jit_returns_arrays(bkd, tf):
    y = bkd.sin(bkd.ones(2))
    assert not tf.executing_eagerly()
    assert y.op.type == "Sin"
    found = sc.jit(lambda y: {"twice": 2 * y, "total": bkd.reduce_sum(y)})(y)
    assert {type(leaf) for leaf in found.values()} == {np.ndarray}
    same(found["twice"], [2 * np.sin(1)] * 2, 1e-6)


def test_a_training_loop_does_not_grow_the_graph(bkd, tf):
    @sc.jit
    def step(w, x, rate):
        return w - rate * sc.grad(lambda w: bkd.reduce_mean(bkd.square(w - bkd.as_real(x))))(w)

    start = bkd.as_real(0.0)
    w = step(start, np.ones(3), 0.25)
    tf.get_default_graph().finalize()
    for i in range(20):
        w = step(w, np.ones(3), 0.25 + i / 100)
        assert bkd.shape(w) == []
    same(w, 1, 1e-5)
    same(step(start, np.ones(3), 0.5), 1)


@pytest.mark.parametrize("mode", MODES)
def test_jit_inlines_on_a_placeholder_with_an_unknown_batch(bkd, tf, mode):
    x, w = tf.placeholder("float32", (None, 2)), bkd.Variable([[1.0], [2.0]])
    laplacian = sc.laplacian(lambda x: bkd.sin(x @ w), mode=mode)
    given, closed_over = sc.jit(laplacian)(2 * x), sc.jit(lambda k: laplacian(k * x))(2.0)
    assert bkd.shape(given) == bkd.shape(closed_over) == [None, 1]
    assert bkd.size(given) is None
    assert tf.gradients(given, w)[0] is not None
    with tf.Session() as session:
        session.run(w.initializer)
        for found in session.run([given, closed_over], {x: np.full((3, 2), 0.1)}):
            same(found, np.full((3, 1), -5 * np.sin(0.6)), 1e-5)
    with pytest.raises(sc.InvalidValueError, match="depends on a placeholder"):
        bkd.to_numpy(given)


def test_variables_are_initialised_once(bkd, tf):
    v = bkd.Variable(1.0)
    read = sc.jit(lambda v: v + 0)
    same(read(v), 1)
    same(tf.assign(v, 5.0), 5)
    same(bkd.Variable(2.0) + v, 7)
    same(read(v), 5)


def test_the_session_follows_the_default_graph(bkd, tf):
    double, v = sc.jit(lambda x: 2 * x), bkd.Variable(1.0)
    same(double(tf.assign(v, 3.0)), 6)
    with tf.Graph().as_default():
        same(double(bkd.Variable(2.0)), 4)
    same(double(v), 6)


def test_results_are_the_callers_own_to_change(bkd, tf):
    variable, x = bkd.Variable([1.0, 1.0]), np.ones(2, "float32")
    f = sc.jit(lambda x: (x, x, bkd.ones(2), tf.convert_to_tensor(variable)))
    for result in f(x):
        result += 1
        same(result, [2, 2])
    for result in (x, *f(x)):
        same(result, [1, 1])


@pytest.mark.parametrize(
    "use",
    [
        lambda x: (x == 0) | (x > 1),
        lambda x: (x > 1) & (x != 0),
        lambda x: ~(x == x * 1),
        lambda x: x * (x == 0),
        lambda x: 1.0 - (x == 0),
        lambda x: sc.xp.logical_or(x == 0, x > 1),
        lambda x: sc.xp.sum(x == 0),
        lambda x: sc.xp.where(x == 0, 1.0, x),
        lambda x: sc.cond(x[0] == 0, sc.xp.sin, sc.xp.cos, x),
    ],
)
def test_a_comparison_of_identity_is_refused_as_a_mask(bkd, use):
    with pytest.raises(ValueError, match="xp.equal"):
        use(bkd.as_real([0.0, 2.0]))


def test_a_comparison_of_identity_still_serves_containers(bkd):
    x, y = bkd.ones(2), bkd.Variable([1.0])
    assert x in [y, x] and y not in [x, 0] and [x, y].index(y) == 1 and {x: 1}[x] == 1
    assert x == x and x != y
