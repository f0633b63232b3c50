"""A plain DeepXDE script: the things that fail in DeepXDE alone. Each function asserts."""

import contextlib
import itertools
import tempfile

import deepxde as dde
import numpy as np
import pytest
from deepxde import backend as bkd
from problems import IS_JAX, IS_TF1, LINE, NAME, poisson, walls

STYLE = ("tanh", "Glorot normal")
BASIS = np.random.default_rng(0).normal(size=(5, 2))


def networks():
    """For each network of this backend: its name, its arguments, and the shapes of its inputs."""
    plain, pair, product = [(5, 2)], [(5, 3), (5, 1)], [(4, 3), (5, 1)]
    deep = ([3, 4, 2], [1, 4, 2], *STYLE)
    rows = [
        ("FNN", ([2, 4, 1], *STYLE), {}, plain),
        ("PFNN", ([2, [3, 3], 2], *STYLE), {}, plain),
        ("ResNet", (2, 1, 4, 1, *STYLE), {}, plain),
        ("MsFFN", ([2, 4, 4, 1], *STYLE, [1, 2]), {}, plain),
        ("STMsFFN", ([2, 4, 4, 1], *STYLE, [1], [1, 2]), {}, plain),
        ("MfNN", ([2, 4, 1], [3, 1], *STYLE), {"regularization": ["l2", 0.1]}, plain),
        ("DeepONet", deep, {}, pair),
        ("DeepONetCartesianProd", deep, {}, product),
        ("PODDeepONet", (BASIS, [3, 4, 2], *STYLE), {}, product),
        ("PODDeepONet", (BASIS, [3, 4, 4], *STYLE, [1, 2]), {}, product),
        ("MIONet", ([3, 2], *deep), {}, [(5, 3), *pair]),
        ("MIONetCartesianProd", ([3, 2], *deep), {}, [(4, 3), *product]),
        ("PODMIONet", (BASIS, [3, 2], [3, 2], *STYLE), {}, [(4, 3), *product]),
    ]
    if NAME == "pytorch" or IS_TF1:
        rows.append(("FNN", ([2, 4, 1], "LAAF-2 tanh", STYLE[1]), {}, plain))
    if IS_TF1:
        rows.append(("FNN", ([2, 4, 1], *STYLE), {"layer_normalization": "before"}, plain))
        rows.append(("FNN", ([2, 4, 1], *STYLE), {"batch_normalization": "after"}, plain))
        rows.append(("DeepONet", (*deep[:3], "He normal"), {"stacked": True}, pair))
    return [row for row in rows if hasattr(dde.nn, row[0])]


def run_network(net, inputs):
    """The outputs and weights of a network, as tensors."""
    if IS_TF1:
        net.build()
        return [net.outputs, bkd.tf.global_variables()]
    inputs = tuple(map(bkd.as_tensor, inputs)) if len(inputs) > 1 else bkd.as_tensor(inputs[0])
    if IS_JAX:
        weights = net.init(bkd.jax.random.PRNGKey(0), inputs)
        return [net.apply(weights, inputs), bkd.jax.tree_util.tree_leaves(weights)]
    return [net(inputs), net.variables if NAME == "tensorflow" else list(net.parameters())]


def every_network_in_float64():
    dde.config.set_default_float("float64")
    rows = networks()
    offered = {name for name in vars(dde.nn) if name.endswith(("NN", "Net", "FFN", "Prod"))}
    assert {row[0] for row in rows} == offered - {"NN"}
    for name, arguments, options, shapes in rows:
        net = getattr(dde.nn, name)(*arguments, **options)
        outputs, weights = run_network(net, [np.ones(shape) for shape in shapes])
        tensors = [*(outputs if isinstance(outputs, (list, tuple)) else [outputs]), *weights]
        assert all("float64" in str(x.dtype) for x in tensors), (name, options, tensors)
        if hasattr(net, "pod_basis"):
            assert (bkd.to_numpy(net.pod_basis) == BASIS).all(), name


def short_lbfgs(iterations):
    dde.optimizers.set_LBFGS_options(maxiter=iterations)
    # DeepXDE works these two out at import only.
    dde.optimizers.LBFGS_options.update(iter_per_step=iterations, fun_per_step=3 * iterations)


def poisson_model():
    data = dde.data.PDE(LINE, poisson, walls(), 8, 2)
    return dde.Model(data, dde.nn.FNN([1, 4, 1], *STYLE))


def lbfgs_and_checkpoints():
    dde.config.set_default_float("float64")
    short_lbfgs(8)
    model, x, saved = poisson_model(), np.array([[0.3], [0.6]]), []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for optimizer, options in (("adam", {"lr": 0.01}), ("L-BFGS", {})):
            model.compile(optimizer, verbose=0, **options)
            start = len(model.losshistory.steps)
            history, _ = model.train(iterations=3, verbose=0)
            gain = sum(history.loss_train[-1]) / sum(history.loss_train[start])
            assert gain < (1 if optimizer == "adam" else 0.5), (optimizer, gain)

            expected, path = model.predict(x), model.save(optimizer)
            saved.append((path, expected))
            model.restore(path)
            assert (model.predict(x) == expected).all()
            if optimizer == "adam":
                model.train(iterations=2, verbose=0)
                further = model.predict(x)
                model.restore(path)
                assert (model.predict(x) == expected).all() and (further != expected).all()
                model.train(iterations=2, verbose=0)
                assert (model.predict(x) == further).all()

        # A new run reads each file, whichever optimiser it has, and trains on from there.
        if IS_TF1:
            bkd.tf.reset_default_graph()
        dde.config.set_random_seed(8)
        model = poisson_model()
        model.compile("adam", lr=1e-3, verbose=0)
        for path, expected in saved:
            model.restore(path)
            assert (model.predict(x) == expected).all()
            model.train(iterations=1, model_restore_path=path, verbose=0)
            assert 0 < abs(model.predict(x) - expected).max() < 0.1


def weights_after_each_seed():
    found = []
    for seed in (1, 2, 1):
        if IS_TF1:
            bkd.tf.reset_default_graph()
        dde.config.set_random_seed(seed)
        model = poisson_model()
        model.compile("sgd", lr=0.0, verbose=0)
        model.train(iterations=0, verbose=0)
        found.append(model.predict([[0.3]]).item())
    assert found[0] == found[2] != found[1], found


def a_new_graph_takes_the_seed():
    def draw():
        with bkd.tf.Session() as session:
            return session.run(bkd.tf.random.normal([]))

    first = draw()
    bkd.tf.reset_default_graph()
    assert draw() == first
    with bkd.tf.Graph().as_default():
        assert draw() == first
    dde.config.set_random_seed(8)
    bkd.tf.reset_default_graph()
    assert draw() != first
    model = poisson_model()
    model.compile("adam", lr=0.1, verbose=0)
    assert model.train(iterations=1, verbose=0)[1].step == 1


def derivatives_of_any_order():
    """Each derivative, and the weight gradient through it, against differences of the last."""
    dde.config.set_default_float("float64")
    names = ("sin", "cos", "sigmoid", "silu", "gelu", "sqrt", "log")
    functions = [getattr(bkd, name) for name in names]
    functions += [lambda z: 1 / (1 + z), lambda z: z**5, lambda z: bkd.minimum(z * z * z, z)]
    functions += [lambda z: bkd.lib.maximum(z * z, z * z * z), lambda z: z[0] * z]

    def derivative(function, order, w=1.1, x=0.4):
        w, x = dde.Variable(w), dde.Variable([[x]])
        y = bkd.tanh(function(w * x))
        for _ in range(order):
            y = dde.grad.jacobian(y, x)
        y.backward()
        return y.item(), w.grad.item(), x.grad.item()

    for (i, function), order in itertools.product(enumerate(functions), (1, 2, 3, 4)):
        value, by_weight, _ = derivative(function, order)
        above, below = (derivative(function, order, w=1.1 + h)[0] for h in (1e-5, -1e-5))
        assert by_weight == pytest.approx((above - below) / 2e-5, rel=1e-6, abs=1e-8), (i, order)
        above, below = (derivative(function, order - 1, x=0.4 + h)[0] for h in (1e-5, -1e-5))
        assert value == pytest.approx((above - below) / 2e-5, rel=1e-6, abs=1e-8), (i, order)

    model, x = poisson_model(), np.array([[0.3], [0.6]])
    model.compile("sgd", lr=1e-3, verbose=0)
    expected = x * (model.predict(x) - model.predict(x, lambda x, u: dde.grad.jacobian(u, x)))
    model.net.apply_output_transform(lambda x, u: x * (u - dde.grad.jacobian(u, x)))
    assert model.predict(x) == pytest.approx(expected, rel=1e-12)
    history, _ = model.train(iterations=1, verbose=0)
    assert sum(history.loss_train[1]) < sum(history.loss_train[0])


def the_rate_decays():
    for decay in (("inverse time", 0.25), ("inverse time", 2, 0.5)):
        model = poisson_model()
        model.compile("sgd", lr=0.01, decay=decay, verbose=0)
        model.train(iterations=4, verbose=0)
        assert model.opt.get_lr() == pytest.approx(0.005)
