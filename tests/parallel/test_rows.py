"""``shard`` and ``sample`` need no engine, so one process can play each rank in turn."""

import dataclasses

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import sciconfig as sc
from sciconfig import parallel
from sciconfig._hardware import launcher

examples = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def on_ranks(fresh, monkeypatch):
    """Calls a function as each of some ranks would, from the same random state."""
    sc.configure(default_float="float64", random_seed=0)
    start = sc.get_rng_state()

    def run(size, function, ranks=None):
        results = []
        for rank in range(size) if ranks is None else ranks:
            sc.set_rng_state(start)
            with monkeypatch.context() as patch:
                patch.setattr(launcher, "_launch", launcher.Launch("srun", rank, size, rank, size))
                results.append(function())
        return results

    return run


def normal(generator, count):
    """It takes a varying number of bits for each row, and fills one column after the other."""
    return np.stack([generator.normal(size=count), generator.gamma(0.5, size=count)], axis=1)


@examples
@given(n=st.integers(0, 50), size=st.integers(1, 9))
def test_shares_are_even_contiguous_and_complete(on_ranks, n, size):
    shares = on_ranks(size, lambda: parallel.shard(list(range(n))))
    assert [row for share in shares for row in share] == list(range(n))
    lengths = list(map(len, shares))
    assert lengths == sorted(lengths, reverse=True) and lengths[0] - lengths[-1] <= 1


def test_a_tuple_is_split_member_by_member(on_ranks):
    ((x, labels),) = on_ranks(2, lambda: parallel.shard((np.eye(3), {"y": [7, 8, 9]})), [1])
    assert (x.tolist(), labels) == ([[0, 0, 1]], {"y": [9]})


def test_a_dataclass_is_split_field_by_field_and_a_mask_is_kept(on_ranks):
    batch = dataclasses.make_dataclass("Batch", ["x", "y"])(np.eye(2), np.ma.masked_all(2))
    (own,) = on_ranks(2, lambda: parallel.shard(batch), [1])
    assert (own.x.tolist(), own.y.tolist()) == ([[0, 1]], [None])


@examples
@given(n=st.integers(0, 20) | st.integers(0, 20000), size=st.integers(2, 7))
def test_strong_scaling_gives_the_rows_of_one_process(on_ranks, n, size):
    def two_calls():
        return [parallel.sample(n, normal) for _ in range(2)]

    (wanted,) = on_ranks(1, two_calls)
    with sc.override(parallel_scaling="strong"):
        shares = on_ranks(size, two_calls)
    for call in range(2):
        assert_array_equal(np.concatenate([share[call] for share in shares]), wanted[call])
    assert len(np.unique(wanted)) == 4 * n


@pytest.mark.parametrize(("n", "size", "ratio"), [(10**5, 3, 1.08), (10**9, 1024, 1.26)])
def test_a_rank_draws_little_more_than_its_share(on_ranks, n, size, ratio):
    counts = []

    def draw(generator, count):
        counts.append(count)
        return generator.random(count)

    sc.set_parallel_scaling("strong")
    (rows,) = on_ranks(size, lambda: parallel.sample(n, draw), [1])
    assert abs(len(rows) - n / size) < 1
    assert sum(counts) <= ratio * n / size


def test_weak_scaling_gives_each_rank_rows_of_its_own(on_ranks):
    rows = np.array(on_ranks(3, lambda: parallel.sample(600, normal)))
    assert rows.shape == (3, 600, 2) and len(np.unique(rows)) == rows.size


def test_sequences_follow_the_seed_and_the_saved_state_and_nothing_else(fresh):
    sc.set_random_seed(1)
    first = parallel.sample(3, normal)
    state, second = sc.get_rng_state(), parallel.sample(3, normal)
    sc.set_random_seed(2)
    assert not np.isin(parallel.sample(3, normal), first).any()
    sc.set_rng_state(state)
    sc.rng("points").uniform()
    assert not np.isin(parallel.sample(3, normal, name="boundary"), [first, second]).any()
    assert_array_equal(parallel.sample(3, normal), second)


def test_rows_may_be_a_tree_and_floats_take_the_default(fresh):
    def draw(generator, count):
        return {"x": generator.uniform(size=(count, 2)), "face": generator.integers(4, size=count)}

    for n in (0, 700):
        rows = parallel.sample(n, draw)
        assert (rows["x"].shape, rows["x"].dtype) == ((n, 2), np.float32)
        assert (rows["face"].shape, rows["face"].dtype) == ((n,), np.int64)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: parallel.shard(5), "got 5, which has no known number of rows"),
        (lambda: parallel.shard(np.array(5)), "no known number of rows"),
        (lambda: parallel.shard("abc"), "got 'abc'"),
        (lambda: parallel.sample(-1, normal), "n = -1"),
        (lambda: parallel.sample(1e3, normal), "n = 1000.0"),
        (lambda: parallel.sample(10**30, normal), r"more than 2\*\*31 rows"),
        (lambda: parallel.sample(3, lambda g, n: np.ma.masked_all(n)), "masked array"),
        (lambda: parallel.mean([np.ma.masked_less([1.0, -1.0], 0)]), "masked array"),
        (lambda: parallel.gather([0.0, 1.0]), "could be rows or a tree"),
        (lambda: parallel.gather({"x": [[0, 1], [2, 3]]}), "np.asarray"),
        (lambda: parallel.gather(parallel.shard(list(np.eye(3)))), "could be rows or a tree"),
        (lambda: parallel.sample(True, normal), "n = True"),
        (lambda: parallel.sample(3, np.zeros(3)), "Pass a function"),
        (lambda: parallel.sample(3, normal, name=0), "name = 0"),
        (lambda: parallel.sample(3, lambda g, n: np.zeros(4)), r"3 rows.*shape \[4\]"),
        (lambda: parallel.sample(3, lambda g, n: None), "None"),
        (lambda: sc.jit(lambda: parallel.sample(3, normal))(), "inside jit"),
        (lambda: parallel.mean(1.0, weight=-1), "weight = -1"),
        (lambda: parallel.mean(1.0, weight=float("nan")), "weight = nan"),
        (lambda: parallel.mean(1.0, weight=np.ones(2)), "count of points"),
        (lambda: parallel.mean(1.0, weight="3"), "weight = '3'"),
        (lambda: parallel.sum({"name": "text"}), r"parallel.sum\(\) cannot carry 'text'"),
        (lambda: parallel.sum(2**70), "cannot carry"),
        (lambda: parallel.broadcast(1.0, root=1), "root = 1 .* 0 to 0"),
        (lambda: parallel.broadcast(1.0, root=-1), "root = -1"),
    ],
)
def test_bad_input(fresh, call, words):
    with pytest.raises(sc.ConfigError, match=words):
        call()
