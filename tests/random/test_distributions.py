"""The draws follow SciPy's distributions, in the tails too. All backends give the same values."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import sciconfig as sc
from sciconfig import random

N = 200_000
#: The tests are seeded, so a draw that passes once passes always.
LEVEL = 1e-3
#: Bins that are narrow at both ends.
EDGES = np.array([0, 1e-4, 1e-3, 1e-2, *np.linspace(0.05, 0.95, 19), 0.99, 0.999, 0.9999, 1])


def assert_counts(counts, shares):
    shares = np.ravel(shares) / np.sum(shares)
    counts, possible = np.ravel(counts), shares > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], shares[possible] * counts.sum()).pvalue > LEVEL


def assert_follows(x, distribution):
    x = x.astype(float)
    assert_counts(np.histogram(x, distribution.ppf(EDGES))[0], np.diff(EDGES))
    assert stats.kstest(x[:20_000], distribution.cdf).pvalue > LEVEL


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats(dtype):
    a, b, c = random.split(random.key(0), 3)
    assert_follows(random.uniform(a, N, dtype, -2, 3), stats.uniform(-2, 5))
    assert_follows(random.normal(b, N, dtype), stats.norm)
    assert_follows(random.exponential(c, N, dtype), stats.expon)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "bounds", [(-2, 2), (0, np.inf), (2.9, 4), (3.1, 3.2), (6, np.inf), (-41, -40)], ids=str
)
def test_truncated_normal(bounds, dtype):
    x = random.truncated_normal(random.key(1), *bounds, N // 4, dtype)
    assert bounds[0] < x.min() and x.max() < bounds[1]
    assert_follows(x, stats.truncnorm(*bounds))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bounds", [(3.001, np.inf), (3.5, 3.75), (9, 11), (300, 1e5)], ids=str)
def test_quantiles_in_a_tail_are_accurate(bounds, dtype):
    key, (lower, upper) = random.key(2), np.array(bounds, dtype).tolist()
    found, fractions = (
        random.truncated_normal(key, lower, upper, 9, dtype),
        random.uniform(key, 9, dtype),
    )
    with mpmath.workdps(40):
        for x, f in zip(found.tolist(), fractions.tolist()):
            beyond = (1 - f) * mpmath.ncdf(-lower) + f * mpmath.ncdf(-upper)
            assert abs((mpmath.ncdf(-x) - beyond) / mpmath.npdf(x)) < 4 * np.finfo(dtype).eps * x


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_extreme_draws_are_finite_and_accurate(dtype):
    """No test could wait for the outermost pieces of the polynomial by chance."""
    from sciconfig.random._normal import erfinv

    x = (1 - 2.0 ** -np.arange(1, np.finfo(dtype).nmant + 2)).astype(dtype)
    as_rounded = special.erfcinv((1 - (x * x).astype(float)) / (1 + x.astype(float)))
    np.testing.assert_allclose(erfinv(x), as_rounded, 4 * np.finfo(dtype).eps)


def test_16_bit_draws_have_tails_and_small_probabilities():
    x = random.normal(random.key(3), N, "float16")
    assert x.dtype == np.float16 and np.abs(x).max() > 4
    assert_follows(x, stats.norm)
    assert random.bernoulli(random.key(4), np.float16(1e-4), N).sum() < 40


@pytest.mark.parametrize(
    ("dtype", "low", "span"),
    [
        ("int8", -128, 255),
        ("int32", -5, 12),
        ("int32", 0, 3 * 2**29),
        ("int32", -(2**31), 3 * 2**30),
        ("uint32", 2**30, 3 * 2**30),
        ("int64", 0, 3 * 2**61),
        ("uint64", 0, 3 * 2**62),
    ],
)
def test_randint_is_even_over_any_range(dtype, low, span):
    x = random.randint(random.key(5), N // 4, low, low + span, dtype)
    offsets = x.astype(object) - low
    assert x.dtype == dtype and offsets.min() >= 0 and offsets.max() < span
    for part in (offsets // (span // 3), offsets % 3):
        assert_counts(np.bincount(part.astype(int)), np.ones(3))


def test_choices():
    keys, weights = random.split(random.key(6), 5), np.array([0, 1, 30, 0, 4, 0.01, 9, 0])
    assert_counts(np.bincount(random.bernoulli(keys[0], 0.001, N)), [0.999, 0.001])
    assert_counts(np.bincount(random.rademacher(keys[1], N, "int32") + 1), [1, 0, 1])
    assert_counts(np.bincount(random.choice(keys[2], 8, N, p=weights * 1e37), minlength=8), weights)
    with np.errstate(divide="ignore"):
        drawn = random.categorical(keys[3], np.log(weights), shape=N)
    assert_counts(np.bincount(drawn, minlength=8), weights)
    assert_counts(np.bincount(random.categorical(keys[4], [-1e9, -1e9], shape=1000)), [1, 1])


def test_a_long_row_of_weights_does_not_drift():
    drawn = random.choice(random.key(7), 2**21, 20_000, p=np.full(2**21, 0.1, "float32"))
    wanted = 2**21 * (1 - random.uniform(random.key(7), 20_000).astype(float))
    assert np.abs(drawn + 0.5 - wanted).max() < 1


def test_orders():
    orders = random.permutation(random.key(8), np.tile(np.arange(3), (6000, 1)), 1, True)
    assert_counts(np.unique(orders, axis=0, return_counts=True)[1], np.ones(6))
    weights = np.array([1.0, 2, 5])
    logits = np.tile(np.log(weights), (6000, 1))
    first, second = random.categorical(random.key(9), logits, shape=(2, 6000), replace=False)
    shares = np.outer(weights / (8 - weights), weights) * (1 - np.eye(3))
    assert_counts(np.bincount(3 * first + second, minlength=9), shares)


def test_derived_keys_are_independent():
    key = random.key(10)
    a, b = random.split(key)
    keys = [
        key,
        a,
        b,
        *random.split(a),
        random.fold_in(b, 7),
        random.fold_in(b, 7 + 2**32),
        random.key(11),
    ]
    draws = [random.uniform(each, 20_000) for each in keys]
    for i, x in enumerate(draws):
        for y in [x[::-1], *draws[:i]]:
            table = np.histogram2d(x[:10_000], y[:10_000], 6)[0]
            assert stats.chisquare(table.ravel()).pvalue > LEVEL / 36
    firsts = sc.vmap(random.normal)(random.split(key, 2000))
    assert stats.kstest(firsts, stats.norm.cdf).pvalue > LEVEL
