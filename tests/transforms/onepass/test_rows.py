"""A function that mixes rows is refused, and one that does not is right."""

import numpy as np
import pytest
from support import BACKEND, TENSORFLOWS
from transforms import layers

import sciconfig as sc
from sciconfig._transforms.onepass import row_mixing

#: As many points as coordinates, so that no shape tells the axes apart.
SQUARE = np.array([[0.3, -0.8, 0.5], [0.9, 0.1, -0.2], [-0.6, 0.4, 0.7]])
TALL = np.random.default_rng(0).uniform(-1, 1, (6, 3))
W = np.random.default_rng(1).normal(size=(3, 3))


def order(x):
    return np.roll(np.arange(x.shape[0]), 1)


def solved(xp, x):
    matrices = x[:, :, None] * x[:, None, :] + sc.backend.as_real(3 * np.eye(3))
    return xp.linalg.solve(matrices, x[:, :, None])[:, :, 0]


def by_hand(xp):
    def value(x):
        return sc.callback(np.sin, x, x)

    return sc.custom_vjp(value, lambda args, y, g: (g * xp.cos(args[0]),))


def cumsum(x):
    return sc.xp.cumulative_sum(x, axis=0)


def cumsum_backward(args, y, g):
    return (sc.xp.flip(cumsum(sc.xp.flip(g, axis=0)), axis=0),)


MIXING = {
    "custom_vjp": lambda xp, x: sc.custom_vjp(cumsum, cumsum_backward)(x),
    "range": lambda xp, x: (x - xp.min(x, axis=0)) / (xp.max(x, axis=0) - xp.min(x, axis=0)),
    "mean": lambda xp, x: x - xp.mean(x),
    "sums of rows as a row": lambda xp, x: x * xp.sum(x, axis=1)[:3],
    "std": lambda xp, x: x / xp.std(x, axis=0, keepdims=True),
    "cumsum": lambda xp, x: xp.cumulative_sum(x, axis=0),
    "sort": lambda xp, x: xp.sort(x, axis=0),
    "flip": lambda xp, x: xp.flip(x, axis=0),
    "roll": lambda xp, x: x * xp.roll(x, 1, axis=0),
    "flat roll": lambda xp, x: xp.roll(x, 1),
    "first row": lambda xp, x: x - x[:1],
    "concat": lambda xp, x: xp.concat([x[1:], x[:1]], axis=0),
    "take": lambda xp, x: xp.take(x, xp.asarray(order(x)), axis=0),
    "transpose": lambda xp, x: xp.reshape(xp.matrix_transpose(x), (-1, 3)),
    "attention": lambda xp, x: xp.tanh(x @ xp.matrix_transpose(x)) @ x,
    "matrix on the left": lambda xp, x: sc.backend.as_real(np.tri(x.shape[0])) @ x,
    "softmax": lambda xp, x: xp.exp(x) / xp.sum(xp.exp(x), axis=0),
    "fft": lambda xp, x: xp.real(xp.fft.fft(xp.astype(x, xp.complex128), axis=0)),
    "scan": lambda xp, x: sc.scan(lambda c, row: (c + row, c * row), x[0] * 0, x)[1],
    "in a loop": lambda xp, x: sc.scan(lambda c, _: (c * xp.mean(c), None), x, None, 3)[0],
    "cond": lambda xp, x: sc.cond(xp.sum(x * x) > 0, lambda: x * xp.mean(x), lambda: x),
    "vmap": lambda xp, x: sc.vmap(lambda c: c * xp.sum(c), 1, 1)(x),
    "a gate at zero": lambda xp, x: x + xp.mean(x, axis=0) * sc.backend.as_real(0 * W[0]),
}
ROW_WISE = {
    "stopped": lambda xp, x: xp.sin(x) * (1 + 0 * sc.backend.stop_gradient(xp.std(x, axis=0))),
    "along columns": lambda xp, x: (
        xp.cumulative_sum(x, axis=-1) + xp.flip(x, axis=1) * xp.roll(x, 1, axis=1)
    ),
    "sort": lambda xp, x: xp.sort(x, axis=1),
    "norm": lambda xp, x: x / xp.std(x, axis=1, keepdims=True) * xp.max(x, axis=1)[:, None],
    "there and back": lambda xp, x: xp.matrix_transpose(
        xp.tanh(sc.backend.as_real(W) @ xp.matrix_transpose(x))
    ),
    "flattened": lambda xp, x: xp.reshape(xp.sin(xp.reshape(x, (-1,))), (-1, 3)),
    "flipped twice": lambda xp, x: xp.flip(xp.sin(xp.flip(x, axis=0)), axis=0),
    "in chunks": lambda xp, x: xp.concat([xp.sin(x[:1]), xp.sin(x[1:])], axis=0),
    "shuffled": lambda xp, x: xp.take(
        xp.sin(xp.take(x, xp.asarray(order(x)), axis=0)), xp.asarray(order(x).argsort()), axis=0
    ),
    "stacked": lambda xp, x: xp.sum(xp.stack([x, x * x], axis=0), axis=0),
    "solve": solved,
    "fft": lambda xp, x: xp.real(xp.fft.fft(xp.astype(x * x, xp.complex128), axis=1)),
    "loop": lambda xp, x: sc.scan(lambda c, _: (xp.sin(c), None), x, None, 3)[0],
    "scan of points": lambda xp, x: sc.scan(lambda c, row: (c, xp.sin(row)), 0.0, x)[1],
    "cond": lambda xp, x: sc.cond(xp.sum(x * x) > 0, lambda: xp.sin(x), lambda: x),
    "vmap": lambda xp, x: sc.vmap(lambda row: row * xp.sum(row))(x),
    "custom_vjp": lambda xp, x: by_hand(xp)(x),
    "jacobian": lambda xp, x: sc.jacobian(lambda x: xp.sin(x[:, :1] * x[:, 1:2]))(x)[:, 0],
}


@pytest.fixture
def xp(bkd):
    return sc.xp


@pytest.fixture
def tests(monkeypatch):
    """A list that grows with each test by reverse passes."""
    made, leaks = [], row_mixing._leaks
    monkeypatch.setattr(row_mixing, "_leaks", lambda *a, **k: made.append(1) or leaks(*a, **k))
    return made


def is_refused(bkd, transform, x):
    """A compiled function cannot raise at what only its run shows."""
    try:
        return "NaN" if np.isnan(bkd.to_numpy(transform(x))).all() else False
    except sc.InvalidValueError as error:
        return "mixes rows" in str(error)


@pytest.mark.parametrize("name", MIXING)
def test_mixing_is_refused(bkd, xp, name):
    for x, mode in ((SQUARE, "forward"), (TALL, "reverse")):
        derivative = sc.jacobian(lambda x: MIXING[name](xp, x), mode=mode)
        assert is_refused(bkd, sc.jit(derivative), x) is True
    if sc.backend_name == "tensorflow":
        assert is_refused(bkd, derivative, x) is True


@pytest.mark.parametrize("name", ROW_WISE)
def test_what_keeps_rows_apart_is_right(bkd, xp, name, tests):
    def f(x):
        return ROW_WISE[name](xp, x)

    def pair(mode, x):
        weights = bkd.as_real(W[0])
        ours = xp.sum(sc.jacobian(f, mode=mode)(x) * weights[:, None], axis=1)
        return ours, sc.grad(lambda x: xp.sum(f(x) * weights))(x)

    for x, mode in ((SQUARE, "reverse"), (TALL, "forward")):
        np.testing.assert_allclose(*map(bkd.to_numpy, sc.jit(pair)(mode, x)), atol=1e-12)
    if sc.backend_name == "tensorflow":
        np.testing.assert_allclose(*map(bkd.to_numpy, pair(mode, bkd.as_real(x))), atol=1e-12)
    elif not bkd.jax and not bkd.tf:  # A training loop pays for the test once.
        tests.clear()
        sc.jit(pair)(mode, x[::-1] ** 3)
    assert not tests or (bkd.tf and name in ("scan of points", "vmap"))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_each_transform_names_the_op(bkd, xp, mode):
    def centred(x):
        return xp.sin(x - xp.max(x, axis=0))

    others = [each(centred, mode=mode) for each in (sc.jacobian, sc.hessian, sc.laplacian)]
    for made in (sc.partials(centred, (), (0, 1), mode=mode), *others):
        with pytest.raises(sc.InvalidValueError, match=r"centred mixes rows in \w*[mM]ax:"):
            made(TALL)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_inside_other_transforms(bkd, xp, mode):
    def total(axis, x):
        def f(x):
            return xp.matrix_transpose(xp.matrix_transpose(x) ** 2) * xp.sum(x, axis=axis)[:, None]

        return xp.sum(sc.laplacian(f, mode=mode)(x))

    stack = bkd.as_real(np.stack([SQUARE, 2 * SQUARE]))
    for outer, exact in (
        (lambda f: sc.grad(f)(stack[0]), np.full((3, 3), 10)),
        (lambda f: sc.vmap(f)(stack), [10 * SQUARE.sum(), 20 * SQUARE.sum()]),
        (lambda f: sc.scan(lambda c, x: (c + f(x), None), 0.0, stack)[0], 30 * SQUARE.sum()),
    ):
        np.testing.assert_allclose(bkd.to_numpy(outer(lambda x: total(1, x))), exact)
        with pytest.raises(sc.InvalidValueError, match="mixes rows"):
            outer(lambda x: total(0, x))


def test_a_shuffle_that_only_the_run_knows(bkd, xp):
    def f(x, there, back):
        return xp.take(xp.sin(xp.take(x, there, axis=0)), back, axis=0)

    derivative, there = sc.jit(sc.jacobian(f)), order(TALL)
    found = bkd.to_numpy(derivative(TALL, there, there.argsort()))
    np.testing.assert_allclose(found, np.cos(TALL)[:, None] * np.eye(3))
    assert is_refused(bkd, lambda x: derivative(x, there, there), TALL)


def test_one_point_has_no_others(bkd, xp):
    found = sc.jacobian(lambda x: x * xp.sum(x, axis=0))(TALL[:1])
    np.testing.assert_allclose(bkd.to_numpy(found)[0], np.diag(2 * TALL[0]))


def test_a_call_that_passed_does_not_vouch_for_other_values(bkd, xp):
    ascending = np.sort(TALL, 0)
    for f in (lambda x: xp.sort(x, axis=0), lambda x: xp.where(x > 2, xp.mean(x), x)):
        is_refused(bkd, sc.jacobian(f), ascending)
        assert is_refused(bkd, sc.jacobian(f), 9 * TALL)
    taken = sc.jacobian(lambda x, i: xp.take(x, xp.asarray(i), axis=0))
    assert not is_refused(bkd, lambda x: taken(x, np.arange(6)), TALL)
    assert is_refused(bkd, lambda x: taken(x, order(x)), TALL)
    assert is_refused(bkd, lambda x: sc.jit(taken)(x, order(x)), TALL)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.backends("pytorch", "paddle", "jax", *TENSORFLOWS)
def test_batch_normalization_is_refused_in_training_only(bkd, mode):
    if bkd.jax:
        import flax.linen as nn

        state = nn.BatchNorm(True).init(bkd.jax.random.key(0), TALL)

        def f(x, training):
            return nn.BatchNorm(not training).apply(state, x, mutable=["batch_stats"])[0]
    elif bkd.tf:
        layer = bkd.tf.keras.layers.BatchNormalization(epsilon=1e-5, dtype="float64")
        layer.build((None, 3))

        def f(x, training):
            return layer(x, training=training)
    else:
        layer = bkd.torch.nn.BatchNorm1d(3) if bkd.torch else bkd.paddle.nn.BatchNorm1D(3)

        def f(x, training):
            layer.train() if training else layer.eval()
            return layer(x)

    found = sc.jacobian(f, mode=mode)(TALL, False)
    assert bkd.shape(found) == [6, 3, 3]
    if sc.backend_name != "tensorflow.compat.v1":
        np.testing.assert_allclose(bkd.to_numpy(found), np.tile(np.eye(3), (6, 1, 1)), 1e-4)
    with pytest.raises(sc.InvalidValueError, match="mixes rows"):
        sc.jacobian(f, mode=mode)(TALL, True)


def usual_layers():
    """Those that take the first axis for a batch, and treat each sample on its own."""
    others = "Embed", "2d", "2D", "3d", "3D", "(2, 2))", "Norm1d(4)", "Norm1D(4)", "Norm(False)"
    if BACKEND == "pytorch":  # Theirs is the second axis.
        others += "Transformer", "GRU", "LSTM", "RNN", "Multihead"
    if BACKEND == "paddle":  # They have no derivative here.
        others += "GRU", "LSTM", "RNN"
    entries = layers.entries(BACKEND) if BACKEND in layers.LAYERS else ()
    return [each for each in entries if not any(word in each for word in others)]


@pytest.mark.exhaustive
@pytest.mark.parametrize("entry", usual_layers())
def test_the_usual_layers_need_no_test_at_each_step(bkd, xp, entry, tests):
    build = {"pytorch": layers._torch, "paddle": layers._paddle, "jax": layers._flax}
    weights, bound = build.get(BACKEND, layers._keras)(entry.lstrip("*"))

    def f(x):
        y = layers._call(entry, bound(weights), xp.reshape(x, layers.SHAPE))
        return xp.reshape(y, (2, -1))[:, :1]

    x = bkd.as_real(np.linspace(-1, 1, 24).reshape(2, 12))
    if bkd.torch or bkd.paddle:
        sc.jacobian(f)(2 * x)
        tests.clear()
    for transform in (sc.jit(sc.jacobian(f)), sc.jacobian(f))[: 1 + (BACKEND == "tensorflow")]:
        assert np.isfinite(bkd.to_numpy(transform(x))).all() and not tests


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_number_of_points_that_the_graph_does_not_know(bkd, xp):
    x = bkd.tf.placeholder("float64", (None, 3))
    for name in ("range", "first row", "flip", "attention"):
        with pytest.raises(sc.InvalidValueError, match="mixes rows"):
            sc.jacobian(lambda x, name=name: MIXING[name](xp, x))(x)
    right = sc.jacobian(lambda x: ROW_WISE["flattened"](xp, x))(x)
    shuffle = bkd.tf.argsort(x[:, 0])
    wrong = sc.jacobian(lambda x: bkd.tf.gather(bkd.tf.gather(x, shuffle), shuffle))(x)
    with bkd.tf.Session() as session:
        right, wrong = session.run([right, wrong], {x: TALL})
    np.testing.assert_allclose(right, np.cos(TALL)[:, None] * np.eye(3))
    assert np.isnan(wrong).all()


@pytest.mark.backends("numpy")
def test_the_subsets_part_any_two_rows():
    for count in (2, 3, 8, 9, 100):
        masks = np.hstack(row_mixing._subsets(np.zeros((count, 1))))
        assert ((masks[:, None] & ~masks).any(2) != np.eye(count, dtype=bool)).all()


#: With ``w`` at zero and points whose mean is zero, no first derivative shows that these mix.
HIDDEN = {
    "squared mean": lambda xp, x, w: x * xp.mean(x, axis=0) ** 2,
    "squared total": lambda xp, x, w: x + xp.mean(x) ** 2,
    "weight": lambda xp, x, w: x + w * xp.mean(x, axis=0),
    "broadcast": lambda xp, x, w: x + xp.broadcast_to(w * xp.mean(x, axis=0), x.shape),
    "relu": lambda xp, x, w: x + xp.broadcast_to(sc.backend.relu(xp.mean(x) + w - 0.5), x.shape),
    "gram": lambda xp, x, w: x @ sc.backend.relu(w * (xp.matrix_transpose(x) @ x)),
    "first row": lambda xp, x, w: x + xp.broadcast_to(w * x[0], x.shape),
    "reversed": lambda xp, x, w: x + w * xp.flip(x, axis=0),
}


@pytest.mark.parametrize("has_rule", [False, True])
@pytest.mark.parametrize("name", HIDDEN)
@pytest.mark.backends("numpy", "pytorch", "paddle")
def test_mixing_that_is_inactive_for_now(bkd, xp, name, has_rule):
    same = sc.custom_vjp(lambda x: 1 * x, lambda args, y, g: (g,)) if has_rule else lambda x: x
    laplacian = sc.laplacian(lambda x, w: HIDDEN[name](xp, same(x), w))
    x = np.array([[1.0, 2, 3], [-1, -2, -3], [0.5, 1, 2], [-0.5, -1, -2]])
    at_first = is_refused(bkd, lambda x: laplacian(x, bkd.as_real(0.0)), x)
    assert at_first or not name.startswith("squared")
    assert is_refused(bkd, lambda x: laplacian(x, bkd.as_real(1.0)), x)


@pytest.mark.backends("numpy", "pytorch", "paddle")
def test_the_sum_of_one_inactive_row_is_no_batch_statistic(bkd, xp):
    def f(x):
        return xp.stack([x[i] + xp.sum(bkd.relu(x[i] - 5)) for i in range(3)])

    np.testing.assert_allclose(bkd.to_numpy(sc.jacobian(f)(SQUARE)), [np.eye(3)] * 3)
