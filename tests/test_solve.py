"""The main job: examples/solve.py."""

import contextlib
import json
import runpy
import signal
import sys

import launchers
import pytest
from support import ROOT

from sciconfig import parallel
from sciconfig._api import results
from sciconfig._api.isolation import isolated

SCRIPT = ROOT / "examples" / "solve.py"


@pytest.fixture
def solve(bkd, monkeypatch):
    """The script in this process, so that no test pays for another import of the framework."""

    def run(capsys, *flags):
        monkeypatch.setattr(sys, "argv", ["solve.py", "--json", *flags])
        with isolated():
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return json.loads(capsys.readouterr().out)

    return run


def in_a_process(sandbox, *flags, **variables):
    return sandbox.run(sys.executable, SCRIPT, *flags, DDE_BACKEND="numpy", **variables)


@pytest.mark.slow_on("pytorch", "paddle")
def test_with_no_flags_the_error_is_below_one_percent(solve, capsys, backend):
    result = solve(capsys)
    assert (result["backend"], result["default_float"]) == (backend, "float32")
    assert result["error"] < 1e-2
    assert result["final_loss"] < result["first_loss"] / 100


def test_the_loss_after_20_steps_is_that_of_numpy(solve, capsys, sandbox):
    done = in_a_process(sandbox, "--json", "--steps", 20, SCICONFIG_DEFAULT_FLOAT="float64")
    wanted = json.loads(done.stdout)
    for mode in ("reverse", "forward"):
        found = solve(capsys, "--steps", "20", "--default-float", "float64", "--autodiff", mode)
        for key in ("first_loss", "final_loss", "error"):
            # Half the allowance each, so that any two backends agree to 1e-9.
            assert found[key] == pytest.approx(wanted[key], rel=0, abs=5e-10)


@pytest.mark.backends("tensorflow.compat.v1")
def test_training_does_not_grow_the_graph(solve, capsys, bkd):
    sizes = []
    for steps in ("2", "30"):
        with bkd.tf.Graph().as_default() as graph:
            solve(capsys, "--steps", steps)
        sizes.append(len(graph.get_operations()))
    assert sizes[0] == sizes[1]


def test_flags_output_and_the_seed_variable(sandbox):
    flags = ("--json", "--steps", 3, "--dim", 3, "--points", 5)
    done = in_a_process(sandbox, *flags, "--plot", "u.png")
    (line,) = done.stdout.splitlines()
    result = json.loads(line)
    keys = "backend default_float world_size first_loss final_loss error"
    assert (list(result), result["world_size"]) == (keys.split(), 1)
    assert "3/3" in done.stderr
    assert (sandbox.cwd / "u.png").read_bytes().startswith(b"\x89PNG")
    for seed, equal in ((0, True), (1, False)):
        other = json.loads(in_a_process(sandbox, *flags, SCICONFIG_RANDOM_SEED=seed).stdout)
        assert (other == result) is equal


@pytest.mark.backends("numpy")
def test_it_records_what_it_prints(solve, capsys, monkeypatch):
    monkeypatch.setattr(results, "kept", {})
    result = solve(capsys, "--steps", "2")
    recorded = {name: value.array for name, (value,) in results.kept.items()}
    assert recorded == {key: result[key] for key in ("first_loss", "final_loss", "error")}


#: Runs the solver, and sends itself SIGTERM in the seventh step on the last rank.
STOPPING = f"""
import itertools, runpy, signal
import sciconfig as sc

calls, sample = itertools.count(1), sc.parallel.sample

def sample_and_stop(*args):
    if next(calls) == 7 and sc.rank == sc.world_size - 1:
        signal.raise_signal(signal.SIGTERM)
    return sample(*args)

sc.parallel.sample = sample_and_stop
runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
"""
RESUMED = ("--json", "--steps", "20", "--points", "31", "--checkpoint", "run.npz")


@pytest.mark.slow_on("jax")
def test_a_stopped_run_goes_on_bit_for_bit(solve, capsys, sandbox, monkeypatch, backend, bkd):
    def new_graph():
        # As in a new process: TensorFlow 1 orders a sum by the names of its terms in the graph.
        is_graph = backend == "tensorflow.compat.v1"
        return bkd.tf.Graph().as_default() if is_graph else contextlib.nullcontext()

    def run(*flags):
        with new_graph():
            return solve(capsys, *flags)

    monkeypatch.chdir(sandbox.cwd)
    monkeypatch.setattr(parallel, "sample", parallel.sample)
    monkeypatch.setattr(sys, "argv", ["solve.py", *RESUMED])
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with new_graph(), isolated(), pytest.raises(SystemExit, match="143"):
            exec(STOPPING, {})
        assert "Stopped at step 7" in capsys.readouterr().err
        resumed, finished = run(*RESUMED), run(*RESUMED)
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert resumed == finished == run(*RESUMED[:-2])


@pytest.mark.slow
def test_it_goes_on_with_another_backend_and_rank_count(sandbox):
    flags = (*RESUMED, "--default-float", "float64", "--parallel-scaling", "strong")
    first = launchers.python(
        sandbox, "openmpi", 2, STOPPING, *flags, DDE_BACKEND="pytorch", check=False
    )
    assert first.returncode == 143 and "Stopped at step 7" in first.stderr, first.output
    resumed = launchers.run(sandbox, "openmpi", 3, SCRIPT, *flags, DDE_BACKEND="jax")
    assert "] 6/20" not in resumed.stderr
    (sandbox.cwd / "run.npz").unlink()
    wanted = json.loads(in_a_process(sandbox, *flags).stdout)
    for key in ("first_loss", "final_loss", "error"):
        assert resumed.json()[key] == pytest.approx(wanted[key], rel=1e-9)


def test_a_bad_flag_gets_no_traceback(sandbox):
    done = in_a_process(sandbox, "--steps", 0, check=False)
    assert done.returncode == 2
    assert "--steps: 0 is not 1 or more" in done.stderr
