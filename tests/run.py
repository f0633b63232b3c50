"""Run the tests, and set up what they need under .venvs/. Other arguments go to pytest.

With no option it tests all six backends, and needs Linux, Python 3.11 and a C++ compiler.
TEST_EXHAUSTIVE=1 adds the long sweeps.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from support import ROOT, TENSORFLOWS

NO_TESTS = 5
# Idle threads spin by default, which makes processes that share a core many times slower.
SHARE_CORES = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}
QUICK = "not (not_quick or slow or mpich)"
#: Slowest first, so that the workers finish together.
FRAMEWORKS = (*TENSORFLOWS, "jax", "pytorch", "paddle")
#: On JAX, these compile thousands of programs that run once. None is about rounding or speed.
MANY_PROGRAMS = (
    "tests/api",
    "tests/kernels",
    "tests/ops/test_against_strict.py",
    "tests/ops/test_aliases.py",
    "tests/ops/test_conformance.py",
    "tests/ops/test_nn.py",
    "tests/ops/test_placement.py",
    "tests/ops/test_rules.py",
    "tests/ops/test_sweeps.py",
    "tests/ops/test_xp.py",
    "tests/optim",
    "tests/parallel",
    "tests/solvers",
    "tests/transforms",
)
#: They halve the time to compile. XLA aborts at a flag that it does not know, so they are set
#: here, where JAX's version is pinned.
QUICK_TO_COMPILE = (
    "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)
#: That environment lacks what the other files import.
HOROVOD_FILES = (
    "tests/backends/test_precision.py",
    "tests/deepxde_bridge/test_ranks.py",
    "tests/parallel/test_engines.py",
)


class Job(NamedTuple):
    """One pytest process."""

    backend: str
    environment: str
    markers: str
    paths: tuple = ()
    ignored: tuple = ()
    xla_flags: str = ""

    def split(self, *paths):
        """This job without the paths, and a job for each path."""
        return [self._replace(ignored=paths), *(self._replace(paths=(path,)) for path in paths)]


def python_of(environment):
    return ROOT / ".venvs" / environment / "bin" / "python"


def plan(tier, with_horovod, may_split, xla_flags):
    """The jobs, in the order in which they start. No test is in two jobs of one backend."""

    def split(job, *paths):
        return job.split(*paths) if may_split else [job]

    # These keep the cores busy while the frameworks are being installed.
    jobs = split(
        Job("numpy", "quick", QUICK), "tests/test_docs.py", "tests/cli", "tests/transforms"
    )
    if tier == "quick":
        return jobs
    markers = "not horovod" if tier == "full" else "not (slow or mpich or horovod)"
    # The bridge is tested in child processes, so a job of its own imports no framework again.
    parts = {name: split(Job(name, "all", markers), "tests/deepxde_bridge") for name in FRAMEWORKS}
    if may_split and xla_flags:
        rest, bridge = parts["jax"]
        parts["jax"] = [
            rest._replace(paths=MANY_PROGRAMS, xla_flags=xla_flags),
            rest._replace(ignored=(*rest.ignored, *MANY_PROGRAMS)),
            bridge._replace(xla_flags=xla_flags),
        ]
    jobs += [first for first, *_ in parts.values()]
    jobs += [Job("numpy", "all", f"{markers} and not ({QUICK})")]
    jobs += [job for _, *others in parts.values() for job in others]
    for backend in (*TENSORFLOWS, "pytorch") if with_horovod else ():
        jobs.append(Job(backend, "horovod", "horovod", HOROVOD_FILES))
    return jobs


def run(job, variables, markers, options):
    """Run the job, print its output, and count its outcomes."""
    start, counts = time.monotonic(), Counter()
    variables = {**SHARE_CORES, **os.environ, **variables, "DDE_BACKEND": job.backend}
    # Or each of the tests' many processes would compile the package again.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    if job.xla_flags:
        variables.setdefault("XLA_FLAGS", job.xla_flags)
    if job.environment == "horovod":
        variables["TEST_HOROVOD"] = "1"
    selection = ["-m", f"({job.markers}) and ({markers})" if markers else job.markers]
    selection += [*job.paths, *(f"--ignore={path}" for path in job.ignored)]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        files = [f"--junitxml={report}", f"--basetemp={folder}/t"]
        done = subprocess.run(
            [python_of(job.environment), "-m", "pytest", "-q", *files, *selection, *options],
            cwd=ROOT,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            outcome = "skipped" if "skipped" in tags else "passed"
            counts["failed" if tags & {"failure", "error"} else outcome] += 1
    if done.returncode not in (0, NO_TESTS):
        counts["failed"] = max(counts["failed"], 1)
    if done.returncode != NO_TESTS:
        title = " ".join([job.backend, *job.paths, f"in .venvs/{job.environment}"])
        title += f" with XLA_FLAGS={variables['XLA_FLAGS']!r}" if job.xla_flags else ""
        print(f"=== {title}, {time.monotonic() - start:.0f} s\n{done.stdout}", flush=True)
    return counts


def parse():
    parser = argparse.ArgumentParser("scripts/test", description=__doc__, allow_abbrev=False)
    tiers = parser.add_mutually_exclusive_group()
    for tier, text in {
        "quick": "NumPy alone, in a small environment",
        "full": "also the slow tests, MPICH, and Horovod, which needs micromamba",
    }.items():
        tiers.add_argument(f"--{tier}", action="store_const", const=tier, dest="tier", help=text)
    parser.add_argument("-m", dest="markers", help="only the tests with these markers")
    return parser.parse_known_args()


def main():
    args, options = parse()
    start, is_full = time.monotonic(), args.tier == "full"
    with_horovod = is_full and bool(shutil.which("micromamba"))
    if is_full and not with_horovod:
        print("micromamba is not installed, so the Horovod tests cannot run.", file=sys.stderr)
        if os.environ.get("CI"):
            return 1
    names_paths = any(os.path.exists(ROOT / word.partition("::")[0]) for word in options)
    xla_flags = (
        "" if os.environ.get("TEST_EXHAUSTIVE") or args.markers == "gpu" else QUICK_TO_COMPILE
    )
    jobs = plan(args.tier, with_horovod, not names_paths, xla_flags)
    variables = {"TEST_MPICH_PYTHON": str(python_of("mpich"))} if is_full else {}
    environments = sorted({job.environment for job in jobs} | ({"mpich"} if is_full else set()))

    def run_when_ready(job):
        needed = {job.environment, "mpich"} if is_full else {job.environment}
        if any(builds[name].result() for name in needed):
            return Counter()
        return run(job, variables, args.markers, options)

    # A third worker on two cores fills the waits of the tests of ranks. The GPU tests measure
    # free memory, so they take turns.
    workers = 1 if args.markers == "gpu" else max(3, (os.cpu_count() or 2) // 2)
    with ThreadPoolExecutor(workers) as pool:
        command = ROOT / "scripts" / "make-env"
        builds = {name: pool.submit(subprocess.call, [command, name]) for name in environments}
        total = sum(pool.map(run_when_ready, jobs), Counter())
    broken = [name for name, build in builds.items() if build.result()]
    for name in broken:
        print(f".venvs/{name} could not be set up, so its tests did not run.")
    counts = ", ".join(f"{total[name]} {name}" for name in ("passed", "failed", "skipped"))
    print(f"{counts} in {time.monotonic() - start:.0f} s")
    return int(bool(broken or total["failed"] or not total))


if __name__ == "__main__":
    sys.exit(main())
