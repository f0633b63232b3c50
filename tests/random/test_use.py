"""Keys in transforms, named keys, and what is said of a mistake."""

import re
import sys
import tracemalloc

import numpy as np
import pytest
from random_support import GRAPHS, exhaustive_in_graphs
from scipy import stats

import sciconfig as sc
from sciconfig import random, xp


def values(tree):
    return sc.tree_map(lambda x: sc.to_numpy(x).tolist(), tree)


def step(key, _=None):
    key, subkey = random.split(key)
    return key, random.uniform(subkey, (3,), None, -0.3, 2.9)


def test_loops_branches_and_batches_draw_as_python_does(bkd):
    start = key = random.key(0)
    keys, wanted = [], []
    for _ in range(3):
        keys.append(key)
        key, x = step(key)
        wanted.append(values(x))

    def program(key, keys):
        chosen = sc.cond(key[1] > 0, lambda: xp.zeros(3), lambda: step(key)[1])
        return sc.scan(step, key, length=3)[1], sc.vmap(step)(keys)[1], chosen

    assert values(sc.jit(program)(start, xp.stack(keys))) == (wanted, wanted, wanted[0])


@pytest.mark.exhaustive
@pytest.mark.backends("tensorflow", "tensorflow.compat.v1")
@pytest.mark.parametrize("xla_jit", [True, False])
def test_with_and_without_xla(bkd, xla_jit):
    def program(key, low):
        key, xs = sc.scan(step, key, length=3)
        return xs, random.uniform(key, (999,), None, low, 2.9), random.permutation(key, 9)

    wanted = values(program(random.key(0), -0.3))
    with sc.override(xla_jit=xla_jit):
        assert values(sc.jit(program)(random.key(0), -0.3)) == wanted


@pytest.mark.exhaustive
@pytest.mark.backends("pytorch")
@pytest.mark.filterwarnings("error::sciconfig.ConfigWarning")
def test_under_torch_compile(bkd):
    with sc.override(torch_compile=True):
        compiled = sc.jit(step)
        for seed in (0, 1):
            assert values(compiled(random.key(seed))) == values(step(random.key(seed)))


@exhaustive_in_graphs
def test_traced_parameters(bkd, kind):
    def draws(key, n, x):
        return (
            random.fold_in(key, n),
            random.randint(key, (2,), -1, n),
            random.randint(key, (2,), [0, 2], n),
            random.bernoulli(key, x, (4,)),
            random.choice(key, xp.stack([x, x * 2]), (3,), p=xp.stack([x, 1 - x])),
            random.categorical(key, xp.stack([x, -x]), shape=(3,)),
            random.permutation(key, xp.stack([x, -x, x * 2])),
        )

    keys, counts, xs = random.split(random.key(1)), [5, 3 * 2**29], [0.25, 0.5]
    found = values(sc.jit(sc.vmap(draws))(keys, xp.asarray(counts), sc.as_real(xs)))
    for i in range(2):
        assert [each[i] for each in found] == [
            *values(draws(keys[i], counts[i], sc.as_real(xs[i])))
        ]


@exhaustive_in_graphs
def test_derivatives_by_the_bounds(bkd, kind):
    key = random.key(2)

    def total(bounds):
        return xp.sum(random.uniform(key, (3,), None, bounds[0], bounds[1]))

    def quantiles(bounds):
        return xp.sum(random.truncated_normal(key, bounds[0], bounds[1], (3,)))

    def reference(a, b):
        return stats.truncnorm.ppf(fractions, a, b).sum()

    def derivatives(bounds):
        return sc.grad(quantiles)(bounds), sc.grad(lambda x: sc.grad(quantiles)(x)[0])(bounds)[0]

    with sc.override(default_float="float64"):
        fractions, h = sc.to_numpy(random.uniform(key, (3,))), 1e-4
        found = values(sc.grad(total)(sc.as_real([-0.3, 2.9])))
        assert found == pytest.approx([3 - fractions.sum(), fractions.sum()], rel=1e-14)
        for a, b in ((-1.0, 0.5), (7.0, 7.5), (0.0, np.inf)):
            first, second = values(derivatives(sc.as_real([a, b])))
            left, middle, right = (reference(a + d, b) for d in (-h, 0, h))
            by_upper = (reference(a, b + h) - reference(a, b - h)) / (2 * h)
            assert first == pytest.approx([(right - left) / (2 * h), by_upper], rel=1e-5)
            assert second == pytest.approx((left - 2 * middle + right) / h**2, rel=1e-3)


@exhaustive_in_graphs
def test_points_that_are_drawn_inside_a_derivative(bkd, kind):
    def loss(w, key):
        points = random.uniform(key, (3,), None, -0.3, 2.9)[:, None]
        return xp.sum(sc.partials(lambda x, w: xp.sin(w * x), (0,))(points, w)[0])

    x = sc.to_numpy(random.uniform(random.key(3), (3,), None, -0.3, 2.9))
    found = sc.jit(sc.grad(loss))(1.0, random.key(3))
    assert values(found) == pytest.approx((np.cos(x) - x * np.sin(x)).sum(), rel=1e-5)


@exhaustive_in_graphs
def test_a_key_is_saved_like_any_tensor(bkd, kind, tmp_path):
    key = random.split(random.key(4))[1]
    sc.save(tmp_path / "run.npz", {"key": key})
    assert values(step(sc.load(tmp_path / "run.npz")["key"])) == values(step(key))
    assert values(step(sc.to_numpy(key).view("uint32"))) == values(step(key))


def test_named_keys_follow_the_seed(bkd):
    with sc.override(random_seed=0):
        assert values(random.key()) == values(random.key("default")) == [528177408, -509343548]
        keys = [random.key(), random.key("other"), random.key(per_rank=True)]
        with pytest.raises(sc.ConfigError, match="later seed"):
            sc.jit(lambda: random.normal(random.key("noise")))()
    with sc.override(random_seed=1):
        keys.append(random.key())
    assert len({tuple(values(key)) for key in keys}) == 4


def test_a_named_key_returns_with_the_saved_state(fresh):
    state, first = sc.get_rng_state(), values(random.key("points"))
    sc.set_random_seed(None)
    sc.set_random_seed(3)
    assert values(random.key("points")) != first
    sc.set_rng_state(state)
    assert values(random.key("points")) == first


MISTAKES = {
    "normal(0)": "takes a key first, and got 0",
    "normal((3,))": "takes a key first",
    "normal(xp.zeros(2))": "got float32 of shape",
    "normal(random.split(key))": "vmap",
    "split(key, -1)": "lengths from 0 up",
    "split(key, 2.0)": "not an int",
    "key(1.5)": "not one integer",
    "key(2**64)": "at most 64 bits",
    "key(1, per_rank=True)": "needs a name",
    "fold_in(key, xp.arange(2))": "not one integer",
    "normal(key, (2, 2.5))": "not an int",
    "normal(key, (2**16, 2**15))": "fewer than 2",
    "normal(key, 2, 'int32')": "cannot draw int32",
    "uniform(key, 2, -1, 1)": "not a numeric type",
    "uniform(key, minval=2)": "minval = 2 and maxval = 1.0",
    "uniform(key, maxval=xp.nan)": "minval <= maxval",
    "uniform(key, minval=-3e38, maxval=3e38)": "finite in float32",
    "uniform(key, 2, minval=xp.asarray([0.0, 2.0]))": "minval <= maxval",
    "uniform(key, 2, minval=[0, 0, 0])": "does not broadcast",
    "uniform(key, minval='0')": "real numbers",
    "truncated_normal(key, 1, 1)": "lower < upper",
    "truncated_normal(key, [0, 2], 1)": "lower < upper",
    "truncated_normal(key, xp.ones(()), 0)": "lower < upper",
    "randint(key, (), 3, 3)": "minval < maxval",
    "randint(key, (), 0, 257, 'uint8')": "maxval <= 256",
    "randint(key, (), 0, xp.asarray(257), 'uint8')": "maxval <= 256",
    "randint(key, (), 0, 2.5)": "pass integers",
    "randint(key, (), 0, 5, 'float32')": "cannot draw float32",
    "bernoulli(key, 1.5)": "from 0 to 1",
    "bernoulli(key, xp.asarray([-0.1]))": "from 0 to 1",
    "rademacher(key, (), 'uint8')": "cannot draw uint8",
    "categorical(key, [0, xp.nan])": "none that is NaN",
    "categorical(key, [-xp.inf])": "1 or more finite",
    "categorical(key, [0.0, 0.0], shape=3, replace=False)": "3 or more finite",
    "categorical(key, xp.zeros((2, 3)), shape=3)": "ends with",
    "permutation(key, -1)": "from 0 below",
    "permutation(key, 3, axis=1)": "out of range",
    "choice(key, 0)": "1 of 0 entries",
    "choice(key, 3, 4, replace=False)": "4 of 3 entries",
    "choice(key, 3, p=[1, 1])": "a row of 3",
    "choice(key, 2, p=[2, -1])": "weights from 0 up",
    "choice(key, 2, 2, False, [1, 0])": "2 or more are positive",
}


@pytest.mark.parametrize("call", MISTAKES)
def test_a_mistake_is_named(call):
    with pytest.raises(sc.InvalidValueError, match=MISTAKES[call]):
        eval(f"random.{call}", {"random": random, "xp": xp, "key": random.key(0)})


@exhaustive_in_graphs
def test_bad_traced_parameters_mark_the_result(bkd, kind):
    def draws(key, x, n):
        floats = random.uniform(key, (), None, x), random.truncated_normal(key, x, 0.0)
        return floats, (random.randint(key, (), 0, n), random.choice(key, 1, p=-x[None]))

    floats, integers = values(sc.jit(draws)(random.key(0), 2.0, xp.asarray(0)))
    assert np.isnan(floats).all() and integers == (-(2**31),) * 2


@pytest.mark.backends("pytorch")
def test_draws_stay_on_the_device_of_the_key(bkd):
    """PyTorch's meta device holds no values, so reading one back would raise."""
    key = random.key(0).to("meta")
    draws = [
        random.fold_in(key, 3),
        random.normal(key, 0),
        random.uniform(key, (4, 2), None, [0, -0.3], 2.9),
        random.truncated_normal(key, 4, 5),
        random.randint(key, 3, 0, 10**6),
        random.choice(key, [1.0, 2.0], 2, p=[1, 3]),
        random.permutation(key, 5),
    ]
    assert {x.device.type for x in draws} == {"meta"}


@pytest.mark.parametrize(("kernels", "times"), [("auto", 1.1), ("off", 4)])
def test_memory_is_a_few_times_the_result(monkeypatch, kernels, times):
    monkeypatch.setattr("sciconfig.random._generate._BLOCK", 2**16)
    with sc.override(kernels=kernels):
        random.normal(key := random.key(0))
        tracemalloc.start()
        size, peak = random.normal(key, 2**19).nbytes, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < times * size


def test_a_draw_on_the_host_inside_jit_is_shown_the_way(bkd, backend):
    with pytest.raises(sc.ConfigError, match=r"random\.split\(key\)"):
        sc.jit(lambda: sc.rng().normal())()
    if backend in GRAPHS:
        noisy = sc.jit(lambda x: x + np.random.normal())
        with pytest.warns(sc.ConfigWarning, match=r"random\.split\(key\)"):
            noisy(1.0), noisy(1.0)


def test_check_reports_a_key_that_is_used_twice(sandbox):
    script = """\
        import sciconfig as sc
        from sciconfig import random, xp
        keys = list(random.split(random.key(0), 9))
        random.normal(keys[0])
        random.uniform(keys[0] + 0)  # again
        for _ in range(2): random.normal(random.key("noise"))  # again
        sc.scan(lambda c, _: (c + random.normal(keys[1]), None), 0.0, length=2)  # again
        noisy = sc.jit(sc.grad(lambda w, key: w * random.normal(key)))  # again
        noisy(1.0, keys[2]), noisy(1.0, keys[2])
        sc.vmap(lambda x: x + random.normal(keys[3]))(xp.ones(2))
        sc.jacfwd(lambda x: x * random.normal(keys[4]))(xp.ones(2))
        random.choice(keys[5], 5, 2), random.normal(keys[6], 2, "complex64")
        for i in range(2): random.normal(random.fold_in(keys[7], i))
        def step(key, _):
            key, subkey = random.split(key)
            return key, random.normal(subkey)
        sc.scan(step, keys[8], length=3)
    """
    path = sandbox.write("script.py", script)
    done = sandbox.run(sys.executable, "-m", "sciconfig", "check", "script.py", check=False)
    found = re.findall(r"^script.py:(\d+): (.*)", done.stderr, re.M)
    wanted = [i for i, line in enumerate(path.read_text().splitlines(), 1) if "# again" in line]
    assert [int(line) for line, _ in found] == wanted, done.stderr
    assert "already used for a draw at script.py:4" in found[0][1] and done.returncode == 1


def test_importing_loads_no_numpy(sandbox):
    sandbox.python("import sys; from sciconfig import random; assert 'numpy' not in sys.modules")


@exhaustive_in_graphs
def test_a_checkpointed_step_draws_the_same_again(bkd, kind):
    def total(w, key, checkpoint):
        def grow(x, key):
            return xp.sin(w * x + random.uniform(key, (3,))), None

        return xp.sum(sc.scan(grow, xp.ones(3), random.split(key, 3), checkpoint=checkpoint)[0])

    kept, again = (sc.jit(sc.grad(total))(0.7, random.key(0), flag) for flag in (False, True))
    assert values(again) == pytest.approx(values(kept), rel=1e-5)
