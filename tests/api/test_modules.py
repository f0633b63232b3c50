"""``functional`` and ``assign``, on each backend's own modules."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import solvers, xp
from sciconfig.testing.tools import gradient, same, same_tree

pytestmark = pytest.mark.backends("pytorch", "jax", "tensorflow", "paddle")
X = np.linspace(-1, 1, 8).reshape(4, 2)


def eager_layers(lib, base, norm):
    class Net(base):
        def __init__(self):
            super().__init__()
            self.first, self.tied, self.frozen = (lib.nn.Linear(2, 2) for _ in range(3))
            self.tied.weight = self.first.weight
            self.aliases, self.scale = [self.first.bias], 1.0
            for w in self.frozen.parameters():
                w.requires_grad = False
                w.stop_gradient = True

        def forward(self, x, fail=False):
            h = xp.tanh(self.tied(xp.tanh(self.first(x)))) + self.aliases[0]
            return self.frozen(h) * self.scale / (not fail or None)

    def normalized():
        layer = norm(2)
        return layer, {}, lambda: layer.eval() and {}

    return SimpleNamespace(net=Net, count=3, norm=normalized)


def flax_layers():
    nnx = pytest.importorskip("flax.nnx")

    class Net(nnx.Module):
        def __init__(self):
            options = {"rngs": nnx.Rngs(0), "param_dtype": "float64"}
            self.first, self.tied = nnx.Linear(2, 2, **options), nnx.Linear(2, 2, **options)
            self.tied.kernel = self.first.kernel
            self.frozen, self.scale = nnx.Variable(xp.asarray(X[:2])), 1.0

        def __call__(self, x, fail=False):
            h = xp.tanh(self.tied(xp.tanh(self.first(x))))
            return h @ self.frozen[...] * self.scale / (not fail or None)

    def normalized():
        layer = nnx.BatchNorm(2, rngs=nnx.Rngs(0))
        return layer, {}, lambda: layer.eval() or {}

    return SimpleNamespace(net=Net, count=3, norm=normalized)


def keras_layers():
    keras = pytest.importorskip("keras", "3")

    class Net(keras.Model):
        def __init__(self):
            super().__init__(name="net")
            self.first = self.tied = keras.layers.Dense(2, "tanh", name="first")
            self.frozen, self.scale = keras.layers.Dense(2, trainable=False, name="frozen"), 1.0
            self(X)

        def call(self, x, fail=False):
            return self.frozen(self.tied(self.first(x))) * self.scale + [0.0][fail]

    def normalized():
        layer = keras.layers.BatchNormalization()
        layer.build((None, 2))
        return layer, {"training": True}, dict

    return SimpleNamespace(net=Net, count=2, norm=normalized)


@pytest.fixture
def layers(bkd):
    with sc.override(default_float="float64", random_seed=0):
        if BACKEND == "pytorch":
            yield eager_layers(bkd.torch, bkd.torch.nn.Module, bkd.torch.nn.BatchNorm1d)
        elif BACKEND == "paddle":
            yield eager_layers(bkd.paddle, bkd.paddle.nn.Layer, bkd.paddle.nn.BatchNorm1D)
        else:
            yield flax_layers() if BACKEND == "jax" else keras_layers()


def moved(params):
    return {name: w * 0.9 + 0.1 * i for i, (name, w) in enumerate(sorted(params.items()), 1)}


@pytest.mark.slow_on("jax", "tensorflow")
@pytest.mark.filterwarnings("error::sciconfig.errors.ConfigWarning")
def test_the_weights_are_a_pytree_for_every_transform(layers, tmp_path):
    module, x = layers.net(), sc.as_real(X)
    own, apply = sc.functional(module)
    params, before = moved(own), sc.to_numpy(module(x))
    assert len(params) == layers.count and not any("frozen" in name for name in params)

    def loss(params):
        u, u_xx = sc.partials(lambda x: apply(params, x), (), (0, 0))(x)
        return xp.sum(u * u_xx)

    y, rows = sc.jit(apply)(params, x), sc.vmap(lambda row: apply(params, row[None])[0])(x)
    grads = sc.jit(sc.grad(loss))(params)
    both = sc.vmap(apply, (0, None))(sc.tree_map(lambda *w: xp.stack(w), own, params), x)
    same(both, [before, sc.to_numpy(y)])
    same(module(x), before, 0)

    sc.save(tmp_path / "weights.npz", params)
    flat, unravel = sc.ravel(sc.load(tmp_path / "weights.npz"))

    def by_module(flat):
        sc.assign(module, unravel(sc.as_real(flat)))
        shifted = (sc.as_real(np.add(X, [t, 0])) for t in (-1e-3, 0, 1e-3))
        below, at, above = (sc.to_numpy(module(each)) for each in shifted)
        return np.sum(at * (below - 2 * at + above)) * 1e6

    same(sc.ravel(grads)[0], gradient(by_module, sc.to_numpy(flat)), 1e-4)
    sc.assign(module, params)
    same(y, sc.to_numpy(module(x)))
    same(rows, sc.to_numpy(y))
    same(apply(own, x), before)


def test_jit_follows_a_change_to_the_module(layers):
    module = layers.net()
    params, apply = sc.functional(module)
    run = sc.jit(lambda params, x: apply(params, x))
    first = sc.to_numpy(run(params, sc.as_real(X)))
    module.scale = 2.0
    same(run(params, sc.as_real(X)), 2 * first)


def test_an_error_leaves_the_module_alone(layers):
    module, x = layers.net(), sc.as_real(X)
    own, apply = sc.functional(module)
    params = moved(own)
    with pytest.raises((TypeError, IndexError, ValueError)):
        apply(params, x, fail=True)
    last = list(params)[-1]
    for bad, words in [
        ({**params, last: xp.ones(5)}, r"shape \[5\], but the module's weight is float64"),
        ({**params, last: sc.to_numpy(params[last]) * 1j}, "is complex128"),
        ({**params, "extra": x}, r"unknown \['extra'\]"),
        ({name: params[name] for name in list(params)[:-1]}, "lacks"),
        (list(params.values()), "Pass the dict"),
    ]:
        for call in (lambda bad=bad: sc.assign(module, bad), lambda bad=bad: apply(bad, x)):
            with pytest.raises(sc.InvalidValueError, match=words):
                call()
    with pytest.raises(sc.ConfigError, match="assign"):
        sc.jit(lambda params: sc.assign(module, params))(params)
    with pytest.raises(sc.InvalidValueError, match="Pass an instance"):
        sc.functional(type(module))
    same_tree(sc.functional(module)[0], sc.tree_map(sc.to_numpy, own), 0)


def test_a_batch_norm_is_refused_in_training_and_right_at_rest(layers):
    (layer, training, rest), x = layers.norm(), sc.as_real(X + 3)
    params, apply = sc.functional(layer)
    assert len(params) == 2

    def total(params):
        return xp.sum(apply(params, x, **training))

    for run in (total, sc.jit(sc.grad(total))):
        with pytest.raises(sc.UnsupportedError, match="updates its own state"):
            run(params)
    same(apply(params, x, **rest()), X + 3, 1e-3)


@pytest.mark.backends("pytorch", "paddle")
def test_a_recurrent_layer_takes_the_weights_that_it_is_given(bkd):
    layer, x = bkd.lib.nn.LSTM(2, 3), sc.as_real(X[None])
    own, apply = sc.functional(layer)
    params, before = moved(own), sc.to_numpy(layer(x)[0])
    y = sc.to_numpy(apply(params, x)[0])
    grads = sc.grad(lambda params: xp.sum(apply(params, x)[0]))(params)
    assert sum(sc.to_numpy(g).any() for g in grads.values()) >= 3
    same(layer(x)[0], before, 0)
    sc.assign(layer, params)
    same(layer(x)[0], y, 1e-6)


@pytest.mark.backends("pytorch")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_what_pytorch_would_run_with_its_own_weights_is_refused(bkd):
    from torch.utils.checkpoint import checkpoint

    class Forgetful(bkd.torch.nn.Linear):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=False)

    plain, x = bkd.torch.nn.Linear(2, 2), sc.as_real(X)
    for module, words in ((Forgetful(2, 2), "checkpoint"), (bkd.torch.jit.script(plain), "script")):
        params, apply = sc.functional(module)
        with pytest.raises((sc.UnsupportedError, RuntimeError), match=words):
            sc.grad(lambda params, apply=apply: xp.sum(apply(params, x)))(params)
    params, apply = sc.functional(plain)

    def loss(params, saves):
        return xp.sum(sc.scan(lambda h, _: (apply(params, h), None), x, x, checkpoint=saves)[0])

    same_tree(sc.grad(loss)(moved(params), True), sc.grad(loss)(moved(params), False), 1e-6)


@pytest.mark.exhaustive
@pytest.mark.backends("pytorch", "jax")
def test_keras_on_the_other_backends(sandbox, backend):
    script = """
        import keras, numpy as np
        import sciconfig as sc
        from sciconfig import xp

        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        (params, apply), x = sc.functional(model), xp.ones((3, 2))
        sc.assign(model, sc.jit(sc.grad(lambda params: xp.sum(apply(params, x))))(params))
        np.testing.assert_allclose(sc.to_numpy(model(x)), 9)
    """
    sandbox.python(script, DDE_BACKEND=backend, KERAS_BACKEND=backend.removeprefix("py"))


@pytest.mark.backends("paddle")
def test_paddles_weight_norm_is_no_state(bkd):
    import paddle

    layer = paddle.nn.utils.weight_norm(paddle.nn.Linear(2, 3))
    params, apply = sc.functional(layer)
    own, x = layer.weight, xp.ones((1, 2))
    found = sc.grad(lambda params: xp.sum(apply(params, x)))(params)
    assert layer.weight is own
    layer(x).sum().backward()
    for name, weight in layer.named_parameters():
        np.testing.assert_allclose(sc.to_numpy(found[name]), weight.grad.numpy(), atol=1e-5)


@pytest.mark.backends("tensorflow")
def test_a_solver_takes_a_keras_layer_as_a_function(layers):
    params, apply = sc.functional(layers.net())

    def solved(params):
        def operator(v):
            return v * xp.exp(xp.sum(apply(params, sc.as_real(X))))

        return solvers.cg(operator, xp.ones(1))[0]

    def direct(params):
        return xp.exp(-xp.sum(apply(params, sc.as_real(X))))

    found, wanted = (sc.to_numpy(sc.ravel(sc.grad(f)(params))[0]) for f in (solved, direct))
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
