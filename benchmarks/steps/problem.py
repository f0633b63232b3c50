"""The job: the mean of (Laplacian + 1) ** 2 through a d-50-50-50-1 tanh network, and Adam."""

import numpy as np

HIDDEN = (50, 50, 50)
RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


def start(dim, count, outputs=1, hidden=HIDDEN):
    """The weights, as ``[w1, b1, w2, ...]``, and the points."""
    rng = np.random.default_rng(0)
    weights = []
    for fan_in, fan_out in zip((dim, *hidden), (*hidden, outputs)):
        weights.append(rng.normal(size=(fan_in, fan_out)) / fan_in**0.5)
        weights.append(rng.normal(size=fan_out) / 10)
    return [w.astype("float32") for w in weights], rng.random((count, dim), "float32")


def network(tanh, weights, x):
    for w, b in zip(weights[:-2:2], weights[1:-2:2]):
        x = tanh(x @ w + b)
    return x @ weights[-2] + weights[-1]


def rates():
    """Adam's step sizes, with both bias corrections folded in."""
    step = 0
    while True:
        step += 1
        yield RATE * (1 - BETA2**step) ** 0.5 / (1 - BETA1**step)


def adam(sqrt, state, grads, rate):
    """One update of ``(weights, means, squares)``."""
    weights, means, squares = state
    means = [BETA1 * m + (1 - BETA1) * g for m, g in zip(means, grads)]
    squares = [BETA2 * v + (1 - BETA2) * (g * g) for v, g in zip(squares, grads)]
    weights = [w - rate * m / (sqrt(v) + EPSILON) for w, m, v in zip(weights, means, squares)]
    return weights, means, squares


def first_state(convert, weights):
    return tuple([convert(w * keep) for w in weights] for keep in (1, 0, 0))


def stepper(update, state, x):
    """Drive a pure ``update(state, x, rate) -> (state, loss)``."""
    schedule = rates()

    def step():
        nonlocal state
        state, loss = update(state, x, next(schedule))
        return float(loss)

    return step
