"""A backend from another package: built, installed, found and checked as its author would."""

import shutil
import sys

import pytest
from support import ROOT, Sandbox


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder in which the example's wheel is installed."""
    box = Sandbox(tmp_path_factory.mktemp("outside"))
    source = shutil.copytree(ROOT / "examples" / "outside_backend", box.cwd / "source")
    offline = "--no-build-isolation", "--no-deps", "--no-index", "--disable-pip-version-check"
    box.run(sys.executable, "-m", "pip", "install", *offline, "--target", "site", source)
    return box.cwd / "site"


@pytest.mark.not_quick
def test_it_passes_the_conformance_suite(sandbox, site):
    sandbox.write(
        "conftest.py",
        """
        from sciconfig import backend as bkd

        assert type(bkd.ones(1)).__module__ == "minigrad.tensor"
        """,
    )
    command = "pytest", "-q", "--sciconfig-backend", "minigrad", "--pyargs", "sciconfig.testing"
    summary = sandbox.run(sys.executable, "-m", *command, PYTHONPATH=site).stdout.splitlines()[-1]
    count, outcome = summary.split()[:2]
    assert int(count) > 200 and outcome.startswith("passed") and "skipped" not in summary


def test_a_cast_to_a_complex_type_that_it_lacks_is_refused(sandbox, site):
    script = "from sciconfig import backend as bkd; bkd.cast(bkd.ones(1), 'complex128')"
    done = sandbox.python(script, PYTHONPATH=site, DDE_BACKEND="minigrad", check=False)
    assert "minigrad cannot hold complex128" in done.stderr


def test_it_is_found_lazily_and_settings_reach_it(sandbox, site):
    script = f"""
        import json, runpy, sys
        import sciconfig as sc
        from sciconfig import backend as bkd

        assert "minigrad" in bkd.available_backends()
        sc.set_backend("minigrad")
        assert not {{"minigrad", "numpy"}} & set(sys.modules)

        sc.configure(default_float="float64", random_seed=3)
        import minigrad

        state, first = sc.get_rng_state(), minigrad.normal(2).data
        sc.set_rng_state(state)
        assert first.dtype == "float64" and (minigrad.normal(2).data == first).all()
        sc.set_random_seed(3)
        assert (minigrad.normal(2).data == first).all()
        assert sc.describe()["settings"]["default_float"]["effective"] == "float64"

        refusals = []
        for setting in ({{"default_float": "float16"}}, {{"xla_jit": True}}):
            try:
                sc.configure(**setting)
            except sc.UnsupportedError as error:
                refusals.append(str(error))
        runpy.run_path({str(ROOT / "examples" / "kernels.py")!r}, run_name="__main__")
        assert "autograd" not in sys.modules
        print(json.dumps(refusals))
    """
    half, xla = sandbox.json(script, PYTHONPATH=site)
    assert "minigrad has float32 and float64" in half
    assert "minigrad has no control for it" in xla


def test_the_public_module_is_all_that_it_imports():
    files = (ROOT / "examples" / "outside_backend").rglob("*.py")
    lines = [line.split() for path in files for line in path.read_text().splitlines()]
    imported = {words[1] for words in lines if words[:1] in (["from"], ["import"])}
    ours = {name for name in imported if name.startswith("sciconfig")}
    assert ours == {"sciconfig.errors", "sciconfig.extend"}
