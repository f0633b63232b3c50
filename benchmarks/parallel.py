"""The cost of ``parallel.mean``, and the solver's weak scaling with one thread on each rank.

DDE_BACKEND=jax mpirun -n 2 --bind-to core python benchmarks/parallel.py
"""

import functools
import json
import runpy
import time
from pathlib import Path

import numpy as np

import sciconfig as sc
from sciconfig import parallel, xp

SOLVER = Path(__file__).parent.parent / "examples" / "solve.py"
#: Layers of 4,997 weights and biases, in eight tensors.
SIZES = [2, 48, 48, 50, 1]


def idle_until_all_are_here():
    """A blocking barrier would spin, and slow a rank that is being timed alone."""
    request = sc.comm.Ibarrier()
    while not request.Test():
        time.sleep(0.002)
    sc.comm.Barrier()


def seconds(call, number):
    start = time.perf_counter()
    for _ in range(number):
        call()
    return (time.perf_counter() - start) / number


def cost_of_mean(solver, turns):
    tree = sc.jit(lambda tree: sc.tree_map(xp.tanh, tree))(solver["initial_weights"](SIZES))
    flat = np.concatenate([sc.to_numpy(x).ravel() for layer in tree for x in layer])
    calls = {
        "allreduce_us": functools.partial(sc.comm.Allreduce, flat, flat.copy()),
        "mean_us": lambda: parallel.mean(tree, weight=256),
    }
    times = {name: [] for name in calls}
    for _ in range(turns):
        for name, call in calls.items():
            sc.comm.Barrier()
            times[name].append(seconds(call, 100))
    return {"weights": flat.size, **{k: 1e6 * min(v) for k, v in times.items()}}


def weak_scaling(solver, points, turns):
    """Turns alternate between rank 0 alone, all ranks without a word, and all ranks in step."""
    weights = solver["initial_weights"](SIZES)
    state = [weights, (sc.tree_map(xp.zeros_like, weights),) * 2]
    draw = functools.partial(solver["draw"], dim=SIZES[0])

    def step(combine):
        result = solver["loss_and_gradient"](state[0], parallel.sample(points, draw))
        value, gradient = parallel.mean(result, weight=points) if combine else result
        state[:] = solver["adam"](*state, gradient, 10.0, 1e-4)
        return float(sc.to_numpy(value))

    alone, together = functools.partial(step, False), functools.partial(step, True)
    seconds(together, 3)
    number = sc.comm.bcast(max(5, round(0.06 / seconds(together, 3))))
    times = []
    for _ in range(turns):
        one = seconds(alone, number) if sc.rank == 0 else None
        idle_until_all_are_here()
        apart = max(sc.comm.allgather(seconds(alone, number)))
        times.append((one, apart, seconds(together, number)))
    if sc.rank > 0:
        return {}
    one, apart, joint = map(min, zip(*times))
    return {"step_ms": 1e3 * one, "efficiency": one / joint, "efficiency_without_mean": one / apart}


def main():
    sc.set_defaults(intra_op_threads=1)
    parser = sc.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, nargs="+", default=[2048], help="for each rank")
    parser.add_argument("--turns", type=int, default=15, help="timings, of which the best counts")
    args = parser.parse_args()
    solver = runpy.run_path(str(SOLVER))
    if sc.comm is None:
        parser.error("start two ranks or more with mpirun")
    figures = {"backend": sc.backend_name, "ranks": sc.world_size}
    figures.update(cost_of_mean(solver, args.turns))
    for points in args.points:
        figures[f"{points} points"] = weak_scaling(solver, points, args.turns)
    if sc.rank == 0:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
