"""The benchmark runs, and times nothing whose losses disagree. No test here looks at a time."""

import json
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.backends("numpy")


@pytest.mark.not_quick
def test_one_command_gives_the_tables_and_the_plot(sandbox):
    options = "--backend numpy --dim 3 --equation plate --points 16 --rounds 2 --seconds 0.001"
    files = "--json figures.json --plot steps.png"
    done = sandbox.run(sys.executable, ROOT / "benchmarks/run.py", *f"{options} {files}".split())
    figures = json.loads((sandbox.cwd / "figures.json").read_text())
    timed = {"forward", "hand", "reverse", "hand-nested", "products"}
    assert set(figures["steps"]["numpy 3 16"]) == timed
    assert set(figures["equations"]["numpy plate 16"]) == {"partials", "ops", "derived", "products"}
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


@pytest.mark.exhaustive_on("tensorflow.compat.v1")
@pytest.mark.slow
@pytest.mark.backends("pytorch", "jax", "tensorflow", "tensorflow.compat.v1", "paddle")
def test_every_contender_of_a_framework_takes_the_same_steps(sandbox, backend):
    """In one process, which spares the imports. DeepXDE is last, since it changes the framework."""
    code = """
        import importlib, sys
        import run
        from steps import problem

        results = {}
        entries = run.contenders(sys.argv[1], compiled=False)
        for name in sorted(entries, key="deepxde".__eq__):
            backend, builder, options = entries[name]
            if backend == sys.argv[1] and "compiled" not in name:
                module, function = builder.split(".")
                build = getattr(importlib.import_module(f"steps.{module}"), function)
                step = build(*problem.start(2, 64), **options)
                results[name] = {"losses": [step(), step()]}
        run.check_losses(results)
        print(*results)
    """
    done = sandbox.python(code, backend, DDE_BACKEND=backend, PYTHONPATH=ROOT / "benchmarks")
    assert {"forward", "reverse", "deepxde"} <= set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("equation", ["burgers", "kdv", "navier-stokes", "plate"])
def test_the_steps_derived_by_hand_agree_with_partials(bkd, monkeypatch, equation):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from steps import equations, problem

    start = problem.start(2, 16, 3 if equation == "navier-stokes" else 1)
    ours, by_hand = (build(*start, equation) for build in (equations.partials, equations.derived))
    assert [ours(), ours()] == pytest.approx([by_hand(), by_hand()])
