"""Milliseconds for a step with generated kernels and without, in one process.

    DDE_BACKEND=pytorch python benchmarks/generated.py --beside deepxde
    DDE_BACKEND=jax python benchmarks/generated.py --equation burgers --width 8 32 128 512

The contenders take turns, and each time is that of its best step.
"""

import argparse
import itertools
import time

from steps import equations, problem

import sciconfig as sc


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--equation", nargs="+", choices=equations.EQUATIONS, default=list(equations.EQUATIONS))
    add("--width", nargs="+", type=int, default=[50], help="of the three hidden layers")
    add("--points", nargs="+", type=int, default=[2048])
    add("--turns", type=int, default=10, help="of three steps each")
    add("--beside", choices=["deepxde", "bridge"], help="add DeepXDE's step, alone or on sciconfig")
    add("--cpu-time", action="store_true", help="one thread's CPU time, for a busy machine")
    return parser.parse_args()


def race(steps, turns, clock):
    """``steps`` has each contender's step and its ``kernels`` setting."""
    best = dict.fromkeys(steps, float("inf"))
    for _, (name, (step, kernels)) in itertools.product(range(turns), steps.items()):
        with sc.override(kernels=kernels):
            for _ in range(3):
                began = clock()
                step()
                best[name] = min(best[name], clock() - began)
    return ", ".join(f"{name} {1e3 * seconds:.1f}" for name, seconds in best.items())


def main():
    options = arguments()
    clock = time.process_time if options.cpu_time else time.perf_counter
    sc.configure(**{"intra_op_threads": 1} if options.cpu_time else {})
    for equation, width, points in itertools.product(
        options.equation, options.width, options.points
    ):
        start = problem.start(2, points, 3 if equation == "navier-stokes" else 1, (width,) * 3)
        step = equations.partials(*start, equation)
        steps = {"kernel": (step, "auto"), "ops": (step, "off")}
        if options.beside:
            steps[options.beside] = getattr(equations, options.beside)(*start, equation), "auto"
        print(f"{equation}, width {width}, {points} points:", race(steps, options.turns, clock))


if __name__ == "__main__":
    main()
