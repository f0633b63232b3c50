"""The weak scaling of a plain DeepXDE script, with one thread on each rank.

DDE_BACKEND=jax mpirun -n 2 --bind-to core sciconfig run --deepxde --intra-op-threads 1 \
    benchmarks/deepxde_ranks.py

Each rank starts a run of one process on its own core. Turns alternate between one of those alone,
all of them at once, and the ranks in step.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys

from deepxde_steps import EQUATIONS, timer
from parallel import idle_until_all_are_here

import sciconfig as sc

STEPS = 10


def serve(turn, descriptor):
    with open(descriptor, "w", buffering=1) as answers:
        for _ in sys.stdin:
            print(turn(STEPS), file=answers)


def race(turn, turns):
    reading, writing = os.pipe()
    command = [sys.executable, "-m", "sciconfig", "run", "--deepxde", *sys.argv, f"--to={writing}"]
    child = subprocess.Popen(
        command,
        env={**os.environ, **sc.to_environ()},
        stdin=subprocess.PIPE,
        pass_fds=[writing],
        text=True,
    )
    os.close(writing)
    with child, open(reading) as answers:

        def alone():
            print(file=child.stdin, flush=True)
            return float(answers.readline())

        alone()
        times = []
        for _ in range(turns):
            idle_until_all_are_here()
            one = alone() if sc.rank == 0 else None
            idle_until_all_are_here()
            apart = alone()
            idle_until_all_are_here()
            times.append((one, max(sc.comm.allgather(apart)), turn(STEPS)))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--equation", choices=EQUATIONS, default="burgers")
    parser.add_argument("--points", type=int, default=2048, help="for each rank")
    parser.add_argument("--turns", type=int, default=25)
    parser.add_argument("--to", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.to is None and sc.comm is None:
        parser.error("start two ranks or more with mpirun, on the engine mpi")
    turn = timer(EQUATIONS[options.equation], options.points)
    if options.to is not None:
        serve(turn, options.to)
        return
    times = race(turn, options.turns)
    if sc.rank == 0:
        figures = {
            "step_ms": statistics.median(1e3 * one for one, _, _ in times),
            "efficiency": statistics.median(one / joint for one, _, joint in times),
            "efficiency_apart": statistics.median(one / apart for one, apart, _ in times),
        }
        print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
