"""The plugin, in projects of their own, as pytest finds it through its entry point."""

import sys
from importlib import metadata

import pytest


def run(sandbox, *arguments, **options):
    """Other installed plugins stay out: they cost time, and some import NumPy."""
    command = sys.executable, "-m", "pytest", "-rs", "--strict-markers", *arguments
    return sandbox.run(*command, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **options)


def test_pytest_finds_it():
    points = metadata.distribution("sciconfig").entry_points
    assert [p.value for p in points if p.group == "pytest11"] == ["_sciconfig_pytest"]


@pytest.mark.not_quick
def test_it_is_inert_until_used(sandbox):
    sandbox.write("sciconfig.toml", "this file is broken")
    sandbox.write(
        "test_it.py",
        """
        import os, sys

        def test_it(request):
            assert request.config.pluginmanager.has_plugin("sciconfig")
            assert not {"numpy", "torch", "sciconfig"} & set(sys.modules)
            assert "DDE_BACKEND" not in os.environ
        """,
    )
    assert "sciconfig" not in run(sandbox, "-p", "sciconfig", "-q").stdout


@pytest.mark.not_quick
def test_the_flag_chooses_the_backend_and_the_marker_follows_it(sandbox):
    sandbox.write("conftest.py", "import sciconfig\nassert sciconfig.backend_name == 'numpy'")
    sandbox.write(
        "test_it.py",
        """
        import subprocess, sys
        import pytest, sciconfig

        @pytest.fixture(scope="module")
        def only_for_jax():
            raise AssertionError

        @pytest.mark.backends("jax", "NP")
        def test_here():
            assert sciconfig.describe()["settings"]["backend"]["source"] == "--sciconfig-backend"
            code = "import sciconfig; print(sciconfig.backend_name)"
            assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"numpy"]

        @pytest.mark.backends("torch", "jax")
        def test_elsewhere(only_for_jax):
            pass

        @pytest.mark.backends("pytroch")
        def test_misspelt():
            pass
        """,
    )
    flags = "-p", "sciconfig", "--sciconfig-backend", "np"
    out = run(sandbox, *flags, check=False, SCICONFIG_BACKEND="jax").stdout
    assert "1 passed, 1 skipped, 1 error" in out
    assert "test_it.py:15: runs on pytorch, jax, and the backend is numpy" in out
    assert "marker of test_misspelt) is not a backend. Did you mean 'pytorch'?" in out


def test_a_wrong_flag_is_a_usage_error_also_where_a_conftest_loads_the_plugin(sandbox):
    for flags in (["-p", "sciconfig"], []):
        done = run(sandbox, *flags, "--sciconfig-backend=jaxx", check=False)
        assert done.returncode == pytest.ExitCode.USAGE_ERROR
        assert "'jaxx' (from --sciconfig-backend) is not a backend. Did you mean" in done.stderr
        assert "Traceback" not in done.stderr
        sandbox.write("conftest.py", "pytest_plugins = ['_sciconfig_pytest']")


def test_it_may_be_named_or_turned_off_beside_the_entry_point(sandbox):
    sandbox.write("test_it.py", "def test_it(sciconfig_isolated): pass")
    assert "1 passed" in run(sandbox, "-p", "sciconfig", DDE_BACKEND="numpy").stdout
    command = sys.executable, "-m", "pytest", "-p", "no:sciconfig"
    assert "'sciconfig_isolated' not found" in sandbox.run(*command, check=False).stdout


def test_isolation_keeps_the_defaults_of_a_library_that_a_test_imports(sandbox):
    sandbox.write("library.py", "import sciconfig; sciconfig.set_defaults(default_float='float64')")
    sandbox.write(
        "test_it.py",
        """
        import sciconfig as sc

        def test_first(sciconfig_isolated):
            import library
            sc.set_defaults(default_float="float16", autodiff="forward")

        def test_next(sciconfig_isolated):
            import library
            assert sc.backend.ones(1).dtype == "float64" and sc.autodiff == "reverse"
        """,
    )
    assert "2 passed" in run(sandbox, "-p", "sciconfig", DDE_BACKEND="numpy").stdout


def test_a_project_keeps_a_marker_of_its_own(sandbox):
    sandbox.write("pytest.ini", "[pytest]\nmarkers = backends: the databases of a test")
    sandbox.write("test_it.py", "import pytest\n@pytest.mark.backends('sqlite')\ndef test_it(): 0")
    assert "1 passed" in run(sandbox, "-p", "sciconfig").stdout


@pytest.fixture
def draw(bkd):
    """One number from each generator. TensorFlow 1's are ops of a graph, and have no state."""
    import random

    import numpy as np

    import sciconfig as sc

    native = {
        "pytorch": lambda: bkd.torch.rand(()),
        "paddle": lambda: bkd.paddle.rand([]),
        "jax": lambda: bkd.jax.random.uniform(sc.jax_key()),
        "tensorflow": lambda: bkd.tf.random.get_global_generator().uniform(()),
    }.get(bkd.backend_name, float)
    return lambda: [random.random(), np.random.rand(), sc.rng().random(), float(native())]


@pytest.fixture
def unchanged(bkd, draw):
    """Set up before ``sciconfig_isolated``, so it looks after that has finished."""
    import sciconfig as sc

    with sc.override(random_seed=5):
        wanted = draw()
    with sc.override(random_seed=5):
        settings = sc.describe()["settings"]
        yield
        assert draw() == wanted
        assert sc.describe()["settings"] == settings
        assert bkd.to_numpy(bkd.zeros(1)).dtype == "float32"


def test_isolation_reaches_the_framework(bkd, draw, unchanged, sciconfig_isolated):
    import sciconfig as sc

    draw()
    sc.configure(default_float="float64", random_seed=6, deterministic=False, autodiff="forward")
    sc.set_defaults(kernels="on")
    draw()
    assert bkd.to_numpy(bkd.zeros(1)).dtype == "float64"


@pytest.mark.backends("numpy", "jax")
def test_isolation_with_failures_threads_and_deadlines(sandbox, backend):
    sandbox.write(
        "test_it.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        import pytest, sciconfig as sc
        from sciconfig import backend as bkd

        @pytest.mark.xfail(raises=KeyError, strict=True)
        def test_first(sciconfig_isolated):
            sc.set_num_threads(1)
            with ThreadPoolExecutor() as pool:
                pool.submit(sc.set_default_float, "float64").result()
            assert bkd.ones(2).dtype == "float64"
            raise KeyError

        def test_next(sciconfig_isolated):
            assert bkd.ones(2).dtype == "float32"
            threads = sc.describe()["settings"]["intra_op_threads"]
            assert threads["value"] == (1 if sc.backend_name == "jax" else None)
            sc.set_default_float("float64")
        """,
    )
    out = run(sandbox, "-p", "sciconfig", "--sciconfig-backend", backend).stdout
    assert "1 passed, 1 xfailed" in out
    assert out.count("sciconfig_isolated cannot undo intra_op_threads = 1") == (backend == "jax")
