"""Each framework's usual layers, to third order against finite differences, at zero too."""

import re

import numpy as np
import pytest
from support import BACKEND
from transforms import layers

import sciconfig as sc
from sciconfig.testing.tools import finite_difference, same

pytestmark = [pytest.mark.backends(*layers.LAYERS), pytest.mark.usefixtures("in_float64")]

X = np.random.default_rng(0).uniform(-1, 1, layers.SHAPE)
#: Those that raise the framework's own error, at the second order or the third.
RAISES = {
    "paddle": """
        Softplus Mish LogSigmoid Tanhshrink LogSoftmax Hardswish Hardsigmoid Hardtanh ReLU6 PReLU
        ELU SELU CELU Softsign Swish LocalResponseNorm AvgPool1D MaxPool1D
        Upsample
    """,
    "tensorflow.compat.v1": "SimpleRNN GRU LSTM",
}
#: Left to themselves, PyTorch or Paddle would give a wrong number for these.
PATCHED = re.compile(r"(Layer|Group|Batch|Instance)Norm|Conv1D\(4, 2|Silu|weight_norm|SimpleRNN")


def cases():
    for entry in layers.entries(BACKEND) if BACKEND in layers.LAYERS else ():
        is_usual = BACKEND in ("pytorch", "paddle") and PATCHED.search(entry)
        yield pytest.param(entry, marks=() if is_usual else pytest.mark.exhaustive)


@pytest.mark.parametrize("entry", list(cases()))
def test_a_layer_is_right_or_raises(bkd, entry):
    with sc.override(random_seed=0):
        f, weights = layers.as_function(BACKEND, entry)
    if entry.startswith("RNN(nn."):  # JAX would compile its loop again at each call.
        f = sc.jit(f)
    x = X.copy()
    if not entry.startswith("*"):
        x[0, 1], x[1, :, 0] = (0.0, 0.4, -0.4), (0.0, 0.3, 0.0, -0.3)
    if entry == "Hardsigmoid()":  # PyTorch's gradient, 1/6, is a float32 in any type.
        x = x.astype("float32")
    if entry.strip("*").partition("(")[0] in RAISES.get(BACKEND, "").split():
        with pytest.raises((RuntimeError, ValueError, TypeError), match="(?i)grad|nullptr"):
            sc.check_derivatives(f, x, weights, order=3)
    else:
        sc.check_derivatives(f, x, weights, order=3)


@pytest.mark.backends("paddle")
@pytest.mark.parametrize("name", ["GRU", "LSTM"])
def test_a_recurrent_layer_has_a_jacobian(bkd, name):
    layer = getattr(bkd.paddle.nn, name)(1, 2)

    def f(x):
        return layer(x[:, :, None])[0][:, -1]

    x = bkd.as_real(X[0])
    wanted = finite_difference(lambda t: sc.to_numpy(f(x + bkd.as_real([t, 0, 0]))))
    same(sc.jacobian(f)(x)[..., 0], wanted, 1e-9)


@pytest.mark.backends("pytorch", "paddle")
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_dropout_in_training_has_one_mask_for_all_orders(bkd, mode):
    dropout = bkd.lib.nn.Dropout(0.5)
    x = sc.as_real(np.linspace(1, 2, 64)[:, None])
    u, u_xx = map(sc.to_numpy, sc.partials(lambda x: dropout(x**3), (), (0, 0), mode=mode)(x))
    assert 0 < np.count_nonzero(u) < 64
    np.testing.assert_allclose(u_xx, (u != 0) * 12 * sc.to_numpy(x), rtol=1e-6)
