"""``install()``: what it refuses, and what it leaves open. No framework is loaded here."""

import pytest

pytestmark = pytest.mark.not_quick
ATTEMPT = """
import json, os, sys, warnings
import sciconfig
from sciconfig.integrations.deepxde import install

def attempt(code):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(code)
            error = None
        except sciconfig.ConfigError as raised:
            error = f"{type(raised).__name__}: {raised}"
    loaded = [name for name in ("torch", "jax", "tensorflow", "paddle") if name in sys.modules]
    return {"error": error, "warnings": [str(w.message) for w in caught], "loaded": loaded}

print(json.dumps(attempt(sys.argv[1])))
"""


def refusal(sandbox, code="install()", **variables):
    outcome = sandbox.json(ATTEMPT, code, **variables)
    assert outcome["loaded"] == []
    return outcome["error"]


def mock_deepxde(sandbox, version):
    """A package of that name and version, ahead of the real one."""
    sandbox.write("deepxde/__init__.py", "")
    sandbox.write(f"deepxde-{version}.dist-info/METADATA", f"Name: DeepXDE\nVersion: {version}\n")


def test_it_loads_nothing_and_leaves_the_backend_open(sandbox):
    code = "install(); install(); sciconfig.set_backend('jax'); assert 'deepxde' not in sys.modules"
    outcome = sandbox.json(ATTEMPT, code, DDE_BACKEND=None)
    assert outcome == {"error": None, "warnings": [], "loaded": []}
    assert not list(sandbox.home.iterdir())


def test_after_the_import_it_is_too_late(sandbox):
    mock_deepxde(sandbox, "1.15.0")
    error = refusal(sandbox, "import deepxde; install()", DDE_BACKEND="jax")
    assert error.startswith("TooLateError") and "before `import deepxde`" in error


def test_numpy_is_refused(sandbox):
    error = refusal(sandbox, DDE_BACKEND="numpy")
    assert error.startswith("UnsupportedError: backend = 'numpy' (from DDE_BACKEND)")
    assert "pytorch, jax" in error


def test_numpy_is_refused_when_it_is_named_after_install(sandbox):
    code = "install(); os.environ['DDE_BACKEND'] = 'numpy'; import deepxde"
    assert "backend = 'numpy'" in refusal(sandbox, code, DDE_BACKEND="jax")


def test_bfloat16_is_refused(sandbox):
    error = refusal(sandbox, DDE_BACKEND="pytorch", SCICONFIG_DEFAULT_FLOAT="bfloat16")
    assert "(from SCICONFIG_DEFAULT_FLOAT) does not work with DeepXDE" in error


def test_a_missing_deepxde_is_named(sandbox):
    error = refusal(sandbox, "sys.modules['deepxde'] = None; install()", DDE_BACKEND="jax")
    assert error.startswith("BackendUnavailableError") and "pip install" in error


@pytest.mark.parametrize(("version", "count"), [("1.14.0", 1), ("1.150.0", 1), ("1.15.7", 0)])
def test_an_untested_version_warns(sandbox, version, count):
    mock_deepxde(sandbox, version)
    outcome = sandbox.json(ATTEMPT, "install()", DDE_BACKEND="jax")
    assert outcome["error"] is None
    assert [f"DeepXDE {version} is untested" in w for w in outcome["warnings"]] == [True] * count


def test_a_checkout_s_version_warns_at_its_import(sandbox):
    sandbox.write("deepxde/__init__.py", "__version__ = '2.0'\nfrom . import backend")
    code = "install(); sciconfig.set_backend('numpy'); import deepxde"
    assert "DeepXDE 2.0 is untested" in sandbox.json(ATTEMPT, code)["warnings"][0]
