"""One plain DeepXDE script on real ranks, against the same in one process."""

import json
import os
import sys
from pathlib import Path

import launchers
import numpy as np
import pytest
from support import BACKEND, TENSORFLOWS, Sandbox

TF2, TF1 = TENSORFLOWS
SCRIPT = Path(__file__).with_name("ranks.py")
WORDS = ("-m", "sciconfig", "run", "--deepxde", "--parallel-scaling", "strong")
IS_EXHAUSTIVE = bool(os.environ.get("TEST_EXHAUSTIVE"))

#: What a backend does its own way is in the first problem. PyTorch runs the rest at no cost.
STRONG, OTHERS = ["adam_then_lbfgs"], []
if BACKEND == "pytorch" or IS_EXHAUSTIVE:
    STRONG += ["a_drawn_sequence", "fewer_points_than_ranks", "anchors_and_early_stopping", "table"]
    STRONG += [] if BACKEND == "jax" else ["operator_in_batches"]
    OTHERS = ["refusals"]
OTHERS.append("weak")


def job(launcher, engine, size, *backends, exhaustive=False):
    marks = [pytest.mark.backends(*backends)]
    marks += [pytest.mark.horovod] if engine == "horovod" else []
    marks += [pytest.mark.exhaustive] if exhaustive else []
    return pytest.param(launcher, engine, size, marks=marks, id=f"{engine}-{size}")


JOBS = [
    job("mpi", "mpi", 3, "pytorch"),
    job("mpi", "mpi", 2, "jax", TF2, "paddle"),
    job("mpi", "horovod", 2, TF1),
    job("mpi", "mpi", 2, TF1, exhaustive=True),
    job("mpi", "mpi", 3, "jax", TF2, TF1, "paddle", exhaustive=True),
    job("mpi", "horovod", 3, "pytorch", TF2, TF1, exhaustive=True),
    job("torchrun", "torch", 3, "pytorch", "jax", TF2, TF1, "paddle", exhaustive=True),
]


@pytest.fixture(scope="module")
def alone(tmp_path_factory, caches):
    sandbox = Sandbox(tmp_path_factory.mktemp("alone"))
    done = sandbox.run(sys.executable, *WORDS, SCRIPT, *STRONG, **caches)
    return sandbox, done.stdout


def reports(sandbox, size):
    return [json.loads((sandbox.cwd / f"{rank}.json").read_text()) for rank in range(size)]


def written(sandbox):
    return sorted(path.relative_to(sandbox.cwd) for path in sandbox.cwd.glob("written/**/*"))


def check_weak(results):
    for distribution in results[0]["points"]:
        points = [x for result in results for x in result["points"][distribution]]
        assert len(set(points)) == len(points) == 4 * len(results), distribution
    assert all(result["common"] == results[0]["common"] for result in results)
    steps, loss, _ = results[0]["common"]
    assert steps == [0, 1]
    assert loss == pytest.approx(np.mean([result["own_loss"] for result in results]), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("launcher", "engine", "size"), JOBS)
def test_ranks_train_as_one_process_does(sandbox, alone, caches, launcher, engine, size):
    words = (*WORDS, "--parallel-engine", engine, SCRIPT, *STRONG, *OTHERS)
    done = launchers.run(sandbox, launcher, size, *words, timeout=600, **caches)
    (one,), ranks = reports(alone[0], 1), reports(sandbox, size)

    for name in STRONG:
        assert all(rank[name] == ranks[0][name] for rank in ranks), name
        for phase, numbers in one[name].items():
            tolerance = 1e-9 if phase == "adam" else 1e-7
            assert ranks[0][name][phase] == pytest.approx(numbers, rel=tolerance), (name, phase)
    assert len({rank["noise"] for rank in ranks}) == 1
    check_weak([rank["weak"] for rank in ranks])

    for line in ("Training model", "Best model", "Saving loss history", "early stopping"):
        assert done.stdout.count(line) == alone[1].count(line), line
    assert written(sandbox) == written(alone[0])
    points = [np.loadtxt(box.cwd / "written/plot-0/train.dat") for box in (sandbox, alone[0])]
    assert np.array_equal(*points)

    for refusals in (rank["refusals"] for rank in ranks if "refusals" in OTHERS):
        assert "UnsupportedError: DeepXDE's data of the kind IDE" in refusals["kind"]
        assert "a loss is not a mean" in refusals["loss"]
        assert BACKEND != "pytorch" or "NNCG differentiates" in refusals["optimizer"]
