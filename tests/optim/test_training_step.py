"""A whole training step, with random points, partial derivatives and Adam, on every backend."""

import numpy as np

import sciconfig as sc
from sciconfig import optim, random, xp


def network(points, params):
    for w, b in params[:-1]:
        points = xp.tanh(points @ w + b)
    return points @ params[-1][0] + params[-1][1]


def loss(params, key):
    points = random.uniform(key, (2048, 2), minval=-1)
    u, u_x, u_t, u_xx = sc.partials(network, (), (0,), (1,), (0, 0))(points, params)
    return xp.mean((u_t + u * u_x - 0.01 * u_xx) ** 2)


optimizer = optim.adam(1e-3)


@sc.jit
def step(params, state, key):
    key, subkey = random.split(key)
    updates, state = optimizer.update(sc.grad(loss)(params, subkey), state, params)
    return optim.apply_updates(params, updates), state, key


def start():
    rng = np.random.default_rng(0)
    return [(rng.normal(size=(m, n)), rng.normal(size=n)) for m, n in ((2, 8), (8, 8), (8, 1))]


#: From jax.random, jax.grad and optax alone: after five steps from key 7, the sums of the weights'
#: changes, of the first moments and of the second.
WANTED = [0.043577240527791564, -73.54806335104348, 107.41440452091425]


def test_five_steps_are_those_of_jax_and_optax(bkd):
    with sc.override(default_float="float64"):
        params = sc.tree_map(sc.as_real, start())
        state, key = optimizer.init(params), random.key(7)
        for _ in range(5):
            params, state, key = step(params, state, key)
        moved = sc.tree_map(lambda new, old: sc.to_numpy(new) - old, params, start())
        trees = moved, state.mu, state.nu
        found = [sum(sc.to_numpy(x).sum() for x in sc.tree_leaves(tree)) for tree in trees]
    np.testing.assert_allclose(found, WANTED, rtol=1e-9)
