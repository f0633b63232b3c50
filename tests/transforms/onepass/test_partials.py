"""``partials`` as it is called, and the networks that it must take in one pass."""

import pickle

import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.pointwise import NoOnePass, partials_in_one_pass

X = np.array([[0.3, -0.8], [0.0, 0.0], [1.1, 0.4]])
LAPLACIAN = {(0, 0): 1, (1, 1): 1}
PLATE = {(0, 0, 0, 0): 1, (0, 0, 1, 1): 2, (1, 1, 1, 1): 1}


def weights(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) / 2 for shape in shapes]


def wave(x, k=2.0):
    from sciconfig import backend as bkd

    return bkd.sin(k * x[:, :1]) * bkd.exp(x[:, 1:])


@pytest.mark.parametrize("mode", [None, "reverse"])
def test_exact_values_with_further_arguments(bkd, fallbacks, mode):
    wanted = (), (-1,), (1, 0, 0), PLATE, {(): 2, (0,): -0.5, (0, 1): 0}

    def everything(k, x):
        found = sc.partials(wave, *wanted, mode=mode)(x, k=k)
        return bkd.reduce_sum(found[3]), found

    (_, found), gradient = sc.jit(sc.value_and_grad(everything, has_aux=True))(2.0, X)
    sin, cos = (f(2 * X[:, :1]) * np.exp(X[:, 1:]) for f in (np.sin, np.cos))
    assert isinstance(found, tuple) and not fallbacks()
    for result, exact in zip(found, (sin, sin, -4 * sin, 9 * sin, 2 * sin - cos)):
        np.testing.assert_allclose(bkd.to_numpy(result), exact, atol=1e-12)
    np.testing.assert_allclose(bkd.to_numpy(gradient), np.sum(24 * sin + 9 * X[:, :1] * cos))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_the_three_others_take_further_arguments(bkd, mode):
    def three(k, x):
        return [d(wave, 0, mode)(x, k) for d in (sc.jacobian, sc.hessian, sc.laplacian)]

    first, second, summed = map(bkd.to_numpy, sc.jit(three)(3.0, X))
    np.testing.assert_allclose(first[:, 0, 0], 3 * np.cos(3 * X[:, 0]) * np.exp(X[:, 1]))
    for result in (second[:, 0, 0, 0], summed[:, 0]):
        np.testing.assert_allclose(result, -9 * np.sin(3 * X[:, 0]) * np.exp(X[:, 1]))


def test_the_plate_through_a_network_with_biases_at_zero(bkd, compare):
    def f(w, x):
        return bkd.tanh(bkd.tanh(x @ w[0] + w[1]) @ w[2]) @ w[3]

    w = weights((2, 3), 3, (3, 3), (3, 1))
    w[1] *= 0
    compare(f, w, X, wanted=[(0, 0, 1) if bkd.jax or bkd.tf else PLATE], jit=True)


def networks(bkd):
    def softmax(h):
        e = bkd.exp(h - bkd.max(h, -1, keepdims=True))
        return e / bkd.sum(e, -1, keepdims=True)

    def attention(w, x):
        tokens = bkd.reshape(bkd.sin(x @ w[0]), (-1, 2, 2))
        scores = tokens @ bkd.transpose(tokens * w[2][:2], (0, 2, 1))
        return bkd.sum(softmax(scores) @ tokens, 1)

    def layer_norm(w, x):
        h = bkd.tanh(x @ w[0])
        h = h - bkd.mean(h, 1, keepdims=True)
        return h / bkd.sqrt(bkd.mean(h * h, 1, keepdims=True) + 0.1) @ w[1][:, :1]

    def fourier(w, x):
        angles = 2 * np.pi * (x @ w[0][:, :2])
        return bkd.silu(bkd.concat([bkd.sin(angles), bkd.cos(angles)], 1) @ w[1][:, :1])

    def gated(w, x):
        h = bkd.tanh(x @ w[0])
        gate = bkd.sigmoid(h @ w[1])
        return bkd.sum(h + gate * h + (1 - gate) * w[2], 1, keepdims=True)

    return {
        "Fourier features": fourier,
        "hard boundary": lambda w, x: x[:, :1] * (1 - x[:, :1]) * bkd.tanh(x @ w[0])[:, :1] + 1,
        "gated and residual": gated,
        "layer norm": layer_norm,
        "attention": attention,
        "DeepONet": lambda w, x: bkd.tanh(x @ w[0]) @ bkd.transpose(bkd.tanh(w[1][:2] + w[2])),
    }


@pytest.mark.slow_on("jax", "tensorflow.compat.v1", matching="[attention]")
@pytest.mark.parametrize("name", networks(None))
def test_real_networks_take_one_pass(bkd, compare, name):
    third = [] if bkd.jax or bkd.tf else [(0, 0, 1)]  # Nesting it takes long to compile.
    compare(
        networks(bkd)[name], weights((2, 4), (4, 4), 4), X, wanted=[(), (1,), LAPLACIAN, *third]
    )


@pytest.mark.backends("pytorch", "paddle", "jax", *TENSORFLOWS)
def test_the_frameworks_own_softmax(bkd, fallbacks):
    native = (bkd.lib.nn.functional if bkd.torch or bkd.paddle else bkd.lib.nn).softmax

    def by_hand(h, axis):
        return bkd.exp(h) / bkd.sum(bkd.exp(h), axis, keepdims=True)

    def loss(w, softmax, mode):
        (third,) = sc.partials(lambda x: softmax(x @ w, -1)[:, :1], (0, 0, 1), mode=mode)(X)
        return bkd.reduce_sum(bkd.sin(third))

    step = sc.jit(sc.value_and_grad(loss))
    ours, nested = (step(*weights((2, 3)), *how) for how in ((native, None), (by_hand, "reverse")))
    assert not fallbacks()
    sc.tree_map(lambda a, b: np.testing.assert_allclose(*map(bkd.to_numpy, (a, b))), ours, nested)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_complex_fields_and_weights(bkd, fallbacks, mode):
    def f(x):
        return bkd.exp(2j * bkd.cast(x[:, :1] + 3 * x[:, 1:], "complex128"))

    def everything(x):
        both = sc.partials(f, {(1,): 1j, (0, 0): 0.5}, (0, 0, 0), mode=mode)(x)
        return [sc.jacobian(f, 0, mode)(x)[..., 0], sc.laplacian(f, 0, mode)(x), *both]

    value = np.exp(2j * (X[:, :1] + 3 * X[:, 1:]))
    for result, factor in zip(sc.jit(everything)(X), (2j, -4, -8, -8j)):
        np.testing.assert_allclose(bkd.to_numpy(result), factor * value, 1e-12)
    assert not fallbacks()
    z = X[:, :1] + 1j * X[:, 1:]
    np.testing.assert_allclose(bkd.to_numpy(sc.laplacian(lambda z: z * z * z, mode=mode)(z)), 6 * z)


@pytest.mark.backends("numpy", "pytorch")
def test_results_can_be_differentiated_again_to_any_order(bkd):
    def loss(w):
        def f(x):
            return bkd.sin(bkd.tanh(bkd.tanh(x @ w) @ w) @ w)

        return bkd.reduce_sum(bkd.concat(sc.partials(f, (0,), (0, 0, 1))(X), 1) ** 2)

    sc.check_derivatives(loss, *weights((2, 2)), order=3)


@pytest.mark.backends("numpy", "pytorch")
def test_an_index_that_changes_after_its_use(bkd):
    def f(x):
        index = np.array([0, 0])
        y = bkd.sin(x)[:, index]
        index[:] = 1
        return y

    np.testing.assert_allclose(sc.partials(f, (0, 0))(X)[0], -np.sin(X[:, [0, 0]]))


def test_sums_stay_collapsed():
    def carried(*wanted):
        return Basis(tuple(tuple(item.items()) for item in wanted)).orders

    assert carried({(i, i): 1 for i in range(100)}) == [1] * 100 + [2]
    assert carried(PLATE) == [1, 1, 2, 2, 2, 3, 3, 4]
    assert carried({(0, 0): 1, (0, 1): 2, (1, 1): 1}) == [1, 2]
    assert carried({(1,): 1, (0, 0): -0.01}) == [1, 2]


@pytest.mark.backends("numpy")
def test_a_wanted_set_that_is_too_large_is_nested(bkd, fallbacks):
    (ninth,) = sc.partials(lambda x: bkd.exp(x[:, :1]), (0,) * 9)(X)
    np.testing.assert_allclose(ninth, np.exp(X[:, :1]))
    assert "too large" in fallbacks()[0]


def test_no_points(bkd):
    assert [bkd.shape(y) for y in sc.partials(wave, (), (0, 0))(X[:0])] == [[0, 1]] * 2


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ([], "asked for nothing"),
        ([0], "0, which is no tuple of coordinates and no dict"),
        ([[0, 0]], r"\[0, 0\], which is no tuple"),
        ([(0.5,)], "no tuple of coordinates"),
        ([("0",)], "no tuple of coordinates"),
        ([{0: 1}], "whose key 0 is no tuple"),
        ([{}], "an empty sum"),
        ([{(0,): "1"}], "weight '1' is no finite number"),
        ([(0, 2)], r"\(0, 2\), but the points have the coordinates 0 to 1"),
    ],
)
@pytest.mark.backends("numpy")
def test_a_wrong_item_is_shown_a_right_call(wanted, words):
    with pytest.raises(sc.InvalidValueError, match=f"{words}.*A right call is partials"):
        sc.partials(wave, *wanted)(X)


@pytest.mark.backends("numpy")
def test_it_pickles():
    for made in (sc.partials(wave, (0,), LAPLACIAN, mode="reverse"), sc.hessian(wave, 1)):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(made))(X), made(X))


def test_the_strict_form_refuses_what_may_mix_rows(bkd):
    x = bkd.as_real(X)
    (second,) = partials_in_one_pass(lambda x: bkd.sum(wave(x), 1, keepdims=True), [(1, 1)], x)
    np.testing.assert_allclose(bkd.to_numpy(second), bkd.to_numpy(wave(x)))
    for f in (
        lambda x: x - bkd.mean(x, 0),
        lambda x: x * bkd.sum(x, 0, keepdims=True),
        lambda x: bkd.roll(x, 1, 0),
        lambda x: bkd.concat([x[1:], x[:1]], 0),
        lambda x: bkd.matmul(np.ones((3, 3)), x),
    ):
        with pytest.raises(NoOnePass, match="may mix rows"):
            partials_in_one_pass(f, [(0,)], x)


@pytest.mark.backends("tensorflow.compat.v1")
def test_the_strict_form_reads_a_graph_that_is_already_built(bkd):
    x = bkd.tf.placeholder("float64", (None, 2))
    y = bkd.tanh(wave(x))
    with bkd.tf.Session() as session:
        pair = (
            partials_in_one_pass(lambda _: y, [(0, 0)], x)[0],
            sc.laplacian(lambda x: bkd.tanh(wave(x)), 0)(x),
        )
        np.testing.assert_allclose(*session.run(pair, {x: X}), atol=1e-14)
