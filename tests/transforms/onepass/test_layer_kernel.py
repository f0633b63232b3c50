"""The generated kernel for dense layers is compared with nested reverse mode, and with the ops."""

import functools
import itertools
import threading
import weakref

import numpy as np
import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import kernels, xp
from sciconfig._cgen import launch
from sciconfig._transforms.onepass import layer_chains, layer_check, layer_kernel, outline, plan
from sciconfig._transforms.pointwise import NoOnePass, partials_in_one_pass

pytestmark = pytest.mark.backends("numpy", "pytorch", "jax", "paddle")

#: JAX takes seconds to compile each reference, and only the way into the kernel is its own.
SWEEP_ON_JAX = [pytest.mark.exhaustive] * (BACKEND == "jax")
BURGERS = [(), (0,), (1,), (0, 0)]
ACTIVATIONS = {
    "tanh": xp.tanh,
    "sin": xp.sin,
    **{name: getattr(xp.nn, name) for name in ("sigmoid", "silu", "gelu", "softplus")},
}


@pytest.fixture
def chains(monkeypatch):
    """The depth of each chain that a kernel has taken. Small ones count too."""
    depths, through = [], layer_kernel.through

    def counted(chain, *rest):
        found = through(chain, *rest)
        depths.extend([len(chain.layers)] if found else [])
        return found

    monkeypatch.setattr(layer_chains, "FEWEST_POINTS", 2)
    monkeypatch.setattr(layer_chains, "FEWEST_PRODUCTS", 1)
    monkeypatch.setattr(layer_kernel, "through", counted)
    monkeypatch.setattr(outline, "_memo", functools.lru_cache(lambda signature: {}))
    return depths


def weights(*sizes, seed=0):
    rng = np.random.default_rng(seed)
    pairs = zip(sizes, sizes[1:])
    return [a for m, n in pairs for a in (rng.normal(0, m**-0.5, (m, n)), rng.normal(0, 0.3, n))]


def points(count, width=2):
    return np.random.default_rng(1).uniform(-1, 1, (count, width))


def network(w, h, activation=xp.tanh):
    for matrix, bias in zip(w[:-2:2], w[1:-2:2]):
        h = activation(h @ matrix + bias)
    return h @ w[-2] + w[-1]


def loss(w, x):
    u, u_x, u_t, u_xx = sc.partials(lambda x: network(w, x), *BURGERS)(x)
    return xp.mean((u_t + u * u_x - 0.1 * u_xx) ** 2)


def problem(count=37):
    return sc.tree_map(sc.as_real, (weights(2, 7, 5, 6, 1), points(count)))


def assert_same(found, expected, tolerance=1e-10):
    def close(a, b):
        a, b = sc.to_numpy(a), sc.to_numpy(b)
        assert a.shape == b.shape and a.dtype == b.dtype
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max(initial=0))

    sc.tree_map(close, found, expected)


def as_the_ops(run, *args, tolerance=1e-10):
    run = sc.jit(run) if sc.backend_name == "jax" else run
    with sc.override(kernels="off"):
        expected = run(*args)
    assert_same(run(*args), expected, tolerance)


def random_case(seed):
    rng = np.random.default_rng(seed)
    width, depth = rng.integers(1, 4), rng.integers(1, 4)

    def index():
        return tuple(rng.integers(0, width, rng.integers(1, 4)).tolist())

    wanted = [index(), {index(): rng.normal(), index(): rng.normal(), (): 2.0}]
    sizes = [width, *rng.integers(4, 24, depth), rng.integers(1, 4)]
    return weights(*sizes, seed=seed), points(rng.integers(2, 200), width), wanted


@pytest.mark.parametrize(
    ("seed", "name"),
    [
        pytest.param(seed, name, marks=SWEEP_ON_JAX if seed < 6 else pytest.mark.exhaustive)
        for seed, name in zip(range(36), itertools.cycle(ACTIVATIONS))
    ],
)
def test_random_networks(compare, chains, seed, name):
    w, x, wanted = random_case(seed)
    compare(lambda w, x: network(w, x, ACTIVATIONS[name]), w, x, wanted=wanted)
    assert chains == [len(w) // 2]


def test_float32_on_many_blocks(chains):
    with sc.override(default_float="float32"):
        as_the_ops(sc.value_and_grad(loss, (0, 1)), *problem(1001), tolerance=2e-5)
    assert chains == [4]


@pytest.mark.backends("numpy", "pytorch", "paddle")
def test_a_plan_serves_other_values_and_no_other_program(chains, monkeypatch):
    plans, make = [], plan._planned
    monkeypatch.setattr(plan, "_planned", lambda *args: plans.append(1) or make(*args))

    def check(seed=0, count=37, slope=2.0, power=2, column=0, width=6, scale=1.0):
        w, x = sc.tree_map(sc.as_real, (weights(2, 7, width, 1, seed=seed), points(count)))

        def f(w, x):
            u = network(w, x * scale, lambda z: xp.tanh(z * slope) ** power)
            return u * x[:, column : column + 1]

        def total(w, mode):
            return sum(
                xp.sum(y * y) for y in sc.partials(lambda x: f(w, x), *BURGERS, mode=mode)(x)
            )

        before = len(plans)
        assert_same(*(sc.value_and_grad(total)(w, mode) for mode in (None, "reverse")))
        return len(plans) - before

    assert check() == 1
    assert check(seed=1) == check(slope=0.5) == check(column=1) == check(scale=3.0) == 0
    assert check(power=3) == check(width=8) == check(count=70) == 1
    assert check(slope=sc.as_real(0.5)) == 1
    assert chains == [3] * 9


@pytest.mark.backends("numpy")
def test_a_plan_keeps_no_tensor(chains):
    w, x = problem()
    loss(w, x)
    kept = [weakref.ref(each) for each in (*w, x)]
    del w, x
    assert chains == [4] and [each() for each in kept] == [None] * 9


def fourier_and_constraint(w, x):
    angles = x @ w[0] * 3.0
    u = network(w[2:], xp.concat([xp.sin(angles), xp.cos(angles)], axis=1))
    return u[:, :1] * (1 - x[:, :1] ** 2) + xp.tanh(u[:, 1:])


def tied_and_used_elsewhere(w, x):
    return network([*w[:4], *w[2:4], xp.matrix_transpose(w[0]), w[1][:2]], x) * xp.sum(w[2])


def residual_block(w, x):
    h = xp.tanh(x @ w[0] + w[1])
    return (h + xp.tanh(xp.tanh(h @ w[2] + w[3]) @ w[2] + w[3])) @ w[4]


def trained_slopes(w, x):
    z = x @ w[0]
    h = xp.tanh(2.5 * w[5][0] * z + w[1]) * w[3] - z**3 / 7 + 1 / (2 + xp.exp(-z))
    return h @ w[2]


def product_used_twice(w, x):
    h = xp.tanh(x @ w[0] + w[1])
    z = xp.tanh(h @ w[2] + w[3]) @ w[2] + w[3]
    return xp.concat([xp.abs(xp.tanh(z) + 2), z], axis=1)


@pytest.mark.parametrize(
    ("f", "w", "depths"),
    [
        pytest.param(
            fourier_and_constraint, weights(2, 3) + weights(6, 5, 5, 2), [3], marks=SWEEP_ON_JAX
        ),
        (tied_and_used_elsewhere, weights(2, 5, 5), [4]),
        pytest.param(residual_block, weights(2, 5, 5, 1), [2], marks=SWEEP_ON_JAX),
        pytest.param(trained_slopes, weights(2, 5, 5, 1), [2], marks=SWEEP_ON_JAX),
        pytest.param(product_used_twice, weights(2, 5, 5), [3], marks=SWEEP_ON_JAX),
    ],
)
def test_what_surrounds_a_chain(compare, chains, f, w, depths):
    compare(f, w, points(19), wanted=BURGERS)
    assert chains == depths


def of_first(function):
    return lambda w, x: function(lambda first: loss([first, *w[1:]], x), w[0])


@pytest.mark.parametrize(
    "run",
    [
        of_first(lambda f, a: sc.grad(lambda a: xp.sum(sc.grad(f)(a) ** 2))(a)),
        of_first(lambda f, a: sc.jvp(f, a, xp.cos(a))),
        of_first(lambda f, a: sc.jvp(sc.grad(f), a, xp.cos(a))),
        of_first(lambda f, a: sc.vmap(sc.value_and_grad(f))(xp.stack([a, a * 0.5]))),
        of_first(lambda f, a: sc.grad(lambda a: xp.sum(sc.vmap(f)(xp.stack([a, a * a]))))(a)),
        of_first(lambda f, a: sc.jacrev(lambda a: xp.stack([f(a), f(a) ** 2]))(a)),
        lambda w, x: sc.grad(loss)([(w[0].T * 1).T, *w[1:]], xp.tile(x, (1, 2))[::2, 1:3]),
        lambda w, x: sc.jacobian(sc.laplacian(lambda x: network(w, x), 0, "forward"))(x),
        lambda w, x: sc.partials(lambda x: network(w, x), *BURGERS)(x[:0]),
    ],
    ids="grad jvp hvp vmap grad_of_vmap jacrev strided by_points empty".split(),
)
def test_under_other_transforms(chains, run):
    as_the_ops(run, *sc.tree_map(sc.as_real, (weights(2, 5, 1), points(37))))


def test_in_a_step_that_runs_again(chains):
    def run(w, x):
        def step(total, factor):
            return total + loss(w, x * factor), None

        return sc.scan(step, sc.as_real(0.0), sc.as_real([1.0, 0.5]), checkpoint=True)[0]

    as_the_ops(sc.grad(run), *problem())
    assert chains


def test_a_nan_stays_in_its_row(chains):
    w, x = problem()[0], points(37)
    x[[3, 36], 0] = np.nan
    for each in sc.partials(lambda x: network(w, x), *BURGERS)(sc.as_real(x)):
        assert np.isnan(sc.to_numpy(each)).nonzero()[0].tolist() == [3, 36]
    assert chains == [4]


@pytest.mark.parametrize("setting", [{"kernels": "off"}, {"check_nans": True}])
def test_settings_that_need_the_ops(chains, setting):
    with sc.override(**setting):
        loss(*problem())
    assert not chains


def test_few_points_run_the_ops(monkeypatch):
    monkeypatch.setattr(layer_kernel, "through", lambda *_: pytest.fail("It took the kernel."))
    sc.jit(loss)(*problem(100))


@pytest.mark.backends("numpy", "pytorch", "paddle")
def test_a_caller_can_insist_on_the_kernel(chains):
    w, x = problem()
    partials_in_one_pass(lambda x: network(w, x), BURGERS, x, needs_kernel=True)
    with pytest.raises(NoOnePass, match="no generated kernel"):
        partials_in_one_pass(lambda x: network(w, x, xp.atan), BURGERS, x, needs_kernel=True)
    assert chains == [4]


def test_new_numbers_compile_nothing(chains):
    w, x = problem()

    def run(number):
        wanted = {(0, 0): 1, (1, 1): number}
        return sc.partials(lambda x: network(w, x * number, lambda z: xp.tanh(z * number)), wanted)(
            x
        )

    run(0.3)
    compiled = len(launch._kernels)
    as_the_ops(lambda: run(0.7))
    assert chains == [4, 4] and len(launch._kernels) == compiled


def test_the_same_bits_from_several_threads_at_once(backend, chains, monkeypatch):
    monkeypatch.setattr(launch, "threads", lambda: 3)
    step, args, found = sc.jit(sc.grad(loss)), problem(700), []
    expected = step(*args)
    threads = [threading.Thread(target=lambda: found.append(step(*args))) for _ in range(4)]
    for method in ("start", "join"):
        for thread in threads:
            getattr(thread, method)()
    # On Paddle the last bits vary with concurrent derivatives, also with kernels off.
    assert_same(found, [expected] * 4, tolerance=1e-13 if backend == "paddle" else 0)


@pytest.mark.parametrize("wrong", [None, "result", "gradient"])
def test_verify(chains, monkeypatch, wrong):
    call = launch.Kernel.__call__

    def faulty(self, xs, results, numbers):
        *ys, last = call(self, xs, results, numbers)
        return [*ys, last * (1.0001 if wrong == ("gradient" if numbers[0] else "result") else 1)]

    def run():
        with sc.override(kernels="verify"):
            return sc.tree_map(sc.to_numpy, sc.jit(sc.grad(loss))(*problem()))

    monkeypatch.setattr(launch.Kernel, "__call__", faulty)
    monkeypatch.setattr(layer_check, "_verified", set())
    if wrong is None:
        assert_same(run(), sc.jit(sc.grad(loss))(*problem()))
        assert layer_check._verified
    else:
        error = Exception if sc.backend_name == "jax" else kernels.KernelMismatchError
        with pytest.raises(error, match=f"differs from the ops in (the )?{wrong}"):
            run()


@pytest.mark.backends("pytorch", "paddle")
def test_native_layers_and_their_own_backward(bkd, chains):
    nn, x = bkd.lib.nn, sc.as_real(points(37))
    layers = [nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 2)]
    net = nn.Sequential(*layers)
    frozen = layers[2].weight
    frozen.requires_grad, frozen.stop_gradient = False, True

    def run():
        net.zero_grad() if bkd.torch else net.clear_gradients(False)
        u, _, _, u_xx = sc.partials(net, *BURGERS)(x)
        u_xx.add_(u)
        (u_xx * u).sum().backward()
        return [w.grad * 1 for w in net.parameters() if w is not frozen]

    as_the_ops(run)
    assert chains == [3]


@pytest.mark.backends("pytorch", "paddle")
def test_the_frameworks_own_derivative_of_the_value(bkd, chains):
    w, x = sc.tree_map(bkd.Variable, (weights(2, 3) + weights(6, 5, 5, 2), points(19)))
    grad = bkd.torch.autograd.grad if bkd.torch else bkd.paddle.grad

    def run():
        u, _, _, u_xx = sc.partials(lambda x: fourier_and_constraint(w, x), *BURGERS)(x)
        (gradient,) = grad(u.sum(), x, create_graph=True)
        return grad((gradient * u_xx).sum(), [x, *w[2:]])

    as_the_ops(run)
    assert chains == [3]


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_bias_may_change_before_the_backward_pass(bkd, chains, create_graph):
    def run():
        w = [each.requires_grad_() for each in problem()[0]]
        value = loss(w, problem()[1])
        with bkd.torch.no_grad():
            w[1] += 1
        w[3].data.add_(1)
        found = bkd.torch.autograd.grad(value, w, create_graph=create_graph)
        return bkd.torch.autograd.grad(found[0].sum(), w) if create_graph else found

    as_the_ops(run)
    assert chains == [4]


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("change", [lambda w: w.float(), lambda w: w[:2]])
def test_a_weight_whose_data_was_replaced_is_not_read_out_of_bounds(chains, change):
    w, x = problem()
    value = loss([each.requires_grad_() for each in w], x)
    w[2].data = change(w[2].data)
    with pytest.raises(RuntimeError, match=r"dtype|shapes"):
        value.backward()
    assert chains == [4]


@pytest.mark.backends("pytorch", "paddle")
def test_a_hook_on_a_hidden_tensor_takes_effect(bkd, chains):
    w, x = sc.tree_map(bkd.Variable, (weights(2, 5, 1), points(9)))

    def hooked(z):
        z.register_hook(lambda g: None if g is None else g * 0)
        return xp.tanh(z)

    sc.partials(lambda x: network(w, x, hooked), (), (0,))(x)[0].sum().backward()
    assert not sc.to_numpy(w[0].grad).any() and sc.to_numpy(w[2].grad).all()
    assert not chains


@pytest.mark.backends("numpy")
def test_an_activation_with_terms_that_cancel(compare, chains):
    def f(w, x):
        return network(w, x, lambda z: xp.tanh(z) + xp.cos(z - z))

    compare(f, weights(2, 5, 1), points(9), wanted=[(0,)])
    assert chains == [2]


@pytest.mark.backends("paddle")
def test_the_bias_of_paddles_scale_is_kept(bkd, compare, chains):
    def activation(z):
        return bkd.paddle.scale(xp.tanh(z), 2.0, 0.5)

    compare(lambda w, x: network(w, x, activation), weights(2, 5, 1), points(9), wanted=BURGERS)


@pytest.mark.backends("pytorch")
def test_pytorchs_own_transforms(bkd, chains):
    from torch.fx.experimental.proxy_tensor import make_fx

    torch, (w, x) = bkd.torch, problem()

    def residuals(first):
        return sc.partials(lambda x: network([first, *w[1:]], x), *BURGERS)(x)[3]

    as_the_ops(lambda: torch.autograd.functional.jacobian(residuals, w[0], vectorize=True))
    assert chains == [4]
    assert_same(make_fx(loss)(w, x)(w, x * 2), loss(w, x * 2))


@pytest.mark.backends("jax")
def test_flax(bkd, compare, chains):
    from flax import linen

    layers = [linen.Dense(n, param_dtype="float64") for n in (5, 4, 1)]
    net = linen.Sequential([layers[0], xp.nn.gelu, layers[1], linen.softplus, layers[2]])
    compare(net.apply, net.init(bkd.jax.random.key(0), points(1)), points(9), wanted=[(0,)])
    assert chains == [3]


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_torch_compile_keeps_the_kernel(bkd, chains, monkeypatch, compiles):
    if not compiles:  # The traced graph then runs as it is.
        monkeypatch.setattr(bkd.torch, "compile", lambda graph, **_: graph)
    (w, x), step = problem(), sc.jit(sc.value_and_grad(loss))
    with sc.override(torch_compile=True):
        found = [step(w, x * factor) for factor in (1, 2)]
    assert chains == [4] * hasattr(bkd.torch.library, "custom_op")
    assert_same(found, [step(w, x * factor) for factor in (1, 2)])


@pytest.mark.backends("pytorch", "paddle", "jax")
def test_a_functional_module(bkd, chains):
    if bkd.jax:
        nnx = pytest.importorskip("flax.nnx")
        dense = [nnx.Linear(*n, param_dtype="float64", rngs=nnx.Rngs(0)) for n in ((2, 5), (5, 1))]
        net = nnx.Sequential(dense[0], nnx.tanh, dense[1])
    else:
        nn = bkd.lib.nn
        net = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1))
    (params, apply), x = sc.functional(net), sc.as_real(points(9))

    def loss(params):
        return xp.sum(sc.partials(lambda x: apply(params, x), (0, 0))(x)[0] ** 2)

    as_the_ops(lambda: sc.tree_leaves(sc.jit(sc.grad(loss))(params)))
    assert chains == [2]
