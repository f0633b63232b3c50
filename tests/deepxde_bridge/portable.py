"""Plain DeepXDE problems that name no framework. Each gives numbers that JAX must match."""

import deepxde as dde
import numpy as np
from deepxde import backend as bkd

NAME = bkd.backend_name
grad = dde.grad
SQUARE = dde.geometry.Rectangle([0, 0], [1, 1])
POINTS = np.array([[0.3, 0.4], [0.7, 0.2]])


def network(*sizes, **options):
    """Its weights are the same on every backend."""

    def draw(shape):
        return np.random.default_rng(list(shape)).normal(size=shape) / sum(shape) ** 0.5

    initializers = {
        "jax": lambda key, shape, dtype: draw(shape),
        "pytorch": lambda weight: weight.data.copy_(bkd.as_tensor(draw(weight.shape[::-1]).T)),
        "paddle": lambda weight: weight.set_value(draw(weight.shape).astype(dde.config.real(np))),
    }
    on_keras = lambda shape, dtype=None: bkd.tf.constant(draw(shape), dtype)  # noqa: E731
    return dde.nn.FNN(list(sizes), "tanh", initializers.get(NAME, on_keras), **options)


def side(axis, at):
    return lambda x, on_boundary: on_boundary and np.isclose(x[axis], at)


def wave(x):
    return np.sin(x[:, :1] + 2 * x[:, 1:])


def solve(data, net, *operators, callbacks=(), **options):
    model = dde.Model(data, net)
    model.compile("sgd", lr=0.02, verbose=0, **options)
    history, _ = model.train(iterations=2, display_every=1, callbacks=callbacks, verbose=0)
    found = [history.loss_train, history.loss_test, model.predict(POINTS)]
    found += [model.predict(POINTS, operator=operator) for operator in operators]
    found += [callback.get_value() for callback in callbacks]
    return np.concatenate([np.ravel(x) for x in found]).tolist()


def every_condition():
    dde.config.set_default_float("float64")

    def pde(x, y):
        return grad.hessian(y, x, component=0) + 2 * grad.hessian(y, x, 1, 0, 1) - y[:, 1:] ** 2

    def gradient(x, y, _=None):
        return grad.jacobian(y, x, i=1, j=0)

    conditions = [
        dde.icbc.DirichletBC(SQUARE, wave, side(0, 0)),
        dde.icbc.NeumannBC(SQUARE, wave, side(0, 1), component=1),
        dde.icbc.RobinBC(SQUARE, lambda x, y: bkd.as_tensor(x[:, :1]) * y[:, :1], side(1, 1)),
        dde.icbc.PeriodicBC(SQUARE, 1, side(1, 0), derivative_order=1),
        dde.icbc.OperatorBC(
            SQUARE, lambda x, y, X: gradient(x, y) * y[:, :1] - bkd.as_tensor(X[:, :1]), side(1, 0)
        ),
        dde.icbc.PointSetOperatorBC(POINTS, wave(POINTS), gradient),
    ]
    net = network(3, 4, 2)
    net.apply_feature_transform(lambda x: bkd.concat([x, bkd.sin(x[:, :1])], 1))
    net.apply_output_transform(lambda x, y: x[:, 1:] * y + 1)
    data = dde.data.PDE(SQUARE, pde, conditions, 6, 13, "Halton")
    watcher = dde.callbacks.FirstDerivative(POINTS, 1, 1)
    return solve(data, net, pde, callbacks=[watcher], decay=("inverse time", 1, 0.5))


def derivatives_of_expressions():
    """Also of a network whose transform takes derivatives, as a stream function's does."""
    dde.config.set_default_float("float64")

    def pde(x, y):
        u, v = y[:, :1], y[:, 1:]
        flux = (1 + u**2) * grad.jacobian(u, x, j=0)
        return [grad.jacobian(flux, x, j=0) - grad.hessian(v * x[:, :1], x, i=1, j=0), u + v]

    net = network(2, 4, 1)
    net.apply_output_transform(lambda x, y: grad.jacobian(y, x, i=0) * x)
    return solve(dde.data.PDE(SQUARE, pde, [], 6, num_test=4), net, pde)


def both_kinds_of_variables():
    dde.config.set_default_float("float64")
    rate, shift = dde.Variable(2.0), dde.Variable(0.5)

    def pde(x, y, source):
        return rate * grad.jacobian(y, x, j=1) - bkd.exp(shift) * source + y / (1 + rate**2)

    observed = dde.icbc.PointSetBC(POINTS, wave(POINTS))
    data = dde.data.PDE(SQUARE, pde, observed, 6, auxiliary_var_function=wave)
    net = network(2, 4, 1)
    net.apply_output_transform(lambda x, y: y - shift)
    watcher = dde.callbacks.VariableValue([rate, shift])
    return solve(data, net, callbacks=[watcher], external_trainable_variables=[rate, shift])


def integral_equation():
    dde.config.set_default_float("float64")

    def ide(x, y, matrix):
        integral = bkd.matmul(bkd.as_tensor(matrix), y)
        return (grad.jacobian(y, x) + y)[: len(matrix)] - integral

    line = dde.geometry.Interval(0, 1)
    start = dde.icbc.NeumannBC(line, lambda x: 1, side(0, 0))
    model = dde.Model(dde.data.IDE(line, ide, start, 3, None, 4, 2), network(1, 4, 1))
    model.compile("sgd", lr=0.02, verbose=0)
    return np.ravel(model.train(iterations=2, verbose=0)[0].loss_train).tolist()
