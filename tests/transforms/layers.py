"""The usual layers of each framework, as functions of their input and their weights."""

import numpy as np

from sciconfig import backend as bkd

SHAPE = (2, 4, 3)
INDICES = np.array([[0, 2, 2, 1], [3, 0, 1, 1]])

#: Each entry builds a layer for an input of ``SHAPE``. A kink at zero is marked by a star.
_LIKE_TORCH = """
    Tanh() | Sigmoid() | GELU() | Softplus() | Mish() | LogSigmoid() | Tanhshrink()
    Softmax(-1) | LogSoftmax(-1) | Hardswish() | Hardsigmoid() | Hardtanh() | GLU(1)
    *ReLU() | *ReLU6() | *LeakyReLU() | *PReLU() | *ELU() | *SELU() | *CELU() | *Softsign()
    Linear(3, 2) | LayerNorm(3) | GroupNorm(2, 4) | Flatten() | Embedding(4, 3)
    RMSNorm(3) | TransformerEncoderLayer(3, 1, 4, 0.0, 'gelu') | GRU(3, 2) | LSTM(3, 2)
"""
LAYERS = {
    "pytorch": _LIKE_TORCH
    + """
        SiLU() | GELU('tanh') | BatchNorm1d(4) | BatchNorm1d(4).eval() | RNN(3, 2)
        InstanceNorm1d(4, affine=True) | LocalResponseNorm(2) | MultiheadAttention(3, 1)
        Conv1d(4, 2, 2) | Conv2d(2, 2, 2) | Conv3d(1, 2, 2) | ConvTranspose1d(4, 2, 2)
        Conv1d(4, 4, 2, padding=1, groups=2, padding_mode='circular') | ConvTranspose2d(2, 2, 2)
        AvgPool1d(2) | *MaxPool1d(2) | Upsample(scale_factor=2, mode='linear')
        utils.parametrizations.weight_norm(nn.Linear(3, 2))
    """,
    "paddle": _LIKE_TORCH.replace("RMSNorm(3) |", "")
    + """
        Silu() | Swish() | GELU(True) | BatchNorm1D(4) | BatchNorm1D(4, use_global_stats=True)
        InstanceNorm1D(4) | LocalResponseNorm(2, data_format='NCL') | MultiHeadAttention(3, 1)
        Conv1D(4, 2, 2) | Conv2D(2, 2, 2) | Conv3D(1, 2, 2) | Conv1DTranspose(4, 2, 2)
        Conv1D(4, 4, 2, padding=1, groups=4) | Conv2DTranspose(2, 2, 2) | SimpleRNN(3, 2)
        AvgPool1D(2) | *MaxPool1D(2) | Upsample(scale_factor=2, mode='linear', data_format='NCW')
    """,
    "jax": """
        tanh | sigmoid | gelu | softplus | log_sigmoid | silu | softmax | log_softmax | hard_swish
        hard_sigmoid | hard_tanh | *relu | *relu6 | *leaky_relu | *elu | *selu | *celu | *soft_sign
        *PReLU() | Dense(2) | LayerNorm() | RMSNorm() | GroupNorm(3) | InstanceNorm()
        BatchNorm(False) | BatchNorm(True) | WeightNorm(nn.Dense(2)) | Embed(4, 3)
        Conv(2, (2,)) | Conv(2, (2, 2)) | ConvTranspose(2, (2,)) | MultiHeadDotProductAttention(1)
        RNN(nn.GRUCell(2, param_dtype=float)) | RNN(nn.LSTMCell(2, param_dtype=float))
    """,
    "tensorflow": """
        Activation('tanh') | Activation('sigmoid') | Activation('gelu') | Activation('softplus')
        Activation('swish') | Activation('mish') | Softmax() | Activation('hard_sigmoid')
        *ReLU() | *LeakyReLU() | *PReLU() | *ELU() | *Activation('selu') | *Activation('softsign')
        Dense(2, 'tanh') | LayerNormalization() | GroupNormalization(3) | BatchNormalization()
        Conv1D(2, 2) | Conv2D(2, 2) | Conv1DTranspose(2, 2) | DepthwiseConv1D(2) | Embedding(4, 3)
        MultiHeadAttention(1, 2) | AveragePooling1D(2) | *MaxPooling1D(2) | UpSampling1D(2)
        SimpleRNN(2) | GRU(2) | LSTM(2) | Activation('log_softmax')
    """,
}
LAYERS["tensorflow.compat.v1"] = LAYERS["tensorflow"]


def entries(backend):
    return [each.strip() for each in LAYERS[backend].replace("\n", "|").split("|") if each.strip()]


def _call(entry, layer, x):
    """What a layer gives for ``x``, whatever form of arguments it takes."""
    if "Embed" in entry:
        x = bkd.as_tensor(INDICES)
    elif "2D" in entry.upper() or "3D" in entry.upper():
        x = x[None, None] if "3D" in entry.upper() else x[None]
    if entry.startswith("Multihead"):
        y = layer(x, x, x, need_weights=False)
    else:
        y = layer(x, x) if entry.startswith("MultiHeadAttention(1") else layer(x)
    return y[0] if isinstance(y, tuple) else y


def _torch(entry):
    import torch

    layer = eval(f"nn.{entry}", {"nn": torch.nn})
    weights = {name: w.detach() for name, w in layer.named_parameters()}
    return weights, lambda ws: lambda *a, **k: torch.func.functional_call(layer, ws, a, k)


def _paddle(entry):
    import paddle

    layer = eval(f"nn.{entry}", {"nn": paddle.nn})
    weights = {str(i): w.detach() for i, w in enumerate(layer.parameters())}
    names = {id(w): name for name, w in zip(weights, layer.parameters())}
    places = [
        (part._parameters, key, names[id(w)])
        for part in layer.sublayers(include_self=True)
        for key, w in part._parameters.items()
        if w is not None and not w.stop_gradient
    ]
    fused = getattr(layer, "_all_weights", [])  # A recurrent layer's kernel reads this list.
    places += [(fused, i, names[id(w)]) for i, w in enumerate(fused)]

    def bound(ws):
        for table, key, name in places:
            table[key] = ws[name]
        return layer

    return {name: weights[name] for _, _, name in places}, bound


def _flax(entry):
    import flax.linen as nn
    import jax

    layer = eval(f"nn.{entry}", {"nn": nn})
    if not isinstance(layer, nn.Module):
        return {}, lambda ws: layer
    state = layer.init(jax.random.key(0), INDICES if "Embed" in entry else np.ones(SHAPE))
    return state[
        "params"
    ], lambda ws: lambda x: layer.apply({**state, "params": ws}, x, mutable=["batch_stats"])


def _keras(entry):
    import tensorflow as tf

    layer = eval(f"layers.{entry}", {"layers": tf.keras.layers})
    _call(entry, layer, tf.ones(SHAPE, "float64"))
    if not hasattr(layer, "stateless_call"):  # Keras 2 has no way to pass weights in.
        return {}, lambda ws: layer
    weights = [np.array(w) for w in layer.trainable_variables]
    rest = [w.value for w in layer.non_trainable_variables]
    return weights, lambda ws: lambda *xs: layer.stateless_call(ws, rest, *xs)


def as_function(backend, entry):
    """``f(x, weights)`` and the weights. It is not linear, so a cotangent depends on both."""
    build = {"pytorch": _torch, "paddle": _paddle, "jax": _flax}.get(backend, _keras)
    weights, bound = build(entry.lstrip("*"))

    def f(x, ws):
        y = _call(entry, bound(ws), x)
        return y + y * y + x[0, 0, 0] * y

    return f, weights
