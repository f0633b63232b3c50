"""The step for a network made of the framework's own layers, with ``sciconfig.laplacian``."""

import sciconfig as sc
from sciconfig import xp

from . import problem
from .by_hand import optimiser_step


def _layers(weights, dense, tanh):
    layers = []
    for w, b in zip(weights[::2], weights[1::2]):
        layers += [dense(w, b), tanh()]
    return layers[:-1]


def _loss(net, x):
    return xp.mean(xp.square(sc.laplacian(net, mode="forward")(x) + 1))


def pytorch(weights, x):
    import torch

    def dense(w, b):
        layer = torch.nn.Linear(*w.shape)
        layer.load_state_dict({"weight": torch.tensor(w.T), "bias": torch.tensor(b)})
        return layer

    x = sc.as_real(x)
    net = torch.nn.Sequential(*_layers(weights, dense, torch.nn.Tanh)).to(x.device)
    optimiser = torch.optim.Adam(net.parameters(), problem.RATE, fused=True)
    return optimiser_step(lambda: _loss(net, x), optimiser, optimiser.zero_grad)


def paddle(weights, x):
    import paddle

    def dense(w, b):
        layer = paddle.nn.Linear(*w.shape)
        layer.set_state_dict({"weight": w, "bias": b})
        return layer

    x = sc.as_real(x)
    net = paddle.nn.Sequential(*_layers(weights, dense, paddle.nn.Tanh))
    optimiser = paddle.optimizer.Adam(problem.RATE, parameters=net.parameters())
    return optimiser_step(lambda: _loss(net, x), optimiser, optimiser.clear_grad)


def jax(weights, x):
    import jax
    import optax
    from flax import linen

    def dense(w, b):
        return linen.Dense(len(b), kernel_init=lambda *_: w, bias_init=lambda *_: b)

    net = linen.Sequential(_layers(weights, dense, lambda: linen.tanh))
    optimiser = optax.adam(problem.RATE)

    @jax.jit
    def update(state, x):
        params, moments = state
        value, grads = jax.value_and_grad(lambda p: _loss(lambda x: net.apply(p, x), x))(params)
        changes, moments = optimiser.update(grads, moments)
        return (optax.apply_updates(params, changes), moments), value

    params = net.init(jax.random.key(0), x)
    state = params, optimiser.init(params)
    return problem.stepper(lambda state, x, _: update(state, x), state, sc.as_real(x))


def tensorflow(weights, x):
    import keras
    import tensorflow as tf

    def dense(w, b):
        layer = keras.layers.Dense(len(b))
        layer.build((None, len(w)))
        layer.set_weights([w, b])
        return layer

    net = keras.Sequential(_layers(weights, dense, lambda: keras.layers.Activation("tanh")))
    net.build((None, x.shape[1]))
    optimiser = keras.optimizers.Adam(problem.RATE, epsilon=problem.EPSILON)

    @tf.function(autograph=False)
    def update(x):
        with tf.GradientTape() as tape:
            value = _loss(net, x)
        variables = [w.value for w in net.trainable_variables]
        grads = tape.gradient(value, variables, unconnected_gradients="zero")
        optimiser.apply(grads, net.trainable_variables)
        return value

    x = tf.constant(x)
    return lambda: float(update(x))
