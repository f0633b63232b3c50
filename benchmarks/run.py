"""Time one training step: sciconfig, DeepXDE and hand-written code, side by side.

    python benchmarks/run.py                                     # every backend and equation
    python benchmarks/run.py --backend jax --dim 10 --equation   # a quick look

docs/performance.md explains the method.
"""

import argparse
import importlib.util
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import report
from steps.equations import EQUATIONS

HERE = Path(__file__).resolve().parent
FRAMEWORKS = {
    "jax": "jax",
    "tensorflow": "tensorflow",
    "tensorflow.compat.v1": "tensorflow",
    "pytorch": "torch",
    "paddle": "paddle",
    "numpy": "autograd",
}


def contenders(backend, compiled):
    """For each name: the backend of its process, its builder and the builder's options."""
    # TensorFlow 1's yardstick is TensorFlow 2's hand-written step.
    native = backend.partition(".")[0]
    hand = (native, f"by_hand.{native}")
    ours = (backend, "portable.build")
    found = {
        "forward": (*ours, {"autodiff": "forward"}),
        "hand": (*hand, {"method": "one-pass"}),
        "reverse": (*ours, {"autodiff": "reverse"}),
        "hand-nested": (*hand, {"method": "nested"}),
    }
    if backend != "numpy" and importlib.util.find_spec("deepxde"):
        found["deepxde"] = (backend, "library.build", {})
    if backend == native != "numpy" and (backend != "jax" or importlib.util.find_spec("flax")):
        found["module"] = (backend, f"modules.{backend}", {})
    if backend == "numpy":
        found["products"] = (backend, "by_hand.products", {})
    if backend == "tensorflow":
        found["forward-compiled"] = (*ours, {"autodiff": "forward", "xla_jit": True})
        found["hand-compiled"] = (*hand, {"method": "one-pass", "xla": True})
    if backend == "pytorch" and compiled:
        found["forward-compiled"] = (*ours, {"autodiff": "forward", "torch_compile": True})
        found["hand-compiled"] = (*hand, {"method": "one-pass", "compiled": True})
    return found


def equation_contenders(backend, equation):
    ways = ["partials", "derived", "products"]
    if not backend.startswith("tensorflow"):
        ways += ["ops"]
    if backend != "numpy" and importlib.util.find_spec("deepxde"):
        ways += ["deepxde", "bridge"]
    if backend == "jax":
        ways += (
            ["jet", "folx"] if equation != "kdv" and importlib.util.find_spec("folx") else ["jet"]
        )
    return {way: (backend, f"equations.{way}", {"equation": equation}) for way in ways}


def environment(backend):
    return {**os.environ, "DDE_BACKEND": backend, "TF_CPP_MIN_LOG_LEVEL": "2"}


class Worker:
    def __init__(self, stack, backend, **job):
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        # Several contenders share a GPU, so none may take all of its memory at the start.
        sharing = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        self.process = subprocess.Popen(
            [sys.executable, str(HERE / "worker.py"), json.dumps(job)],
            env={**environment(backend), **sharing},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)

    def ask(self, seconds=None):
        if seconds:
            print(seconds, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            self.log.seek(0)
            sys.exit(f"{self.process.args[-1]} failed:\n{self.log.read()[-4000:]}")
        return json.loads(line)


def check_losses(results):
    """Three steps from the same weights must agree, which checks the gradients too."""
    losses = {name: r["losses"] for name, r in results.items() if r["losses"][0] is not None}
    for name, values in losses.items():
        first, expected = next(iter(losses.items()))
        if not all(math.isclose(a, b, rel_tol=2e-3) for a, b in zip(values, expected)):
            sys.exit(f"The losses differ, so nothing is timed: {name} {values}, {first} {expected}")


def race(entries, dim, points, rounds, seconds):
    with ExitStack() as stack:
        workers, results = {}, {}
        for name, (backend, builder, options) in entries.items():
            job = {"builder": builder, "dim": dim, "points": points, "options": options}
            workers[name] = Worker(stack, backend, **job)
            results[name] = workers[name].ask()
        check_losses(results)
        medians = {name: [] for name in workers}
        for _ in range(rounds):
            for name, worker in workers.items():
                answer = worker.ask(seconds)
                medians[name].append(1e3 * statistics.median(answer["times"]))
                results[name]["peak_mb"] = answer["peak_mb"]
    for name, values in medians.items():
        # Other tenants of a machine only ever add time, and for seconds on end.
        results[name].update(ms=min(values), median_ms=statistics.median(values))
        del results[name]["losses"]
    return results


def overheads(backend):
    command = [sys.executable, str(HERE / "overheads.py")]
    done = subprocess.run(command, env=environment(backend), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-4000:])
    return json.loads(done.stdout.splitlines()[-1])


def arguments():
    installed = [name for name, module in FRAMEWORKS.items() if importlib.util.find_spec(module)]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--backend", nargs="*", choices=installed, default=installed)
    add("--dim", nargs="*", type=int, default=[2, 10], help="dimensions of Poisson's equation")
    add(
        "--equation", nargs="*", choices=EQUATIONS, default=list(EQUATIONS), help="beside Poisson's"
    )
    add("--points", nargs="+", type=int, default=[2048], help="numbers of points")
    add("--only", nargs="+", choices=report.TITLES, help="time these contenders alone")
    add("--torch-compile", action="store_true", help="add the compiled PyTorch steps")
    add("--no-overheads", action="store_true", help="skip import time and the cost of a call")
    add("--rounds", type=int, default=25, help="turns that each contender gets")
    add("--seconds", type=float, default=0.15, help="length of a turn")
    add("--json", type=Path, help="keep the figures in this file, with those that it holds")
    add("--plot", type=Path, help="draw the step times in this image file")
    options = parser.parse_args()
    if options.rounds <= 0 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be above 0")
    return options


def main():
    options = arguments()
    figures = {"steps": {}, "overheads": {}}
    if options.json and options.json.exists():
        figures = json.loads(options.json.read_text())
    for backend in options.backend:
        jobs = [("steps", d, d, contenders(backend, options.torch_compile)) for d in options.dim]
        jobs += [("equations", e, 2, equation_contenders(backend, e)) for e in options.equation]
        for (table, label, dim, entries), points in itertools.product(jobs, options.points):
            entries = {k: v for k, v in entries.items() if k in (options.only or entries)}
            if entries:
                print(f"{backend}, {label}, {points} points", file=sys.stderr)
                results = race(entries, dim, points, options.rounds, options.seconds)
                figures.setdefault(table, {})[f"{backend} {label} {points}"] = results
        if not options.no_overheads:
            figures["overheads"][backend] = overheads(backend)
        if options.json:
            options.json.write_text(json.dumps(figures, indent=1) + "\n")
    print(report.tables(figures))
    if options.plot:
        report.plot(figures, options.plot)


if __name__ == "__main__":
    main()
