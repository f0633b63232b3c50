"""``sciconfig.backend`` and ``xp`` are one op set, with one rule for dtypes."""

import itertools
import pickle

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp

pytestmark = pytest.mark.usefixtures("unoptimized")


@pytest.fixture(autouse=True)
def _float32():
    with sc.override(default_float="float32"):
        yield


def outcome(f, *xs):
    try:
        y = sc.to_numpy(f(*xs))
    except sc.InvalidValueError as error:
        return str(error)
    return y.dtype.name, repr(y)


def operands():
    values = np.array([[2, 1], [1, 3]])
    return [*(xp.asarray(values, dtype=name) for name in ("int32", "float32")), values * 0.5, 2]


@pytest.mark.exhaustive_on("tensorflow.compat.v1")
def test_an_alias_of_two_operands_gives_what_its_op_gives(bkd):
    for alias, op in [
        (bkd.maximum, xp.maximum),
        (bkd.pow, xp.pow),
        (bkd.atan2, xp.atan2),
        (bkd.matmul, xp.matmul),
        (bkd.solve, xp.linalg.solve),
        (bkd.clip, xp.clip),
        (lambda *xs: bkd.where([True, False], *xs), lambda *xs: xp.where([True, False], *xs)),
    ]:
        for pair in itertools.permutations(operands(), 2):
            assert outcome(alias, *pair) == outcome(op, *pair), (op, pair)


def test_integers_take_the_default_float(bkd):
    for name in ("bool", "int8", "int32"):
        x = xp.asarray([1, 1], dtype=name)
        for op in (xp.sin, bkd.sqrt, xp.nn.sigmoid, xp.nn.softmax, bkd.erf, xp.mean, bkd.norm):
            assert op(x).dtype == xp.float32, (op, name)
    with sc.override(default_float="float64"):
        assert xp.sin(x).dtype == xp.mean(x).dtype == xp.float64
    assert bkd.maximum(x, xp.ones(2)).dtype == xp.float32


def test_bad_values_are_treated_as_the_op_treats_them(bkd):
    assert np.isnan(sc.to_numpy(bkd.clip(xp.ones(2), np.nan, 3))).all()
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        bkd.solve(xp.ones((2, 2)), xp.ones(2))
    for op in (bkd.relu, bkd.reduce_max, xp.max, lambda z: xp.clip(1.0, z)):
        with pytest.raises(sc.InvalidValueError, match="cannot take a tensor of complex64"):
            op(xp.asarray([1j]))


def test_a_bound_of_a_wider_type_does_not_wrap(bkd):
    x, bounds = xp.asarray([5, 200], dtype="uint8"), xp.asarray([-1, 300], dtype="int32")
    assert sc.to_numpy(bkd.clip(x, bounds[0], bounds[1])).tolist() == [5, 200]


def test_a_failure_of_the_framework_is_not_tried_again(bkd, monkeypatch):
    from sciconfig._ops import dispatch, native, op_table

    calls = []
    monkeypatch.setitem(vars(native.native), "sin", lambda x: calls.append(x) or 1 / 0)
    sin = dispatch.unary_function(op_table.OPS["sin"])
    for count in (1, 2):
        with pytest.raises(ZeroDivisionError):
            sin(xp.asarray([1.0]))
        assert len(calls) == count


def test_a_tensors_own_shape_is_a_shape(bkd):
    x = xp.ones((2, 3))
    for y in (xp.zeros(x.shape), bkd.ones(x.shape), xp.broadcast_to(1.0, x.shape)):
        assert sc.to_numpy(y).shape == (2, 3)


@pytest.mark.backends("tensorflow")
def test_a_graph_may_leave_lengths_and_ranks_open(bkd):
    tf = bkd.tf

    def f(x):
        frame = xp.zeros(tf.shape(x)) + bkd.broadcast_to(1.0, (tf.shape(x)[0], 1))
        return xp.sum(xp.sin(x * 0) + frame, axis=1)

    found = tf.function(f, [tf.TensorSpec(None)], autograph=False)(xp.ones((2, 3)))
    assert sc.to_numpy(found).tolist() == [3, 3]


def test_softmax_holds_far_from_zero(bkd):
    x = xp.asarray([[1e4, 1e4, -np.inf], [-1e4, 0, 1e4]])
    assert sc.to_numpy(xp.nn.softmax(x)).tolist() == [[0.5, 0.5, 0], [0, 0, 1]]
    gradient = sc.grad(lambda x: xp.nn.softmax(x)[0, 0])(x)
    assert sc.to_numpy(gradient).tolist() == [[0.25, -0.25, 0], [0, 0, 0]]
    assert sc.to_numpy(xp.nn.softmax(xp.zeros((2, 2)), axis=None)).tolist() == [[0.25] * 2] * 2
    assert sc.to_numpy(xp.nn.softmax(xp.zeros((2, 0)))).shape == (2, 0)


def test_the_functions_are_pickled_by_name():
    for op in (sc.as_real, sc.to_numpy, xp.nn.relu, xp.sum, sc.backend.reduce_sum, sc.backend.sin):
        assert pickle.loads(pickle.dumps(op)) is op
    assert sc.stop_gradient is sc.backend.stop_gradient
