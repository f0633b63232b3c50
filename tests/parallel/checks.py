"""What must hold on every rank, for any backend, engine and rank count.

It is one script, since starting the ranks costs more than all of its checks.
"""

import collections
import dataclasses
import os
import runpy
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal, assert_raises

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import parallel

Pair = collections.namedtuple("Pair", "left right")
Layer = dataclasses.make_dataclass("Layer", ["weights", "bias"])


@contextmanager
def raises(kind, *words):
    with assert_raises(kind) as caught:
        yield
    assert all(word in str(caught.exception) for word in words), caught.exception


def values(x, dtype=None):
    """A result as an array, after a check that it is of the kind that was promised."""
    is_graph = sc.backend_name == "tensorflow.compat.v1"
    assert isinstance(x, np.ndarray) if is_graph else bkd.is_tensor(x), type(x)
    if dtype is not None:
        assert (x.dtype.name if is_graph else bkd.reverse_data_type_dict[x.dtype]) == dtype, x.dtype
    return bkd.to_numpy(x)


def of_rank(rank):
    return np.arange(6.0).reshape(2, 3) + 10 * rank + 1e-11


def check_mean_and_sum(rank, ranks):
    tree = {
        "pair": Pair(bkd.as_real(of_rank(rank)), [bkd.as_tensor(of_rank(rank).T, "float32")]),
        "array": of_rank(rank)[:, ::2],
        "number": float(rank),
        "count": bkd.as_tensor([2**24 + 1 + rank], "int32"),
        "flag": bkd.as_tensor([True, rank == 0]),
        "empty": np.zeros((0, 2)),
        "nothing": None,
    }
    if rank % 2:
        tree = dict(reversed(tree.items()))
    stacked, weights = np.array([of_rank(r) for r in ranks]), [r + 1 for r in ranks]
    for _ in range(2):
        mean, total = parallel.mean(tree, weight=rank + 1), parallel.sum(tree)
        for found, wanted in ((mean, np.average(stacked, 0, weights)), (total, stacked.sum(0))):
            assert list(found) == list(tree) and found["nothing"] is None
            assert_allclose(values(found["pair"].left, "float64"), wanted, rtol=1e-14)
            assert_allclose(values(found["pair"].right[0], "float32"), wanted.T, rtol=1e-6)
            assert_allclose(values(found["array"]), wanted[:, ::2], rtol=1e-14)
            assert values(found["empty"]).shape == (0, 2)
    assert_allclose(values(mean["number"], "float64"), np.average(ranks, weights=weights))
    assert_allclose(values(mean["flag"], "float64"), [1, 1 / sum(weights)])
    assert_array_equal(values(total["count"], "int32"), [sum(2**24 + 1 + r for r in ranks)])
    assert_array_equal(values(total["flag"], "int64"), [len(ranks), 1])
    assert_array_equal(bkd.to_numpy(tree["pair"].left), of_rank(rank))


def check_dicts_are_matched_by_key(rank, ranks):
    keys = [("layer", 0), ("layer", 1), 0.1, 0.2, np.int64(1), np.int64(2)]
    items = [(key, float(i)) for i, key in enumerate(keys)]
    found = parallel.mean(dict(items[:: -1 if rank % 2 else 1]))
    assert_allclose([values(found[key]) for key in keys], range(len(keys)))


def check_dataclasses_and_keys_with_no_text(rank, ranks):
    found = parallel.sum({object(): Layer(np.ones(2), np.ones(())), object(): 2.0})
    layer, number = found.values()
    assert_array_equal(values(layer.weights), [len(ranks)] * 2)
    assert (values(layer.bias), values(number)) == (len(ranks), 2 * len(ranks))


def check_integers_are_right_or_refused(rank, ranks):
    large = np.array([3_000_000_000])
    with sc.override(default_float="float32"):
        for call in (parallel.sum, parallel.broadcast, parallel.gather) * 3:
            if bkd.jax and not hasattr(bkd.jax.config, "jax_explicit_x64_dtypes"):
                with raises(sc.ConfigError, "does not fit int32", "float64"):
                    call(large)
            else:
                assert values(call(large))[0] in (3_000_000_000, 3_000_000_000 * len(ranks))
    if len(ranks) > 1:
        with raises(sc.InvalidValueError, "does not fit int32", "int64"):
            parallel.sum(np.array(2**31 - 1, np.int32))


def check_a_loop_keeps_each_result(rank, ranks):
    found = [parallel.mean([np.full(2, i + rank, float), np.ones(())]) for i in range(4)]
    for i, (first, second) in enumerate(found):
        assert_allclose(values(first, "float64"), [i + np.mean(ranks)] * 2)
        assert values(second).shape == ()


def check_sixteen_bit_floats(rank, ranks):
    for name in ("float16", "bfloat16") if bkd.bfloat16 else ("float16",):
        x = bkd.as_tensor(np.array([rank + 1.0]), name)
        assert values(parallel.sum(x), name) == sum(ranks) + len(ranks)
        assert values(parallel.broadcast(x), name) == 1
        assert_array_equal(values(parallel.gather(x), name), np.add(ranks, 1))
    assert values(parallel.mean(bkd.as_tensor(np.array([60000.0]), "float16"))) == 60000


def check_complex_numbers(rank, ranks):
    x = np.array([1 + rank * 1j])
    assert_allclose(bkd.to_numpy(parallel.mean(x)), [1 + np.mean(ranks) * 1j])
    assert_array_equal(bkd.to_numpy(parallel.gather(x)), 1 + np.multiply(ranks, 1j))


def check_a_weightless_rank_adds_nothing(rank, ranks):
    x = bkd.as_real([np.nan if rank else 3.0])
    assert values(parallel.mean(x, weight=bkd.as_real(0.0 if rank else 7.0))) == 3
    with raises(sc.InvalidValueError, "every rank"):
        parallel.mean(x, weight=0)


def check_broadcast(rank, ranks):
    root = ranks[-1]
    tree = [bkd.Variable(of_rank(rank)), np.array([2**60 + rank]), np.array(rank == root)]
    weights, large, flag = parallel.broadcast(tree, root=root)
    assert_array_equal(values(weights, "float64"), of_rank(root))
    assert values(large, "int64") == 2**60 + root
    assert values(flag, "bool")


def check_shard_and_gather(rank, ranks):
    for n in (1001, 1, 0):
        rows = np.arange(2.0 * n).reshape(n, 2)
        own = parallel.shard({"x": bkd.as_real(rows), "i": np.arange(n), "y": -rows[:, 0]})
        assert n // len(ranks) <= len(own["i"]) <= -(-n // len(ranks))
        joined = parallel.gather(own)
        assert_array_equal(values(joined["x"], "float64"), rows)
        assert_array_equal(values(joined["y"]), -rows[:, 0])
        assert_array_equal(values(joined["i"], "int64"), np.arange(n))
    assert_array_equal(values(parallel.gather(bkd.as_real(rank))), ranks)


def check_sample(rank, ranks):
    def draw(generator, count):
        return generator.uniform(size=(count, 2))

    state = sc.get_rng_state()
    weak = values(parallel.gather(parallel.sample(700, draw)), "float64")
    assert len(np.unique(weak)) == weak.size == 1400 * len(ranks)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sc.ConfigWarning)  # About TensorFlow's own generators.
        sc.set_rng_state(state)
    with sc.override(parallel_scaling="strong"):
        assert_array_equal(values(parallel.gather(parallel.sample(700, draw))), weak[:700])
        assert values(parallel.sample(1, draw)).shape == (int(rank == 0), 2)


def check_unseeded_streams(rank, ranks):
    def distinct(generator):
        return len(set(values(parallel.gather(generator.uniform(size=1)))))

    if rank == ranks[-1]:
        sc.rng("on one rank").uniform()
    assert distinct(sc.rng("shared")) == 1
    assert distinct(sc.rng("shared", per_rank=True)) == distinct(np.random) == len(ranks)
    for per_rank, count in ((False, 1), (True, len(ranks))):
        keys = values(parallel.gather(sc.random.key("shared", per_rank)[None]))
        assert len(np.unique(keys, axis=0)) == count
    assert sc.random_seed is None
    if bkd.torch or bkd.tf:  # The others are always deterministic on a CPU.
        assert not sc.describe()["settings"]["deterministic"]["effective"]


def check_transforms_refuse(rank, ranks):
    x = bkd.as_real([1.0])
    for call in (parallel.mean, parallel.sum, parallel.broadcast, parallel.gather):
        with raises(sc.ConfigError, f"parallel.{call.__name__}()", "jit"):
            sc.jit(call)(x)
    with raises(sc.ConfigError, "parallel.barrier()", "jit"):
        sc.jit(lambda x: parallel.barrier())(x)
    with raises(sc.ConfigError, "parallel.mean()"):
        sc.grad(lambda x: bkd.reduce_sum(parallel.mean(x)))(x)
    native_jit = bkd.jax.jit if bkd.jax else bkd.tf and bkd.tf.function(autograph=False)
    if native_jit:
        with raises(sc.ConfigError, "jit"):
            native_jit(lambda x: parallel.mean(x))(x)


def check_a_loop_adds_nothing_to_the_graph(rank, ranks):
    if sc.backend_name == "tensorflow.compat.v1":
        before = bkd.tf.get_default_graph().version
        rows = parallel.sample(5, lambda generator, count: generator.uniform(size=count))
        for call in (parallel.mean, parallel.sum, parallel.broadcast, parallel.gather):
            call([rows, 1.0])
        assert bkd.tf.get_default_graph().version == before


def check_a_mismatch_raises_on_every_rank(rank, ranks):
    if len(ranks) > 1:
        with raises(sc.InvalidValueError, "tree['w']", "rank 0 has float64 with shape [1]"):
            parallel.mean({"w": np.zeros(1 + rank)})
        with raises(sc.InvalidValueError, "out of step", "parallel.barrier()", "parallel.sum()"):
            parallel.sum(1.0) if rank else parallel.barrier()
        with raises(sc.InvalidValueError, "root=0", "root=1"):
            parallel.broadcast(1.0, root=rank)


def check_ranks_that_come_to_disagree_are_told(rank, ranks):
    def draw(generator, count):
        return generator.uniform(size=count)

    if len(ranks) == 1:
        return
    for name, value in (("random_seed", rank), ("parallel_scaling", ["weak", "strong"][rank % 2])):
        with sc.override(**{name: value}), raises(sc.InvalidValueError, f"disagree on {name}"):
            parallel.barrier()
    parallel.sample(10 + rank, draw)
    with sc.override(parallel_scaling="strong"):
        if rank == 0:
            parallel.sample(5, draw, name="for a plot")
        parallel.barrier()
        parallel.sample(10 + rank, draw)
        parallel.sample(10, draw, name="boundary")
        with raises(sc.InvalidValueError, "name='points'", "n = 10", "n = 11"):
            parallel.mean(1.0)


def check_the_engine(rank, ranks):
    engine = os.environ.get("TEST_ENGINE")
    assert parallel.engine == sc.describe()["parallel"]["engine"] == engine
    assert parallel.local_rank == rank
    assert (sc.hvd is not None) == (engine == "horovod")
    if sc.hvd:
        assert (sc.hvd.rank(), sc.hvd.size()) == (rank, len(ranks))
        assert not sc.xla_jit
    if sc.hvd and sc.backend_name == "tensorflow.compat.v1":
        with raises(sc.UnsupportedError, "Horovod"):
            sc.enable_xla_jit()
    if engine in (None, "torch") or "HOROVOD_RANK" in os.environ:
        assert sc.comm is None
    else:
        assert sc.comm.allgather(rank) == ranks


def run_all():
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    with sc.override(default_float="float64"):
        for check in checks:
            check(sc.rank, list(range(sc.world_size)))
            parallel.barrier()


def run_solver():
    """Ten steps on 1,001 points, and then on fewer points than ranks."""
    solver = str(Path(__file__).parents[2] / "examples" / "solve.py")
    flags = "--json --steps 10 --default-float float64 --parallel-scaling strong --random-seed 0"
    for points in ("1001", "1"):
        with mock.patch("sys.argv", [solver, *flags.split(), "--points", points]):
            runpy.run_path(solver, run_name="__main__")


if __name__ == "__main__":
    run_all()
    run_solver()
