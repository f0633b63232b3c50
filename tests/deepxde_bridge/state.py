"""A DeepXDE script that changes its points and weights between steps. Each function asserts."""

import os
import tempfile

import deepxde as dde
import numpy as np
import pytest
from deepxde import backend as bkd
from portable import SQUARE, grad, network, wave
from problems import IS_JAX, IS_TF, IS_TF1, LINE

import sciconfig

DISK = dde.geometry.Disk([0, 0], 1)
MEASURED = np.random.default_rng(0).uniform(-0.5, 0.5, (7, 2))


def everywhere(x, on_boundary):
    return on_boundary


def two_values(x):
    return np.hstack([wave(x), x[:, :1]])


def new_graph():
    if IS_TF1:
        bkd.tf.reset_default_graph()


class Problem:
    """Every kind of condition, an auxiliary variable and an unknown."""

    def __init__(self, num_test=None):
        new_graph()
        self.rate, self.runs = dde.Variable(1.5), 0
        conditions = [
            dde.icbc.DirichletBC(DISK, wave, everywhere),
            dde.icbc.NeumannBC(DISK, wave, everywhere),
            dde.icbc.RobinBC(DISK, self.robin, everywhere),
            dde.icbc.OperatorBC(DISK, lambda x, y, X: y[:, 1:] - np.exp(X[:, :1]), everywhere)
            if (IS_TF or IS_JAX) and num_test is None
            else dde.icbc.DirichletBC(DISK, lambda x: np.exp(x[:, :1]), everywhere, 1),
            dde.icbc.PointSetBC(MEASURED, two_values(MEASURED), [1, 0], batch_size=3),
            dde.icbc.PointSetOperatorBC(MEASURED, wave(MEASURED), lambda x, y, _: y[:, :1], 2),
        ]
        options = {"num_test": num_test, "auxiliary_var_function": wave}
        self.data = dde.data.PDE(DISK, self.pde, conditions, 5, 4, "pseudo", **options)
        self.model = dde.Model(self.data, network(2, 3, 2))

    @staticmethod
    def robin(x, y):
        return bkd.as_tensor(np.cos(x[:, :1]) * (x**2).sum(1, keepdims=True)) * y[:, :1]

    def pde(self, x, y, source):
        self.runs += 1
        highest = grad.hessian(y, x, 0, 0, 0)
        if not (IS_TF or IS_JAX):  # There one pass pays at so few points only for a high order.
            highest = grad.hessian(highest, x)
        return highest - self.rate * source

    def compile(self, optimizer, **options):
        options.update(external_trainable_variables=self.rate, verbose=0)
        self.model.compile(optimizer, lr=0.01, **options)

    def parts(self, x, y, source):
        return bkd.concat([self.pde(x, y, source), y, grad.jacobian(y, x, i=0)], 1)

    def expected(self):
        """The training losses and the test losses, from predict and the present points."""
        data, weights = self.data, self.model.loss_weights
        *rows, domain = np.split(np.arange(len(data.train_x)), np.cumsum(data.num_bcs))
        inside = data.train_x[domain] if data.num_test is None else data.test_x[domain[0] :]
        x = np.vstack([data.train_x, inside])
        residual, u, v, *gradient = np.hsplit(self.model.predict(x, self.parts), 5)
        flux = (np.hstack(gradient) * x).sum(1, keepdims=True)
        errors = [
            u - wave(x),
            flux - wave(x),
            flux - np.cos(x[:, :1]) * u,
            v - np.exp(x[:, :1]),
            np.hstack([v, u]) - two_values(x),
            u - wave(x),
        ]
        conditions = [np.mean(error[own] ** 2) for error, own in zip(errors, rows)]
        residuals = residual[domain], residual[len(data.train_x) :]
        losses = np.array([[np.mean(each**2), *conditions] for each in residuals])
        return losses if weights is None else losses * weights

    def check(self, label=None):
        state = self.model.train_state
        reported = np.array([state.loss_train, state.loss_test])
        assert reported == pytest.approx(self.expected(), rel=1e-10), label
        return reported.ravel().tolist()


def sequence(seed, folder, num_test=None):
    """Every action once, in a drawn order. It gives the losses reported after each."""
    rng, problem, found = np.random.default_rng(seed), Problem(num_test), []
    problem.compile("adam", loss_weights=[1.0] * 7)
    problem.model.train(iterations=1, verbose=0)
    actions = ["train", "resample", "anchors", "weights", "compile", "restore"]
    for action in rng.permutation(actions):
        model, data, iterations, callbacks = problem.model, problem.data, 0, []
        if action == "train":
            iterations, callbacks = 3, [dde.callbacks.PDEPointResampler(2, bc_points=True)]
        elif action == "resample":
            data.resample_train_points()
        elif action == "anchors":
            change = data.add_anchors if rng.random() < 0.5 else data.replace_with_anchors
            change(np.vstack([rng.uniform(-0.5, 0.5, (2, 2)), [[0.6, 0.8]]]))
        elif action == "weights":
            model.loss_weights = rng.uniform(1, 2, 7).tolist()
        elif action == "compile":
            problem.compile("sgd", loss_weights=rng.uniform(1, 2, 7))
        else:
            path = model.save(os.path.join(folder, "sequence"))
            before = model.predict(MEASURED, problem.parts)
            problem = Problem(num_test)
            problem.compile(model.opt_name, loss_weights=model.loss_weights)
            problem.model.restore(path)
            assert (problem.model.predict(MEASURED, problem.parts) == before).all()
        problem.model.train(iterations=iterations, callbacks=callbacks, verbose=0)
        found += problem.check(action)
    return found


def sequences():
    dde.config.set_default_float("float64")
    is_cheap = os.environ.get("TEST_EXHAUSTIVE") or not (IS_TF or IS_JAX)
    for seed in range(8) if is_cheap else [1]:
        one_pass, num_test = seed % 2 == 0, 6 if seed % 4 in (1, 2) else None
        with tempfile.TemporaryDirectory() as folder, sciconfig.override(deepxde_one_pass=one_pass):
            sequence(seed, folder, num_test)


class Reweighing(dde.callbacks.Callback):
    def on_epoch_begin(self):
        self.model.loss_weights[1] += 1


def new_points_and_weights_need_no_trace():
    dde.config.set_default_float("float64")
    problem = Problem()
    model = problem.model
    problem.compile("sgd", loss_weights=[1] * 7)
    model.train(iterations=1, verbose=0)
    runs = problem.runs
    callbacks = [dde.callbacks.PDEPointResampler(1, bc_points=True), Reweighing()]
    model.train(iterations=20, display_every=1, callbacks=callbacks, verbose=0)
    problem.data.replace_with_anchors(anchors := DISK.random_points(9))
    model.loss_weights = np.arange(7.0)
    model.train(iterations=1, verbose=0)
    assert problem.runs == runs or not (IS_TF or IS_JAX)
    problem.check()

    # The step too has the new weights: with all of them zero it moves nothing.
    before, model.loss_weights = model.predict(MEASURED), [0] * 7
    _, state = model.train(iterations=1, verbose=0)
    assert (model.predict(MEASURED) == before).all()
    model.loss_weights = None
    problem.data.resample_train_points()
    model.train(iterations=1, verbose=0)
    problem.check()

    with tempfile.TemporaryDirectory() as folder:
        dde.utils.save_best_state(state, f"{folder}/train", f"{folder}/test")
        best = np.loadtxt(f"{folder}/test")
    assert best[-len(anchors) :, :2] == pytest.approx(anchors, rel=1e-15)


def conditions_that_read_their_points():
    """A new trace, where one is needed, keeps the optimiser's state."""
    dde.config.set_default_float("float64")

    def run(robin):
        new_graph()
        np.random.seed(0)
        scale = dde.Variable(2.0)
        conditions = [
            dde.icbc.RobinBC(SQUARE, robin, everywhere),
            dde.icbc.DirichletBC(
                SQUARE, lambda x: scale * bkd.as_tensor(x[:, :1]), lambda x, on: on and x[0] < 0.5
            ),
        ]
        data = dde.data.PDE(SQUARE, None, conditions, 0, 8, "pseudo")
        model, counts = dde.Model(data, network(2, 3, 1)), []
        options = {"decay": ("inverse time", 1, 0.5), "external_trainable_variables": scale}
        model.compile("adam", lr=0.1, verbose=0, **options)
        for is_first in (True, False):
            model.train(iterations=2, verbose=0)
            points = data.train_x_all
            data.train_x_all = points[::-1] if is_first else np.vstack([points, [[0, 0.3]]])
            data.resample_train_points(pde_points=False)
            counts.append(data.num_bcs)
        history, _ = model.train(iterations=2, verbose=0)
        assert counts[0] != counts[1]
        x = data.train_x[data.num_bcs[0] :]
        error = model.predict(x, lambda x, y: y - scale * x[:, :1])
        assert history.loss_train[-1][1] == pytest.approx(np.mean(error**2), rel=1e-10)
        return np.array(history.loss_train)

    def by_loop(x, y):
        normals = SQUARE.boundary_normal(x)
        return (
            bkd.as_tensor(np.array([[a + float(n[0] ** 2)] for (a, _), n in zip(x, normals)])) * y
        )

    losses = run(by_loop)
    # The same points in another order have the same losses.
    assert losses[2] == pytest.approx(losses[1], rel=1e-10)
    plain = run(lambda x, y: bkd.as_tensor(x[:, :1] + (x[:, :1] % 1 == 0)) * y)
    assert losses == pytest.approx(plain, rel=1e-10)


def integral_equations():
    dde.config.set_default_float("float64")

    def equation(x, y, matrix):
        if isinstance(matrix, (list, tuple)):
            return bkd.sparse_dense_matmul(bkd.sparse_tensor(*matrix), y) - 1
        return bkd.matmul(bkd.as_tensor(matrix), y) - 1

    def losses(data, model=None):
        model = model or dde.Model(data, network(1, 3, 1))
        if model.opt_name is None:
            model.compile("sgd", lr=0.0, verbose=0)
        _, state = model.train(iterations=1, verbose=0)
        return model, np.array([state.loss_train, state.loss_test])

    first, second = np.array([[0.2], [0.5]]), np.array([[0.3], [0.9]])
    for make in (
        lambda x: dde.data.IDE(LINE, equation, [], 2, anchors=x),
        lambda x: dde.data.FPDE(LINE, equation, 1.5, [], [4], anchors=x),
    ):
        model, before = losses(data := make(first))
        data.replace_with_anchors(second)
        after = losses(data, model)[1]
        assert after == pytest.approx(losses(make(second))[1], rel=1e-12) != before


def simple_model(pde):
    walls = dde.icbc.DirichletBC(LINE, lambda x: 3, everywhere)
    return dde.Model(dde.data.PDE(LINE, pde, walls, 4, 2), network(1, 3, 1))


def weights_that_are_variables():
    weight = bkd.tf.Variable(2.0, trainable=False)
    model = simple_model(lambda x, y: y)
    model.compile("sgd", lr=0.0, loss_weights=[1.0, weight], verbose=0)
    first = model.train(iterations=1, verbose=0)[1].loss_train
    model.sess.run(weight.assign(6.0)) if IS_TF1 else weight.assign(6.0)
    assert model.train(iterations=1, verbose=0)[1].loss_train == pytest.approx(first * [1, 3])


def control_flow_on_tensors():
    def pde(x, y):
        if bkd.tf.reduce_sum(x) > 0:
            return y - 1
        return y

    model = simple_model(pde)
    model.compile("sgd", lr=0.0, verbose=0)
    loss = model.train(iterations=1, verbose=0)[1].loss_train[0]
    assert loss == pytest.approx(np.mean((model.predict(model.data.train_x_all) - 1) ** 2))
