"""The deep BSDE example gives one answer on every backend, and a right one."""

import runpy
import sys

import pytest
from random_support import exhaustive_in_graphs
from support import ROOT

import sciconfig as sc


@pytest.fixture
def run(bkd, monkeypatch, sciconfig_isolated):
    def results(real, *arguments):
        recorded = {}
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", ["bsde", *arguments])
        monkeypatch.setattr(sc, "record", lambda **values: recorded.update(values))
        with sc.override(default_float=real, random_seed=0):
            runpy.run_path(str(ROOT / "examples" / "bsde.py"), run_name="__main__")
        return recorded

    return results


@exhaustive_in_graphs
def test_ten_steps(run, kind):
    assert run("float64", "--steps", "10")["u"] == pytest.approx(4.08029012840962, rel=1e-11)


@pytest.mark.exhaustive
def test_the_whole_run_finds_the_solution(run):
    """Without its nonlinear term, the equation's solution would be 2.4% higher."""
    assert run("float32")["error"] < 0.007
