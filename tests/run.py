"""Run the whole suite: one pytest process for each backend. Arguments go to pytest.

TEST_HOROVOD_PYTHON names a Python that has Horovod, and adds its tests.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from support import BACKENDS, ROOT, TENSORFLOWS

NO_TESTS = 5
# Idle threads spin by default, which makes processes that share a core many times slower.
SHARE_CORES = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}
#: That environment lacks what the other files import.
HOROVOD_FILES = (
    "tests/backends/test_precision.py",
    "tests/deepxde_bridge/test_ranks.py",
    "tests/parallel/test_engines.py",
)


def passes():
    """Longest first, so that the workers finish together."""
    for backend in sorted(BACKENDS, key=lambda name: name not in ("numpy", *TENSORFLOWS)):
        yield backend, sys.executable, [], {"DDE_BACKEND": backend}
    python = os.environ.get("TEST_HOROVOD_PYTHON")
    for backend in (*TENSORFLOWS, "pytorch") if python else ():
        variables = {"DDE_BACKEND": backend, "TEST_HOROVOD": "1"}
        yield f"{backend} with Horovod", python, ["-m", "horovod", *HOROVOD_FILES], variables


def run(title, python, selection, variables):
    start, counts = time.monotonic(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        options = ["-q", f"--junitxml={report}", f"--basetemp={folder}/t", *selection]
        done = subprocess.run(
            [python, "-m", "pytest", *options, *sys.argv[1:]],
            cwd=ROOT,
            env={**SHARE_CORES, **os.environ, **variables},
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
    print(f"=== {title}, {time.monotonic() - start:.0f} s\n{done.stdout}", flush=True)
    return counts


def main():
    # The GPU tests measure a card's free memory, so they take turns.
    workers = 1 if "gpu" in sys.argv else max(2, (os.cpu_count() or 2) // 2)
    with ThreadPoolExecutor(workers) as pool:
        total = sum(pool.map(lambda job: run(*job), passes()), Counter())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(total["failed"] > 0 or not total)


if __name__ == "__main__":
    sys.exit(main())
