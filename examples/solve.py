"""Solve a Poisson problem with a physics-informed network, on any backend.

-laplacian(u) = f inside the unit cube, and u = the known solution on its faces

DDE_BACKEND=jax python examples/solve.py --dim 2 --plot solution.png
mpirun -n 3 python examples/solve.py --parallel-scaling strong --checkpoint run.npz
"""

import argparse
import functools
import importlib.util
import json
import math
import os
import signal
import sys
import time

import numpy as np

import sciconfig as sc
from sciconfig import optim, parallel, xp

sc.set_defaults(random_seed=0, autodiff="forward")


def exact(x):
    return xp.mean(xp.sin(math.pi * x), axis=1, keepdims=True)


def source(x):
    return math.pi**2 * exact(x)


def initial_weights(sizes):
    rng = sc.rng("weights")
    return [
        (sc.as_real(rng.normal(0, math.sqrt(2 / (m + n)), (m, n))), xp.zeros(n))
        for m, n in zip(sizes, sizes[1:])
    ]


def network(weights, x):
    x = 2 * x - 1
    for w, b in weights[:-1]:
        x = xp.tanh(x @ w + b)
    w, b = weights[-1]
    return x @ w + b


def draw(rng, count, dim):
    """Rows of a point inside the cube and, beside it, a point on one of its faces."""
    rows = rng.uniform(size=(count, 2 * dim + 1))
    face = (rows[:, -1] * 2 * dim).astype(int)
    rows[np.arange(count), dim + face // 2] = face % 2
    return rows[:, :-1]


def loss(weights, rows):
    dim = rows.shape[1] // 2
    inside, face = sc.as_real(rows[:, :dim]), sc.as_real(rows[:, dim:])
    residual = sc.laplacian(lambda x: network(weights, x))(inside) + source(inside)
    mismatch = network(weights, face) - exact(face)
    return xp.mean(xp.square(residual) + 500 * xp.square(mismatch))


loss_and_gradient = sc.jit(sc.value_and_grad(loss))


def over_all_ranks(weights, rows):
    """The loss and its gradient for the rows of all ranks together."""
    own = len(rows)
    # A rank may have no rows. What it sends then counts for nothing, but must have these shapes.
    result = loss_and_gradient(weights, rows) if own else (0.0, weights)
    return parallel.mean(result, weight=own)


@sc.jit
def evaluate(weights, x):
    x = sc.as_real(x)
    return network(weights, x), exact(x)


def relative_error(weights, x):
    found, wanted = (sc.to_numpy(u).astype(float) for u in evaluate(weights, x))
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def show_progress(step, steps, value, error):
    done = 30 * step // steps
    line = f"[{'#' * done:.<30}] {step}/{steps}  loss {value:.2e}  error {error:.2e}"
    print(line, end="\r" if sys.stderr.isatty() and step < steps else "\n", file=sys.stderr)


def on_sigterm():
    """A list that gets an item when SIGTERM comes, as it does when a scheduler's time is up."""
    signals = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    return signals


def train(dim, points, steps, checkpoint=None):
    weights = initial_weights([dim, 32, 32, 32, 1])
    optimizer = optim.adam(optim.exponential_decay(1e-2, steps, 0.01), b2=0.99)
    adam = optimizer.init(weights)
    losses: list[float] = []
    test_points = sc.rng("test").uniform(size=(4096, dim))
    every = math.ceil(steps / (100 if sys.stderr.isatty() else 10))

    @sc.jit
    def update(weights, adam, gradient):
        updates, adam = optimizer.update(gradient, adam)
        return optim.apply_updates(weights, updates), adam

    def state():
        return {"weights": weights, "adam": adam, "losses": losses, "rng": sc.get_rng_state()}

    signals = on_sigterm() if checkpoint else []
    if checkpoint and os.path.exists(checkpoint):
        saved = sc.load(checkpoint, like=state())
        weights, mu, nu = sc.tree_map(sc.as_real, (saved["weights"], *saved["adam"][1:]))
        adam, losses = saved["adam"]._replace(mu=mu, nu=nu), saved["losses"]
        sc.set_rng_state(saved["rng"])
    for step in range(len(losses) + 1, steps + 1):
        rows = parallel.sample(points, functools.partial(draw, dim=dim))
        value, gradient = over_all_ranks(weights, rows)
        weights, adam = update(weights, adam, gradient)
        losses.append(float(sc.to_numpy(value)))
        is_due = step % every == 0 or step == steps
        # The signal reaches the ranks at different steps, and they must stop at the same one.
        is_stopped = checkpoint and sc.to_numpy(parallel.sum(len(signals))) > 0
        if checkpoint and (is_due or is_stopped) and sc.rank == 0:
            sc.save(checkpoint, state())
        if is_due and sc.rank == 0:
            show_progress(step, steps, losses[-1], relative_error(weights, test_points))
        if is_stopped:
            if sc.rank == 0:
                print(f"Stopped at step {step}. Run this again to go on.", file=sys.stderr)
            parallel.barrier()
            sys.exit(128 + signal.SIGTERM)
    return weights, losses, relative_error(weights, test_points)


def plot(path, weights, dim, losses):
    from matplotlib.figure import Figure

    t = np.linspace(0, 1, 200)
    found, wanted = map(sc.to_numpy, evaluate(weights, np.tile(t[:, None], dim)))
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(t, wanted, label="exact")
    left.plot(t, found, "--", label="network")
    left.set(xlabel="position along the cube's diagonal", ylabel="u")
    left.legend()
    right.semilogy(losses)
    right.set(xlabel="step", ylabel="loss")
    figure.savefig(path)


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def main():
    parser = sc.ArgumentParser(description="Solve a Poisson problem on any backend.")
    parser.add_argument("--dim", type=count, default=2, help="dimension of the cube")
    parser.add_argument("--points", type=count, default=256, help="new points at each step")
    parser.add_argument("--steps", type=count, default=1000, help="steps of Adam")
    parser.add_argument("--plot", metavar="FILE", help="save a figure (needs matplotlib)")
    parser.add_argument("--checkpoint", metavar="FILE", help="save there, and go on from there")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON line")
    args = parser.parse_args()
    if args.plot and not importlib.util.find_spec("matplotlib"):
        parser.error("--plot needs matplotlib: pip install matplotlib")

    start = time.perf_counter()
    weights, losses, error = train(args.dim, args.points, args.steps, args.checkpoint)
    figures = {"first_loss": losses[0], "final_loss": losses[-1], "error": error}
    sc.record(**figures)
    if sc.rank > 0:
        return
    result = {
        "backend": sc.backend_name,
        "default_float": sc.default_float(),
        "world_size": sc.world_size,
        **figures,
    }
    summary = (
        f"{sc.backend_name}: relative L2 error {error:.2e} in {time.perf_counter() - start:.1f} s"
    )
    print(json.dumps(result) if args.json else summary)
    if args.plot:
        plot(args.plot, weights, args.dim, losses)


if __name__ == "__main__":
    main()
