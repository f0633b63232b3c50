"""The example and the benchmark of the loops. No test here looks at a time."""

import runpy
import sys

import pytest
from support import BACKENDS, ROOT

import sciconfig as sc

EXAMPLE = ROOT / "examples" / "lotka_volterra.py"


def fit(monkeypatch, *arguments):
    recorded = {}
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *arguments])
    monkeypatch.setattr(sc, "record", lambda **values: recorded.update(values))
    with sc.override(default_float="float64", random_seed=0):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    return recorded


def test_two_steps_of_the_example_give_one_answer(bkd, monkeypatch, sciconfig_isolated):
    assert fit(monkeypatch, "--steps", "2")["death"] == pytest.approx(1.53377813346, rel=1e-9)


@pytest.mark.backends("jax")
def test_the_example_finds_the_rates(monkeypatch, sciconfig_isolated):
    assert fit(monkeypatch)["error"] < 0.01


def test_the_example_is_portable(sandbox):
    done = sandbox.run(sys.executable, "-m", "sciconfig", "check", EXAMPLE, "--steps", "1")
    assert "portable" in done.stderr


@pytest.mark.exhaustive
@pytest.mark.backends(*BACKENDS)
def test_the_benchmark_agrees_with_the_frameworks_own(sandbox, backend):
    script = ROOT / "benchmarks" / "loops.py"
    done = sandbox.run(sys.executable, script, "--turns", "1", DDE_BACKEND=backend)
    assert done.stdout.count("ratio") == 4
