"""Each backend on each of its engines: the checks in checks.py, and the solver's answer."""

import contextlib
import functools
import io
import json
import os
import sys

import launchers
import pytest
from parallel import checks
from support import BACKEND, BACKENDS, TENSORFLOWS

TF1 = "tensorflow.compat.v1"
#: The solver, which also runs in this process, changes the settings.
isolated = pytest.mark.usefixtures("sciconfig_isolated")
ON_HOROVOD = ("pytorch", "tensorflow", TF1)


def launch(*words, on, also=BACKENDS):
    """Each rank imports its framework anew, so ``also`` runs only with TEST_ALL_LAUNCHES=1."""
    backends = also if os.environ.get("TEST_ALL_LAUNCHES") else on
    return pytest.param(*words, marks=pytest.mark.backends(*backends))


@functools.cache
def in_one_process():
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        checks.run_solver()
    return [json.loads(line) for line in printed.getvalue().splitlines()]


def check_job(sandbox, launcher, ranks, engine, **variables):
    job = launchers.run(
        sandbox, launcher, ranks, checks.__file__, DDE_BACKEND=BACKEND, TEST_ENGINE=engine,
        **variables,
    )  # fmt: skip
    # Only rank 0 prints. horovodrun puts the rank before each write.
    lines = job.stdout.replace("[0] ", "").splitlines()
    assert len(lines) == job.stderr.count("] 10/10") == len(in_one_process()), job.output
    for found, wanted in zip(map(json.loads, lines), in_one_process()):
        assert (found["backend"], found["world_size"]) == (BACKEND, ranks)
        for key in ("first_loss", "final_loss", "error"):
            assert found[key] == pytest.approx(wanted[key], rel=0, abs=1e-10)


@pytest.mark.not_quick
@isolated
def test_one_process_passes_the_same_checks_and_imports_no_engine(bkd):
    before = set(sys.modules)
    checks.run_all()
    assert not {"mpi4py", "horovod"} & (set(sys.modules) - before)


@pytest.mark.slow_on("jax", *TENSORFLOWS, "paddle")
@pytest.mark.not_quick
@pytest.mark.parametrize(
    "ranks",
    [launch(2, on=("numpy", *TENSORFLOWS)), launch(3, on=("numpy", "pytorch", "jax", "paddle"))],
)
@isolated
def test_open_mpi(sandbox, ranks):
    check_job(sandbox, "openmpi", ranks, "mpi")


@pytest.mark.mpich
@pytest.mark.parametrize("ranks", [2, 3])
@isolated
def test_mpich(sandbox, ranks):
    check_job(sandbox, "mpich", ranks, "mpi")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [launch(2, on=["paddle"]), launch(3, on=["pytorch"])])
@isolated
def test_torchrun(sandbox, ranks):
    check_job(sandbox, "torchrun", ranks, "torch")


@pytest.mark.horovod
@pytest.mark.parametrize(
    ("launcher", "ranks"),
    [
        launch("horovodrun", 2, on=("tensorflow", TF1), also=ON_HOROVOD),
        launch("mpich", 3, on=["pytorch"], also=ON_HOROVOD),
    ],
)
@isolated
def test_horovod(sandbox, launcher, ranks):
    request = None if BACKEND == TF1 else "horovod"
    check_job(sandbox, launcher, ranks, "horovod", SCICONFIG_PARALLEL_ENGINE=request)


@pytest.mark.horovod
@pytest.mark.backends("pytorch")
def test_the_engine_can_change_until_the_first_collective(sandbox):
    code = """
        import time

        import sciconfig as sc
        from support import refusal

        sc.set_default_float("float64")
        sc.rng().uniform()
        assert (sc.parallel.engine, sc.hvd, sc.comm.size) == ("mpi", None, 2)
        sc.configure(parallel_engine="horovod")
        total = sc.parallel.sum(sc.backend.as_real([1]))
        assert sc.hvd.allreduce(total, op=sc.hvd.Sum).item() == 4
        sc.configure(parallel_engine="horovod")
        assert "TooLateError" in refusal(sc.configure, parallel_engine="mpi")
        if sc.rank == 1:
            print(time.time(), flush=True)
            raise RuntimeError("on purpose")
        sc.hvd.allreduce(total)
    """
    job = launchers.python(sandbox, "mpich", 2, code, DDE_BACKEND=BACKEND, check=False)
    assert job.returncode != 0
    assert job.ended - float(job.stdout.split()[0]) < 10
    assert "rank 1 of 2 failed" in job.stderr
    assert "RuntimeError: on purpose" in job.stderr


@pytest.mark.slow
@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("carrier", ["gloo", "NCCL alone"])
def test_a_group_that_the_program_makes_is_joined(sandbox, carrier):
    code = """
        import sys

        import torch
        import torch.distributed as dist

        import sciconfig as sc

        sc.set_default_float("float64")
        first = sc.rng().uniform()
        dist.init_process_group()
        group, used, all_reduce = dist.group.WORLD, set(), dist.all_reduce
        if sys.argv[1] == "NCCL alone":  # As on a machine with GPUs.
            dist.get_backend_config = lambda: "cuda:nccl"
        dist.all_reduce = lambda x, group, **rest: used.add(group is None) or all_reduce(
            x, group=group, **rest
        )
        assert sc.parallel.gather(first).tolist() == [first] * 2
        assert sc.parallel.mean(torch.tensor(float(sc.rank))) == 0.5
        assert dist.group.WORLD is group and used == {sys.argv[1] == "gloo"}
        del group  # Or its threads would outlive the interpreter.
        dist.destroy_process_group()
    """
    launchers.python(sandbox, "torchrun", 2, code, carrier, DDE_BACKEND=BACKEND)


@pytest.mark.slow
def test_the_torch_engine_under_another_launcher(sandbox):
    code = """
        import os
        import sys

        import sciconfig as sc
        from launchers import free_port
        from support import refusal

        sc.set_default_float("float64")
        sc.configure(parallel_engine="torch")
        assert "MASTER_ADDR" in refusal(sc.parallel.barrier)
        port = sc.comm.bcast(free_port())
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
        assert sc.parallel.sum(1.0) == 2
        assert sys.modules["torch"].distributed.get_world_size() == 2
        assert "TooLateError" in refusal(sc.configure, parallel_engine="mpi")
    """
    launchers.python(sandbox, "openmpi", 2, code, DDE_BACKEND=BACKEND)


@pytest.mark.slow
@pytest.mark.backends("pytorch")
def test_with_nccl_floats_are_added_where_they_are(sandbox):
    """A second group on gloo takes NCCL's place."""
    code = """
        import numpy as np, torch, sciconfig as sc
        from sciconfig.parallel import _torch

        dist, rank = torch.distributed, sc.rank
        new_group, dist.is_nccl_available = dist.new_group, lambda: True
        dist.new_group = lambda backend: new_group(backend="gloo")
        _torch._own_gpu = lambda: str(rank)
        read, torch.Tensor.numpy = torch.Tensor.numpy, lambda x, **options: (
            1 / 0 if x.is_floating_point() or x.is_complex() else read(x, **options)
        )
        own = torch.full((2, 3), rank + 1.0, requires_grad=True)
        tree = [own, own.half(), own * 1j, own[:0].double(), rank + 1.0, torch.tensor(rank + 1)]
        mean, total = sc.parallel.mean(tree, 1 + 2 * rank), sc.parallel.sum(tree)
        for found, value in ((mean, 1.75), (total, 3)):
            assert [x.dtype for x in found[:4]] == [x.dtype for x in tree[:4]]
            assert all((x == value).all() for x in (*found[:2], found[2].imag, *found[4:]))
            assert found[0].shape == (2, 3) and not found[0].requires_grad
        assert total[5].dtype == torch.int64 and (own == rank + 1).all()
        assert sc.parallel.mean(np.float32([np.nan, 5][rank]), rank) == 5
    """
    launchers.python(sandbox, "torchrun", 2, code, DDE_BACKEND="pytorch")


@pytest.mark.not_quick
def test_large_trees_go_in_parts(sandbox):
    code = """
        import numpy as np, sciconfig as sc
        from sciconfig.parallel import _engine, _mpi

        def limited(method):
            def call(self, data, *rest):
                result = method(self, data, *rest)
                assert result.nbytes <= 64
                return result
            return call

        sc.parallel.barrier()
        _engine.PART_BYTES, rank = 64, sc.rank
        for name in ("total", "broadcast", "gather"):
            setattr(_mpi.Mpi, name, limited(getattr(_mpi.Mpi, name)))
        rows = [np.arange(50.0), np.zeros(0), -np.arange(13.0)]
        assert np.array_equal(sc.parallel.gather(rows[rank]), np.concatenate(rows))
        assert np.array_equal(sc.parallel.broadcast(rows[0] * rank, 2), rows[0] * 2)
        assert np.array_equal(sc.parallel.sum(rows[0] * rank), rows[0] * 3)
    """
    launchers.python(sandbox, "mpi", 3, code, DDE_BACKEND="numpy")


@pytest.mark.exhaustive
def test_more_than_2_gib_reach_the_other_rank(sandbox):
    """The two ranks need about 14 GB."""
    code = """
        import numpy as np, sciconfig as sc

        n = 2**29 + 1001  # Of four bytes each.

        def check(found):
            assert found.shape == (n,) and found.dtype == np.int32
            for start in range(0, n, 2**24):
                part = found[start : start + 2**24]
                assert np.array_equal(part, np.arange(start, start + len(part), dtype=np.int32))

        own = np.arange(n, dtype=np.int32) if sc.rank else np.zeros(n, np.int32)
        check(sc.parallel.broadcast(own, 1))
        check(sc.parallel.gather(own[5:] if sc.rank else np.arange(5, dtype=np.int32)))
    """
    launchers.python(sandbox, "mpi", 2, code, DDE_BACKEND="numpy")
