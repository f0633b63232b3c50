"""A DeepXDE whose methods have gained arguments, as ``Model.save`` has on its main branch."""

import shutil
from importlib.util import find_spec

import pytest

CHANGES = {
    "def save(self, save_path, ": "def save(self, save_path, use_iteration_suffix=True, ",
    'save_path = f"{save_path}-{self.train_state.iteration}"': (
        'save_path += f"-{self.train_state.iteration}" * use_iteration_suffix'
    ),
    "def restore(self, save_path, ": "def restore(self, save_path, strict=True, ",
    "operator=None, callbacks=None):": "operator=None, callbacks=None, scale=1):",
    "y = self._outputs(False, x)": "y = scale * self._outputs(False, x)",
}


@pytest.mark.backends("pytorch", "jax")
@pytest.mark.slow_on("jax")
def test_arguments_that_the_bridge_does_not_know_are_passed_on(sandbox, caches):
    (installed,) = find_spec("deepxde").submodule_search_locations
    model = shutil.copytree(installed, sandbox.cwd / "deepxde") / "model.py"
    source = model.read_text()
    for old, new in CHANGES.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    model.write_text(source)
    sandbox.python(
        """
import os, warnings
import sciconfig
from sciconfig.integrations.deepxde import install
install()
warnings.simplefilter("error", sciconfig.ConfigWarning)
import deepxde as dde

def build():
    data = dde.data.PDE(dde.geometry.Interval(0, 1), lambda x, u: u - 1, [], 4)
    model = dde.Model(data, dde.nn.FNN([1, 1], "tanh", "Glorot normal"))
    model.compile("sgd", lr=0.1, verbose=0)
    return model

model = build()
model.train(iterations=2, verbose=0)
paths = [model.save("a"), model.save("b", False), model.save("c", use_iteration_suffix=False)]
assert [path.partition(".")[0] for path in paths] == ["a-2", "b", "c"]
assert model.save("d", False, "pickle") == "d.pkl" and os.path.exists("d.pkl")
other = build()
other.restore(paths[1], strict=False)
assert other.train_state.step == 2
assert other.predict([[0.5]], scale=2) == other.predict([[0.5]], None, None, 2)
assert other.predict([[0.5]], scale=2) == 2 * model.predict([[0.5]]) != 0
""",
        **caches,
    )
