"""A plain DeepXDE script for any number of ranks. Each rank writes what it found as JSON."""

import json
import os
import sys

import deepxde as dde
import numpy as np
import state
from deepxde import backend as bkd
from faults import STYLE, short_lbfgs
from problems import IS_TF1, LINE, NAME, attempt

RANK, SIZE = dde.config.rank, dde.config.world_size
PROBE = np.array([[0.2], [0.7]])
#: Drawn before any seed is set.
NOISE = np.random.random()


def conditions():
    return [
        dde.icbc.DirichletBC(LINE, lambda x: 1 + x, lambda x, on: on and x[0] < 0.5),
        dde.icbc.NeumannBC(LINE, lambda x: 2 * x, lambda x, on: on and x[0] > 0.5),
    ]


def poisson(x, y):
    return dde.grad.hessian(y, x) - bkd.sin(3 * x)


def compiled(data, optimizer="adam", **options):
    model = dde.Model(data, dde.nn.FNN([1, 4, 1], *STYLE))
    model.compile(optimizer, lr=0.01, **options)
    return model


def outcome(model):
    history, last = model.losshistory, model.train_state
    found = [history.steps, history.loss_train, history.loss_test, history.metrics_test]
    found += [model.predict(PROBE), last.best_y]
    return np.concatenate([np.ravel(x) for x in found]).tolist()


def adam_then_lbfgs():
    """31 points, an unknown rate, new points midway, and every file that DeepXDE writes."""
    rate = dde.Variable(2.0)

    def pde(x, y, source):
        return dde.grad.hessian(y, x) - rate * source

    with_points = dde.icbc.OperatorBC(
        LINE, lambda x, y, X: y - bkd.as_tensor(X * 0), lambda x, on: on and x[0] < 0.5
    )
    data = dde.data.PDE(
        LINE,
        pde,
        [*conditions(), with_points],
        num_domain=29,
        num_boundary=2,
        train_distribution="pseudo",
        solution=np.cos,
        auxiliary_var_function=np.sin,
    )
    options = {"metrics": ["l2 relative error"], "external_trainable_variables": rate}
    model = compiled(data, **options)
    callbacks = [
        dde.callbacks.PDEPointResampler(period=4),
        dde.callbacks.VariableValue(rate, 5, f"written/rate-{RANK}.dat"),
        dde.callbacks.ModelCheckpoint(f"written/kept-{RANK}", period=10),
    ]
    history, last = model.train(iterations=10, display_every=5, callbacks=callbacks)
    dde.saveplot(history, last, isplot=False, output_dir=f"written/plot-{RANK}")
    model.restore(model.save("written/adam"))
    found = {"adam": [*outcome(model), float(callbacks[1].get_value()[0])]}

    short_lbfgs(4)
    model.compile("L-BFGS", **options)
    model.train()
    model.restore(model.save("written/lbfgs"))
    assert sum(history.loss_train[-1]) < 0.9 * sum(history.loss_train[2])
    return {**found, "lbfgs": outcome(model)}


def a_drawn_sequence():
    return {"adam": state.sequence(seed=2, folder="written")}


def fewer_points_than_ranks():
    model = compiled(dde.data.PDE(LINE, poisson, conditions(), 0, 2))
    model.train(iterations=2, verbose=0)
    return {"adam": outcome(model)}


def anchors_and_early_stopping():
    data = dde.data.PDE(LINE, poisson, conditions(), 5, 2, num_test=7)
    model = compiled(data, loss="MAE", loss_weights=[1, 2, 3])
    data.add_anchors(LINE.random_points(4))
    stopper = dde.callbacks.EarlyStopping(min_delta=10, patience=3)
    model.train(iterations=10, display_every=1, callbacks=[stopper], verbose=0)
    assert model.train_state.step == 4
    return {"adam": outcome(model)}


def table():
    x = np.linspace(0, 1, 7)[:, None]
    model = compiled(dde.data.DataSet(x, x**2, x[:4], x[:4] ** 2), metrics=["l2 relative error"])
    model.train(iterations=3, verbose=0)
    return {"adam": outcome(model)}


def operator_in_batches():
    v, x, y = np.random.random((9, 2)), np.random.random((4, 1)), np.random.random((9, 4))
    data = dde.data.TripleCartesianProd((v, x), y, (v, x), y)
    model = dde.Model(data, dde.nn.DeepONetCartesianProd([2, 3], [1, 3], *STYLE))
    model.compile("adam", lr=0.01, verbose=0)
    history, last = model.train(iterations=3, batch_size=5, verbose=0)
    return {"adam": [*np.ravel(history.loss_train).tolist(), *last.best_y.ravel().tolist()]}


def weak():
    """Each rank has other weights to start from, and the last one's clock runs out."""
    dde.config.set_parallel_scaling("weak")
    points = {}
    for distribution in ("uniform", "Hammersley", "LHS", "pseudo"):
        data = dde.data.PDE(LINE, poisson, conditions(), 4, 2, distribution)
        points[distribution] = data.train_x_all[2:].ravel().tolist()
    dde.config.set_random_seed(RANK)
    model = compiled(data)
    timer = dde.callbacks.Timer(0 if RANK == SIZE - 1 else 99)
    history, _ = model.train(iterations=5, display_every=1, callbacks=[timer], verbose=0)
    residual = model.predict(data.train_x_all, operator=poisson)
    return {
        "points": points,
        "own_loss": float(np.mean(residual**2)),
        "common": [history.steps, float(history.loss_train[-1][0]), model.predict(PROBE).tolist()],
    }


def refusals():
    def refusal(data, *arguments, **options):
        error = attempt(lambda: compiled(data, *arguments, **options).train(1, verbose=0))["error"]
        return error.splitlines()[-1]

    data = dde.data.PDE(LINE, poisson, conditions(), 9, 2)
    found = {
        "kind": refusal(dde.data.IDE(LINE, lambda x, y, m: y, [], 2, num_domain=4)),
        "loss": refusal(data, loss=lambda a, b: bkd.reduce_sum(bkd.square(a - b))),
    }
    return {**found, "optimizer": refusal(data, "NNCG")} if NAME == "pytorch" else found


if __name__ == "__main__":
    os.makedirs("written", exist_ok=True)
    dde.config.set_default_float("float64")
    report, scaling = {"noise": NOISE}, dde.config.parallel_scaling
    for name in sys.argv[1:]:
        if IS_TF1:
            bkd.tf.reset_default_graph()
        dde.config.set_random_seed(3)
        dde.config.set_parallel_scaling(scaling)
        report[name] = globals()[name]()
    with open(f"{RANK}.json", "w") as file:
        json.dump(report, file)
