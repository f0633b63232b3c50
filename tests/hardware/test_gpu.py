"""These need a real GPU: ``python scripts/gpu-report`` runs them."""

import launchers
import pytest
from support import TENSORFLOWS

import sciconfig as sc

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.backends("pytorch", "jax", *TENSORFLOWS, "paddle"),
]


@pytest.fixture
def on_gpu(sandbox, backend):
    if not sc.list_devices():
        pytest.skip("needs a GPU")
    prelude = "import json, numpy as np, sciconfig as sc\nfrom sciconfig import backend as bkd\n"
    return lambda code: sandbox.json(prelude + code, DDE_BACKEND=backend)


def test_the_mask_holds(on_gpu):
    last = len(sc.list_devices()) - 1
    code = f"""
before = sc.list_devices()
sc.set_visible_devices({last})
sc.set_gpu_memory(None, preallocate=False)
held = bkd.tanh(bkd.as_real(np.ones((2**14, 2**13))))
bkd.to_numpy(bkd.reduce_sum(held))
(after,) = sc.list_devices()
print(json.dumps([after.uuid == before[-1].uuid, before[-1].free_memory - after.free_memory]))
"""
    is_last, taken = on_gpu(code)
    assert is_last and taken >= 2**29
    assert on_gpu("sc.set_visible_devices('cpu'); print(int(bkd.is_gpu_available()))") == 0


def test_the_cap_holds(on_gpu):
    code = """
from support import refusal
sc.set_visible_devices(0)
sc.set_gpu_memory("1GiB")
def square(n):
    column = bkd.as_real(np.ones((n, 1)))
    return bkd.to_numpy(bkd.matmul(column, bkd.transpose(column)))
print(json.dumps([refusal(square, 2**12), refusal(square, 24000)]))
"""
    small, large = on_gpu(code)
    assert small is None
    assert large is not None, "a tensor of 2.1 GiB fits under a cap of 1 GiB"
    assert any(word in large.lower() for word in ("memory", "exhausted"))


def test_tf32_switches(on_gpu):
    code = """
sc.set_visible_devices(0)
matrix = np.random.default_rng(0).normal(size=(1024, 1024)).astype("float32")
exact = matrix.astype("float64") @ matrix
def error(tf32):
    with sc.override(tf32=tf32):
        product = bkd.to_numpy(sc.jit(lambda x: bkd.matmul(x, x))(bkd.as_real(matrix)))
    return float(np.linalg.norm(product - exact) / np.linalg.norm(exact))
errors = [error(None), error(False), error(True)]
powers = np.vander(np.linspace(-1, 1, 1024), 5)
with sc.override(tf32=True):
    fit = sc.xp.linalg.lstsq(sc.as_real(powers), sc.as_real(powers @ np.ones((5, 64))))
    print(json.dumps([*errors, float(abs(sc.to_numpy(fit) - 1).max())]))
"""
    by_default, exact, rounded, of_the_fit = on_gpu(code)
    assert max(by_default, exact) < 1e-5 and of_the_fit < 1e-4
    if rounded < 1e-5:
        pytest.skip("tf32 = true changed nothing, as on a GPU before Ampere")


@pytest.mark.backends("pytorch", "jax", "tensorflow")
def test_a_seeded_gather_repeats_and_does_not_crawl(on_gpu):
    """A loop over its two million updates would take many seconds, and a sort milliseconds."""
    code = """
import time
sc.configure(devices="0", random_seed=0)
rng = np.random.default_rng(0)
picks, weights = sc.xp.asarray(rng.integers(0, 999, 2**21)), sc.as_real(rng.normal(size=2**21))
step = sc.jit(sc.grad(lambda x, picks, weights: sc.xp.sum(sc.xp.take(x, picks) * weights)))
first = sc.to_numpy(step(sc.xp.ones(999), picks, weights))
start = time.perf_counter()
again = sc.to_numpy(step(sc.xp.ones(999), picks, weights))
print(json.dumps([bool((first == again).all()), time.perf_counter() - start]))
"""
    repeats, seconds = on_gpu(code)
    assert repeats and seconds < 1


def test_each_rank_computes_on_its_own_gpu(sandbox, backend):
    if len(sc.list_devices()) < 2:
        pytest.skip("needs two GPUs")
    code = """
        import json, numpy as np, sciconfig as sc
        from sciconfig import backend as bkd

        before = [gpu.free_memory for gpu in sc.list_devices()]
        sc.set_gpu_memory(None, preallocate=False)
        held = bkd.tanh(bkd.as_real(np.ones((2**14, 2**13))))
        bkd.to_numpy(bkd.reduce_sum(held))
        after = [gpu.free_memory for gpu in sc.list_devices()]
        print(json.dumps(np.subtract(before, after).tolist()))
    """
    numbers = {"RANK": 1, "WORLD_SIZE": 2, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}
    other, own, *_ = sandbox.json(code, DDE_BACKEND=backend, **numbers)
    assert other < 2**27 and own >= 2**29


@pytest.mark.backends("pytorch")
def test_the_usual_program_for_torchrun(sandbox):
    count = len(sc.list_devices())
    if not count:
        pytest.skip("needs a GPU")
    code = f"""
        import os, torch, sciconfig as sc

        sc.set_default_float("float64")
        gpu = int(os.environ["LOCAL_RANK"]) % {count}
        torch.cuda.set_device(gpu)
        torch.distributed.init_process_group()
        total = sc.parallel.sum(sc.backend.ones([1]))
        assert (total.item(), total.device.index) == (2, gpu)
        torch.distributed.destroy_process_group()
    """
    launchers.python(sandbox, "torchrun", 2, code, DDE_BACKEND="pytorch")
