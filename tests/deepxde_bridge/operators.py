"""A DeepXDE script for physics-informed DeepONets. Each function asserts."""

import deepxde as dde
import numpy as np
import pytest
from problems import LINE, NAME, initializer, values
from state import everywhere, new_graph

SENSORS = np.linspace(0, 1, 5)[:, None]


def pde(x, y, v):
    return values(dde.grad.jacobian(y, x, i=0, j=0)) - v


def trained(is_product, space, equation=pde, home=None, **options):
    dde.config.set_default_float("float32" if home else "float64")  # The shift is always float32.
    new_graph()
    walls = dde.icbc.DirichletBC(LINE, lambda x, v: v, everywhere)
    problem = dde.data.PDE(LINE, equation, walls, 3, 2, "pseudo")
    kind = "CartesianProd" if is_product else ""
    data = getattr(home or dde.data, f"PDEOperator{kind}")(problem, space, SENSORS, 2, **options)
    net = getattr(dde.nn, f"DeepONet{kind}")([5, 3], [1, 3], "tanh", initializer())
    model = (home or dde).Model(data, net)
    model.compile("sgd", lr=0.01, verbose=0)
    model.train(iterations=1, verbose=0)
    return model


def check_losses(model):
    data, state = model.data, model.train_state
    for x, v, losses in (
        (data.train_x, data.train_aux_vars, state.loss_train),
        (data.test_x, data.test_aux_vars, state.loss_test),
    ):
        residual, y = model.predict(x, operator=data.pde.pde), model.predict(x)
        assert residual.shape == y.shape
        if hasattr(data, "num_bcs"):
            residual, error = residual[4:], (y - v)[:4]
        else:
            residual, error = residual[:, 2:], (y - v)[:, :2]
        expected = [np.mean(residual**2), np.mean(error**2)]
        assert losses == pytest.approx(expected, rel=1e-5 if y.dtype == "float32" else 1e-11)


def residuals():
    """Five sensors say little of these functions, so only the functions themselves will do."""
    rough = dde.data.GRF(length_scale=0.05, N=30)
    for is_product in (False, True):
        check_losses(model := trained(is_product, rough, num_test=3))
    unseen = np.ones((1, 5)), np.array([[0.4]])
    with pytest.raises(ValueError, match="5 sensors do not fix that"):
        model.predict(unseen, operator=pde)
    model.data.auxiliary_var_fn = lambda inputs: np.full((1, 1), 7)
    slope = model.predict(unseen, lambda inputs, y: pde(inputs[1], y[0][:, None], 0))
    assert model.predict(unseen, operator=pde) == pytest.approx(slope - 7, rel=1e-12)
    if NAME in ("pytorch", "tensorflow"):
        dde.config.set_default_autodiff("forward")
        forward = lambda x, y, v: y[0] * y[1](x) - v  # noqa: E731
        check_losses(trained(True, rough, forward))


def new_functions():
    model, x = trained(True, dde.data.PowerSeries(4)), np.array([[0.1], [0.25], [0.9]])
    third = lambda x, y, v: 0 * y + v  # noqa: E731
    state = np.random.get_state()[1].copy()
    cubics = np.vstack([SENSORS.T**3, 1 - SENSORS.T, SENSORS.T**3]), x
    assert model.predict(cubics, third) == pytest.approx(np.vstack([x.T**3, 1 - x.T, x.T**3]))
    assert (state == np.random.get_state()[1]).all()
    waves = np.sin(9 * SENSORS.T)
    assert (model.predict((waves, SENSORS), third) == waves).all()
    with pytest.raises(ValueError, match="in a PowerSeries"):
        model.predict((waves, x), third)


def resampling():
    for num_test in (None, 3):
        model = trained(False, dde.data.PowerSeries(3), num_test=num_test)
        before = model.data.train_aux_vars
        model.train(iterations=3, callbacks=[dde.callbacks.PDEPointResampler(2)], verbose=0)
        assert (model.data.train_aux_vars != before).all()
        check_losses(model)


def zero_coordinate_shift():
    def shifted(parameters, y, v):
        return dde.zcs.LazyGrad(parameters, y).compute((1,)) - v

    check_losses(trained(True, dde.data.PowerSeries(3), shifted, dde.zcs))
