"""A DeepXDE script that stops, changes something and goes on. Each function asserts."""

import pickle
import tempfile
from contextlib import contextmanager
from pathlib import Path

import deepxde as dde
import numpy as np
import pytest
from deepxde import backend as bkd
from portable import network
from problems import LINE
from state import new_graph

X = np.array([[0.3], [0.6]])
DECAY = ("inverse time", 1, 0.5)


def build(scale=1):
    dde.config.set_default_float("float64")
    new_graph()
    rate = dde.Variable(1.0)
    data = dde.data.PDE(LINE, lambda x, u: scale * (u - rate * x * x - 5), [], 6, solution=np.exp)
    return dde.Model(data, network(1, 2, 1)), rate


def residual(model):
    return model.predict(model.data.train_x, model.data.pde)


def assert_reports_its_loss(model, factor=1):
    expected = factor * np.mean(residual(model) ** 2)
    assert model.train_state.loss_train[0] == pytest.approx(expected, rel=1e-10)


@contextmanager
def short_lbfgs():
    options = dde.optimizers.LBFGS_options
    before = dict(options)
    options.update(maxiter=4, iter_per_step=2, fun_per_step=50)
    try:
        yield
    finally:
        options.update(before)


def another_rate_after_restore():
    """SGD moves a weight by the rate times the gradient, so the loss falls as the rate does."""

    def fall(lr, decay, path):
        model, _ = build()
        model.compile("sgd", lr=lr, decay=decay, verbose=0)
        model.restore(path)
        before, after = model.train(iterations=1, verbose=0)[0].loss_train
        return (before - after)[0] / lr

    model, _ = build()
    model.compile("sgd", lr=0.01, decay=DECAY, verbose=0)
    model.train(iterations=2, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        path = model.save(f"{folder}/model")
        assert fall(1e-6, DECAY, path) == pytest.approx(fall(1e-7, None, path) / 2, rel=1e-4)


def restore_before_compile():
    model, rate = build()
    options = {"lr": 0.1, "verbose": 0}
    model.compile("sgd", external_trainable_variables=rate, **options)
    model.train(iterations=2, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        path, saved = model.save(f"{folder}/model"), model.predict(X)
        expected = model.train(iterations=1, verbose=0)[1].loss_train
        model, rate = build()
        model.restore(path)
    assert (model.predict(X) == saved).all()
    model.compile("sgd", external_trainable_variables=rate, **options)
    _, state = model.train(iterations=1, verbose=0)
    assert (state.step, state.loss_train) == (3, pytest.approx(expected, rel=1e-12))


def a_trained_network_in_a_new_model():
    first, _ = build()
    first.compile("sgd", lr=0.1, verbose=0)
    first.train(iterations=1, verbose=0)
    trained, second = first.predict(X), dde.Model(first.data, first.net)
    second.compile("sgd", lr=0.1, verbose=0)
    assert (second.predict(X) == trained).all()


def lbfgs_twice():
    with short_lbfgs():
        model, _ = build()
        model.compile("L-BFGS-B", verbose=0)
        model.train(verbose=0)
        assert model.train(verbose=0)[0].steps == [0, 2, 4, 4, 6, 8]
        model, _ = build(scale=0)  # With no gradient, the optimiser counts no iteration.
        model.compile("L-BFGS", verbose=0)
        assert model.train(verbose=0)[1].step == 0


def frozen_layers():
    model, _ = build()
    first, last = model.net.linears
    first.requires_grad_(False)
    before = [bkd.to_numpy(layer.weight).copy() for layer in (first, last)]
    model.compile("adam", lr=0.1, verbose=0)
    model.train(iterations=2, verbose=0)
    assert (bkd.to_numpy(first.weight) == before[0]).all()
    assert (bkd.to_numpy(last.weight) != before[1]).all()


def assignments_on_jax():
    class Resetting(dde.callbacks.Callback):
        def on_epoch_begin(self):
            rate.value, self.model.net.params = 7, start

    model, rate = build()
    model.compile("sgd", lr=1e-9, external_trainable_variables=rate, verbose=0)
    start = bkd.lib.tree_util.tree_map(np.zeros_like, model.net.params)
    model.train(iterations=1, callbacks=[Resetting()], verbose=0)
    assert residual(model) == pytest.approx(-7 * model.data.train_x**2 - 5)
    assert_reports_its_loss(model)

    model.params[1][0] = 3.0  # What DeepXDE alone trains.
    model.train(iterations=0, verbose=0)
    assert rate.value == 3
    assert_reports_its_loss(model)

    with short_lbfgs():  # Each iteration starts from the same place.
        model.compile("L-BFGS", external_trainable_variables=rate, verbose=0)
        history, _ = model.train(display_every=1, callbacks=[Resetting()], verbose=0)
    assert np.ravel(history.loss_train[-4:]) == pytest.approx([history.loss_train[-1][0]] * 4)


def a_loss_weight_changed_in_place():
    model, _ = build()
    model.compile("sgd", lr=0.1, loss_weights=[np.array(1.0)], verbose=0)
    model.train(iterations=0, verbose=0)
    model.loss_weights[0] *= 3
    model.train(iterations=0, verbose=0)
    assert_reports_its_loss(model, 3)


def a_pickle_on_keras():
    model, rate = build()
    model.compile("sgd", lr=0.1, external_trainable_variables=rate, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        found = pickle.loads(Path(model.save(f"{folder}/model", protocol="pickle")).read_bytes())
    expected = np.concatenate([np.ravel(x) for x in [rate, *model.net.get_weights()]])
    assert sorted(np.concatenate([np.ravel(x) for x in found.values()])) == sorted(expected)


def a_history_with_other_metrics():
    model, _ = build()
    for metrics in (["l2 relative error"], None):
        model.compile("sgd", lr=0.1, metrics=metrics, verbose=0)
        history, _ = model.train(iterations=0, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        dde.utils.save_loss_history(history, f"{folder}/loss")
        found = np.loadtxt(f"{folder}/loss")[:, -1]
    assert found == pytest.approx([history.metrics_test[0][0], np.nan], nan_ok=True)
