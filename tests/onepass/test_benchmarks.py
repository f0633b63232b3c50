"""The benchmark runs, and times nothing whose losses disagree. No test here looks at a time."""

import json
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.backends("numpy")


def test_one_command_gives_the_tables_and_the_plot(sandbox):
    options = "--backend numpy --dim 3 --points 16 --rounds 2 --seconds 0.001"
    files = "--json figures.json --plot steps.png"
    done = sandbox.run(sys.executable, ROOT / "benchmarks/run.py", *f"{options} {files}".split())
    figures = json.loads((sandbox.cwd / "figures.json").read_text())
    assert set(figures["steps"]["numpy 3 16"]) == {"forward", "hand", "reverse", "hand-nested"}
    assert "Our jit call, µs" in figures["overheads"]["numpy"]
    assert "| numpy | 3 | 16 |" in done.stdout
    assert (sandbox.cwd / "steps.png").read_bytes().startswith(b"\x89PNG")


def test_losses_that_differ_stop_it(sandbox):
    code = """
        import run
        run.check_losses({"a": {"losses": [2, 1]}, "b": {"losses": [2, 1.1]}})
    """
    done = sandbox.python(code, check=False, PYTHONPATH=ROOT / "benchmarks")
    assert done.returncode and "The losses differ" in done.stderr
