"""Recover the rates of a predator and its prey from noisy counts, on any backend.

prey' = (birth - predation * predators) prey, and predators' = (growth * prey - death) predators

The gradient passes through an RK4 solver in a ``scan``, and SciPy's L-BFGS follows it.

DDE_BACKEND=jax python examples/lotka_volterra.py
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0, default_float="float64")
EXACT = {"birth": 1.5, "predation": 1.0, "growth": 1.0, "death": 3.0}
GUESS = {"birth": 1.0, "predation": 0.7, "growth": 0.7, "death": 2.0}
START, STEP, COUNT, NOISE = (1.0, 1.0), 0.05, 80, 0.02


def change(rates, prey, predators):
    return (
        (rates["birth"] - rates["predation"] * predators) * prey,
        (rates["growth"] * prey - rates["death"]) * predators,
    )


def simulate(rates):
    """Both populations after each step, as (COUNT, 2)."""

    def derivative(u):
        return xp.stack(change(rates, u[0], u[1]))

    def step(u, _):
        a = derivative(u)
        b = derivative(u + STEP / 2 * a)
        c = derivative(u + STEP / 2 * b)
        d = derivative(u + STEP * c)
        u = u + STEP / 6 * (a + 2 * (b + c) + d)
        return u, u

    return sc.scan(step, xp.asarray(START), length=COUNT)[1]


def loss(logs, counts):
    """The rates are fitted by their logarithms, so that they stay positive."""
    return xp.mean(xp.square(simulate(sc.tree_map(xp.exp, logs)) - counts))


def measure():
    """Counts from another solver than the one that is fitted."""
    times = STEP * np.arange(1, COUNT + 1)
    path = solve_ivp(
        lambda _, u: change(EXACT, *u), (0, times[-1]), START, t_eval=times, rtol=1e-10, atol=1e-10
    )
    return path.y.T + sc.rng("counts").normal(0, NOISE, (COUNT, 2))


def main():
    parser = sc.ArgumentParser(description="Fit the Lotka-Volterra equations.")
    parser.add_argument("--steps", type=int, default=100, help="the most steps of L-BFGS")
    args = parser.parse_args()

    counts = sc.as_real(measure())
    start, unravel = sc.ravel(sc.tree_map(np.log, GUESS))
    both = sc.jit(sc.value_and_grad(lambda flat: loss(unravel(sc.as_real(flat)), counts)))
    fit = minimize(
        lambda flat: sc.tree_map(sc.to_numpy, both(flat)),
        sc.to_numpy(start),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-2, 2)] * len(GUESS),
        options={"maxiter": args.steps},
    )
    rates = sc.tree_map(lambda x: float(sc.to_numpy(x)), unravel(np.exp(fit.x)))
    error = max(abs(rates[name] / EXACT[name] - 1) for name in EXACT)
    sc.record(error=error, **rates)
    found = ", ".join(f"{name} {rate:.4f}" for name, rate in rates.items())
    print(f"{sc.backend_name}: {found}, largest relative error {error:.2e}")


if __name__ == "__main__":
    main()
