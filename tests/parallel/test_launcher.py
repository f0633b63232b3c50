"""What a process concludes from a launcher's variables."""

import os

import pytest
import threadpoolctl

import sciconfig as sc
from sciconfig._backends import registry
from sciconfig._hardware import launcher
from sciconfig._runtime.engine_choice import choose_engine

TORCHRUN = {"RANK": "5", "WORLD_SIZE": "8", "LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "4"}
HOROVODRUN = {
    "HOROVOD_RANK": "5",
    "HOROVOD_SIZE": "8",
    "HOROVOD_LOCAL_RANK": "1",
    "HOROVOD_LOCAL_SIZE": "4",
}
OPEN_MPI = {name.replace("HOROVOD", "OMPI_COMM_WORLD"): n for name, n in HOROVODRUN.items()}
MPICH = {"PMI_RANK": "5", "PMI_SIZE": "8", "MPI_LOCALRANKID": "1", "MPI_LOCALNRANKS": "4"}
SBATCH = {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
SRUN = {
    **SBATCH,
    "SLURM_PROCID": "5",
    "SLURM_STEP_NUM_TASKS": "8",
    "SLURM_LOCALID": "1",
    "SLURM_NODEID": "2",
    "SLURM_STEP_TASKS_PER_NODE": "2(x2),4",
}
ONE_TASK_ON_EACH_NODE = {
    **SBATCH,
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_STEP_TASKS_PER_NODE": "1(x2)",
}
SWEEP_OVER_NODES = {**ONE_TASK_ON_EACH_NODE, "SCICONFIG_PARALLEL_ENGINE": "none"}
PMI = {"PMI_RANK": "5", "PMI_SIZE": "8"}
POLARIS = {**PMI, "PMI_LOCAL_RANK": "1", "PMI_LOCAL_SIZE": "4"}
FLUX = {"FLUX_TASK_RANK": "5", "FLUX_JOB_SIZE": "8", "FLUX_TASK_LOCAL_ID": "1", **PMI}
MVAPICH = {name.replace("HOROVOD", "MV2_COMM_WORLD"): n for name, n in HOROVODRUN.items()}
PADDLE = {
    "PADDLE_TRAINER_ID": "5",
    "PADDLE_TRAINERS_NUM": "8",
    "PADDLE_LOCAL_RANK": "1",
    "PADDLE_LOCAL_SIZE": "4",
}
CONTAINER = {"RANK": "0", "WORLD_SIZE": "1", "LOCAL_RANK": "0"}
NO_LOCAL_SIZE = {"RANK": "5", "WORLD_SIZE": "8", "LOCAL_RANK": "1"}
SRUNS_SHELL = {**SBATCH, "SLURM_STEP_NUM_TASKS": "8", "SLURM_PTY_PORT": "40000"}


@pytest.mark.parametrize(
    ("name", "engine", "variables"),
    [
        ("torchrun", "torch", TORCHRUN),
        ("torchrun", "torch", {**ONE_TASK_ON_EACH_NODE, **TORCHRUN}),
        ("openmpi", "mpi", OPEN_MPI),
        ("openmpi", "mpi", {**ONE_TASK_ON_EACH_NODE, **OPEN_MPI}),
        ("mpich", "mpi", MPICH),
        ("mpich", "mpi", {**SRUN, "PMI_RANK": "5", "PMI_SIZE": "8"}),
        ("srun", "mpi", SRUN),
        ("srun", "mpi", {**SRUN, "SLURM_PTY_PORT": "40000"}),
        ("srun", "mpi", {**SRUN, "PMI_RANK": "0", "PMI_SIZE": "1"}),
        ("pals", "mpi", POLARIS),
        ("flux", "mpi", {**FLUX, "FLUX_JOB_NNODES": "2"}),
        ("mvapich", "mpi", {**MVAPICH, "PMI_ID": "5"}),
        ("paddle", "torch", PADDLE),
        ("paddle", "torch", {**CONTAINER, **PADDLE}),
        ("openmpi", "mpi", {**CONTAINER, **OPEN_MPI}),
        ("openmpi", "mpi", {"RANK": "1", "WORLD_SIZE": "2", **OPEN_MPI}),
        ("srun", "mpi", {**CONTAINER, **SRUN}),
        ("mpich", "mpi", {**SRUNS_SHELL, **MPICH}),
        ("torchrun", "torch", {**SRUN, **NO_LOCAL_SIZE}),
        ("torchrun", "torch", {**NO_LOCAL_SIZE, "NNODES": "2"}),
        ("torchrun", "torch", {**NO_LOCAL_SIZE, "LOCAL_SIZE": "4"}),
    ],
)
def test_each_launcher(fresh, name, engine, variables):
    os.environ.update(variables)
    assert (sc.rank, sc.world_size, sc.parallel.local_rank) == (5, 8, 1)
    assert (sc.parallel.engine, sc.parallel_scaling) == (engine, "weak")
    found = sc.describe()["parallel"]
    assert (found["launcher"], found["local_size"]) == (name, 4)
    assert len(found["read_from"]) == 4 and set(found["read_from"]) <= set(variables)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        SBATCH,
        {"RANK": "3"},
        {"PMI_RANK": "0", "PMI_SIZE": "1"},
        CONTAINER,
        SRUNS_SHELL,
        {**SRUNS_SHELL, "PMIX_RANK": "0", "PMI_RANK": "0", "PMI_SIZE": "8"},
        {**SRUNS_SHELL, "RANK": "0", "WORLD_SIZE": "8"},
        {**SBATCH, "SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"},
        {**SRUN, **CONTAINER, "TORCHELASTIC_RUN_ID": "each task starts a torchrun of one"},
    ],
)
def test_one_process(fresh, variables):
    os.environ.update(variables)
    assert (sc.rank, sc.world_size, sc.parallel.local_rank) == (0, 1, 0)
    assert sc.parallel.engine is sc.comm is sc.hvd is sc.parallel_scaling is None


@pytest.mark.not_quick
def test_one_process_imports_no_engine_and_installs_no_hook(sandbox):
    code = """
        import sys

        hooks = sys.exit, sys.excepthook
        import sciconfig as sc

        rows = sc.parallel.sample(3, lambda generator, count: generator.uniform(size=count))
        sc.parallel.mean(sc.parallel.gather(rows)), sc.parallel.barrier(), sc.comm, sc.hvd
        assert not {"mpi4py", "horovod", "torch"} & set(sys.modules)
        assert hooks == (sys.exit, sys.excepthook)
    """
    sandbox.python(code, DDE_BACKEND="numpy", SCICONFIG_PARALLEL_ENGINE="mpi", **SBATCH)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"RANK": "one", "WORLD_SIZE": "2"}, "RANK = 'one' is not a whole number"),
        ({"PMI_RANK": "2", "PMI_SIZE": "2"}, "PMI_RANK = 2 is not below PMI_SIZE = 2"),
        ({**SRUN, "RANK": "0", "WORLD_SIZE": "8"}, "WORLD_SIZE = 8, but SLURM_PROCID = 5"),
        ({**MPICH, "RANK": "0", "WORLD_SIZE": "16"}, "Two launchers number this process"),
    ],
)
def test_variables_that_no_launcher_would_set(fresh, variables, words):
    os.environ.update(variables)
    with pytest.raises(sc.InvalidValueError, match=words):
        sc.parallel.shard([1])


def test_a_local_size_that_nothing_gives_is_not_the_whole_job(fresh):
    os.environ.pop("OMP_NUM_THREADS", None)
    os.environ.update(RANK="23", WORLD_SIZE="64", LOCAL_RANK="3")
    with pytest.warns(sc.ConfigWarning, match="how many ranks share this machine.*LOCAL_SIZE"):
        assert sc.describe()["parallel"]["local_size"] == 4


def test_a_size_that_only_mpi_knows_is_refused_without_it(sandbox):
    code = """
        import sciconfig as sc
        from support import hide, refusal

        hide("mpi4py")
        assert "pip install mpi4py" in refusal(lambda: sc.world_size)
        sc.configure(parallel_engine="none")
        assert (sc.rank, sc.world_size, sc.parallel.local_rank) == (0, 1, 1)
    """
    aurora = {"PALS_RANKID": 5, "PMIX_RANK": 5, "PALS_LOCAL_RANKID": 1, "PALS_LOCAL_SIZE": 4}
    sandbox.python(code, DDE_BACKEND="numpy", **aurora)


def test_with_no_engine_a_task_is_a_run_of_its_own_on_its_share_of_the_cores(fresh, monkeypatch):
    monkeypatch.setattr(launcher, "usable_cores", lambda pid=0: set(range(8)))
    os.environ.pop("OMP_NUM_THREADS", None)
    os.environ.update(SRUN, SCICONFIG_PARALLEL_ENGINE="none")
    assert (sc.rank, sc.world_size, sc.parallel.local_rank) == (0, 1, 1)
    assert sc.parallel.engine is sc.comm is sc.parallel_scaling is None
    assert sc.parallel.shard([1, 2]) == [1, 2] and sc.parallel.sum(3) == 3
    pools = threadpoolctl.threadpool_info()
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {2}


def choose(requested, backend, variables, monkeypatch, installed=("mpi4py", "torch", "horovod")):
    os.environ.update(variables)
    monkeypatch.setattr("sciconfig._runtime.engine_choice.is_installed", installed.__contains__)
    return choose_engine(requested, registry.find(backend), launcher.detect())


@pytest.mark.parametrize(
    ("backend", "variables", "installed", "engine"),
    [
        ("tf1", MPICH, ("horovod",), "horovod"),
        ("tf1", MPICH, (), "mpi"),
        ("tf1", TORCHRUN, ("horovod",), "torch"),
        ("tensorflow", SRUN, ("horovod",), "mpi"),
        ("pytorch", HOROVODRUN, ("horovod",), "horovod"),
    ],
)
def test_what_auto_picks(fresh, monkeypatch, backend, variables, installed, engine):
    assert choose("auto", backend, variables, monkeypatch, installed) == engine


@pytest.mark.parametrize(
    ("requested", "backend", "variables", "words"),
    [
        ("horovod", "jax", {}, "does not work with jax"),
        ("auto", "jax", HOROVODRUN, "Start the ranks with mpiexec or torchrun"),
        ("mpi", "pytorch", TORCHRUN, "cannot reach the ranks that torchrun started"),
        ("horovod", "pytorch", OPEN_MPI, "conda-forge horovod"),
        ("mpi", "numpy", SRUN, "pip install mpi4py"),
    ],
)
def test_an_engine_that_cannot_work(fresh, monkeypatch, requested, backend, variables, words):
    with pytest.raises(sc.ConfigError, match=words):
        choose(requested, backend, variables, monkeypatch, installed=())


@pytest.mark.parametrize(
    ("variables", "own", "threads"),
    [
        (OPEN_MPI, 16, 4),
        (OPEN_MPI, 2, 2),
        ({**OPEN_MPI, "OMP_NUM_THREADS": "3"}, 16, 3),
        ({**OPEN_MPI, "SCICONFIG_INTRA_OP_THREADS": "5"}, 16, 5),
        ({**OPEN_MPI, "SLURM_CPUS_PER_TASK": "16"}, 16, 4),
        ({**SRUN, "SLURM_CPUS_PER_TASK": "3"}, 16, 3),
        ({**SRUN, **PMI, "SLURM_CPUS_PER_TASK": "3"}, 16, 3),
        ({**POLARIS, "PMI_SIZE": "64"}, 16, 4),
        ({**SWEEP_OVER_NODES, "SLURM_CPUS_PER_TASK": "3"}, 16, 3),
        ({**MPICH, "PMI_SIZE": "32", "MPI_LOCALNRANKS": "32"}, 16, 1),
    ],
)
def test_a_rank_takes_its_share_of_sixteen_cores(fresh, monkeypatch, variables, own, threads):
    monkeypatch.setattr(launcher, "usable_cores", lambda pid=0: set(range(16 if pid else own)))
    os.environ.pop("OMP_NUM_THREADS", None)
    os.environ.update(variables)
    sc.configure()
    pools = threadpoolctl.threadpool_info()
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {threads}
    assert sc.to_environ()["SCICONFIG_INTRA_OP_THREADS"] == str(threads)
