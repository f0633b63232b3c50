"""Settings reach DeepXDE from both sides, and its framework starts as it expects."""

import pytest

START = """
import os
import numpy as np, pytest
import sciconfig as sc
from sciconfig.integrations.deepxde import install
install()
"""


@pytest.mark.backends("pytorch")
def test_config_on_pytorch(sandbox):
    """The script names the backend after install(). A GPU is pretended, and is not used."""
    done = sandbox.python(
        START
        + """
os.environ["DDE_BACKEND"] = "pytorch"
import torch
defaults = []
torch.set_default_device, torch.cuda.is_available = defaults.append, lambda: True
sc.configure()
assert defaults == []

import deepxde as dde
install()
assert defaults == ["cuda"]
torch.cuda.is_available = lambda: False
with pytest.raises(sc.TooLateError, match="import of DeepXDE"):
    sc.set_visible_devices("cpu")

def types():
    net = dde.nn.FNN([1, 2, 1], "tanh", "Glorot normal")
    points = dde.geometry.Interval(0, 1).random_points(2)
    return {str(net.linears[0].weight.dtype), f"torch.{points.dtype}"}

assert types() == {"torch.float64"} and torch.initial_seed() == 5
with sc.override(default_float="float32", autodiff="forward"):
    assert types() == {"torch.float32"} and dde.config.autodiff == "forward"
dde.config.real.set_float32()
assert types() == {"torch.float32"}
dde.config.real = dde.real.Real(64)
assert types() == {"torch.float64"} and dde.config.real is sc.real
dde.config.mixed = True
assert types() == {"torch.float32"} and sc.mixed
dde.config.mixed = False
dde.config.random_seed, dde.config.autodiff = 11, "forward"
assert torch.initial_seed() == 11 and sc.autodiff == "forward" and not sc.mixed
dde.config.rank = 1
assert (dde.config.rank, sc.rank) == (1, 0)

for name, value in dict(real="float64", autodiff="sideways", xla_jit=True).items():
    with pytest.raises(sc.ConfigError, match=f"{name} = {value!r} .from .*script.py"):
        setattr(dde.config, name, value)
with pytest.raises(ValueError, match="does not work with DeepXDE"):
    dde.config.set_default_float("bfloat16")
with pytest.raises(sc.TooLateError):
    dde.backend.load_backend("jax")
assert types() == {"torch.float32"} and dde.config.autodiff == "forward"
assert not hasattr(dde.config, "nothing") and "xla_jit" in dir(dde.config)

assert not any(os.path.exists(os.path.expanduser(p)) for p in ("~/.deepxde", "~/.config/sciconfig"))
dde.backend.set_default_backend("paddle")
assert "paddle" in open(os.path.expanduser("~/.config/sciconfig/config.toml")).read()
""",
        SCICONFIG_DEFAULT_FLOAT="float64",
        SCICONFIG_RANDOM_SEED=5,
    )
    assert done.stdout == ""


@pytest.mark.backends("jax")
def test_keys_and_variables_on_jax(sandbox):
    sandbox.python(
        START
        + """
import deepxde as dde
import jax

state = np.random.get_state()[1].copy()
dde.config.jax_random_seed = 12
assert (state == np.random.get_state()[1]).all()
x = np.ones((2, 1), "float32")
net = dde.nn.FNN([1, 1], "tanh", "Glorot normal")
expected = net.init(jax.random.PRNGKey(12), x)
dde.Model(dde.data.DataSet(x, x, x, x), net).compile("sgd", 0.1)
assert jax.tree_util.tree_all(jax.tree_util.tree_map(np.array_equal, net.params, expected))

rate = dde.Variable(4.0)
assert x * rate / jax.numpy.sqrt(rate) - dde.backend.sqrt(rate) == pytest.approx(0)
""",
        DDE_BACKEND="jax",
    )


@pytest.mark.backends("paddle")
def test_prim_mode_on_paddle(sandbox):
    sandbox.python(
        START
        + """
import deepxde as dde
import paddle

assert paddle.base.core._is_eager_prim_enabled() and paddle.base.core._is_all_prim_enabled()
w, x = dde.Variable(0.5), dde.Variable([[0.3]])
y = dde.backend.tanh(dde.backend.minimum(w * x, x))
dde.grad.jacobian(y, x).sum().backward()
assert float(w.grad) == pytest.approx((1 - 0.3 * np.tanh(0.15)) / np.cosh(0.15) ** 2, rel=1e-5)
""",
        DDE_BACKEND="paddle",
        PRIM="on",
    )


@pytest.mark.slow
@pytest.mark.backends("tensorflow.compat.v1")
def test_sessions_on_tf1(sandbox):
    """TensorFlow comes before DeepXDE here. The GPUs are pretended, in the default proto only."""
    sandbox.python(
        START
        + """
import tensorflow.compat.v1 as tf
import deepxde as dde
from tensorflow.python.eager import context

assert dde.backend.tf is tf and not tf.executing_eagerly()
assert type(tf.placeholder("float32", [None, 3]).shape[1]) is int
assert tf.layers.dense(tf.ones((1, 2)), 3).shape == (1, 3)
assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "false"

asked = tf.ConfigProto()
asked.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_2
given = dde.model.tf.Session(config=asked)._config
assert given.graph_options.optimizer_options.global_jit_level == tf.OptimizerOptions.ON_2
assert given.intra_op_parallelism_threads == 3

from sciconfig.integrations.deepxde._session import session_config

os.environ.update(PMI_RANK="5", PMI_SIZE="8", MPI_LOCALRANKID="1", MPI_LOCALNRANKS="4")
asked.gpu_options.visible_device_list = "5"
for gpus, expected in {"0": "0", "0,1,2,3": "1", "": ""}.items():
    default = tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list=gpus))
    type(context.context()).config = default
    assert session_config(asked).gpu_options.visible_device_list == expected
""",
        DDE_BACKEND="tensorflow.compat.v1",
        SCICONFIG_INTRA_OP_THREADS=3,
        SCICONFIG_GPU_PREALLOCATE="true",
    )
