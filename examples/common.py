"""The few lines of network and optimiser that the examples share."""

import math
import sys

import sciconfig as sc
from sciconfig import xp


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


def adam(weights, moments, gradient, step, rate):
    """One update of a tree of weights, which may be complex. ``step`` counts from 1.0."""
    first = sc.tree_map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], gradient)
    second = sc.tree_map(lambda v, g: 0.99 * v + 0.01 * xp.square(xp.abs(g)), moments[1], gradient)
    size = rate * xp.sqrt(1 - xp.pow(0.99, step)) / (1 - xp.pow(0.9, step))

    def moved(w, m, v):
        return w - xp.multiply(m, size / (xp.sqrt(v) + 1e-8))

    return sc.tree_map(moved, weights, first, second), (first, second)


def no_moments(weights):
    return sc.tree_map(xp.zeros_like, weights), sc.tree_map(lambda w: 0 * xp.abs(w), weights)


def train(loss, weights, batch=None, steps=1000, rate=1e-2):
    """Minimise ``loss(weights, *batch())`` with Adam, at a rate that falls a hundredfold."""

    @sc.jit
    def update(weights, moments, step, rate, *data):
        value, gradient = sc.value_and_grad(loss)(weights, *data)
        return (*adam(weights, moments, gradient, step, rate), value)

    moments = no_moments(weights)
    for step in range(1, steps + 1):
        # As a float the step is traced. An int would compile the update again for each value.
        now = float(step), rate * 0.01 ** (step / steps)
        weights, moments, value = update(weights, moments, *now, *(batch() if batch else ()))
        if step % math.ceil(steps / 10) == 0:
            print(f"step {step}/{steps}  loss {float(sc.to_numpy(value)):.2e}", file=sys.stderr)
    return weights
