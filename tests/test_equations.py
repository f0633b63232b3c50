"""The examples of ``partials`` give one answer on every backend, and a right one."""

import re
import runpy
import sys

import pytest
from support import ROOT

import sciconfig as sc

#: The error after ten steps in float64, on NumPy.
EARLY_ERRORS = {"burgers": 0.31559849063619944, "kovasznay": 0.7066716214921314}


@pytest.mark.parametrize("name", EARLY_ERRORS)
def test_ten_steps(bkd, monkeypatch, sciconfig_isolated, name):
    recorded = {}
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", [name, "--steps", "10"])
    monkeypatch.setattr(sc, "record", lambda **values: recorded.update(values))
    with sc.override(default_float="float64", random_seed=0):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert recorded["error"] == pytest.approx(EARLY_ERRORS[name], rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["burgers", pytest.param("kovasznay", marks=pytest.mark.exhaustive)]
)
def test_the_whole_run_finds_the_solution(sandbox, name):
    plot = ["--plot", "figure.png"] if name == "burgers" else []
    done = sandbox.run(sys.executable, ROOT / "examples" / f"{name}.py", *plot, DDE_BACKEND="numpy")
    assert float(done.stdout.split()[-1]) < 0.02
    if plot:
        assert (sandbox.cwd / "figure.png").read_bytes().startswith(b"\x89PNG")
    else:
        assert float(re.search(r"viscosity (\S+)", done.stdout)[1]) == pytest.approx(0.05, rel=0.05)
