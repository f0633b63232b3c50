"""The step as a user of sciconfig writes it: one text for every backend."""

import sciconfig as sc
from sciconfig import backend as bkd

from . import problem


def loss(weights, x):
    laplacian = sc.laplacian(lambda x: problem.network(bkd.tanh, weights, x))
    return bkd.reduce_mean(bkd.square(laplacian(x) + 1))


def build(weights, x, **settings):
    sc.configure(**settings)

    @sc.jit
    def update(state, x, rate):
        value, slopes = sc.value_and_grad(loss)(state[0], x)
        return problem.adam(bkd.sqrt, state, slopes, rate), value

    return problem.stepper(update, problem.first_state(bkd.as_real, weights), bkd.as_real(x))
