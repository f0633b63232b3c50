"""The examples of ``xp`` give one answer on every backend, and a right one."""

import runpy
import sys

import pytest
from support import BACKEND, ROOT

import sciconfig as sc

#: The error after ten steps in float64 on NumPy, and a bound on that of the whole run.
ERRORS = {
    "fourier": (0.36078340179059837, 0.04),
    "gaussian_process": (0.10729323661915288, 0.06),
    "message_passing": (0.3557177977981453, 0.12),
}


@pytest.fixture
def run(bkd, monkeypatch, sciconfig_isolated):
    def error_of(name, real, *arguments):
        recorded = {}
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        monkeypatch.setattr(sc, "record", lambda **values: recorded.update(values))
        with sc.override(default_float=real, random_seed=0):
            runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return recorded["error"]

    return error_of


@pytest.mark.parametrize("name", ERRORS)
def test_ten_steps(run, name):
    assert run(name, "float64", "--steps", "10") == pytest.approx(ERRORS[name][0], rel=1e-8)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ERRORS)
def test_the_whole_run_finds_the_solution(run, name):
    assert run(name, "float32") < ERRORS[name][1]


@pytest.mark.parametrize(
    "steps", [pytest.param(10, marks=[pytest.mark.exhaustive] * (BACKEND != "numpy"))]
)
def test_darcy_flow_gives_one_answer(run, steps):
    error = run("darcy", "float64", "--steps", str(steps), "--plot", "")
    assert error == pytest.approx(0.4740760523698837, rel=1e-8)


@pytest.mark.exhaustive
def test_darcy_flow_is_learned_and_plotted(run, tmp_path):
    assert run("darcy", "float32", "--plot", str(tmp_path / "darcy.png")) < 0.08
    assert (tmp_path / "darcy.png").read_bytes().startswith(b"\x89PNG")
