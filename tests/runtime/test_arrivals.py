"""Settings from outside hold once sciconfig and the named framework are both imported."""

import json
import os
import random
import sys

import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig._settings import files, has_config
from sciconfig._util.imports import is_installed

FRAMEWORK = {"pytorch": "torch", **dict.fromkeys(TENSORFLOWS, "tensorflow")}
EARLY = """
import json, random, sys
for name in sys.argv[2:]:
    __import__(name)
import numpy as np, native, sciconfig as sc
from sciconfig._runtime.state import runtime

backend = sys.argv[1]
def look():
    if backend == "jax":
        weights = sys.modules["jax"].numpy.ones(1)
    else:
        weights = native.new_layer(backend)[0]
    host = random.random(), np.random.rand()
    return [native.dtype_name(weights), np.asarray(weights).tolist(), *host]

early = look()
assert runtime.loaded is None and runtime.choice.fixed is None
sc.configure()
assert np.random.rand() not in early, "The load has seeded again."
sc.set_random_seed(0)
print(json.dumps([early, look()]))
"""


@pytest.mark.slow_on("tensorflow")
@pytest.mark.backends("numpy", "pytorch", "jax", "tensorflow", "paddle")
def test_variables_and_files_hold_in_either_order(sandbox, backend):
    sandbox.write("sciconfig.toml", 'default_float = "float64"')
    package = FRAMEWORK.get(backend, backend)
    orders = [("sciconfig", package), (package, "sciconfig")]
    for order in orders if backend in ("numpy", "pytorch") else orders[:1]:
        variables = {"DDE_BACKEND": backend, "SCICONFIG_RANDOM_SEED": 0}
        early, after_a_setter = sandbox.json(EARLY, backend, *order, **variables)
        assert early == after_a_setter and early[0] == "float64"


@pytest.mark.slow_on("tensorflow.compat.v1")
@pytest.mark.backends("tensorflow.compat.v1")
def test_an_early_seed_reaches_the_graphs_of_tensorflow_1(sandbox, backend):
    code = """
    import json, sciconfig as sc, tensorflow.compat.v1 as tf
    tf.disable_v2_behavior()
    seeds = [tf.get_default_graph().seed]
    tf.reset_default_graph()
    sc.configure()
    print(json.dumps([*seeds, tf.get_default_graph().seed, hasattr(tf.layers, "dense")]))
    """
    assert sandbox.json(code, DDE_BACKEND=backend, SCICONFIG_RANDOM_SEED=4) == [4, 4, True]


@pytest.mark.backends("jax")
def test_defaults_hold_at_once_and_the_backend_stays_open(sandbox):
    code = """
    import json, jax, sciconfig as sc
    sc.set_defaults(default_float="float64")
    found = [str(jax.numpy.ones(1).dtype)]
    sc.set_backend("numpy")
    print(json.dumps([*found, sc.backend_name]))
    """
    sandbox.write("sciconfig.toml", 'backend = "jax"')
    assert sandbox.json(code) == ["float64", "numpy"]


def test_with_no_setting_an_import_changes_nothing(sandbox):
    sandbox.write("pyproject.toml", '[project]\ndependencies = ["sciconfig"]')
    code = """
    import json, os, sys
    before = dict(os.environ)
    import sciconfig, numpy
    print(json.dumps([dict(os.environ) == before, "sciconfig._runtime" in sys.modules]))
    """
    assert sandbox.json(code, DDE_BACKEND="numpy") == [True, False]


def test_an_import_warns_of_a_bad_setting_and_never_raises(sandbox):
    code = "import sciconfig, numpy; print(numpy.random.rand())"
    bad = {"DDE_BACKEND": "numpy", "SCICONFIG_RANDOM_SEED": 0, "SCICONFIG_TF32": 1}
    done = sandbox.python(code, **bad)
    assert "tf32 = True (from SCICONFIG_TF32) is not supported" in done.stderr
    assert float(done.stdout) == np.random.RandomState(0).rand()
    sandbox.write("sciconfig.toml", "broken [")
    assert sandbox.run(sys.executable, "-W", "error", "script.py", **bad).stderr == ""


OWN_SEED = """
import json, random, sys
import sciconfig as sc
if "default" in sys.argv:
    sc.set_defaults(random_seed=0)
first = random.random()
import numpy as np
first = [first, np.random.rand()]
random.seed(5), np.random.seed(123)
sc.set_defaults(random_seed=0)
sc.set_backend(sys.argv[1])
sc.set_num_threads(1)
sc.backend.ones([1])
print(json.dumps([first, [random.random(), np.random.rand()]]))
"""


def host_draws(python, numpy):
    return [random.Random(python).random(), np.random.RandomState(numpy).rand()]


@pytest.mark.parametrize("source", ["variable", "file", "named file", "default", "command"])
def test_a_seed_arrives_at_once_and_the_programs_later_one_stays(sandbox, source):
    variables = {
        "variable": {"SCICONFIG_RANDOM_SEED": 0, "DDE_BACKEND": "numpy"},
        "named file": {"SCICONFIG_FILE": sandbox.write("other.json", '{"random_seed": 0}')},
    }
    if source == "file":
        sandbox.write("pyproject.toml", "[tool.sciconfig]\nRandom-Seed = 0".encode("utf-16"))
    command = ["-m", "sciconfig", "run", "--random-seed", 0] if source == "command" else []
    script = sandbox.write("script.py", OWN_SEED)
    done = sandbox.run(
        sys.executable, *command, script, "numpy", source, **variables.get(source, {})
    )
    assert json.loads(done.stdout) == [host_draws(0, 0), host_draws(5, 123)]


@pytest.mark.backends("jax")
def test_the_first_op_never_undoes_the_programs_own_seeding(sandbox):
    """The op imports JAX, which draws from NumPy."""
    assert sandbox.json(OWN_SEED, "jax", "default") == [host_draws(0, 0), host_draws(5, 123)]


def test_of_earlier_seeds_only_numpys_can_be_told(sandbox):
    code = """
    import json, random, numpy as np
    random.seed(5), np.random.seed(123)
    import sciconfig as sc
    sc.configure()
    print(json.dumps([random.random(), np.random.rand()]))
    """
    assert sandbox.json(code, DDE_BACKEND="numpy", SCICONFIG_RANDOM_SEED=0) == host_draws(0, 123)


@pytest.mark.not_quick
def test_a_seed_at_import_loads_no_framework_and_survives_many_draws(sandbox):
    code = """
    import json, sys, sciconfig as sc, random
    loaded = sorted({"numpy", "torch", "jax", "tensorflow", "paddle"} & {*sys.modules})
    random.getrandbits(32 * 10**6)
    sc.set_backend("numpy"), sc.configure()
    print(json.dumps([loaded, random.random()]))
    """
    expected = random.Random(7)
    expected.getrandbits(32 * 10**6)
    done = sandbox.python(code, SCICONFIG_RANDOM_SEED=7)
    assert (json.loads(done.stdout), done.stderr) == ([[], expected.random()], "")


@pytest.mark.slow
@pytest.mark.backends("tensorflow")
def test_keras_2_is_seeded_when_it_is_imported_after_tensorflow(sandbox):
    code = """
    import json, random, sciconfig as sc, tensorflow, tf_keras
    def draw():
        return tf_keras.initializers.RandomNormal()([2]).numpy().tolist()
    random.random()
    first = draw()
    tf_keras.utils.set_random_seed(3)
    print(json.dumps([first, draw()]))
    """
    if not is_installed("tf_keras") and not os.environ.get("CI"):
        pytest.skip("tf_keras is not installed")
    first, expected = sandbox.json(code, SCICONFIG_RANDOM_SEED=3)
    assert first == expected


@pytest.mark.backends("pytorch", "paddle")
def test_nor_that_of_the_framework_when_no_backend_is_named(sandbox, backend):
    package, seed = ("torch", "manual_seed") if backend == "pytorch" else ("paddle", "seed")
    code = f"""
    import json, numpy as np, sciconfig as sc, native, {package}
    first = native.draws("{backend}")
    {package}.{seed}(0)
    assert first == native.draws("{backend}")
    {package}.{seed}(5)
    sc.backend.ones([1])
    found = [native.draws("{backend}"), np.random.rand()]
    {package}.{seed}(5)
    print(json.dumps([found, [native.draws("{backend}"), np.random.RandomState(0).rand()]]))
    """
    found, expected = sandbox.json(code, SCICONFIG_RANDOM_SEED=0)
    assert found == expected


@pytest.mark.parametrize("first", ["pass", "sc.autodiff", "sc.backend_name", "sc.default_float()"])
def test_neither_chdir_nor_the_first_name_read_matters(sandbox, first):
    sandbox.write("sciconfig.toml", 'default_float = "float64"\nautodiff = "forward"')
    other = sandbox.write(sandbox.home / "output/sciconfig.toml", 'default_float = "float16"')
    code = f"""
    import json, os, sciconfig as sc
    {first}
    os.chdir({str(other.parent)!r})
    print(json.dumps([sc.default_float(), sc.autodiff]))
    """
    assert sandbox.json(code, DDE_BACKEND="numpy") == ["float64", "forward"]


def test_the_present_folder_is_searched_next_and_a_file_is_read_once(fresh, monkeypatch):
    monkeypatch.setattr("sciconfig._util.import_state.folder", str(fresh.home))
    path = fresh.write("sciconfig.toml", 'default_float = "float64"\nautodiff = "forward"')
    assert sc.autodiff == "forward"
    path.write_text("broken [")
    os.environ["SCICONFIG_AUTODIFF"] = "reverse"
    assert (sc.autodiff, sc.default_float(), sc.autodiff) == ("reverse", "float64", "reverse")


def test_a_named_file_may_be_a_pipe(fresh):
    read, write = os.pipe()
    os.write(write, b'default_float = "float64"\n')
    os.close(write)
    os.environ["SCICONFIG_FILE"] = f"/dev/fd/{read}"
    assert (sc.backend_name, sc.default_float()) == ("numpy", "float64")
    os.close(read)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sciconfig.toml", "tf32 = false"),
        ("pyproject.toml", '[ Tool . "sciconfig" ]\ntf32 = false'.encode("utf-16")),
        ("pyproject.toml", "[tool]\nsciconfig = { tf32 = false }"),
        ("pyproject.toml", "[tool]\n  sciconfig.tf32 = false"),
        (None, "tf32 = false"),
    ],
)
def test_has_config_at_import_misses_no_file(fresh, name, content):
    assert not has_config.may_hold_settings()
    fresh.write(name or files.user_path(), content)
    assert has_config.may_hold_settings() and sc.tf32 is False


def test_only_a_seed_is_worth_reading_the_sources_at_import(fresh):
    os.environ.update(SCICONFIG_TF32="0", XDG_CONFIG_HOME=str(fresh.home / "elsewhere"))
    fresh.write("sciconfig.toml", 'default_float = "float64"')
    assert not has_config.may_hold_seed()
    fresh.write(files.user_path(), "[numpy]\nRANDOM_SEED = 1")
    assert has_config.may_hold_seed() and sc.random_seed == 1


def test_has_config_at_import_misses_no_variable(fresh, monkeypatch):
    from sciconfig._settings.backend_names import TENSORFLOW_VARIABLES
    from sciconfig._settings.table import SETTINGS

    rows = [row for row in SETTINGS.values() if row.name != "backend"]
    for name in [
        *TENSORFLOW_VARIABLES,
        *(n for r in rows for n in (r.variable, *r.other_variables)),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(name.lower(), "1")
            assert has_config.may_hold_settings(), name
