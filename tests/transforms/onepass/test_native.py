"""The frameworks' own layers and functions take one pass, or fall back and stay right."""

import gc

import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc

X = np.random.default_rng(0).normal(size=(4, 2))
W = np.random.default_rng(1).normal(size=(2, 2))
TAPED = ("pytorch", "paddle", *TENSORFLOWS)


def agree(bkd, loss_and_gradients, fallbacks):
    """Compare the two modes. ``loss_and_gradients(mode)`` uses the framework's own gradient."""
    ours, nested = (
        sc.tree_map(bkd.to_numpy, loss_and_gradients(m)) for m in ("forward", "reverse")
    )
    assert not fallbacks() and np.abs(ours[1][0]).max() > 1e-6
    sc.tree_map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-7, atol=1e-12), ours, nested)


def residual(bkd, net, mode):
    return bkd.reduce_sum(bkd.square(sc.laplacian(net, mode=mode)(bkd.as_real(X)) + 1))


@pytest.mark.backends("pytorch", "paddle")
def test_layers_with_the_frameworks_own_backward(bkd, fallbacks):
    nn = bkd.lib.nn
    more = [nn.SiLU(), nn.GELU(), nn.GELU("tanh"), nn.Softplus(2), nn.Mish()] if bkd.torch else []
    layers = [nn.Linear(2, 3), nn.Tanh(), nn.Dropout(), *more, nn.Linear(3, 3), nn.Sigmoid()]
    net = nn.Sequential(*layers, nn.Linear(3, 2))
    net.eval()

    def step(mode):
        net.zero_grad() if bkd.torch else net.clear_gradients(False)
        loss = residual(bkd, net, mode)
        loss.backward()
        return loss, [w.grad * 1 for w in list(net.parameters())[:-1]]

    agree(bkd, step, fallbacks)
    with bkd.lib.no_grad():
        quiet = residual(bkd, net, "forward")
    assert float(quiet) == pytest.approx(float(step("reverse")[0].detach()))


@pytest.mark.backends("pytorch", "paddle")
@pytest.mark.parametrize("layer", ["Tanh", "Sigmoid"])
def test_an_activation_layer_takes_the_closed_form(bkd, monkeypatch, layer):
    from sciconfig._transforms.onepass import chain

    monkeypatch.setattr(
        chain, "_from_the_framework", lambda *_: pytest.fail("It asked the framework.")
    )
    net = getattr(bkd.lib.nn, layer)()
    np.testing.assert_allclose(*(float(residual(bkd, net, m)) for m in ("forward", "reverse")))


@pytest.mark.backends("paddle")
def test_paddles_swish_is_silu(bkd):
    def step(net):
        return sc.grad(lambda w: residual(bkd, lambda x: net(x @ w), "forward"))(bkd.as_real(W))

    np.testing.assert_allclose(step(bkd.paddle.nn.Swish()).numpy(), step(bkd.silu).numpy())


@pytest.mark.backends("jax")
def test_flax(bkd, fallbacks):
    from flax import linen, nnx

    jax, wide = bkd.jax, {"param_dtype": "float64"}
    layers = [linen.Dense(3, **wide), linen.gelu, linen.LayerNorm(**wide), linen.softplus]
    net = linen.Sequential([*layers, linen.Dense(1, **wide)])
    params = jax.jit(net.init)(jax.random.key(0), X)

    def step(mode):
        loss = jax.value_and_grad(lambda p: residual(bkd, lambda x: net.apply(p, x), mode))
        value, gradients = jax.jit(loss)(params)
        return value, jax.tree.leaves(gradients)

    agree(bkd, step, fallbacks)
    stateful = nnx.Sequential(nnx.Linear(2, 1, rngs=nnx.Rngs(0), **wide), nnx.tanh)
    assert residual(bkd, stateful, "forward") == pytest.approx(residual(bkd, stateful, "reverse"))
    assert not fallbacks()


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("graph", [False, True])
def test_keras_under_a_tape(bkd, fallbacks, graph, caplog):
    tf = bkd.tf
    names = ["tanh", "gelu", "softplus", "silu"]
    net = tf.keras.Sequential([tf.keras.Input((2,)), *(tf.keras.layers.Dense(2, n) for n in names)])

    def step(mode):
        with tf.GradientTape() as tape:
            loss = residual(bkd, net, mode)
        return loss, tape.gradient(loss, net.trainable_variables)

    agree(bkd, tf.function(step) if graph else step, fallbacks)
    assert "AutoGraph" not in caplog.text


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_placeholder_with_any_number_of_rows(bkd, fallbacks):
    tf = bkd.tf

    def f(x):
        h = tf.tanh(tf.concat([x[:, :1], x[:, 1:] * 2], 1) @ W)
        return tf.reduce_sum(h, 1, keepdims=True) + x[:, :1] * x[:, :1]

    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float64, (None, 2))
        both = [sc.laplacian(f, mode=mode)(x) for mode in ("forward", "reverse")]
        np.testing.assert_allclose(*session.run(both, {x: X}))
    assert not fallbacks()


@pytest.mark.backends("tensorflow.compat.v1")
def test_branches_and_loops_are_not_taken_for_constants(bkd, fallbacks):
    tf, x = bkd.tf, bkd.as_real(X)

    def branch(x):
        return tf.cond(tf.constant(True), lambda: tf.sin(x), lambda: x)

    def loop(x):
        return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y + tf.sin(x)), (0, X))[1]

    np.testing.assert_allclose(bkd.to_numpy(sc.laplacian(branch, mode="forward")(x)), -np.sin(X))
    assert "cond" in fallbacks()[0]
    with pytest.raises(TypeError, match="Second-order gradient for while loops"):
        sc.laplacian(loop, mode="forward")(x)


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("falls_back", [False, True])
@pytest.mark.parametrize("layer", ["LayerNorm", "InstanceNorm1d"])
def test_normalization_is_right_beyond_the_second_derivative(bkd, fallbacks, layer, falls_back):
    torch, rng = bkd.torch, np.random.default_rng(0)
    is_layer = layer == "LayerNorm"
    norm = torch.nn.LayerNorm((2, 3)) if is_layer else torch.nn.InstanceNorm1d(2, affine=True)
    norm.weight.data += bkd.as_real(rng.normal(size=norm.weight.shape))
    norm.bias.data += 0.5

    def by_hand(h):
        axes = (1, 2) if is_layer else 2
        spread = (h.var(axes, unbiased=False, keepdim=True) + norm.eps).sqrt()
        return (h - h.mean(axes, keepdim=True)) / spread * norm.weight.reshape(2, -1) + 0.5

    def loss(w, normalize, mode):
        def f(x):
            y = normalize((x @ w).sin().reshape(-1, 2, 3)).sin()
            return y.prod(1) if falls_back else y

        return residual(bkd, f, mode)

    w = bkd.as_real(rng.normal(size=(2, 6)))
    expected = sc.value_and_grad(loss)(w, by_hand, "reverse")
    for mode in ("forward", "reverse"):
        torch.testing.assert_close(sc.value_and_grad(loss)(w, norm, mode), expected)
    assert bool(fallbacks()) == falls_back

    def third_derivatives(normalize):
        def f(x):
            return normalize((x @ w).sin().reshape(-1, 2, 3)).sin()[:, 0]

        def bend(x):
            return sc.grad(lambda x: sc.grad(lambda x: f(x).sum())(x).sin().sum())(x).sin().sum()

        along = sc.grad(lambda x: sc.jvp(f, x, X)[1].sin().sum())
        return sc.hessian(f, mode="forward")(X), sc.grad(bend)(X), along(X)

    torch.testing.assert_close(third_derivatives(norm), third_derivatives(by_hand))


def test_an_op_without_a_rule_falls_back_and_is_named_once(bkd, compare, fallbacks):
    def f(w, x):
        return bkd.solve(bkd.tanh(x @ w)[:, :1, None], x[:, :1, None])[:, 0]

    for _ in range(2):
        compare(f, W, X, dims=[1, 0], falls_back="solve")
    assert len(fallbacks()) == 1


def test_an_op_without_a_rule_is_harmless_off_the_path(bkd, compare):
    def f(w, x):
        bkd.solve(x[:, :1, None], x[:, :1, None])
        return bkd.sin(x[:, :1] * bkd.reduce_max(w))

    compare(f, W, X)


def doubled_gradient(bkd):
    """The identity, with a derivative of its own that says two."""
    if bkd.jax:
        doubled = bkd.jax.custom_vjp(lambda x: x * 1)
        doubled.defvjp(lambda x: (doubled(x), None), lambda _, g: (2 * g,))
        return doubled
    if bkd.tf:
        return bkd.tf.custom_gradient(lambda x: (x * 1, lambda g: 2 * g))
    if sc.backend_name == "numpy":
        from autograd.extend import defjvp, defvjp, primitive

        def tanh(x):  # A known name must not fool the recorder.
            return x * 1

        doubled = primitive(tanh)
        defvjp(doubled, lambda y, x: lambda g: 2 * g)
        defjvp(doubled, lambda g, y, x: 2 * g)
        return doubled

    class Doubled(bkd.torch.autograd.Function if bkd.torch else bkd.paddle.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x * 1)
        backward = staticmethod(lambda context, g: 2 * g)

    return Doubled.apply


@pytest.mark.parametrize("jit", [False, True])
def test_a_derivative_of_the_users_own_is_respected(bkd, fallbacks, jit):
    doubled = doubled_gradient(bkd)
    laplacian = sc.laplacian(lambda x: bkd.sin(doubled(x)), mode="forward")
    result = (sc.jit(laplacian) if jit else laplacian)(X)
    np.testing.assert_allclose(bkd.to_numpy(result), -4 * np.sin(X))
    assert fallbacks()


@pytest.mark.backends(*TAPED, "jax")
def test_the_function_runs_once_also_when_it_falls_back(bkd, fallbacks):
    runs = []

    def f(x):
        runs.append(1)
        return bkd.solve(bkd.exp(x)[:, :1, None], bkd.ones_like(x)[:, :1, None])[:, 0]

    found = sc.partials(f, (), (0, 0), (0, 0, 0))(X)
    for result, sign in zip(found, (1, 1, -1)):
        np.testing.assert_allclose(bkd.to_numpy(result), sign * np.exp(-X[:, :1]))
    assert fallbacks() and len(runs) == 1


@pytest.mark.backends("pytorch")
def test_changes_in_place_and_unseen_ops_fall_back(bkd, compare):
    torch = bkd.torch

    def through_a_view(w, x):
        h = x @ w
        h[:, :1].mul_(3)
        return h.sin()

    def after_use(w, x):
        h = x @ w
        g = h + h
        h.detach().zero_()
        return g.sin()

    def hooked(w, x):
        h = x @ w
        h.register_hook(lambda g: g)
        return h.sin()

    def detached(w, x):
        h = (x @ w).tanh()
        g = h + h
        h.detach_()
        return g

    traced = torch.jit.trace(lambda h: h.sinh(), torch.ones(1))
    for f in (lambda w, x: (x @ w).mul_(3).sin()), through_a_view, after_use, detached:
        compare(f, W, X, falls_back="in place")
    compare(hooked, W, X, falls_back="register_hook")
    compare(lambda w, x: x.sin() * traced(x @ w), W, X, falls_back="SinhBackward")
    whole = torch.ones((len(X), 1), dtype=torch.int64)
    compare(lambda w, x: torch.cat([x @ w, whole], 1).sin(), W, X, falls_back="cat")


@pytest.mark.backends("pytorch")
def test_options_of_torch_functions_are_heeded(bkd, compare):
    torch = bkd.torch

    def f(w, x):
        a, b = (x @ w).split(1, dim=1)
        with torch.no_grad():
            frozen = a * 2
        parts = [torch.add(a, b, alpha=3), torch.rsub(a, b), 2**a, torch.where(a > 0, b, 1.0)]
        parts += [a * (b > 0) + a * (a > 0), frozen * b, a.T.mT.to(b), torch.sin(input=b)]
        return torch.cat(parts, dim=1).sin().sum(dim=1, keepdim=True)

    compare(f, W, X)


@pytest.mark.backends("pytorch")
def test_running_statistics_are_updated_once(bkd, fallbacks):
    norm = bkd.torch.nn.BatchNorm1d(2)
    sc.laplacian(lambda x: norm(x.detach()) * bkd.torch.cumprod(x, 1), mode="forward")(X)
    assert norm.num_batches_tracked == 1 and "cumprod" in fallbacks()[0]


@pytest.mark.backends("paddle")
def test_paddle_is_left_as_it_was_even_by_an_error(bkd):
    def state():
        return bkd.paddle._C_ops.tanh, bkd.paddle.Tensor.__mul__

    before = state()
    with pytest.raises(ZeroDivisionError):
        sc.laplacian(lambda x: 1 // 0, mode="forward")(X)
    assert state() == before


@pytest.mark.backends("jax")
def test_jax_code_that_reads_values_or_changes_between_calls(bkd, fallbacks):
    factor = [1.0]
    laplacian = sc.laplacian(lambda x: bkd.sin(x) * float(bkd.as_real(factor)[0]), mode="forward")
    for factor[0] in (1.0, 3.0):
        np.testing.assert_allclose(laplacian(X), -factor[0] * np.sin(X))
    assert not fallbacks()
    branching = sc.laplacian(lambda x: bkd.sin(x) if x.max() > 0 else x, mode="forward")
    np.testing.assert_allclose(branching(X), -np.sin(X))
    assert "TracerBoolConversionError" in fallbacks()[0]


@pytest.mark.backends("numpy")
def test_a_work_array_that_is_written_twice(bkd, fallbacks):
    def f(x):
        work = np.full(2, 2.0)
        first = np.sin(x) * work
        work[:] = 5
        return first + np.sin(x) * work

    np.testing.assert_allclose(sc.laplacian(f, mode="forward")(X), -7 * np.sin(X))
    assert not fallbacks()


def test_a_backend_without_a_recorder_gets_nested_derivatives(bkd, monkeypatch):
    from sciconfig._transforms.onepass import reader

    monkeypatch.setattr(reader, "recorder", lambda: None)
    result = sc.laplacian(bkd.sin, mode="forward")(X)
    np.testing.assert_allclose(bkd.to_numpy(result), -np.sin(X))


@pytest.mark.backends("numpy", "pytorch", "paddle", "tensorflow")
def test_the_record_is_freed_without_the_garbage_collector(bkd):
    from sciconfig._backends.contract.recording import Node

    def count():
        return sum(type(x) is Node for x in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = count()
        sc.laplacian(lambda x: bkd.softplus(bkd.tanh(x @ bkd.as_real(W))[:, :1]), mode="forward")(X)
        assert count() == before
    finally:
        gc.enable()


@pytest.mark.backends("paddle")
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_paddle_frees_each_steps_graph(bkd, mode):
    from sciconfig._backends.paddle.transforms import _ours

    x, w = bkd.ones((100_000, 2)), bkd.as_real(W)
    step = sc.grad(lambda w: bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x @ w), mode=mode)(x)))
    held, nodes = [], []
    for _ in range(3):
        assert step(w).stop_gradient
        nodes.append(len(_ours))
        held.append(bkd.paddle.base.core.host_memory_stat_current_value("Allocated", 0))
    assert held[1] > 0 and held[2] - held[1] < 100_000 and nodes[2] <= nodes[1]
