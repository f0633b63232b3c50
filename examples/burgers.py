"""Solve Burgers' equation with a physics-informed network, on any backend.

u_t + u u_x = viscosity u_xx, with u = -sin(pi x) at t = 0, and u = 0 at x = -1 and x = 1

DDE_BACKEND=jax python examples/burgers.py --plot burgers.png
"""

import importlib.util
import math

import common
import numpy as np

import sciconfig as sc
from sciconfig import random, xp

sc.set_defaults(random_seed=0)
VISCOSITY = 0.05


def solution(points, weights):
    """The network, made to meet the initial and boundary conditions exactly."""
    x, t = points[:, 0:1], points[:, 1:2]
    return t * (1 - x * x) * common.network(2 * points, weights) - xp.sin(math.pi * x)


def loss(weights, key):
    """The residual at new points, which are drawn inside the compiled step."""
    points = random.uniform(key, (256, 2), minval=(-1, 0), maxval=(1, 1))
    u, u_x, u_t, u_xx = sc.partials(solution, (), (0,), (1,), (0, 0))(points, weights)
    return xp.mean(xp.square(u_t + u * u_x - VISCOSITY * u_xx))


def exact(x, t):
    """By the Cole-Hopf transform, with Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(100)
    angles = math.pi * (x[..., None] - np.sqrt(4 * VISCOSITY * t[..., None]) * nodes)
    density = weights * np.exp(-np.cos(angles) / (2 * math.pi * VISCOSITY))
    return -(np.sin(angles) * density).sum(-1) / density.sum(-1)


def plot(path, x, t, found, wanted):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    figure.colorbar(left.pcolormesh(t, x, found, cmap="RdBu_r"), label="u")
    left.set(xlabel="t", ylabel="x")
    for row in (0, 20, 50):
        (line,) = right.plot(x[row], wanted[row], label=f"exact, t = {t[row, 0]:.1f}")
        right.plot(x[row, ::5], found[row, ::5], ".", color=line.get_color())
    right.set(xlabel="x", ylabel="u", title="dots: the network")
    right.legend()
    figure.savefig(path)


def main():
    parser = sc.ArgumentParser(description="Solve Burgers' equation.")
    parser.add_argument("--steps", type=int, default=1500, help="steps of Adam")
    parser.add_argument("--plot", metavar="FILE", help="save a figure (needs matplotlib)")
    args = parser.parse_args()
    if args.plot and not importlib.util.find_spec("matplotlib"):
        parser.error("--plot needs matplotlib: pip install matplotlib")

    weights = common.initial_weights([2, 24, 24, 24, 1])
    weights = common.train(loss, weights, steps=args.steps, key=random.key("points"))
    x, t = np.meshgrid(np.linspace(-1, 1, 201), np.linspace(0, 1, 51))
    grid = sc.as_real(np.stack([x.ravel(), t.ravel()], 1))
    found, wanted = sc.to_numpy(sc.jit(solution)(grid, weights)).reshape(x.shape), exact(x, t)
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    sc.record(error=error)
    if args.plot:
        plot(args.plot, x, t, found, wanted)
    print(f"{sc.backend_name}: relative L2 error {error:.2e}")


if __name__ == "__main__":
    main()
