"""Adam and the solvers beside the framework's own, on the backend in use. Prints a table.

DDE_BACKEND=pytorch python benchmarks/optim_and_solvers.py    # Adam, beside torch.optim
DDE_BACKEND=jax python benchmarks/optim_and_solvers.py        # beside optax, cg and odeint of JAX
"""

import functools
import time

import numpy as np
from steps import problem

import sciconfig as sc
from sciconfig import optim, solvers, xp


def adam_step(lib, jit, weights):
    optimizer = lib.adam(1e-3)
    carry = [weights, optimizer.init(weights)]

    @jit
    def step(weights, state, gradient):
        updates, state = optimizer.update(gradient, state)
        return lib.apply_updates(weights, updates), state

    def run():
        carry[:] = step(*carry, weights)
        return carry[0]

    return run


def pinn_weights():
    return [sc.as_real(w) for w in problem.start(2, 1)[0]]


def on_pytorch():
    import torch

    weights = pinn_weights()
    own = [w.clone().requires_grad_() for w in weights]
    for parameter, gradient in zip(own, weights):
        parameter.grad = gradient
    optimizer = torch.optim.Adam(own, 1e-3)
    yield "Adam", adam_step(optim, sc.jit, weights), lambda: optimizer.step() or own


def linear_systems(cg):
    """Functions of one argument, each with a value for it."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(500, 500))
    matrix, b = sc.as_real(factor @ factor.T / 500), sc.as_real(rng.normal(size=(128, 128)))

    def stencil(u):
        return 4 * u - sum(xp.roll(u, step, axis=axis) for step in (1, -1) for axis in (0, 1))

    def grid(shift):
        return cg(lambda u: stencil(u) + shift * u, b, tol=1e-8)

    def dense(shift):
        return cg(lambda x: matrix @ x + shift * x, xp.reshape(b, (-1,))[:500], tol=1e-8)

    return {"cg, 128² grid": (grid, 0.01), "cg, dense 500": (dense, 0.01)}


def equations(odeint):
    rng = np.random.default_rng(0)
    odeint = functools.partial(odeint, rtol=1e-8, atol=1e-8)
    starts = sc.as_real(rng.normal(size=(256, 8)))
    weights = [sc.as_real(rng.normal(size=s) / s[0] ** 0.5) for s in ((8, 64), (64, 8))]

    def predator(y, t, p):
        return xp.stack([(p[0] - p[1] * y[1]) * y[0], (p[2] * y[0] - p[3]) * y[1]])

    def lotka_volterra(rates):
        return odeint(predator, xp.ones(2), xp.linspace(0, 10, 50), rates)

    def neural(w):
        return odeint(lambda y, t, w: xp.tanh(y @ w[0]) @ w[1], starts, xp.linspace(0, 5, 10), w)

    return {
        "odeint, Lotka-Volterra": (lotka_volterra, sc.as_real([1.5, 1, 1, 3])),
        "odeint, neural 256 x 8": (neural, weights),
    }


def on_jax():
    import jax
    import optax
    from jax.experimental.ode import odeint

    def timed(lib, f, x, is_gradient):
        compiled = lib.jit(lib.grad(lambda x: xp.sum(xp.square(f(x)))) if is_gradient else f)
        return lambda: jax.block_until_ready(compiled(x))

    def cg(*arguments, **keywords):
        return jax.scipy.sparse.linalg.cg(*arguments, **keywords)[0]

    def waiting(run):
        return lambda: jax.block_until_ready(run())

    weights = pinn_weights()
    for name, jit in (("Adam, both in sc.jit", sc.jit), ("Adam, optax in jax.jit", jax.jit)):
        steps = adam_step(optim, sc.jit, weights), adam_step(optax, jit, weights)
        yield name, *map(waiting, steps)
    sc.set_default_float("float64")
    ours = {**linear_systems(solvers.cg), **equations(solvers.odeint)}
    own = {**linear_systems(cg), **equations(odeint)}
    for name in ours:
        yield name, timed(sc, *ours[name], False), timed(jax, *own[name], False)
        yield f"{name}, gradient", timed(sc, *ours[name], True), timed(jax, *own[name], True)


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main():
    parser = sc.ArgumentParser(description="Time Adam and the solvers.")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each case")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    args = parser.parse_args()
    if sc.backend_name not in ("pytorch", "jax"):
        parser.error(f"there is nothing to compare with on {sc.backend_name}: use pytorch or jax")

    print("| Case | Ours, ms | Native, ms | Median ratio |\n|---|---|---|---|")
    for name, *runs in on_jax() if sc.backend_name == "jax" else on_pytorch():
        if args.only not in name:
            continue
        found, wanted = (sc.to_numpy(sc.stop_gradient(sc.ravel(run())[0])) for run in runs)
        assert np.linalg.norm(found - wanted) < 1e-4 * np.linalg.norm(wanted), name
        times, end = [], time.perf_counter() + args.seconds
        while len(times) < 5 or time.perf_counter() < end:  # In turns, to meet the same load.
            times.append([seconds(run) for run in runs])
        ours, own = 1e3 * np.transpose(times)
        print(f"| {name} | {ours.min():.3g} | {own.min():.3g} | {np.median(ours / own):.2f} |")


if __name__ == "__main__":
    main()
