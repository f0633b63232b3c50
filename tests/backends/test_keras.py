"""Keras 3 gets the float and the seed on any framework, and must be on ours."""

import numpy as np
import pytest

FOLLOWS = """
import json, sys, warnings
import numpy as np
import sciconfig as sc

if sys.argv[1] == "first":
    import keras
sc.configure(default_float="float64", random_seed=0)
import keras

def draws():
    layer = keras.layers.Dense(1)
    layer.build((1, 1))
    return [layer.get_weights()[0].item(), *sc.backend.to_numpy(keras.random.uniform([2])).tolist()]

found = {"draws": draws()}
state, found["next"] = sc.get_rng_state(), draws()
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    sc.set_rng_state(state)
found["resumed"] = draws()
sc.set_random_seed(0)
found["again"] = draws()
layer = keras.layers.Dense(1, "tanh", kernel_initializer="ones")
gradient = sc.jacobian(layer)(sc.backend.as_real([[0.5]]))
found["gradient"] = sc.backend.to_numpy(gradient).item()
sc.set_default_float("float32")
found["after"] = keras.layers.Dense(1).dtype
print(json.dumps(found))
"""


@pytest.mark.slow_on("jax", "pytorch")
@pytest.mark.parametrize(
    "order",
    [
        pytest.param("first", marks=pytest.mark.backends("jax")),
        pytest.param("last", marks=pytest.mark.backends("pytorch")),
        pytest.param("first", marks=[pytest.mark.backends("pytorch"), pytest.mark.exhaustive]),
        pytest.param("last", marks=[pytest.mark.backends("jax"), pytest.mark.exhaustive]),
    ],
)
def test_keras_follows_whichever_is_imported_first(sandbox, backend, order):
    framework = backend.removeprefix("py")
    found = sandbox.json(FOLLOWS, order, DDE_BACKEND=backend, KERAS_BACKEND=framework)
    assert found["draws"] == found["again"] != found["next"] == found["resumed"]
    assert found["gradient"] == pytest.approx(1 - np.tanh(0.5) ** 2, rel=1e-13)
    assert found["after"] == "float32"


@pytest.mark.slow_on("pytorch")
@pytest.mark.backends("pytorch")
def test_a_keras_on_another_framework_refuses_our_tensors(sandbox):
    code = """
    import json, numpy as np, sciconfig as sc
    from support import refusal
    x = sc.backend.ones([1, 1])
    import keras
    model = keras.Sequential([keras.layers.Dense(1)])
    print(json.dumps([refusal(sc.laplacian(model), x), refusal(model, np.ones((1, 1)))]))
    """
    ours, arrays = sandbox.json(code, DDE_BACKEND="pytorch", KERAS_BACKEND="jax")
    assert ours.startswith("UnsupportedError: Keras runs on jax") and "KERAS_BACKEND=torch" in ours
    assert arrays is None
