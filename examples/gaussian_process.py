"""Gaussian-process regression that fits its hyperparameters, on any backend.

A length for each coordinate, the amplitude and the noise maximise the marginal likelihood.

DDE_BACKEND=pytorch python examples/gaussian_process.py
"""

import math

import common
import numpy as np

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0)
NOISE = 0.05


def exact(points):
    return np.sin(4 * points[:, 0]) * np.cos(points[:, 1]) + 0.5 * points[:, 1]


def covariance(logs, a, b):
    gaps = (a[:, None, :] - b[None, :, :]) * xp.exp(-logs["lengths"])
    return xp.exp(2 * logs["amplitude"] - 0.5 * xp.sum(xp.square(gaps), axis=-1))


def factor(logs, points):
    """The Cholesky factor of the covariance of the measurements."""
    noise = xp.exp(2 * logs["noise"]) * xp.eye(points.shape[0])
    return xp.linalg.cholesky(covariance(logs, points, points) + noise)


def loss(logs, points, measured):
    """Minus the logarithm of the marginal likelihood, for each point, but for a constant."""
    lower = factor(logs, sc.as_real(points))
    white = xp.linalg.solve_triangular(lower, sc.as_real(measured), lower=True)
    return xp.mean(0.5 * xp.square(white) + xp.log(xp.linalg.diagonal(lower)))


def posterior(logs, points, measured, queries):
    """The mean and the variance at the queries."""
    points, measured, queries = map(sc.as_real, (points, measured, queries))
    lower = factor(logs, points)
    white = xp.linalg.solve_triangular(lower, measured, lower=True)
    cross = xp.linalg.solve_triangular(lower, covariance(logs, points, queries), lower=True)
    return xp.matmul(white, cross), xp.exp(2 * logs["amplitude"]) - xp.vecdot(cross, cross, axis=0)


def main():
    parser = sc.ArgumentParser(description="Fit a Gaussian process.")
    parser.add_argument("--steps", type=int, default=300, help="steps of Adam")
    args = parser.parse_args()

    rng = sc.rng("measurements")
    points = rng.uniform(-1, 1, (150, 2))
    measured = exact(points) + rng.normal(0, NOISE, len(points))
    logs = {"lengths": xp.zeros(2), "amplitude": xp.zeros(()), "noise": xp.asarray(-1.0)}
    logs = common.train(loss, logs, lambda: (points, measured), args.steps, rate=0.1)

    queries = sc.rng("test").uniform(-1, 1, (1000, 2))
    mean, variance = map(sc.to_numpy, sc.jit(posterior)(logs, points, measured, queries))
    wanted, noise = exact(queries), math.exp(sc.to_numpy(logs["noise"]))
    covered = np.mean((mean - wanted) ** 2 < 4 * variance)
    error = float(np.linalg.norm(mean - wanted) / np.linalg.norm(wanted))
    sc.record(noise=noise, error=error)
    print(
        f"{sc.backend_name}: noise {noise:.4f} for {NOISE}, {covered:.0%} within two deviations, "
        f"relative L2 error {error:.2e}"
    )


if __name__ == "__main__":
    main()
