"""The one write path: precedence, refusals, override and the live attributes."""

import logging
import os
import threading
import warnings

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._api.keywords import Settings
from sciconfig._backends.numpy.controls import CONTROLS
from sciconfig._settings.table import SETTINGS


def shown(name):
    setting = sc.describe()["settings"][name]
    return setting["value"], setting["source"]


@pytest.mark.parametrize(
    ("call", "value", "words"),
    [
        (sc.set_default_float, "flaot64", "default_float = 'flaot64'.*mean 'float64'.*Choices"),
        (sc.set_default_float, np.int32, "default_float.*int32.*Choices: float16"),
        (sc.set_default_float, None, "default_float = None.*Choices"),
        (sc.set_default_autodiff, "backward", "autodiff = 'backward'.*Choices: reverse, forward"),
        (sc.set_parallel_scaling, "medium", "parallel_scaling = 'medium'.*Choices: weak, strong"),
        (sc.set_deterministic, "maybe", "deterministic = 'maybe'.*Choices"),
        (sc.enable_xla_jit, 2, "xla_jit = 2.*Choices"),
        (sc.set_num_threads, -1, "intra_op_threads = -1.*Choices"),
        (sc.set_num_threads, 1.5, "intra_op_threads = 1.5.*Choices"),
        (sc.set_num_threads, True, "intra_op_threads = True.*Choices"),
    ],
)
def test_a_refusal_names_the_setting_the_value_and_the_choices(fresh, call, value, words):
    before = sc.describe()
    with pytest.raises(sc.InvalidValueError, match=words):
        call(value)
    assert sc.describe() == before


def test_the_error_classes():
    assert issubclass(sc.ConfigError, ValueError)
    assert issubclass(sc.TooLateError, RuntimeError)
    assert issubclass(sc.BackendUnavailableError, ImportError)


def test_a_misspelt_keyword_gets_a_suggestion(fresh):
    with pytest.raises(sc.InvalidValueError, match=r"'random_sed'.*mean 'random_seed'"):
        sc.configure(random_sed=1)
    with pytest.raises(sc.InvalidValueError, match=r"'seed'.*mean 'random_seed'"):
        sc.configure(seed=0)


@pytest.mark.parametrize("name", ["random_sed", "seed"])
def test_a_misspelt_attribute_gets_a_suggestion(fresh, name):
    with pytest.raises(AttributeError, match="mean 'random_seed'"):
        getattr(sc, name)
    with pytest.warns(sc.ConfigWarning, match=f"sciconfig.{name} is not a.*mean 'random_seed'"):
        setattr(sc, name, 3)
    delattr(sc, name)


def test_each_setting_is_a_typed_keyword_and_an_attribute(fresh):
    assert list(Settings.__annotations__) == list(SETTINGS)
    sc.configure(intra_op_threads=1, tf32=False, deterministic=True)
    shown = sc.describe()["settings"]
    for name in SETTINGS.keys() - {"backend", "kernels", "default_float", "xla_jit"}:
        assert getattr(sc, name) == getattr(sc.config, name) == shown[name]["value"]
        assert name in sc.config.__annotations__ and name in dir(sc)


def test_configure_is_all_or_nothing(fresh):
    sc.configure()
    before, variables, state = sc.describe(), dict(os.environ), sc.get_rng_state()
    with pytest.raises(sc.UnsupportedError, match="xla_jit"):
        sc.configure(default_float="float64", random_seed=1, intra_op_threads=1, xla_jit=True)
    assert (sc.describe(), dict(os.environ), sc.get_rng_state()) == (before, variables, state)


def test_a_failure_inside_the_framework_undoes_the_rest(fresh, monkeypatch):
    sc.configure()
    before, variables = sc.describe(), dict(os.environ)
    monkeypatch.setattr(
        CONTROLS.settings["deterministic"], "apply", lambda v, t: v is True or 1 / 0
    )
    with pytest.raises(sc.UnsupportedError, match=r"deterministic.*ZeroDivisionError"):
        sc.configure(intra_op_threads=1, default_float="float64", deterministic=True)
    assert (sc.describe(), dict(os.environ)) == (before, variables)


def test_precedence_and_sources(fresh):
    user = fresh.write(
        fresh.home / ".config/sciconfig/config.toml", "random_seed = 1\ntf32 = false"
    )
    project = fresh.write("sciconfig.toml", "random_seed = 2\nkernel_cache_size = 2")
    os.environ.update(SCICONFIG_RANDOM_SEED="3", SCICONFIG_KERNELS="")
    sc.set_defaults(random_seed=0, tf32=True, kernel_cache_size=9, autodiff="forward")
    assert shown("autodiff") == ("forward", "default")
    assert shown("tf32") == (False, str(user))
    assert shown("kernel_cache_size") == (2, str(project))
    assert shown("kernels") == ("auto", "default")
    assert shown("random_seed") == (3, "SCICONFIG_RANDOM_SEED")
    sc.ArgumentParser().parse_args(["--random-seed", "4"])
    assert shown("random_seed") == (4, "--random-seed")
    with pytest.warns(sc.ConfigWarning):
        sc.set_random_seed(5)
    assert shown("random_seed") == (5, "code")
    assert np.random.random() == np.random.RandomState(5).random_sample()


def test_set_defaults_reads_no_file_and_applies_after_the_load(fresh):
    path = fresh.write("sciconfig.toml", "broken [")
    sc.set_defaults(autodiff="forward")
    path.unlink()
    assert sc.default_float() == "float32"
    sc.set_defaults(default_float="float64")
    assert sc.backend.as_real([1.0]).dtype == np.float64


def test_a_default_seed_never_restarts_the_users(fresh):
    os.environ["SCICONFIG_RANDOM_SEED"] = "7"
    stream = sc.rng()
    sc.set_defaults(random_seed=0)
    assert sc.rng() is stream and sc.random_seed == 7


def test_code_that_beats_the_users_variable_warns_once(fresh):
    os.environ.update(SCICONFIG_RANDOM_SEED="7", SCICONFIG_AUTODIFF="forward")
    fresh.write("sciconfig.toml", 'default_float = "float64"')
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sc.configure(random_seed=7, autodiff="Forward", default_float="float32")
        sc.set_random_seed(0)
        sc.set_random_seed(1)
    (warning,) = caught
    assert "overrides 7 from SCICONFIG_RANDOM_SEED" in str(warning.message)
    assert warning.filename == __file__


def test_other_names_for_variables(fresh):
    os.environ.update(ENABLE_DI_HPC="True", sciconfig_autodiff="forward")
    assert shown("kernels") == ("on", "ENABLE_DI_HPC")
    assert shown("autodiff") == ("forward", "sciconfig_autodiff")


def test_a_bad_variable_is_named(fresh):
    os.environ["SCICONFIG_DEFAULT_FLOAT"] = "flaot64"
    with pytest.raises(sc.InvalidValueError, match=r"\(from SCICONFIG_DEFAULT_FLOAT\)"):
        sc.configure()


def test_a_misspelt_variable_warns_with_a_suggestion(fresh):
    os.environ["SCICONFIG_RANDOM_SED"] = "1"
    with pytest.warns(sc.ConfigWarning, match="RANDOM_SED.*mean 'SCICONFIG_RANDOM_SEED'"):
        assert sc.random_seed is None


def test_describe_shows_a_variable_changed_after_it_was_read(fresh):
    sc.configure()
    assert sc.describe()["changed_variables"] == {}
    os.environ["SCICONFIG_DEFAULT_FLOAT"] = "float64"
    report = sc.describe()
    assert report["changed_variables"] == {
        "SCICONFIG_DEFAULT_FLOAT": {"read": None, "now": "float64"}
    }
    assert report["settings"]["default_float"]["effective"] == "float32"


def test_override_restores_values_and_sources(fresh):
    path = fresh.write("sciconfig.toml", 'default_float = "float16"')
    with sc.override(default_float="float64", autodiff="forward"):
        with pytest.raises(KeyError), sc.override(default_float="float32"):
            assert sc.backend.zeros([1]).dtype == np.float32
            raise KeyError
        assert sc.backend.zeros([1]).dtype == np.float64
        assert shown("default_float") == ("float64", "code")
    assert sc.backend.zeros([1]).dtype == np.float16
    assert shown("default_float") == ("float16", str(path))
    assert shown("autodiff") == ("reverse", "default")


def test_override_decorates_a_function_that_is_called_again(fresh):
    @sc.override(autodiff="forward")
    def depth(n):
        return [sc.autodiff, *(depth(n - 1) if n else []), sc.autodiff]

    with pytest.raises(sc.UnsupportedError, match="block inside it"):
        sc.override(autodiff="forward")(lambda: (yield))
    assert depth(1) + depth(0) == ["forward"] * 6
    assert sc.autodiff == "reverse"


@pytest.mark.parametrize(
    "settings",
    [{"devices": "cpu"}, {"backend": "numpy"}, {"intra_op_threads": 1}, {"gpu_memory": 0.5}],
)
def test_override_refuses_a_deadline(fresh, settings):
    with pytest.raises(sc.UnsupportedError, match="deadline"), sc.override(**settings):
        pass


def test_another_thread_cannot_write_during_an_override(fresh):
    seen = []

    def write():
        try:
            sc.set_default_autodiff("forward")
        except sc.ConfigError as error:
            seen.append(str(error))
        seen.append(sc.default_float())

    def in_thread():
        thread = threading.Thread(target=write)
        thread.start()
        thread.join()

    with sc.override(default_float="float64"):
        in_thread()
    assert "override open" in seen[0] and seen[1] == "float64" and sc.autodiff == "reverse"
    in_thread()
    assert sc.autodiff == "forward"


def test_assignment_goes_through_the_setter(fresh):
    sc.random_seed = 3
    assert np.random.random() == np.random.RandomState(3).random_sample()
    sc.set_random_seed(4)
    assert sc.random_seed == sc.config.random_seed == 4
    sc.config.autodiff = "FORWARD"
    sc.default_float = np.float64
    assert (sc.autodiff, sc.default_float()) == ("forward", "float64")
    with pytest.raises(sc.InvalidValueError):
        sc.parallel_scaling = "medium"
    with pytest.raises(AttributeError, match="launcher"):
        sc.rank = 1


def test_each_change_is_logged(fresh, caplog, capsys):
    sc.configure()
    with caplog.at_level(logging.INFO, "sciconfig"):
        sc.set_parallel_scaling("strong")
        sc.set_parallel_scaling("strong")
    (message,) = caplog.messages
    assert message.startswith("parallel_scaling = 'strong' (from set_parallel_scaling() at")
    assert capsys.readouterr().out == ""


def test_side_effects_are_refused_inside_jit(bkd):
    stream = sc.rng("held")
    effects = [
        lambda: sc.set_default_autodiff("forward"),
        lambda: sc.set_random_seed(0),
        lambda: sc.override(tf32=False).__enter__(),
        lambda: sc.rng().normal(),
        lambda: stream.integers(3),
        sc.jax_key,
    ]
    for effect in effects:
        with pytest.raises(sc.ConfigError, match="inside jit"):
            sc.jit(lambda x, effect=effect: (effect(), x)[1])(bkd.as_real([1.0]))
    assert sc.autodiff == "reverse"
    assert 0 <= stream.random() < 1


def test_xla_by_backend(bkd, backend):
    if backend == "jax":
        sc.enable_xla_jit()
        with pytest.raises(sc.UnsupportedError, match="xla_jit = False.*always uses XLA"):
            sc.disable_xla_jit()
        assert sc.xla_jit is True
    elif backend == "tensorflow":
        with sc.override(xla_jit=True):
            assert sc.xla_jit is True
            sc.disable_xla_jit()
            assert sc.xla_jit is None
        assert sc.xla_jit is bkd.is_gpu_available()
    elif not bkd.is_gpu_available():
        with pytest.raises(sc.UnsupportedError, match="xla_jit = True.*Choices: false"):
            sc.enable_xla_jit()
        with sc.override(xla_jit=False):
            assert sc.xla_jit is False
