"""The draws are those of ``jax.random``, by each way of making them, and stay so."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from random_support import exhaustive_in_graphs

import sciconfig as sc
from sciconfig import random, xp

SEED = 2026
WEIGHTS = [0.0, 1.0, 2.0, 0.0, 5.0, 0.5, 1.5]
#: For each case, the arguments after the key. Both libraries take them.
CASES = {
    "split": (2,),
    "fold_in": (2**32 - 5,),
    "uniform": ((3,), None, -0.3, 2.9),
    "normal": ((3,),),
    "exponential": ((3,),),
    "truncated_normal": (0.5, 2.0, (3,)),
    "randint": ((3,), -7, 1000),
    "bernoulli": (0.4, (8,)),
    "rademacher": ((8,), "int8"),
    "categorical": (WEIGHTS, -1, (8,)),
    "permutation": (8,),
    "choice": (7, (8,), True, WEIGHTS),
}
#: From JAX 0.10.2, with and without x64. Users rely on these from release to release.
PINNED = {
    "float32": {
        "split": [[-505205695, 119823817], [-1913776655, 1119404671]],
        "fold_in": [-1879007200, 1022940272],
        "uniform": [2.5847383, 2.2917402, 2.1822865],
        "normal": [1.2900349, 0.8775971, 0.7577996],
        "exponential": [2.3175025, 1.6603037, 1.4948356],
        "truncated_normal": [1.6361343, 1.4250392, 1.3604227],
        "randint": [873, 839, 693],
        "bernoulli": [False, False, False, False, True, False, False, True],
        "rademacher": [-1, -1, -1, -1, 1, -1, -1, 1],
        "categorical": [4, 4, 4, 4, 4, 4, 6, 4],
        "permutation": [7, 0, 1, 6, 4, 5, 2, 3],
        "choice": [1, 2, 2, 4, 4, 1, 2, 4],
    },
    "float64": {
        "split": [[-505205695, 119823817], [-1913776655, 1119404671]],
        "fold_in": [-1879007200, 1022940272],
        "uniform": [2.5235924251585433, 1.4741252789353068, 2.6030893491076585],
        "normal": [1.1869312637497003, 0.13682173815964405, 1.323800961297409],
        "exponential": [2.1402335568331354, 0.8083653450637301, 2.377474833992498],
        "truncated_normal": [1.5860273550777961, 1.036034788094213, 1.6520047035895233],
        "randint": [94, 813, 919],
        "bernoulli": [False, False, False, False, False, False, False, False],
        "rademacher": [-1, -1, -1, -1, -1, -1, -1, -1],
        "categorical": [4, 4, 6, 4, 4, 4, 4, 4],
        "permutation": [7, 0, 1, 6, 4, 5, 2, 3],
        "choice": [2, 4, 1, 4, 2, 2, 4, 1],
    },
}
ROUNDED = ("normal", "exponential", "truncated_normal")


def assert_same(name, found, wanted, ulps=4):
    assert found.shape == wanted.shape and found.dtype == wanted.dtype, name
    if name in ROUNDED:
        # In float64, XLA's log1p is itself off by up to 130 ulps.
        share = np.finfo(found.dtype).eps * (ulps if found.real.itemsize == 4 else 150)
        np.testing.assert_allclose(found, wanted, share, share * (name == "truncated_normal"))
    else:
        np.testing.assert_array_equal(found, wanted, name)


def check_pinned(real, draws):
    for name, x in draws.items():
        wanted = np.array(PINNED[real][name])
        dtype = {"b": "bool", "f": real, "i": real.replace("float", "int")}[wanted.dtype.kind]
        dtype = {"split": "int32", "fold_in": "int32", "rademacher": "int8"}.get(name, dtype)
        assert_same(name, sc.to_numpy(x), wanted.astype(dtype))


def draw_all(key):
    return {name: getattr(random, name)(key, *arguments) for name, arguments in CASES.items()}


def test_pinned_values_inside_jit(bkd):
    with sc.override(default_float="float32"):
        check_pinned("float32", sc.jit(draw_all)(random.key(SEED)))


@exhaustive_in_graphs
def test_pinned_values_inside_jit_in_float64(bkd, kind):
    with sc.override(default_float="float64"):
        check_pinned("float64", sc.jit(draw_all)(random.key(SEED)))


@pytest.mark.backends("numpy", "pytorch", "paddle", "tensorflow")
@pytest.mark.parametrize("real", PINNED)
def test_pinned_values_by_the_kernel_and_by_ops(bkd, real):
    for settings in ({"kernels": "auto"}, {"kernels": "off", "xla_jit": False}):
        with sc.override(default_float=real, **settings):
            check_pinned(real, draw_all(random.key(SEED)))


@pytest.mark.backends("numpy", "pytorch", "paddle")
@pytest.mark.parametrize("real", PINNED)
def test_the_kernel_and_the_ops_agree_over_many_blocks(bkd, monkeypatch, real):
    monkeypatch.setattr("sciconfig.random._generate._BLOCK", 40_000)
    shape, key, top = (70_001,), random.key(1), 2 ** (int(real[-2:]) - 1)
    cases = [
        ("split", shape),
        ("uniform", shape, None, -0.3, 2.9),
        ("uniform", (7, 3, 3001), None, [[-0.3], [0.1], [1e-9]], xp.asarray(2.9)),
        ("normal", shape),
        ("exponential", shape),
        ("truncated_normal", -xp.inf, 0.1, shape),
        ("randint", shape, -top, top // 2),
        ("randint", shape, 5, top // 4 * 3),
        ("randint", shape, -top, top),
    ]
    for name, *arguments in cases:
        found = []
        for kernels in ("auto", "off"):
            with sc.override(default_float=real, kernels=kernels):
                found.append(sc.to_numpy(getattr(random, name)(key, *arguments)))
        share = 4 * np.finfo(real).eps * (name in ROUNDED)
        assert np.array_equal(*found) or np.abs(found[0] / found[1] - 1).max() <= share, name


@pytest.mark.parametrize("real", ["float32", pytest.param("float64", marks=pytest.mark.exhaustive)])
def test_bounds_are_applied_with_one_rounding(bkd, real):
    """Among the bounds are ties, where rounding the float64 result again would be wrong."""
    rng, key, n = np.random.default_rng(0), random.key(5), 600
    with sc.override(default_float=real):
        fractions = sc.to_numpy(random.uniform(key, (n,)))
        low = (rng.normal(size=n) * 10.0 ** rng.uniform(-12, 12, n)).astype(real)
        high = low + (np.abs(low) * 10.0 ** rng.uniform(-5, 9, n)).astype(real)
        low[:200], high[:200] = np.copysign(1e-25, low[:200]), rng.choice([3, 5, 7, 11], 200)
        low[-1], high[-1] = -1e38, 2e38
        with sc.override(kernels="off"):
            found = sc.jit(lambda *xs: random.uniform(key, (n,), None, *xs))(low, high)
    for y, f, a, span in zip(sc.to_numpy(found), fractions, low, high - low):
        exact = Fraction(float(f)) * Fraction(float(span)) + Fraction(float(a))
        neighbours = [
            y,
            np.nextafter(y, y.dtype.type(-np.inf)),
            np.nextafter(y, y.dtype.type(np.inf)),
        ]
        own, *others = [abs(Fraction(float(x)) - exact) for x in neighbours]
        assert own <= min(others)


def test_seeds_of_every_form(bkd):
    wanted = {7: [0, 7], -1: [0, -1], 2**32 - 1: [0, -1], 2**40 + 3: [256, 3], -(2**40): [-256, 0]}
    with sc.override(default_float="float64"):
        for seed, words in wanted.items():
            for given in (seed, np.int64(seed), xp.asarray(seed)):
                assert sc.to_numpy(random.key(given)).tolist() == words
    keys = sc.vmap(random.key)(xp.arange(3))
    assert sc.to_numpy(keys).tolist() == [[0, 0], [0, 1], [0, 2]]


def sweep(shape, real):
    """Each function's name, and its arguments after the key."""
    last, bits = shape[-1:], real[-2:]
    row = np.linspace(-2, 0.5, *(last or [1]), dtype=real).reshape(last)
    logits = np.random.default_rng(0).normal(size=(*last, 5)).astype(real)
    table, weights = np.arange(42.0, dtype=real).reshape(6, 7), np.array(WEIGHTS, real)
    yield from ((name, shape) for name in ("uniform", "normal", "exponential"))
    yield from (("uniform", shape, real, *bounds) for bounds in ((-1, 1), (0.1, 7.3), (row, 0.7)))
    yield from (("truncated_normal", *bounds, shape) for bounds in ((-2, 2), (row, 1.5)))
    yield from (("bernoulli", p, shape) for p in (0.3, abs(row) / 2))
    yield from (("randint", shape, *rest) for rest in ((-3, 9), (0, 65536), (0, 2**30)))
    yield from (("randint", shape, 0, 128, dtype) for dtype in ("int8", "uint8", "int16"))
    yield "randint", shape, (row * 9).astype(f"int{bits}"), 11
    yield "normal", shape, f"complex{2 * int(bits)}"
    yield "rademacher", shape, real
    yield "split", shape
    yield from (("categorical", x, axis, shape) for x, axis in ((logits, -1), (logits.T, 0)))
    if 0 not in shape:  # There JAX drops the other axes of the table.
        yield from (("choice", table, shape, True, p, 1) for p in (None, weights))
    if shape == (3, 5):
        yield from (("permutation", n) for n in (0, 1, 2, 2000))
        yield from (("permutation", table, axis, own) for axis in (0, -1) for own in (False, True))
        yield from (("choice", 7, (2, 2), False, p) for p in (None, weights))
        yield "categorical", logits, -1, shape, False


@pytest.mark.exhaustive
@pytest.mark.parametrize("real", PINNED)
@pytest.mark.parametrize("shape", [(), (2, 0, 3), (3, 5), (7, 1, 1001)], ids=str)
def test_against_jax(bkd, sandbox, shape, real):
    """JAX runs in a process of its own, which leaves this one's backend as it is."""
    script = """
        import pickle
        import jax, numpy as np

        def draw(seed, name, *arguments):
            y = getattr(jax.random, name)(jax.random.key(seed), *arguments)
            return np.array(jax.random.key_data(y).astype("int32") if name == "split" else y)

        jax.config.update("jax_threefry_partitionable", True)
        found = [draw(*call) for call in pickle.load(open("calls", "rb"))]
        pickle.dump(found, open("found", "wb"))
    """

    calls = [(seed, *call) for call in sweep(shape, real) for seed in (0, 42, 2**31 + 9, 2**32 - 1)]
    sandbox.write("calls", pickle.dumps(calls))
    sandbox.python(script, JAX_ENABLE_X64=int(real == "float64"))
    with sc.override(default_float=real):
        for (seed, name, *arguments), wanted in zip(
            calls, pickle.loads((sandbox.cwd / "found").read_bytes())
        ):
            given = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
            found = sc.to_numpy(getattr(random, name)(random.key(seed), *given))
            if name == "categorical":  # Without replacement, JAX's are int32 even under float64.
                wanted = wanted.astype(f"int{real[-2:]}")
            assert_same(name, found, wanted, 16 if name == "truncated_normal" else 4)


@pytest.mark.backends("jax")
def test_many_keys_against_jax(bkd):
    import jax

    def draws(library, seed):
        key = library.split(library.key(seed), 3)[2]
        return library.normal(key, (7, 33)), library.uniform(key, (33,), "float32", -0.3, 2.9)

    seeds = np.random.default_rng(0).integers(2**32, size=200, dtype="uint32")
    with jax.threefry_partitionable(True):
        found, wanted = (
            jax.vmap(lambda seed, x=x: draws(x, seed))(seeds) for x in (random, jax.random)
        )
    for name, x, y in zip(("normal", "uniform"), found, wanted):
        assert_same(name, np.asarray(x), np.asarray(y))


@pytest.mark.backends("jax")
def test_keys_of_jax_and_its_flags(bkd):
    import jax

    wanted = sc.to_numpy(random.normal(random.key(SEED), (3,)))
    for key in (jax.random.key(SEED), jax.random.PRNGKey(SEED)):
        assert np.array_equal(random.normal(key, (3,)), wanted)
        assert np.array_equal(sc.jit(random.normal)(key, (3,)), wanted)
    with jax.threefry_partitionable(False), jax.default_prng_impl("rbg"):
        assert np.array_equal(random.normal(random.key(SEED), (3,)), wanted)
        with pytest.raises(sc.InvalidValueError, match="Threefry"):
            random.normal(jax.random.key(0))


@exhaustive_in_graphs
def test_16_bit_uniforms(bkd, kind, backend):
    wanted = {
        "float16": [1.119140625, 2.39453125, 0.431396484375, 2.2265625],
        "bfloat16": [1.40625, 1.46875, 1.546875, -0.275390625],
    }
    for dtype in ["float16"] if backend == "numpy" else wanted:
        found = random.uniform(random.key(SEED), (4,), dtype, -0.3, 2.9)
        assert sc.to_numpy(xp.astype(found, "float32")).tolist() == wanted[dtype]
