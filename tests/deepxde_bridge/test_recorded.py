"""An unedited script leaves values for ``--replay --check`` to check."""

import json
import sys

import numpy as np
import pytest
from support import TENSORFLOWS, Sandbox

pytestmark = pytest.mark.backends("pytorch", "jax", *TENSORFLOWS, "paddle")
RUN = (sys.executable, "-m", "sciconfig", "run")
SCRIPT = """
    import deepxde as dde
    import numpy as np

    line, source = dde.geometry.Interval(0, 1), dde.Variable(2.0)
    walls = dde.icbc.DirichletBC(line, lambda x: x, lambda x, on: on)
    data = dde.data.PDE(line, lambda x, y: dde.grad.hessian(y, x) - source, walls, 8, 2)
    model = dde.Model(data, dde.nn.FNN([1, 4, 1], "tanh", "Glorot normal"))
    model.compile("adam", lr=0.01, external_trainable_variables=source)
    watcher = dde.callbacks.VariableValue(source)
    history, _ = model.train(iterations=4, display_every=2, callbacks=[watcher], verbose=0)
    seen = {name: getattr(history, name) for name in ("steps", "loss_train", "loss_test")}
    np.savez("seen.npz", variables=[float(x) for x in watcher.get_value()], **seen)
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, caches):
    """One in which the script has been recorded."""
    sandbox = Sandbox(tmp_path_factory.mktemp("recorded"))
    sandbox.write("s.py", SCRIPT)
    sandbox.run(*RUN, "--deepxde", "--record=run.json", "s.py", **caches)
    return sandbox


@pytest.mark.slow_on("jax", *TENSORFLOWS, "paddle")
def test_the_history_and_the_variables_are_recorded(sandbox):
    values = json.loads((sandbox.cwd / "run.json").read_text())["values"]
    with np.load(sandbox.cwd / "seen.npz") as seen:
        assert set(values) == {f"deepxde.{name}" for name in seen}
        assert seen["variables"] != 2
        for name in seen:
            (recorded,) = values[f"deepxde.{name}"]
            assert recorded["data"] == seen[name].ravel().tolist(), name


@pytest.mark.exhaustive_on("jax", *TENSORFLOWS, "paddle")
def test_the_replay_agrees(sandbox, caches):
    done = sandbox.run(*RUN, "--replay=run.json", "--check", **caches)
    assert "The replay agrees" in done.stdout + done.stderr
