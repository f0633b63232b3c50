"""A plain DeepXDE script, which knows nothing of sciconfig. It prints one line of JSON.

Each problem gives its losses before and after a few steps, or the error that it ended with.
"""

import importlib
import json
import math
import os
import pickle
import sys
import tempfile
import traceback

import deepxde as dde
import numpy as np
from deepxde import backend as bkd

NAME = bkd.backend_name
IS_TF1, IS_JAX = NAME == "tensorflow.compat.v1", NAME == "jax"
IS_TF = NAME.startswith("tensorflow")
LINE = dde.geometry.Interval(0.0, 1.0)


def initializer():
    """Without sciconfig no seed decides Keras's own, so there NumPy draws the weights."""
    if not IS_TF:
        return "Glorot normal"
    return lambda shape, dtype=None: bkd.tf.constant(
        np.random.default_rng(list(shape)).normal(size=shape) / 2, dtype
    )


def fnn(sizes=(1, 4, 1), activation="tanh", **options):
    return dde.nn.FNN(list(sizes), activation, initializer(), **options)


def values(y):
    """On JAX and in forward mode, DeepXDE passes pairs of a tensor and a function."""
    return y[0] if isinstance(y, tuple) else y


def gradient(y, x):
    return values(dde.grad.jacobian(y, x, i=0, j=0))


def poisson(x, y):
    return values(dde.grad.hessian(y, x)) + bkd.sin(math.pi * x[:, :1])


def walls(geometry=LINE):
    return dde.icbc.DirichletBC(geometry, lambda x: 0, lambda x, on_boundary: on_boundary)


def train(data, net, optimizer="adam", **options):
    model = dde.Model(data, net)
    model.compile(optimizer, lr=0.01, verbose=0, **options)
    history, _ = model.train(iterations=3, verbose=0)
    losses = np.array(history.loss_train, float)
    return model, {"first": losses[0].tolist(), "last": losses[-1].tolist()}


def fit(net, **options):
    x = np.linspace(0, 1, 6, dtype=dde.config.real(np))[:, None]
    return train(dde.data.DataSet(x, 1 + x**2, x, 1 + x**2), net, **options)


def forward():
    flux = dde.icbc.NeumannBC(LINE, lambda x: 1, lambda x, on_boundary: on_boundary and x[0] > 0.5)
    conditions = [walls()] if IS_JAX else [walls(), flux]
    model, result = train(dde.data.PDE(LINE, poisson, conditions, 8, 2, "pseudo"), fnn())
    x = np.array([[0.3]])
    result["also"] = [model.predict(x).item(), model.predict(x, lambda x, y: gradient(y, x)).item()]
    if not IS_JAX and NAME != "tensorflow":
        with tempfile.TemporaryDirectory() as folder:
            model.restore(model.save(os.path.join(folder, "model")))
    return result


def hard_constraint():
    """The points lie on the kinks of abs (the ends) and of minimum (the middle)."""
    net = fnn(activation="elu")
    net.apply_output_transform(lambda x, y: LINE.boundary_constraint_factor(x, "C0") * (y + 1))
    anchors = np.array([[0.0], [0.5], [0.8], [1.0]])
    return train(dde.data.PDE(LINE, lambda x, y: gradient(y, x) - 1, [], anchors=anchors), net)[1]


def inverse():
    rate = dde.Variable(2.0)

    def decay(x, y, unknowns=(rate,)):
        return gradient(y, x) + unknowns[0] * values(y)

    x = np.linspace(0, 1, 5)[:, None]
    observed = dde.icbc.PointSetBC(x, np.exp(-x))
    data = dde.data.PDE(LINE, decay if IS_JAX else lambda x, y: decay(x, y), observed, 6)
    model, result = train(data, fnn(activation="silu"), external_trainable_variables=rate)
    watcher = dde.callbacks.VariableValue(rate)
    watcher.set_model(model)
    watcher.on_train_begin()
    return {**result, "also": [float(watcher.get_value()[0])]}


def fractional(meshtype="static", alpha=1.5, **options):
    def equation(x, y, matrix):
        if isinstance(matrix, (list, tuple)):
            left = bkd.sparse_dense_matmul(bkd.sparse_tensor(*matrix), y)
        else:
            left = bkd.matmul(bkd.as_tensor(matrix), y)
        return left - 1

    data = dde.data.FPDE(LINE, equation, alpha, walls(), [6], meshtype, 4, 2)
    return train(data, fnn(), **options)[1]


def fractional_sparse():
    return fractional("dynamic")


def fractional_inverse():
    """Its order is trained, which passes reverse a list of axes and zeros a bare int."""
    alpha = dde.Variable(1.5)
    return fractional("static" if IS_TF else "dynamic", alpha, external_trainable_variables=alpha)


def operator():
    equation = dde.data.PDE(LINE, lambda x, y, v: gradient(y, x) - v, walls(), 4, 2)
    sensors = np.linspace(0, 1, 3)[:, None]
    data = dde.data.PDEOperatorCartesianProd(equation, dde.data.PowerSeries(3), sensors, 2)
    return train(data, dde.nn.DeepONetCartesianProd([3, 4], [1, 4], "tanh", initializer()))[1]


def l1():
    return fit(fnn(regularization=["l1", 0.1]))[1]


def l2():
    optimizer = "adamw" if NAME == "paddle" else "adam"
    net = fnn(activation="relu", regularization=["l2", 0.1])
    return fit(net, optimizer=optimizer, loss="MAE" if IS_TF1 else "mean l2 relative error")[1]


def l1_l2():
    return fit(fnn(regularization=["l1+l2", 0.1, 0.2]))[1]


def forward_mode():
    dde.config.set_default_autodiff("forward")
    return train(dde.data.PDE(LINE, poisson, walls(), 8, 2), fnn())[1]


def float64():
    dde.config.set_default_float("float64")
    model, result = train(dde.data.PDE(LINE, poisson, walls(), 8, 2), fnn())
    if IS_JAX:
        weights = bkd.jax.tree_util.tree_leaves(model.net.params)
        result["weights"] = sorted({w.dtype.name for w in weights})
    return {**result, "dtype": model.predict([[0.3]]).dtype.name}


def forward_mode_float64():
    dde.config.set_default_float("float64")
    return forward_mode()


def mixed():
    dde.config.set_default_float("mixed")
    net, seen = fnn(), set()
    net.apply_output_transform(lambda x, y: seen.add("float16" in str(y.dtype)) or y)
    result = train(dde.data.PDE(LINE, lambda x, y: gradient(y, x) - 1, walls(), 8, 2), net)[1]
    return {**result, "half": any(seen)}


def silu_gradient():
    """The weight gradient of the second derivative of silu(w x), at w = 1 and x = 0.5."""
    w, x = dde.Variable(1.0), dde.Variable([[0.5]])
    dde.grad.hessian(bkd.silu(w * x), x).sum().backward()
    return float(w.grad)


def export():
    """What networks give once the framework has traced them."""
    x, found = bkd.as_tensor([[0.3]]), []
    for activation in ("tanh", "silu", "selu"):
        net = fnn(activation=activation)
        net.apply_output_transform(lambda x, y: bkd.sum(bkd.concat([x, y], 1), 1, keepdims=True))
        jit = bkd.lib.jit
        traced = jit.to_static(net, full_graph=True) if NAME == "paddle" else jit.trace(net, x)
        found.append(traced(x).item())
    return found


def stock_weights():
    """The kernels of two layers of one shape, from DeepXDE's own initialiser, for three seeds."""
    found = []
    for seed in (1, 2, 1):
        if IS_TF1:
            bkd.tf.reset_default_graph()
        dde.config.set_random_seed(seed)
        net = dde.nn.FNN([2, 2, 2], "tanh", "Glorot normal", ["l1+l2", 0.1, 0.2])
        if IS_TF1:
            net.build()
            with bkd.tf.Session() as session:
                session.run(bkd.tf.global_variables_initializer())
                weights = session.run(bkd.tf.trainable_variables())
        else:
            net(np.ones((1, 2), "float32"))
            weights = net.get_weights()
            layer = net.denses[-1]
            layer.from_config(layer.get_config())
            pickle.loads(pickle.dumps(layer.kernel_initializer))
        found.append([kernel.tolist() for kernel in weights[::2]])
    return found


def layers():
    """A network made of tf.layers, which Keras 3 does not have."""
    return fit(dde.nn.ResNet(1, 1, 4, 1, "tanh", "Glorot normal"))[1]


def attempt(function):
    try:
        return {"result": function()}
    except Exception:
        return {"error": traceback.format_exc()}


def solve(problem):
    if IS_TF1:
        bkd.tf.reset_default_graph()
    dde.config.set_default_float("float32")
    dde.config.set_default_autodiff("reverse")
    dde.config.set_random_seed(7)
    return attempt(problem)


if __name__ == "__main__":
    import calls

    names = sys.argv[1:]
    report = {"calls": calls.outcomes(attempt)} if "calls" in names else {}
    places = {name: name.rpartition(".") for name in names if name != "calls"}
    found = {
        name: getattr(importlib.import_module(module or __name__), function)
        for name, (module, _, function) in places.items()
    }
    report.update({name: solve(problem) for name, problem in found.items()})
    print(json.dumps(report))
