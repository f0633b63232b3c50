"""Find a fluid's viscosity from a few measured velocities, on any backend.

The flow is Kovasznay's, behind a grid. A network gives the velocity (u, v) and the pressure, and is
trained together with the viscosity to fit the data and the steady Navier-Stokes equations.

DDE_BACKEND=pytorch python examples/kovasznay.py
"""

import math

import common
import numpy as np

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0)
VISCOSITY, FIRST_GUESS = 0.05, 0.2
CORNERS = (-0.5, -0.5), (0.5, 0.5)
LAPLACIAN = {(0, 0): 1, (1, 1): 1}


def exact_velocity(points):
    rate = 0.5 / VISCOSITY - math.hypot(0.5 / VISCOSITY, 2 * math.pi)
    decay, angle = np.exp(rate * points[:, 0]), 2 * math.pi * points[:, 1]
    return np.stack([1 - decay * np.cos(angle), rate / (2 * math.pi) * decay * np.sin(angle)], 1)


def flow(points, weights):
    return common.network(4 * points, weights)


def loss(unknowns, points, sensors, measured):
    weights, viscosity = unknowns["weights"], xp.exp(unknowns["log_viscosity"])
    f, f_x, f_y, curvature = sc.partials(flow, (), (0,), (1,), LAPLACIAN)(
        sc.as_real(points), weights
    )
    pressure_gradient = xp.concat([f_x[:, 2:], f_y[:, 2:]], axis=1)
    transport = f[:, 0:1] * f_x[:, :2] + f[:, 1:2] * f_y[:, :2]
    momentum = transport + pressure_gradient - viscosity * curvature[:, :2]
    divergence = f_x[:, 0:1] + f_y[:, 1:2]
    misfit = flow(sc.as_real(sensors), weights)[:, :2] - sc.as_real(measured)
    return sum(xp.mean(xp.square(r)) for r in (momentum, divergence, 10 * misfit))


def main():
    parser = sc.ArgumentParser(description="Find the viscosity of Kovasznay flow.")
    parser.add_argument("--steps", type=int, default=1500, help="steps of Adam")
    args = parser.parse_args()

    sensors = sc.rng("sensors").uniform(*CORNERS, (100, 2))
    measured = exact_velocity(sensors)

    def batch():
        return sc.rng("points").uniform(*CORNERS, (128, 2)), sensors, measured

    unknowns = {
        "weights": common.initial_weights([2, 24, 24, 24, 3]),
        "log_viscosity": sc.as_real(math.log(FIRST_GUESS)),
    }
    unknowns = common.train(loss, unknowns, batch, args.steps, rate=2e-2)
    viscosity = math.exp(sc.to_numpy(unknowns["log_viscosity"]))
    test = sc.rng("test").uniform(*CORNERS, (4096, 2))
    found = sc.to_numpy(sc.jit(flow)(sc.as_real(test), unknowns["weights"]))[:, :2]
    wanted = exact_velocity(test)
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    sc.record(viscosity=viscosity, error=error)
    print(
        f"{sc.backend_name}: viscosity {viscosity:.4f} for {VISCOSITY}, velocity error {error:.2e}"
    )


if __name__ == "__main__":
    main()
