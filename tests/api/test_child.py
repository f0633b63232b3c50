import os

import pytest

import sciconfig as sc

SPAWN = """
import json, multiprocessing, os
import sciconfig as sc

def report(_=None):
    values = {name: shown["value"] for name, shown in sc.describe()["settings"].items()}
    return [values, str(sc.backend.ones([1]).dtype), sc.rng().random(), sc.world_size]

if __name__ == "__main__":
    sc.configure(backend="jax", default_float="float64", random_seed=3, tf32=False)
    sc.configure(intra_op_threads=1, parallel_scaling=None)
    os.environ.update(sc.to_environ())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(json.dumps([report(), pool.apply(report)]))
"""


@pytest.mark.not_quick
def test_a_spawned_child_matches(sandbox):
    sandbox.write("sciconfig.toml", 'parallel_scaling = "strong"\nautodiff = "forward"')
    parent, child = sandbox.json(SPAWN, DDE_BACKEND="numpy", sciconfig_random_seed=9)
    assert child == parent
    assert (child[0]["backend"], child[0]["parallel_scaling"], child[1]) == ("jax", None, "float64")


def test_launcher_variables_are_blanked(fresh):
    os.environ.update(OMPI_COMM_WORLD_RANK="1", OMPI_COMM_WORLD_SIZE="2", SLURM_PROCID="0")
    variables = sc.to_environ()
    assert variables["OMPI_COMM_WORLD_SIZE"] == variables["SLURM_PROCID"] == ""
    assert variables["DDE_BACKEND"] == variables["SCICONFIG_BACKEND"] == "numpy"
    os.environ.update(variables)
    assert (sc.rank, sc.world_size) == (1, 2)
    code = "import sciconfig; print(sciconfig.world_size)"
    assert fresh.json(code, **os.environ) == 1
