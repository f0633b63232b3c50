"""A DeepXDE script that saves and restores. Each function asserts.

``sciconfig run --deepxde files.py FOLDER`` writes the backend's sample of the present format.
"""

import inspect
import sys
import tempfile
import warnings
from pathlib import Path

import deepxde as dde
import numpy as np
import pytest
from portable import grad, network
from problems import IS_JAX, IS_TF1, LINE, NAME
from state import new_graph

SAMPLES = Path(__file__).parent.parent / "samples" / "deepxde-model-1"
SUFFIX = {"pytorch": "pt", "jax": "msgpack", "tensorflow": "weights.h5", "paddle": "pdparams"}
X = np.array([[0.3], [0.6]])


def build(unknowns=1):
    dde.config.set_default_float("float64")
    new_graph()
    rates = [dde.Variable(1.0) for _ in range(unknowns)]
    data = dde.data.PDE(LINE, lambda x, u: grad.jacobian(u, x) - sum(rates) - 5, [], 4)
    model = dde.Model(data, network(1, 2, 1))
    options = {"decay": ("inverse time", 1, 0.5), "external_trainable_variables": rates}
    model.compile("adam", lr=0.1, verbose=0, **options)
    return model


def go_on(model, iterations=3):
    history, _ = model.train(iterations=iterations, display_every=1, verbose=0)
    return history.steps[-iterations - 1 :], np.ravel(history.loss_train[-iterations - 1 :])


def assert_same_run(found, expected):
    assert found[0] == expected[0]
    assert found[1] == pytest.approx(expected[1], rel=1e-12)


def an_unbroken_run():
    model, runs = build(), {}
    model.train(iterations=0, verbose=0)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("error", ".* lacks ")
        for _ in range(2):
            path = model.save(f"{folder}/model")
            runs[path] = go_on(model)
        model = build()
        for path in reversed(runs):  # The file of step zero comes to a model that has trained.
            model.restore(path)
            assert_same_run(go_on(model), runs[path])
        with pytest.raises(ValueError, match=r"of the shapes \[\(\)\]"):
            build(unknowns=2).restore(path)
        reader = build(unknowns=0)
        reader.restore(path)
        assert reader.predict(X).shape == (2, 1)


def those_of_deepxde_and_the_samples():
    model = build()
    go_on(model)
    with tempfile.TemporaryDirectory() as folder:
        saved, ours = model.predict(X), model.save(f"{folder}/ours")
        if not IS_JAX:
            model.save(f"{folder}/theirs")  # DeepXDE's files replace these.
            theirs = inspect.unwrap(dde.Model.save)(model, f"{folder}/theirs")
        expected = go_on(model)
        model = build()
        model.restore(str(SAMPLES / f"{NAME}-3.{SUFFIX.get(NAME, 'ckpt')}"))
        assert_same_run(go_on(model), expected)
        if IS_JAX:
            return
        if NAME == "paddle":  # DeepXDE loads the optimiser by the layers' names, after the weights.
            model = build()
        inspect.unwrap(dde.Model.restore)(model, ours)
        assert (model.predict(X) == saved).all()

        if IS_TF1:  # The same step and weights give the same files.
            Path(f"{theirs}.sciconfig").write_bytes(b"of files that have been replaced")
        model = build()
        with pytest.warns(UserWarning, match="lacks .*the schedule's position, the step") as caught:
            model.restore(theirs)
        message = str(caught[-1].message)
        assert ("variables" in message, "moments" in message) == (not IS_TF1, NAME != "pytorch")
        model.train(iterations=0, verbose=0)
        assert (model.predict(X) == saved).all()


if __name__ == "__main__":
    sample = build()
    go_on(sample)
    sample.save(f"{sys.argv[1]}/{NAME}")
