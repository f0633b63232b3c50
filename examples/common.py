"""The few lines of network and training loop that the examples share."""

import math
import sys

import sciconfig as sc
from sciconfig import optim, random, xp


def initial_weights(sizes, name="weights"):
    """A matrix and a bias for each layer. Drawn on the host, they are equal on every backend."""
    rng = sc.rng(name)
    return [
        (sc.as_real(rng.normal(0, math.sqrt(2 / (m + n)), (m, n))), xp.zeros(n))
        for m, n in zip(sizes, sizes[1:])
    ]


def network(x, weights):
    for w, b in weights[:-1]:
        x = xp.tanh(x @ w + b)
    w, b = weights[-1]
    return x @ w + b


def train(loss, weights, batch=None, steps=1000, rate=1e-2, key=None):
    """Minimise ``loss(weights, *batch())`` with Adam, at a rate that falls a hundredfold.

    With a ``key``, each step splits off a new one, which is the loss's last argument.
    """
    optimizer = optim.adam(optim.exponential_decay(rate, steps, 0.01), b2=0.99)

    @sc.jit
    def update(weights, state, key, *data):
        if key is not None:
            key, subkey = random.split(key)
            data = (*data, subkey)
        value, gradient = sc.value_and_grad(loss)(weights, *data)
        updates, state = optimizer.update(gradient, state)
        return optim.apply_updates(weights, updates), state, key, value

    state = optimizer.init(weights)
    for step in range(1, steps + 1):
        weights, state, key, value = update(weights, state, key, *(batch() if batch else ()))
        if step % math.ceil(steps / 10) == 0:
            print(f"step {step}/{steps}  loss {float(sc.to_numpy(value)):.2e}", file=sys.stderr)
    return weights
