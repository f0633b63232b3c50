"""The step as a user of sciconfig writes it: one text for every backend."""

import sciconfig as sc
from sciconfig import xp

from . import problem


def loss(weights, x):
    laplacian = sc.laplacian(lambda x: problem.network(xp.tanh, weights, x))
    return xp.mean(xp.square(laplacian(x) + 1))


def build(weights, x, **settings):
    sc.configure(**settings)

    @sc.jit
    def update(state, x, rate):
        value, grads = sc.value_and_grad(loss)(state[0], x)
        return problem.adam(xp.sqrt, state, grads, rate), value

    return problem.stepper(update, problem.first_state(sc.as_real, weights), sc.as_real(x))
