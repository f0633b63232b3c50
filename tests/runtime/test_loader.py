import os
import sys

import pytest
from installed import require
from support import BACKENDS, TENSORFLOWS

import sciconfig as sc
from sciconfig import backend as facade

HEAVY = ("numpy", "scipy", "autograd", "torch", "jax", "tensorflow", "paddle", "mpi4py")
PRELUDE = f"""
import json, sys, warnings
from support import hide, refusal
def loaded(): return [name for name in {HEAVY} if sys.modules.get(name)]
"""


@pytest.mark.not_quick
def test_import_loads_writes_and_prints_nothing(sandbox):
    code = "import sys; before = set(sys.modules); import sciconfig; "
    code += "sys.exit(' '.join(sorted(set(sys.modules) - before)))"
    done = sandbox.run(sys.executable, "-c", code, check=False)
    ours = {"sciconfig", "sciconfig._util", "sciconfig._util.lazy", "sciconfig._version"}
    ours |= {"sciconfig.config", "sciconfig._hardware", "sciconfig._hardware.ranks"}
    ours |= {"sciconfig._api", "sciconfig._api.startup", "sciconfig._util.imports"}
    ours |= {
        "sciconfig._settings",
        "sciconfig._settings.has_config",
        "sciconfig._util.import_state",
    }
    cheap = {"sciconfig.errors", "__future__", "importlib", "types", "_types", "warnings"}
    assert {
        name for name in done.stderr.split() if not name.startswith("importlib.")
    } <= ours | cheap
    assert done.stdout == ""
    assert list(sandbox.home.iterdir()) == list(sandbox.cwd.iterdir()) == []


@pytest.mark.not_quick
def test_the_name_and_inactive_handles_load_nothing(sandbox, backend):
    code = """
import sciconfig as sc
from sciconfig import backend as bkd
own = "tf" if "tensorflow" in sc.backend_name else sc.backend_name.removeprefix("py")
handles = [getattr(bkd, name) for name in ("tf", "torch", "jax", "paddle") if name != own]
sc.set_defaults(default_float="float64", random_seed=1)
sc.set_num_threads(1)
sc.set_visible_devices("cpu")
ranks = [sc.world_size, sc.rank, sc.comm, sc.hvd]
print(json.dumps([sc.backend_name, bkd.backend_name, set(handles) == {None}, ranks, loaded()]))
"""
    result = sandbox.json(PRELUDE + code, DDE_BACKEND=backend)
    assert result == [backend, backend, True, [1, 0, None, None], []]
    assert list(sandbox.home.iterdir()) == []


def test_the_public_names_all_resolve():
    for name in sc.__all__:
        assert getattr(sc, name) is not None
    assert {"backend_name", "real", "rank", "jit"} <= set(dir(sc))
    assert sc.config.set_random_seed is sc.set_random_seed
    with pytest.raises(AttributeError, match="no attribute 'sead'"):
        _ = sc.sead


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((name, name) for name in BACKENDS),
        (" JAX ", "jax"),
        ('"PyTorch"', "pytorch"),
        ("'torch'\r", "pytorch"),
        ("\u201cjax\u201d", "jax"),
        ("np", "numpy"),
        ("TF", "tensorflow"),
        ("tf2", "tensorflow"),
        ("tf1", "tensorflow.compat.v1"),
        ("tensorflow_compat_v1", "tensorflow.compat.v1"),
        ("PaddlePaddle", "paddle"),
    ],
)
def test_aliases_of_a_name(fresh, text, name):
    os.environ["DDE_BACKEND"] = text
    assert facade.get_preferred_backend() == name


@pytest.mark.not_quick
def test_the_order_of_the_sources(fresh):
    require(*BACKENDS)
    del os.environ["DDE_BACKEND"]
    steps = [
        (lambda: sc.set_defaults(backend="paddle"), "paddle"),
        (lambda: fresh.write(fresh.home / ".deepxde/config.json", '{"backend": "jax"}'), "jax"),
        (lambda: facade.set_default_backend("tf1"), "tensorflow.compat.v1"),
        (lambda: fresh.write("sciconfig.toml", 'backend = "torch"'), "pytorch"),
        (lambda: os.environ.update(DDEBACKEND="tf", DDE_BACKEND=""), "tensorflow"),
        (lambda: os.environ.update(DDE_BACKEND="jax"), "jax"),
        (lambda: sc.ArgumentParser().parse_args(["--backend", "paddle"]), "paddle"),
    ]
    for step, expected in steps:
        step()
        assert facade.get_preferred_backend() == expected
    with pytest.warns(sc.ConfigWarning, match="overrides 'paddle' from --backend"):
        sc.set_backend("numpy")
    assert sc.backend_name == "numpy"


def test_variables_that_disagree_are_refused(fresh):
    os.environ.update(DDE_BACKEND="torch", SCICONFIG_BACKEND="PyTorch")
    assert facade.get_preferred_backend() == "pytorch"
    os.environ["SCICONFIG_BACKEND"] = "jax"
    with pytest.raises(sc.InvalidValueError, match=r"SCICONFIG_BACKEND.*DDE_BACKEND.*Unset one"):
        _ = sc.backend_name


def test_an_unknown_name(fresh):
    os.environ["DDE_BACKEND"] = "pytroch"
    with pytest.raises(
        sc.InvalidValueError, match=r"'pytroch' \(from DDE_BACKEND\).*mean 'pytorch'"
    ):
        _ = sc.backend_name
    sc.set_backend("numpy")
    assert sc.default_float() == "float32"


def test_a_missing_framework_never_falls_back(fresh, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    fresh.write("sciconfig.toml", '\nbackend = "jax"')
    del os.environ["DDE_BACKEND"]
    for use in (lambda: sc.backend_name, sc.configure):
        with pytest.raises(
            ImportError, match=r"sciconfig.toml, line 2\).*not installed.*pip install"
        ):
            use()
    with pytest.raises(sc.BackendUnavailableError, match=r"set_backend\(\) at .*test_loader"):
        sc.set_backend("jax")
    assert "jax" not in facade.available_backends()


def test_a_framework_whose_import_breaks(sandbox):
    sandbox.write("jax/__init__.py", "raise OSError('libfoo.so is missing')")
    code = """
import sciconfig as sc
error = refusal(sc.configure)
sc.set_backend("numpy")
print(json.dumps([error, sc.default_float()]))
"""
    error, after = sandbox.json(PRELUDE + code, DDE_BACKEND="jax")
    assert error.startswith(
        "BackendUnavailableError: backend = 'jax' (from DDE_BACKEND) is installed"
    )
    assert "libfoo.so is missing" in error and "Reinstall" in error
    assert after == "float32"


@pytest.mark.not_quick
def test_switching_after_first_use_names_what_fixed_it(fresh):
    require("jax")
    del os.environ["DDE_BACKEND"]
    sc.set_backend("jax")
    sc.set_backend("numpy")
    line = sys._getframe().f_lineno + 1
    assert sc.backend_name == "numpy"
    sc.set_backend("NP")
    with pytest.raises(
        sc.TooLateError, match=rf"already numpy.*test_loader.py:{line}.*DDE_BACKEND=jax"
    ):
        sc.set_backend("jax")
    assert sc.backend_name == "numpy"


def test_a_refused_call_does_not_fix_the_backend(fresh):
    with pytest.raises(sc.UnsupportedError):
        sc.enable_xla_jit()
    os.environ["DDE_BACKEND"] = "jax"
    assert facade.get_preferred_backend() == "jax"


DETECT = """
import sciconfig as sc
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    names = {sc.backend_name, sc.config.backend_name}
print(json.dumps([*names, [str(w.message) for w in caught], loaded()]))
"""


@pytest.mark.not_quick
def test_detection_takes_the_first_installed_and_warns_once(sandbox):
    require(*BACKENDS)
    name, (warning,), loaded = sandbox.json(PRELUDE + DETECT)
    assert (name, loaded) == ("pytorch", [])
    assert "DDE_BACKEND=pytorch" in warning and "jax, tensorflow, paddle" in warning


@pytest.mark.not_quick
def test_detection_is_silent_without_a_choice(sandbox):
    require("tensorflow")
    (sandbox.cwd / "torch").mkdir()
    assert sandbox.json(PRELUDE + "hide('torch', 'jax', 'paddle')" + DETECT) == [
        "tensorflow",
        [],
        [],
    ]
    everything = "hide('torch', 'jax', 'paddle', 'tensorflow')"
    assert sandbox.json(PRELUDE + everything + DETECT) == ["numpy", [], []]


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("jax", "tensorflow")
def test_detection_prefers_what_the_program_imported(sandbox, backend):
    """Importing TensorFlow also imports JAX."""
    assert sandbox.json(PRELUDE + f"import {backend}" + DETECT)[:2] == [backend, []]


@pytest.mark.backends("paddle")
def test_loading_paddle_leaves_logging_and_the_streams_alone(sandbox):
    code = """
    import logging, sciconfig
    sciconfig.set_num_threads(2)
    sciconfig.set_random_seed(0)
    assert logging.getLogger().level == logging.WARNING and not logging.getLogger().handlers
    """
    done = sandbox.python(code, DDE_BACKEND="paddle")
    assert done.stdout + done.stderr == ""
