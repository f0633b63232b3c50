"""save and load."""

import collections
import contextlib
import dataclasses
import enum
import errno
import functools
import itertools
import json
import os
import pickle
import re
import warnings
import zipfile
from unittest import mock

import launchers
import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig._api import checkpoints
from sciconfig._api.isolation import isolated

SAMPLE = ROOT / "tests" / "samples" / "checkpoint-1.npz"
Moments = collections.namedtuple("Moments", "first second")
PLAIN = {
    "numbers": [None, True, -(2**100), 0.1, -0.0, float("inf"), 1 - 2j],
    "text": ("é\0\ud800", b"\0\xff", ""),
    (1, "key"): {3: [], None: (), "kind": {}},
}


@dataclasses.dataclass
class Model:
    w: object
    name: str = "model"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def test_plain_values_come_back_as_they_were(path):
    sc.save(path, PLAIN)
    assert repr(sc.load(path)) == repr(PLAIN)


@pytest.mark.parametrize(
    "dtype", "bool uint8 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()
)
def test_tensors_keep_their_bits_and_dtype(bkd, backend, path, dtype, monkeypatch):
    if (backend, dtype) == ("numpy", "bfloat16"):
        pytest.skip("NumPy has no bfloat16")
    monkeypatch.setattr(checkpoints, "_PIECE", 4)
    values = np.random.default_rng(0).uniform(0, 9, (2, 3, 5))
    values = values * (1 + 1j / 3) if "complex" in dtype else values
    with sc.override(default_float="float64"):
        whole = bkd.as_tensor(values, dtype)
        tree = [whole, whole[0, 0, 0], bkd.as_tensor(np.zeros((0, 2)), dtype)]
        sc.save(path, tree)
        for found, saved in zip(sc.load(path), tree):
            assert bkd.is_tensor(found) or backend == "tensorflow.compat.v1"
            assert bkd.as_tensor(found).dtype == saved.dtype
            np.testing.assert_array_equal(bkd.to_numpy(found), bkd.to_numpy(saved), strict=True)
        with np.load(path, allow_pickle=False) as file:
            np.testing.assert_array_equal(file["0"], bkd.to_numpy(whole))


def test_arrays_stay_arrays(bkd, path):
    tree = [np.arange(6.0).reshape(2, 3).T, np.array([1], ">i8"), np.array(["ab"]), np.str_("c")]
    sc.save(path, tree)
    for found, saved in zip(sc.load(path), tree):
        assert type(found) is type(saved) and found.tolist() == saved.tolist()


def test_keys_that_read_alike_keep_their_own_arrays(path):
    keys = ["a/b", "a_b", "a b", 1, "1", "", "..", "x", "x.npy", checkpoints.MANIFEST]
    sc.save(path, {key: np.array(i) for i, key in enumerate(keys)})
    assert sc.load(path) == {key: i for i, key in enumerate(keys)}
    with np.load(path, allow_pickle=False) as file:
        assert [file[name] for name in file.files[:-1]] == list(range(len(keys)))


def test_like_gives_types_back(bkd, path):
    def state(value, history):
        return {"model": Model(bkd.as_real([value])), "moments": Moments(value, 2), "log": history}

    sc.save(path, state(1.0, [3, 4]))
    bare, typed = sc.load(path), sc.load(path, like=state(0.0, []))
    assert (list(bare["model"]), bare["moments"]) == (["w", "name"], (1.0, 2))
    assert (typed["model"].name, typed["moments"].first, typed["log"]) == ("model", 1.0, [3, 4])
    assert bkd.to_numpy(typed["model"].w).tolist() == [1]


@pytest.mark.parametrize(
    ("like", "words"),
    [
        ({"v": np.ones(2)}, r"like is a dict with the keys \['v'\], where .* keys \['w'\]"),
        ({"w": np.ones(3)}, r"like\['w'\] is of shape \[3\], where the file has shape \[2\]"),
        ({"w": [1, 2]}, r"like\['w'\] is a list of length 2, where the file has a leaf"),
        (Model(np.ones(2)), "like is a Model with .w, .name"),
    ],
)
def test_an_unlike_tree_is_refused(path, like, words):
    sc.save(path, {"w": np.ones(2)})
    with pytest.raises(sc.InvalidValueError, match=f"run.npz.*{words}"):
        sc.load(path, like)


@pytest.mark.parametrize(
    ("saved", "like"),
    [
        (np.ones(2), 0.0),
        (np.ones(2), "text"),
        (np.ones(2), np.ones(2, int)),
        (np.array(["a", "b"]), np.ones(2)),
        (np.ones(2), len),
        (1.5, np.ones(2)),
        (None, np.ones(2)),
        ("text", 0),
        (b"text", "text"),
        (3, False),
        (3, [1]),
        ({"a": 1}, [1]),
        ({"step": "ten"}, {"step": 0}),
        ([1, "b"], [1, 2]),
    ],
)
def test_another_kind_of_leaf_is_refused(path, saved, like):
    sc.save(path, {"x": saved, "w": np.ones(1)})
    with pytest.raises(sc.InvalidValueError, match=r"does not match: like\['x'\]"):
        sc.load(path, {"x": like, "w": np.ones(1)})


def test_like_takes_any_number_for_a_number_and_any_width(bkd, path):
    sc.save(path, [0.5, bkd.as_real(2.0), np.float32(3), bkd.ones([1]), "text"])
    found = sc.load(path, [0, 0.0, 0.0, bkd.as_tensor([0.0], "float16"), None])
    assert [float(bkd.to_numpy(x).sum()) for x in found[1:4]] == [2, 3, 1]
    assert (found[0], found[4]) == (0.5, "text")


@dataclasses.dataclass(frozen=True)
class Equation:
    w: object
    nu: object = dataclasses.field(default=None, metadata={"static": True})


@pytest.mark.parametrize(
    ("saved", "given"),
    [
        (0.01, 1.0),
        (None, "text"),
        ((1, "a"), ()),
        (np.float32(2), 1.0),
        (Model(1, "a"), Model(2, "b")),
        (Equation(1, 2), Equation(3, 4)),
    ],
)
def test_a_static_field_comes_back(bkd, path, saved, given):
    sc.save(path, [Equation(bkd.ones([1]), saved)])
    like = Equation(bkd.zeros([1]), given)
    (found,) = sc.load(path, [like])
    assert repr(found.nu) == repr(saved) and like.nu is given
    assert bkd.to_numpy(found.w).tolist() == [1]


def test_a_static_field_without_like(path):
    sc.save(path, Equation(1, 0.01))
    assert sc.load(path) == sc.load(path, {"w": 0, "nu": 0.0}) == {"w": 1, "nu": 0.01}


Mode = enum.Enum("Mode", "FAST EXACT")


class Settings:
    def __init__(self, value):
        self.value, self.owner = value, self

    def method(self):
        pass


def scaling(factor):
    return lambda x: factor * x


@pytest.mark.parametrize(
    "make",
    [
        lambda i: (np.sin, np.cos)[i],
        lambda i: (lambda x: 2 * x, lambda x: 3 * x)[i],
        lambda i: (np.float32, np.float64)[i],
        lambda i: np.dtype(("f4", "f8")[i]),
        lambda i: Mode(i + 1),
        lambda i: frozenset({"a", i}),
        lambda i: functools.partial(round, ndigits=i),
        lambda i: Settings(np.arange(5000) * (np.arange(5000) != 2500 * i)),
        lambda i: Settings(i).method,
        scaling,
    ],
)
def test_a_static_field_that_no_file_can_hold_must_be_equal(path, make):
    sc.save(path, {"pde": Equation(1, make(0))})
    like = Equation(0, make(0))
    found = sc.load(path, {"pde": like})["pde"]
    assert found.w == 1 and found.nu is like.nu and sc.load(path) == {"pde": {"w": 1}}
    with pytest.raises(sc.InvalidValueError, match=r"like\['pde'\]\.nu is .* differs"):
        sc.load(path, {"pde": Equation(0, make(1))})


def test_a_file_without_static_fields_opens_and_says_so(path):
    tree = {"kind": "object", "keys": ["w"], "items": [1]}
    text = json.dumps({"format_version": 1, "tree": tree}).encode()
    np.savez(path, **{checkpoints.MANIFEST: text})
    with pytest.warns(sc.ConfigWarning, match="nu come from like"):
        assert sc.load(path, Equation(0, 2.0)) == Equation(1, 2.0)


@pytest.mark.backends("jax")
def test_the_static_parts_of_what_jax_has_registered(bkd, path):
    @functools.partial(bkd.jax.tree_util.register_dataclass, data_fields=["w"], meta_fields=["nu"])
    @dataclasses.dataclass
    class Declared:
        w: object
        nu: float

    class Custom(Settings):
        pass

    bkd.jax.tree_util.register_pytree_node(Custom, lambda x: ([], x.value), lambda x, _: Custom(x))
    sc.save(path, [Declared(1, 0.01), Custom(0.01)])
    assert sc.load(path, [Declared(0, 1.0), Custom(0.01)])[0] == Declared(1, 0.01)
    with pytest.raises(sc.InvalidValueError, match=r"like\[1\].* is 1.0, .* saved 0.01"):
        sc.load(path, [None, Custom(1.0)])


FLAX = """
import os, sys
import flax.linen as nn, optax
from flax import nnx
from flax.training.train_state import TrainState
import sciconfig as sc
from support import refusal

def state(rate):
    params = {"w": sc.backend.ones([1])}
    train = TrainState.create(apply_fn=nn.Dense(2).apply, params=params, tx=optax.adam(rate))
    layer = nnx.Linear(1, 2, rngs=nnx.Rngs(0))
    return [train, nnx.state(layer), layer if len(sc.tree_leaves(layer)) > 1 else None]

if not os.path.exists("run.npz"):
    sc.save("run.npz", state(0.1))
assert type(sc.load("run.npz", state(0.1))[0]) is TrainState
assert "like[0].tx is" in refusal(sc.load, "run.npz", state(0.2))
"""


@pytest.mark.slow
@pytest.mark.backends("jax")
def test_flax_state_opens_in_another_process(sandbox):
    for hash_seed in (1, 2):
        sandbox.python(FLAX, DDE_BACKEND="jax", PYTHONHASHSEED=hash_seed)


@pytest.mark.backends("jax")
def test_optax_state(bkd, path):
    import optax

    state = optax.adam(0.1).init({"w": bkd.ones(2)})
    sc.save(path, sc.tree_map(lambda x: x + 1, state))
    found = sc.load(path, like=state)
    assert int(found[0].count) == 1 and found[0].mu["w"].tolist() == [1, 1]


def test_random_state_goes_on(bkd, path):
    def draws():
        return sc.rng("a").normal(), np.random.rand()

    with isolated(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "set_rng_state")
        sc.set_random_seed(3)
        like = {"rng": sc.get_rng_state(), "w": bkd.ones(1)}
        draws()
        sc.save(path, {**like, "rng": sc.get_rng_state()})
        wanted = draws()
        sc.set_rng_state(sc.load(path, like)["rng"])
        assert draws() == wanted


def test_the_sample_of_format_1_opens(bkd):
    """It was saved on PyTorch."""
    with isolated(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "set_rng_state")
        sc.set_default_float("float64")
        tree = sc.load(SAMPLE)
        sc.set_rng_state(tree["rng"])
        assert sc.rng("points").uniform() == tree["next"]
        found = {name: bkd.to_numpy(x).tolist() for name, x in tree["tensors"].items()}
    assert found == {"float64": [[0.1, 0.2]], "bfloat16": [1.5], "complex64": [2j], "int64": 7}
    assert repr(tree["plain"]) == repr(PLAIN)
    assert (tree["model"]["w"].tolist(), tree["moments"]) == ([0, 1], (1.0, np.float32(2)))


@pytest.mark.backends("jax")
def test_float64_is_not_narrowed_in_silence(bkd):
    """It stays a tensor where JAX can keep it, and else an array."""
    can_keep = hasattr(bkd.lib.config, "jax_explicit_x64_dtypes")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x = sc.load(SAMPLE)["tensors"]["float64"]
    assert x.tolist() == [[0.1, 0.2]]
    assert isinstance(x, np.ndarray) == bool(caught) != can_keep


@pytest.mark.parametrize(
    "leaf",
    [len, {1}, np.array([None]), np.ma.masked_equal([1, 2], 1), {len: 1}],
    ids=["function", "set", "objects", "masked", "key"],
)
def test_a_refused_tree_leaves_the_old_file(path, leaf):
    sc.save(path, 1)
    with pytest.raises(sc.InvalidValueError, match=r"tree\['x'\]\[1\]"):
        sc.save(path, {"x": [np.ones(2), leaf]})
    assert (sc.load(path), os.listdir(path.parent)) == (1, ["run.npz"])


def test_it_is_refused_inside_jit(bkd, path):
    with pytest.raises(sc.ConfigError, match="inside jit"):
        sc.jit(lambda x: sc.save(path, x))(1.0)


def test_swapped_arguments(path):
    with pytest.raises(sc.InvalidValueError, match="name comes first"):
        sc.save({"w": 1}, path)


def test_a_damaged_file_is_named(path):
    sc.save(path, np.arange(100.0))
    whole = path.read_bytes()
    flipped = whole.replace(np.float64(99).tobytes(), np.float64(98).tobytes())
    for content in (*(whole[:end] for end in range(0, len(whole), 97)), flipped, b"text"):
        path.write_bytes(content)
        with pytest.raises(sc.InvalidValueError, match=f"{re.escape(str(path))} is not a whole"):
            sc.load(path)


def test_a_flipped_bit_gives_the_same_tree_or_an_error(path):
    """The array is longer than zipfile reads ahead, which would check the CRC by chance."""
    values = np.arange(1000.0, 2000.0)
    sc.save(path, {"w": values, "step": 3})
    whole = path.read_bytes()
    data = whole.index(values.tobytes())
    headers = [*range(data + 8), *range(data + values.nbytes - 8, len(whole))]
    bits = range(8) if os.environ.get("TEST_EXHAUSTIVE") else (0, 4)
    with path.open("r+b", buffering=0) as file:
        for place, bit in itertools.product(headers, bits):
            os.pwrite(file.fileno(), bytes([whole[place] ^ 1 << bit]), place)
            with contextlib.suppress(sc.InvalidValueError):
                found = sc.load(path)
                assert found["step"] == 3
                np.testing.assert_array_equal(found["w"], values, strict=True)
            os.pwrite(file.fileno(), whole[place : place + 1], place)


@pytest.mark.parametrize(
    ("where", "error"),
    [
        ("numpy.lib.format.read_array", MemoryError()),
        ("numpy.lib.format.read_array", OSError(errno.EIO, "Input/output error")),
        ("sciconfig._transforms.active.operands", RuntimeError("CUDA out of memory")),
    ],
)
def test_the_machines_fault_is_not_blamed_on_the_file(path, monkeypatch, where, error):
    sc.save(path, np.ones(2))
    monkeypatch.setattr(where, mock.Mock(side_effect=error))
    with pytest.raises(type(error)) as caught:
        sc.load(path)
    assert caught.value is error


def test_a_foreign_or_newer_file_is_named(path):
    np.savez(path, w=np.ones(2))
    with pytest.raises(sc.InvalidValueError, match="run.npz is an archive, but not a checkpoint"):
        sc.load(path)
    np.savez(path, **{checkpoints.MANIFEST: json.dumps({"format_version": 2}).encode()})
    with pytest.raises(sc.UnsupportedError, match="run.npz .* format 2.*Upgrade"):
        sc.load(path)


def test_loading_runs_no_code(path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(path.parent / "ran"),)

    node = {"kind": "array", "entry": "x", "dtype": "object", "shape": [1]}
    text = json.dumps({"format_version": 1, "tree": node}).encode()
    np.savez(path, x=np.array([Trap()]), **{checkpoints.MANIFEST: text})
    for content in (path.read_bytes(), pickle.dumps(Trap())):
        path.write_bytes(content)
        with pytest.raises(sc.InvalidValueError, match="run.npz"):
            sc.load(path)
    assert os.listdir(path.parent) == ["run.npz"]


MEMORY = """
import json, re, sys
import sciconfig as sc
from sciconfig import backend as bkd

def extra(call):
    def read(key):
        return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")
    before = read("VmRSS")
    call()
    return (read("VmHWM") - before) / (2 * 4 * 2**25)

tree = sc.jit(lambda x: [x * bkd.ones((2, 2**24)), x + bkd.ones(2**25)])(1.0)
sc.save("warm.npz", bkd.ones(2**22))
print(json.dumps([extra(lambda: sc.save("m.npz", tree)), extra(lambda: sc.load("m.npz"))]))
"""


def _check_memory(sandbox, backend):
    saving, loading = sandbox.json(MEMORY, DDE_BACKEND=backend)
    assert saving < 0.5 and loading < 2
    assert zipfile.is_zipfile(sandbox.cwd / "m.npz")
    os.remove(sandbox.cwd / "m.npz")


def test_memory_stays_under_twice_the_tree(sandbox):
    _check_memory(sandbox, "numpy")


@pytest.mark.exhaustive
def test_memory_on_each_backend(sandbox, backend):
    _check_memory(sandbox, backend)


@pytest.mark.not_quick
def test_all_ranks_may_save_at_once(sandbox):
    script = sandbox.write(
        "ranks.py",
        """
        import numpy as np
        import sciconfig as sc

        for step in range(20):
            sc.save("out/run.npz", np.full(50_000, step))
            assert (sc.load("out/run.npz") == step).all()
            sc.parallel.barrier()
        sc.save(f"out/{sc.rank}.npz", sc.rank)
        """,
    )
    launchers.run(sandbox, "openmpi", 3, script, DDE_BACKEND="numpy")
    assert sorted(os.listdir(sandbox.cwd / "out")) == ["0.npz", "1.npz", "2.npz", "run.npz"]
    assert [sc.load(sandbox.cwd / f"out/{rank}.npz") for rank in range(3)] == [0, 1, 2]


def reading_a_global(rate):
    return eval("lambda x: [RATE * each for each in x]", {"RATE": rate})


def drawn(count):
    generator = np.random.default_rng(0)
    generator.random(count)
    return generator


@pytest.mark.parametrize(
    "make",
    [
        lambda i: scaling(np.full(2, i)),
        lambda i: scaling(sc.xp.asarray(i / 2)),
        lambda i: scaling(Settings([{"rate": i}])),
        lambda i: scaling(np.ma.array([1, 2], mask=[0, i])),
        lambda i: (lambda x: x + 2, lambda x: x * 2)[i],
        lambda i: type("Scale", (), {"rate": i})(),
        lambda i: (sc.xp.sin, sc.xp.cos)[i],
        lambda i: sc.jit(scaling(i)),
        lambda i: (sc.grad, sc.jacobian)[i](scaling(1)),
        reading_a_global,
        drawn,
    ],
)
def test_no_difference_in_a_static_field_is_missed(bkd, path, make):
    test_a_static_field_that_no_file_can_hold_must_be_equal(path, make)


@pytest.mark.backends("jax")
def test_optimisers_that_differ_in_a_schedule(bkd, path):
    import optax

    for make in (
        lambda i: optax.adam(optax.warmup_cosine_decay_schedule(0, 0.1 + i, 10, 100)),
        lambda i: optax.adamw(optax.piecewise_constant_schedule(0.1, {10: 0.5 + i})),
        lambda i: optax.sgd(sc.xp.asarray(0.1 + i)),
        lambda i: optax.inject_hyperparams(optax.adam)(0.1 + i),
        lambda i: bkd.jax.jit(scaling(i)),
        lambda i: (bkd.jax.nn.relu, bkd.jax.numpy.tanh)[i],
    ):
        test_a_static_field_that_no_file_can_hold_must_be_equal(path, make)


def test_a_static_field_that_cannot_be_compared_is_not_saved(path):
    with pytest.raises(sc.InvalidValueError, match=r"tree\[0\]\.nu is .* nor compared .*generator"):
        sc.save(path, [Equation(1, scaling(x for x in ()))])
    assert not os.path.exists(path)
