import sys
from types import SimpleNamespace

import pytest
from support import TENSORFLOWS

import sciconfig as sc

# A thread is busy if it took a fair part of the CPU time that the busiest one did.
BUSY = """
import json, os, sys
import sciconfig as sc
from support import refusal

def ticks():
    found = {}
    for task in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{task}/stat") as file:
                found[task] = sum(map(int, file.read().rpartition(")")[2].split()[11:13]))
        except OSError:
            pass
    return found

def busy(work):
    work()
    before, used = ticks(), [0]
    while sum(used) < 40:
        work()
        used = [now - before.get(task, 0) for task, now in ticks().items()]
    return sum(each > max(used) / 3 for each in used)

name, limit = os.environ["DDE_BACKEND"], int(sys.argv[1])
if limit == 1:
    # The script imports its framework itself, and does not call us again before it computes.
    sc.set_num_threads(1)
    if name.startswith("tensorflow"):
        sc.set_num_threads(inter_op=1)
else:
    sc.configure(intra_op_threads=limit, default_float="float32", random_seed=0)
import native, numpy, scipy.linalg.blas
matrix = numpy.ones((900, 900), order="F")
counts = [
    busy(native.multiplier(name, 1500)),
    busy(lambda: matrix @ matrix),
    busy(lambda: scipy.linalg.blas.dgemm(1.0, matrix, matrix)),
]
effective = sc.describe()["settings"]["intra_op_threads"]["effective"]
same, other = refusal(sc.set_num_threads, limit), refusal(sc.set_num_threads, 3 - limit)
after = busy(native.multiplier(name, 1500))
print(json.dumps([counts, effective, same, other, after, refusal(sc.set_num_threads, None, 5)]))
"""


@pytest.mark.exhaustive_on(*TENSORFLOWS, matching="[2]")
@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("limit", [1, 2])
def test_the_limit_holds_in_the_framework_and_in_blas(sandbox, backend, limit):
    counts, effective, same, other, after, inter_op = sandbox.json(BUSY, limit, DDE_BACKEND=backend)
    if backend == "jax" and limit > 1:  # The calling thread may work beside its pool.
        counts[0], after = min(counts[0], limit), min(after, limit)
    assert counts == [limit] * 3
    assert (effective, same) == (limit, None)
    if backend in ("jax", *TENSORFLOWS):
        assert other.startswith("TooLateError: intra_op_threads")
        assert f"SCICONFIG_INTRA_OP_THREADS={3 - limit}" in other
        assert after == limit
    else:
        assert (other, after) == (None, 3 - limit)
    if backend in TENSORFLOWS:
        assert inter_op.startswith("TooLateError: inter_op_threads")
    elif backend != "pytorch":
        assert inter_op.startswith("UnsupportedError: inter_op_threads")


@pytest.mark.exhaustive_on("tensorflow.compat.v1")
@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("pytorch", *TENSORFLOWS)
def test_inter_op_threads_after_the_load_and_a_seed(sandbox, backend):
    code = """
    import json, sciconfig as sc
    from support import refusal
    sc.configure(default_float="float64", random_seed=1, deterministic=True)
    sc.describe()
    sc.set_num_threads(inter_op=3)
    bkd = sc.backend
    bkd.to_numpy(bkd.ones([2]) + 1)
    if bkd.tf:
        held = bkd.tf.config.threading.get_inter_op_parallelism_threads()
    else:
        held = bkd.torch.get_num_interop_threads()
    print(json.dumps([held, *(refusal(sc.set_num_threads, None, n) for n in (3, 4))]))
    """
    held, same, other = sandbox.json(code, DDE_BACKEND=backend)
    assert (held, same) == (3, None)
    assert other.startswith("TooLateError: inter_op_threads = 4")


@pytest.mark.backends("jax")
def test_a_limit_set_before_the_backend_is_named(sandbox):
    code = """
    import json, sciconfig as sc
    sc.set_num_threads(1)
    import jax
    jax.numpy.ones(1)
    print(json.dumps([sc.backend_name, sc.describe()["settings"]["intra_op_threads"]["effective"]]))
    """
    assert sandbox.json(code) == ["jax", 1]


@pytest.mark.backends("numpy", "jax")
def test_unsetting_undoes_what_the_import_read(sandbox, backend):
    code = """
    import json, sciconfig as sc, threadpoolctl
    sc.configure(intra_op_threads=1, devices="cpu")
    sc.configure()
    sc.configure(intra_op_threads=None, devices=None)
    counts = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print(json.dumps([*counts, sc.backend.jax and sc.backend.jax.config.jax_platforms]))
    """
    assert sandbox.json(code, DDE_BACKEND=backend, OMP_NUM_THREADS=2) == [2, None]


@pytest.mark.backends("pytorch", "paddle")
def test_a_thread_that_has_computed_is_warned_of_and_the_hint_works(sandbox, backend):
    code = """
    import json, os, warnings
    from concurrent.futures import ThreadPoolExecutor
    import native, sciconfig as sc, threadpoolctl

    def count():
        native.multiplier(sc.backend_name, 200)()
        pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
        return min(pool["num_threads"] for pool in pools)

    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    with warnings.catch_warnings():
        warnings.simplefilter("error", sc.ConfigWarning)
        sc.configure(intra_op_threads=2, default_float="float32")
        sc.set_num_threads(2)
    with warnings.catch_warnings(record=True) as caught:
        pool.submit(sc.set_num_threads, 2).result()
        pool.submit(count).result()
        sc.set_num_threads(1)
    before = pool.submit(count).result()
    pool.submit(sc.set_num_threads, 1).result()
    print(json.dumps([[str(w.message) for w in caught], before, pool.submit(count).result()]))
    """
    (warning,), before, after = sandbox.json(code, DDE_BACKEND=backend)
    assert "does not reach threads that have already computed" in warning
    assert (before, after) == (2, 1)


@pytest.mark.parametrize("is_seen", [True, False])
def test_a_blas_that_takes_no_limit_is_reported(fresh, monkeypatch, is_seen):
    stubborn = SimpleNamespace(prefix="libblas", filepath="", num_threads=8, set_num_threads=int)
    monkeypatch.setattr(
        "sciconfig._backends.shared.controls.libraries", lambda kind: [stubborn] * is_seen
    )
    with pytest.warns(sc.ConfigWarning, match="libblas" if is_seen else "NumPy's BLAS"):
        sc.configure(intra_op_threads=3, default_float="float32")
