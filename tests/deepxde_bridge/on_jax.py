"""A DeepXDE script for JAX alone: its pairs, its gaps and its files. Each function asserts."""

import pickle
import tempfile
from pathlib import Path

import deepxde as dde
import numpy as np
import pytest
from deepxde import backend as bkd
from portable import POINTS, SQUARE, grad, network, side, wave

SAMPLE = Path(__file__).parent.parent / "samples" / "deepxde-jax-model-1.msgpack"


def small_model(pde=None, conditions=(), sizes=(2, 3, 1), **options):
    data = dde.data.PDE(SQUARE, pde, list(conditions), 4, 4, **options)
    return dde.Model(data, network(*sizes))


def every_style_of_equation():
    def plain(x, y):
        return -grad.hessian(y, x) - y * grad.jacobian(y**2, x, j=1)

    def pairs(x, y):
        value, function = y
        squared = value**2, lambda point: function(point) ** 2
        return -grad.hessian(y, x)[0] - value * grad.jacobian(squared, x, j=1)[0]

    def paired_outputs(x, y):
        return -grad.hessian(y, x) - y[0] * grad.jacobian(y[0] ** 2, x, j=1)

    def paired_derivatives(x, y):
        gradient, _ = grad.jacobian(bkd.square(y), x, j=1)
        return -y * gradient - grad.jacobian(grad.jacobian(y, x, j=0), x, j=0)[0]

    def function_of_a_derivative(x, y):
        gradient, function = grad.jacobian(y, x, j=0)
        curvature, _ = grad.jacobian((-gradient, lambda point: -function(point)), x, j=0)
        return curvature - 2 * y[0] ** 2 * grad.jacobian(y, x, j=1)[0]

    model = small_model(plain)
    model.compile("sgd", lr=0.1, verbose=0)
    expected = model.predict(POINTS, plain)
    for mode in ("reverse", "forward"):
        dde.config.set_default_autodiff(mode)
        for style in (plain, pairs, paired_outputs, paired_derivatives, function_of_a_derivative):
            assert model.predict(POINTS, style) == pytest.approx(expected, rel=1e-4), style

    # A fault in an equation of pairs is its own, and is no reason to hand it tensors.
    with pytest.raises(ValueError, match="too many values"):
        model.predict(POINTS, lambda x, y: [y[0] for _, _ in [(1, 2, 3)]])
    with pytest.raises(TypeError, match="pairs"):
        model.predict(POINTS, lambda x, y: grad.hessian(y, x)[0] + 2 * grad.jacobian(y, x, j=0))
    with pytest.raises(ValueError, match="coordinate 2"):
        model.predict(POINTS, lambda x, y: grad.jacobian(y + 1, x, j=2))
    with pytest.raises(ValueError, match="other points"):
        model.predict(POINTS, lambda x, y: grad.jacobian(y + 1, x[:, :1]))


def a_style_is_settled_by_its_first_use():
    model, runs = small_model(lambda x, y: y), []
    model.compile("sgd", lr=0.1, verbose=0)
    y = model.predict(POINTS)
    first_uses = {
        lambda x, y: bkd.jax.lax.sin(y): np.sin(y),
        lambda x, y: bkd.jax.numpy.sin(y): np.sin(y),
        lambda x, y: bkd.concat([y, y], 1): np.hstack([y, y]),
        lambda x, y: x * y: POINTS * y,
        lambda x, y: y.reshape(-1) + y[0]: y.ravel() + y[0],
        lambda x, y: 2 * y + (y[0] if isinstance(y, tuple) else y): 3 * y,
    }
    for operator, expected in first_uses.items():
        assert model.predict(POINTS, operator) == pytest.approx(expected, rel=1e-5)

    fault = TypeError("the script's own")
    for use in (lambda y: None, lambda y: y[0], lambda y: bkd.sin(y) + y[:, :1] * y.shape[0]):

        def pde(x, y):
            runs.append(use(y))  # noqa: B023
            raise fault

        runs.clear()
        broken = small_model(pde)
        broken.compile("sgd", lr=0.1, verbose=0)
        with pytest.raises(TypeError) as caught:
            broken.train(iterations=1, verbose=0)
        assert caught.value is fault and len(runs) == 1


def auxiliary_variables_in_predict():
    model = small_model(lambda x, y, v: y - v, auxiliary_var_function=wave)
    model.compile("sgd", lr=0.1, verbose=0)
    residual = model.predict(POINTS, model.data.pde)
    assert residual == pytest.approx(model.predict(POINTS) - wave(POINTS), rel=1e-5)


def lbfgs_with_callbacks():
    dde.config.set_default_float("float64")
    dde.optimizers.set_LBFGS_options(maxiter=60)
    rate = dde.Variable(0.0)
    observed = dde.icbc.PointSetBC(POINTS, 3 * POINTS[:, :1])
    start = dde.icbc.DirichletBC(SQUARE, lambda x: 0, side(0, 0))
    model = small_model(
        lambda x, y: grad.jacobian(y, x, j=0) - rate, [observed, start], train_distribution="pseudo"
    )
    model.compile("L-BFGS", external_trainable_variables=rate, verbose=0)
    points, resampler = model.data.train_x, dde.callbacks.PDEPointResampler(period=2)
    history, _ = model.train(display_every=20, callbacks=[resampler], verbose=0)
    assert history.steps == [0, 20, 40, 60] and (model.train_state.X_train != points).any()
    assert float(rate.value) == pytest.approx(3, abs=0.1)
    history, _ = model.train(display_every=2, callbacks=[dde.callbacks.Timer(0)], verbose=0)
    assert history.steps[-1] == 62


def files():
    model = small_model(lambda x, y: y)
    model.compile("adam", lr=0.1, external_trainable_variables=(rate := dde.Variable(0.0)))
    with pytest.warns(UserWarning, match="lacks the step"):
        model.restore(SAMPLE)
    assert rate.value == 2 and model.opt_state[0].count == 1
    assert model.predict(POINTS).ravel() == pytest.approx([-0.209548, -0.261365], rel=1e-5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(model.save(f"{folder}/m", protocol="pickle"))
        assert pickle.loads(path.read_bytes())["variables"] == {"0": 2}
        with pytest.raises(ValueError, match=r"not a file that Model\.save"):
            model.restore(path)
    other = small_model(lambda x, y: y, sizes=(2, 4, 1))
    other.compile("adam", lr=0.1)
    with pytest.raises(ValueError, match="other layers"):
        other.restore(SAMPLE)


def gaps():
    model = small_model(lambda x, y: y)
    laaf = dde.Model(model.data, dde.nn.FNN([2, 1], "LAAF-2 tanh", "zeros"))
    attempts = {
        "network DeepONet on jax.*pytorch, tensorflow,": lambda: dde.nn.DeepONet,
        "dropout_rate.*paddle": lambda: dde.nn.FNN([1, 1], "tanh", "zeros", dropout_rate=0.1),
        "'adamw'.*pytorch, paddle": lambda: model.compile("adamw", lr=0.1),
        "'step'.*pytorch": lambda: model.compile("adam", lr=0.1, decay=("step", 1, 0.5)),
        "'MAPE'.*tensorflow": lambda: model.compile("adam", lr=0.1, loss=["MAPE"]),
        "LAAF.*pytorch": lambda: laaf.compile("adam", lr=0.1),
        "zcs.*paddle": lambda: dde.zcs.Model(model.data, model.net).compile("adam", lr=0.1),
    }
    for message, attempt in attempts.items():
        with pytest.raises(ValueError, match=message):
            attempt()
    assert not hasattr(dde.nn, "DeepONet") and not hasattr(dde.nn, "Nothing")
