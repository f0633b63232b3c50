"""Settings reach the workers of multiprocessing, joblib and data loaders."""

import copy
import pickle

import cloudpickle
import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc

REPORT = """
import json, os, subprocess, sys, warnings
import numpy as np
import sciconfig as sc

def report(_=None):
    return [sc.backend_name, str(sc.backend.ones([1]).dtype), sc.random_seed, sc.rng().random()]

def own(_=None):
    sc.configure(default_float="float16", random_seed=5)
    return report()[1:3]

def samples(_=None):
    return [np.random.rand(), sc.rng("samples", per_rank=True).random()]
"""
SPAWN = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

def in_a_worker(function, method="spawn"):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(function).result()

if __name__ == "__main__":
    sc.configure(backend="numpy", default_float="float64", random_seed=0)
    os.chdir("/")
    found = {"parent": report(), "samples": [in_a_worker(samples) for _ in range(2)]}
    found.update({method: in_a_worker(report, method) for method in ("spawn", "forkserver")})
    found["own"] = in_a_worker(own)
    code = "import sciconfig as sc; print(sc.autodiff, sc.backend.get_preferred_backend())"
    found["subprocess"] = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    os.environ["SCICONFIG_RANDOM_SEED"] = "8"
    found["variable"] = in_a_worker(report)[1:3]
    print(json.dumps(found))
else:
    assert (sc.backend_name, sc.autodiff) == ("numpy", "forward")
"""


@pytest.mark.not_quick
def test_spawned_workers(sandbox):
    sandbox.write("sciconfig.toml", 'autodiff = "forward"')
    found = sandbox.json(REPORT + SPAWN, DDE_BACKEND="paddle", SCICONFIG_RANDOM_SEED=3)
    assert found["parent"][:3] == ["numpy", "float64", 0]
    assert found["spawn"] == found["forkserver"] == found["parent"]
    assert found["own"] == ["float16", 5] and found["variable"] == ["float64", 8]
    assert found["subprocess"] == ["reverse", "paddle"]
    first, second = found["samples"]
    assert first[0] == np.random.RandomState(0).rand() and not {*first} & {*second}


FORK = """
import json, multiprocessing, os, random, threading
from concurrent.futures import ProcessPoolExecutor
import numpy as np
import sciconfig as sc

context, held = multiprocessing.get_context("fork"), sc.rng("held", per_rank=True)

def draws():
    own = sc.rng("points", per_rank=True).random(), held.random()
    return [*own, random.random(), np.random.rand()]

def forked(function):
    read, write = os.pipe()
    if not os.fork():
        try:
            os.write(write, json.dumps(function()).encode())
        finally:
            os._exit(0)
    os.close(write)
    os.wait()
    with open(read) as file:
        return json.load(file)
"""
POOLS = """
barrier = context.Barrier(2)

def task(_):
    barrier.wait()  # So that each worker takes one task.
    return draws()

def run(seed):
    sc.set_random_seed(seed)
    rows = [draws()]
    for _ in range(2):
        with context.Pool(2) as pool:
            rows += sorted(pool.map(task, range(2), 1))
    with ProcessPoolExecutor(2, context) as pool:
        rows += sorted(pool.map(task, range(2)))
    for _ in range(2):
        rows += forked(lambda: [forked(draws), forked(draws), draws()])
    return [*rows, draws()]

def seeded():
    sc.set_random_seed(5)
    return draws()

def resumed():
    state, expected = sc.get_rng_state(), [forked(draws), draws()]
    sc.set_random_seed(9)
    sc.set_rng_state(state)
    return [forked(draws), draws()] == expected

def leaves_a_block():
    sc.set_random_seed(0)
    with sc.override(random_seed=1):
        is_parent = bool(os.fork())
    if is_parent:
        os.wait()
        return [draws(), json.load(open("child.json"))]
    with open("child.json", "w") as file:
        json.dump(draws(), file)
    os._exit(0)

def after_own_seed(seed):
    sc.set_random_seed(0)
    random.seed(seed), np.random.seed(seed)
    return forked(draws)[2:]

found = {"runs": [run(0), run(0), run(1)], "unseeded": [row[:2] for row in run(None)]}
sc.set_random_seed(0)
sc.rng().random()
found["shared"] = [forked(sc.rng().random), sc.rng().random()]
found.update(seeded=[forked(seeded), seeded()], resumed=[resumed(), forked(resumed)])
found.update(block=leaves_a_block(), own=[after_own_seed(1), after_own_seed(2)])
threading.Thread(target=np.random.rand, args=[10**7]).start()  # It holds NumPy's lock.
found["beside a thread"] = len(forked(draws))
print(json.dumps(found))
"""


def all_differ(rows):
    return len(np.unique(rows)) == np.size(rows)


def test_forked_workers_differ_and_repeat(sandbox):
    found = sandbox.json(FORK + POOLS, DDE_BACKEND="numpy")
    first, again, other = found["runs"]
    assert first == again and len(first) == 14 and all_differ(first + other)
    assert all(all_differ(found[name]) for name in ("unseeded", "block", "own"))
    assert found["shared"][0] == found["shared"][1] and found["seeded"][0] == found["seeded"][1]
    assert found["resumed"] == [True, True] and found["beside a thread"] == 4


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("pytorch", "tensorflow", "paddle")
def test_so_do_their_frameworks_generators(sandbox, backend):
    code = """
def draw():
    lib = sc.backend.lib
    if sc.backend_name == "tensorflow":
        return [float(lib.random.uniform([])), float(lib.random.get_global_generator().normal([]))]
    return lib.rand([2]).tolist()

def run():
    sc.set_random_seed(0)
    return [forked(draw), forked(draw)]

print(json.dumps([run(), run(), draw()]))
"""
    first, again, parent = sandbox.json(FORK + code, DDE_BACKEND=backend)
    assert first == again and all_differ([*first, parent])


JOBLIB = """
from joblib import Parallel, delayed

def run(function, count=4):
    return Parallel(n_jobs=2)(delayed(function)(task) for task in range(count))

def workers():
    from joblib.externals.loky import reusable_executor
    return sorted(reusable_executor._executor._processes)

def choose_jax(_):
    sc.set_backend("jax")
    return sc.backend_name

sc.set_backend("paddle")
found = {"paddle": run(lambda _: sc.backend_name), "chosen": None}
sc.set_backend("pytorch")
found["chosen"] = run(choose_jax)
sc.configure(backend="numpy", default_float="float64", random_seed=0)
found.update(parent=report(), first=run(report), own=run(own), again=run(report))
pool = workers()
with sc.override(default_float="float32", random_seed=1):
    found.update(parent_inside=report(), inside=run(report))
for name in ("samples", "repeated"):
    sc.set_random_seed(0)
    found[name] = run(samples, 40)
sc.set_random_seed(None)
found["unseeded"] = run(report)
print(json.dumps({**found, "is_reused": workers() == pool}))
"""


@pytest.mark.not_quick
def test_joblib_workers_follow_the_parent_from_task_to_task(sandbox):
    found = sandbox.json(REPORT + JOBLIB)
    assert (found["paddle"], found["chosen"]) == (["paddle"] * 4, ["jax"] * 4)
    assert found["parent"][:3] == ["numpy", "float64", 0] and found["is_reused"]
    assert found["first"] == found["again"] == [found["parent"]] * 4
    assert found["own"] == [["float16", 5]] * 4
    assert found["inside"] == [found["parent_inside"]] * 4 != found["first"]
    assert found["samples"] == found["repeated"] and len(np.unique(found["samples"])) == 80
    assert [each[2] for each in found["unseeded"]] == [None] * 4
    assert len({each[3] for each in found["unseeded"]}) == 4


def test_our_modules_and_overridden_functions_pickle(fresh):
    for module in (sc, sc.config):
        assert pickle.loads(pickle.dumps(module)) is copy.deepcopy(module) is module
    function = sc.override(default_float="float64")(lambda: sc.real(np))
    assert pickle.loads(cloudpickle.dumps(function))() is np.float64
    stream = sc.rng()
    assert pickle.loads(pickle.dumps(stream)).random() == stream.random()


LOADER = """
import json, sys
import numpy as np
import sciconfig as sc

if sc.backend_name == "paddle":
    from paddle.io import DataLoader, Dataset
else:
    from torch.utils.data import DataLoader, Dataset

class Points(Dataset):
    def __init__(self):
        self.rng = sc.rng("held")
        self.rng.random()

    def __len__(self):
        return 2

    def __getitem__(self, index):
        with sc.override(random_seed=1):
            fixed = sc.rng().random()
        own = sc.rng("own", per_rank=True).random()
        return np.array([sc.rng().random(), self.rng.random(), own, fixed])

def epochs(count, **options):
    sc.set_random_seed(0)
    loader = DataLoader(Points(), num_workers=2, **options)
    return [[batch.tolist()[0] for batch in loader] for _ in range(count)]

if __name__ == "__main__":
    last = {"multiprocessing_context": "spawn"} if sys.argv[1:] else {}
    print(json.dumps([epochs(2), epochs(2, **last)]))
"""


@pytest.mark.backends("pytorch", "paddle")
@pytest.mark.parametrize("how", [(), pytest.param(["spawn"], marks=pytest.mark.exhaustive)])
def test_a_loaders_workers_differ_and_repeat(sandbox, backend, how):
    first, second = np.array(sandbox.json(LOADER, *how, DDE_BACKEND=backend))
    assert (first == second).all()
    assert len(np.unique(first[..., :3])) == 12 and len(np.unique(first[..., 3])) == 1
