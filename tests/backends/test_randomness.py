import copy
import os
import pickle
import random
import warnings

import native
import numpy as np
import pytest
from installed import require
from support import ROOT, TENSORFLOWS

import sciconfig as sc


def host_draws():
    return [random.random(), np.random.normal(), sc.rng().random(), sc.rng("points").random()]


def test_a_seed_repeats_every_generator(bkd, backend):
    def run(seed):
        sc.set_random_seed(seed)
        return host_draws() + native.draws(backend)

    with sc.override(random_seed=0):
        first = run(2**32 - 1)
        assert sc.random_seed == sc.jax_random_seed == 2**32 - 1
        assert run(np.uint32(2**32 - 1)) == first
        assert all(a != b for a, b in zip(run(1), first))
        assert all(a != b for a, b in zip(run(None), run(None)))
        assert sc.random_seed is None and type(sc.jax_random_seed) is int


def test_streams_are_the_same_numbers_on_every_backend(bkd):
    with sc.override(random_seed=0):
        stream = sc.rng("weights")
        assert isinstance(stream, np.random.Generator) and sc.rng("weights") is stream
        sc.rng("another").random(5)
        assert stream.integers(10**6, size=3).tolist() == [680804, 506296, 432691]
        sc.set_random_seed(0)
        assert stream.integers(10**6, size=3).tolist() == [680804, 506296, 432691]
        assert sc.rng("weights") is stream


@pytest.mark.parametrize("seed", [-1, 2**32, 1.5, 2.0, True, np.True_, "abc", [1], float("nan")])
def test_a_bad_seed_touches_no_generator(fresh, seed):
    before = sc.get_rng_state()
    with pytest.raises(sc.InvalidValueError, match=r"random_seed = .*0 to 2\*\*32 - 1"):
        sc.set_random_seed(seed)
    assert sc.get_rng_state() == before


def test_a_stream_is_named_by_text(fresh):
    with pytest.raises(sc.InvalidValueError, match="set_random_seed"):
        sc.rng(0)


def test_jax_key_is_refused_elsewhere(fresh):
    with pytest.raises(sc.UnsupportedError, match="needs the jax backend"):
        sc.jax_key()


@pytest.mark.backends("jax")
def test_another_framework_that_is_imported_is_seeded_and_saved_too(sandbox):
    require("pytorch")
    code = """
    import torch, sciconfig, native
    sciconfig.set_random_seed(5)
    seeded = native.draws("pytorch")
    torch.manual_seed(5)
    assert seeded == native.draws("pytorch")
    state, expected = sciconfig.get_rng_state(), native.draws("pytorch")
    sciconfig.set_rng_state(state)
    print(int(native.draws("pytorch") == expected))
    """
    assert sandbox.json(code, DDE_BACKEND="jax") == 1


def test_override_restores_generators_only_if_it_seeded(bkd, backend):
    def draws():
        return host_draws() + native.draws(backend)

    with sc.override(random_seed=1):
        expected = [draws(), draws(), draws()]
        sc.set_random_seed(1)
        stream, found = sc.rng(), [draws()]
        with sc.override(random_seed=2):
            draws()
        assert sc.rng() is stream
        with sc.override(autodiff="forward"):
            found.append(draws())
        assert [*found, draws()] == expected


@pytest.mark.backends("pytorch", "jax", *TENSORFLOWS)
def test_a_seed_turns_on_the_frameworks_deterministic_mode(bkd, backend):
    assert not native.is_deterministic(backend)
    with sc.override(random_seed=0, deterministic="auto"):
        assert native.is_deterministic(backend)
        assert sc.describe()["settings"]["deterministic"]["effective"] is True
        sc.set_random_seed(None)
        assert not native.is_deterministic(backend)
        sc.set_random_seed(1, deterministic=False)
        assert not native.is_deterministic(backend)
        sc.set_deterministic(True)
        assert native.is_deterministic(backend)
        sc.set_deterministic(False)
        assert not native.is_deterministic(backend)
    assert not native.is_deterministic(backend)


@pytest.mark.backends("pytorch")
def test_an_op_with_no_deterministic_form_warns_if_implied_and_raises_if_asked(bkd):
    def op():
        bkd.torch.zeros(3).put_(bkd.torch.tensor([0, 0]), bkd.torch.ones(2))

    with sc.override(random_seed=0), pytest.warns(UserWarning, match="deterministic"):
        op()
    with sc.override(deterministic=True), pytest.raises(RuntimeError, match="deterministic"):
        op()
    bkd.torch.use_deterministic_algorithms(True)
    try:
        with sc.override(random_seed=0), pytest.raises(RuntimeError, match="deterministic"):
            op()
    finally:
        bkd.torch.use_deterministic_algorithms(False)


@pytest.mark.backends("pytorch")
def test_determinism_reaches_the_compiler_and_gives_benchmarking_back(bkd, monkeypatch):
    monkeypatch.setattr(bkd.torch.backends.cudnn, "benchmark", True)
    with sc.override(deterministic=True):
        from torch._inductor import config

        assert config.deterministic and not bkd.torch.backends.cudnn.benchmark
        sc.set_deterministic(False)
        assert bkd.torch.backends.cudnn.benchmark and not config.deterministic


@pytest.mark.backends("pytorch")
def test_a_cublas_setting_that_comes_too_late_on_an_older_pytorch(bkd, monkeypatch):
    from sciconfig._backends.torch.controls import CONTROLS

    torch = bkd.torch
    monkeypatch.setattr(CONTROLS.settings["deterministic"], "_came_late", False)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1"))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", list)
    with pytest.raises(sc.TooLateError, match="CUBLAS_WORKSPACE_CONFIG only once"):
        sc.set_deterministic(True)
    with monkeypatch.context() as patch:
        patch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
        with sc.override(deterministic=True):
            assert native.is_deterministic("pytorch")
    with pytest.warns(sc.ConfigWarning, match="may not repeat"), sc.override(random_seed=0):  # noqa: PT031
        assert native.is_deterministic("pytorch")
        with pytest.raises(sc.TooLateError):
            sc.set_deterministic(True)


@pytest.mark.backends("jax")
def test_a_late_switch_on_a_gpu_warns_if_implied_and_raises_if_asked(bkd, monkeypatch):
    bkd.ones([1])
    monkeypatch.setattr(bkd.jax, "default_backend", lambda: "gpu")
    with pytest.raises(sc.TooLateError, match="deterministic = True.*GPU runtime"):
        sc.set_deterministic(True)
    with pytest.warns(sc.ConfigWarning, match="GPU runtime"), sc.override(random_seed=4):
        assert sc.jax_random_seed == 4 and not native.is_deterministic("jax")


@pytest.mark.backends("jax")
def test_the_users_xla_flags_are_kept_after_ours(bkd, monkeypatch, tmp_path):
    (tmp_path / "flags").write_text("--a=1\n--b=2\n")
    for theirs, kept in [("--a=1 word", "--a=1 word"), (str(tmp_path / "flags"), "--a=1 --b=2")]:
        monkeypatch.setenv("XLA_FLAGS", theirs)
        with sc.override(random_seed=0):
            assert os.environ["XLA_FLAGS"] == f"--xla_gpu_deterministic_ops=true {kept}"
        assert os.environ["XLA_FLAGS"] == theirs


@pytest.mark.backends(*TENSORFLOWS)
def test_deterministic_tensorflow_beside_a_gpu_warns_once(bkd, monkeypatch):
    from tensorflow.python.framework import config

    monkeypatch.setattr("sciconfig._hardware.masks.gpu_shows", lambda: True)
    monkeypatch.setattr("sciconfig._backends.tensorflow.controls._is_gpu_build", lambda: True)
    config.enable_op_determinism()  # As TF_DETERMINISTIC_OPS does, with no seed of ours.
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with sc.override(autodiff="forward"), sc.override(deterministic=True):
                pass
    finally:
        config.disable_op_determinism()
    assert ["sparse ops" in str(warning.message) for warning in caught] == [True]


RUN = """
import json, pickle, random, sys, warnings
import numpy as np
import native, sciconfig as sc

def step():
    weights = np.asarray(native.new_layer(sc.backend_name)[0]).tobytes().hex()
    host = [random.random(), np.random.normal(), sc.rng("points").normal()]
    return [weights, *host, *native.draws(sc.backend_name)]

sc.configure()
first = step()
if sys.argv[1] == "save":
    with open("state.pickle", "wb") as file:
        pickle.dump(sc.get_rng_state(), file)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    if sys.argv[1] == "resume":
        with open("state.pickle", "rb") as file:
            sc.set_rng_state(pickle.load(file))
print(json.dumps([first, step() + [sc.rng("new").random()], [str(w.message) for w in caught]]))
"""


@pytest.mark.slow_on(*TENSORFLOWS)
def test_fresh_processes_repeat_and_a_resumed_run_matches(sandbox, backend):
    def run(mode, seed):
        return sandbox.json(RUN, mode, DDE_BACKEND=backend, SCICONFIG_RANDOM_SEED=seed)

    unbroken = run("save", 1)
    assert run("plain", 1) == unbroken
    other, resumed, named = run("resume", 2)
    assert all(a != b for a, b in zip(other, unbroken[0]))
    assert resumed == unbroken[1]
    assert ["tf.function" in text or "session" in text for text in named] == [True] * (
        backend in TENSORFLOWS
    )


def test_an_unseeded_run_resumes_too_in_the_streams_that_it_holds(fresh):
    held = sc.rng("held")
    state = pickle.loads(pickle.dumps(sc.get_rng_state()))
    expected = [held.random(), *host_draws()]
    sc.set_rng_state(state)
    assert [held.random(), *host_draws()] == expected


def all_that_generators_do():
    from scipy.stats import qmc

    stream = sc.rng("held")
    return [
        [child.random() for child in stream.spawn(2)],
        stream.bit_generator.jumped().random_raw(),
        qmc.Sobol(1, seed=stream).random(1).tolist(),
        # Each of these keeps the other half of a draw for the next call.
        [stream.random(dtype="float32"), np.random.normal(), random.gauss(0, 1)],
    ]


def test_the_state_covers_all_that_a_generator_can_do(fresh):
    sc.set_random_seed(0)
    first = all_that_generators_do()
    state = pickle.loads(pickle.dumps(sc.get_rng_state()))
    with sc.override(random_seed=0):
        assert all_that_generators_do() == first
    expected = all_that_generators_do()
    for seed in (0, 1, None):
        sc.set_random_seed(seed)
        sc.set_rng_state(state)
        assert all_that_generators_do() == expected != first


def test_the_state_brings_back_the_kind_of_numpys_generator(fresh):
    before = sc.get_rng_state()
    np.random.set_bit_generator(np.random.Philox(1))
    state, expected = sc.get_rng_state(), np.random.rand()
    sc.set_rng_state(before)
    sc.set_rng_state(state)
    assert np.random.rand() == expected
    sc.set_rng_state(before)


def test_a_state_from_another_backend_is_named(fresh):
    state = {**sc.get_rng_state(), "backend": "pytorch", "frameworks": {"pytorch": {"cpu": b""}}}
    expected = host_draws()
    with pytest.warns(sc.ConfigWarning, match="saved on pytorch"):
        sc.set_rng_state(state)
    assert host_draws() == expected


def test_a_bad_state_changes_nothing(fresh):
    sc.rng().random()
    old = sc.get_rng_state()
    host_draws()
    now, damaged = sc.get_rng_state(), copy.deepcopy(old)
    damaged["streams"][0]["state"] = {"bit_generator": "other"}
    cases = [(damaged, "damaged"), ({**old, "format_version": 3}, "Upgrade"), (7, "not from")]
    for state, words in cases:
        with pytest.raises(sc.ConfigError, match=words):
            sc.set_rng_state(state)
        assert sc.get_rng_state() == now


@pytest.mark.filterwarnings("ignore:set_rng_state")
@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_sample_of_each_format_still_resumes(bkd, backend, version):
    path = ROOT / f"tests/samples/rng-state-{version}/{backend}.pickle"
    sample = pickle.loads(path.read_bytes())
    assert sample["state"]["format_version"] == version
    with sc.override(random_seed=99):
        sc.set_rng_state(sample["state"])
        assert host_draws() + native.draws(backend) == sample["next_draws"]
        if version > 1:
            assert sc.rng().spawn(1)[0].random() == sample["next_child"]
