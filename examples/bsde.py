"""Solve a Hamilton-Jacobi-Bellman equation in 100 dimensions by the deep BSDE method.

u_t + laplacian u = strength |grad u|^2, with u = log((1 + |x|^2) / 2) at t = 1

Along a Brownian path, u follows a backward stochastic differential equation. The method (Han,
Jentzen and E, 2018) learns u(0, 0) and grad u so that each path ends at the given value.

DDE_BACKEND=jax python examples/bsde.py
"""

import math

import common
import numpy as np
from scipy import stats

import sciconfig as sc
from sciconfig import random, xp

sc.set_defaults(random_seed=0)
DIMENSIONS, STRENGTH = 100, 10.0
PATHS, TIME_STEPS = 64, 20
DT = 1 / TIME_STEPS


def terminal(x):
    return xp.log((1 + xp.sum(x * x, axis=1)) / 2)


def gradient(x, t, layers):
    """The network for grad u. Its factor x keeps the output small and nearly constant."""
    inputs = xp.concat([x / DIMENSIONS, xp.broadcast_to(t, (PATHS, 1))], axis=1)
    return x * common.network(inputs, layers) / DIMENSIONS


def loss(weights, key):
    def step(carry, inputs):
        (x, u), (t, subkey) = carry, inputs
        dx = math.sqrt(2 * DT) * random.normal(subkey, (PATHS, DIMENSIONS))
        z = gradient(x, t, weights["layers"])
        return (x + dx, u + xp.sum(z * (STRENGTH * DT * z + dx), axis=1)), None

    start = xp.zeros((PATHS, DIMENSIONS)), xp.broadcast_to(weights["u"], (PATHS,))
    times = sc.as_real(DT * np.arange(TIME_STEPS))
    (x, u), _ = sc.scan(step, start, (times, random.split(key, TIME_STEPS)))
    return xp.mean(xp.square(u - terminal(x)))


def exact():
    """By the Cole-Hopf transform. At t = 1, |x|^2 / 2 has a chi-square distribution."""
    typical = 0.5 + DIMENSIONS
    mean = stats.chi2(DIMENSIONS).expect(lambda s: ((0.5 + s) / typical) ** -STRENGTH)
    return math.log(typical) - math.log(mean) / STRENGTH


def main():
    parser = sc.ArgumentParser(description="Solve a PDE in 100 dimensions.")
    parser.add_argument("--steps", type=int, default=1000, help="steps of Adam")
    args = parser.parse_args()

    weights = {
        "u": sc.as_real(4.0),
        "layers": common.initial_weights([DIMENSIONS + 1, 32, DIMENSIONS]),
    }
    weights = common.train(loss, weights, steps=args.steps, rate=3e-2, key=random.key("paths"))
    found, wanted = float(sc.to_numpy(weights["u"])), exact()
    error = abs(found / wanted - 1)
    sc.record(u=found, error=error)
    print(
        f"{sc.backend_name}: u(0, 0) = {found:.4f}, exact {wanted:.4f}, relative error {error:.1e}"
    )


if __name__ == "__main__":
    main()
