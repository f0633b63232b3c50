"""A rank that fails ends the job, and ranks that cannot work together are told why."""

import sys

import launchers
import pytest

ON_MPI = ("openmpi", "mpich")
#: The tier of each launcher. torchrun is slow because every rank imports PyTorch.
TIERS = {"openmpi": pytest.mark.not_quick, "mpich": pytest.mark.mpich, "torchrun": pytest.mark.slow}

FAILING = """
    import os, sys, threading, time

    import sciconfig as sc

    def main(how, when, others):
        is_the_one = "1" in map(os.environ.get, ("RANK", "PMI_RANK", "PMIX_RANK"))
        if when != "before the load":
            sc.set_default_float("float64")
        if when == "after a collective":
            sc.parallel.barrier()
        if not is_the_one:
            sc.configure()
            return sc.parallel.mean(1.0) if others == "wait" else time.sleep(600)
        if (how, when) == ("kill", "before the load") and "PMIX_RANK" in os.environ:
            import psutil

            # Nothing can save Open MPI's launcher from a rank that connects just after a kill.
            while not any(p.net_connections() for p in psutil.Process().parent().children()):
                time.sleep(0.05)
            time.sleep(1)
        with open("failed at", "w") as file:
            file.write(str(time.time()))
        if how == "raise beside a thread":
            threading.Thread(target=time.sleep, args=[600]).start()
        if how == "raise beside a pool, under rich's hook":
            import concurrent.futures, rich.traceback

            rich.traceback.install()
            concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 600)
        if how == "raise under a hook":
            sys.excepthook = lambda *error: sys.__excepthook__(*error)
        if how == "exit through asyncio":
            import asyncio

            async def leave():
                with sc.override(autodiff="forward"):
                    sys.exit(2)

            asyncio.run(leave())
        if how == "kill":
            os.kill(os.getpid(), 9)
        if how == "return 3":
            return 3
        if how.startswith("raise"):
            raise RuntimeError("on " + "purpose")
        exec(how)

    sys.exit(main(*sys.argv[1:]))
"""
FAULTS = [
    ("raise", "before the load", "wait"),
    ("raise", "before a collective", "wait"),
    ("raise", "after a collective", "work"),
    ("sys.exit(1)", "before the load", "wait"),
    ("sys.exit(1)", "after a collective", "work"),
    ("return 3", "before a collective", "work"),
    ("exit('no data')", "after a collective", "work"),
    ("kill", "before the load", "wait"),
    ("kill", "after a collective", "wait"),
]


def launches(names, cases):
    """``parametrize``, for cases that start with their launcher."""
    marked = [pytest.param(*case, marks=TIERS[case[0]]) for case in cases]
    return pytest.mark.parametrize(names, marked)


on_each_mpi = launches(("launcher",), [(launcher,) for launcher in ON_MPI])


def run(sandbox, launcher, code, *arguments, ranks=2, **options):
    options = {"DDE_BACKEND": "numpy", "timeout": 90, **options}
    return launchers.python(sandbox, launcher, ranks, code, *arguments, **options)


def fail(sandbox, launcher, *fault):
    job = run(sandbox, launcher, FAILING, *fault, check=False)
    assert job.returncode != 0, job.output
    assert job.ended - float((sandbox.cwd / "failed at").read_text()) < 10
    return job


@launches(
    ("launcher", "how", "when", "others"),
    [
        *((launcher, *fault) for launcher in ON_MPI for fault in FAULTS),
        ("mpich", "raise beside a thread", "after a collective", "wait"),
        ("openmpi", "raise beside a pool, under rich's hook", "after a collective", "work"),
        ("mpich", "raise under a hook", "after a collective", "work"),
        ("mpich", "raise under a hook", "before the load", "wait"),
        ("mpich", "exit through asyncio", "after a collective", "work"),
        ("torchrun", "raise", "after a collective", "work"),
        ("torchrun", "sys.exit(1)", "before a collective", "wait"),
        ("torchrun", "kill", "after a collective", "wait"),
    ],
)
def test_a_failed_rank_ends_the_job(sandbox, launcher, how, when, others):
    job = fail(sandbox, launcher, how, when, others)
    if how.startswith("raise"):
        # rich may break its line between "in" and "main".
        for words in ("rank 1 of 2 failed", "main", "RuntimeError: on purpose"):
            assert words in job.stderr
    elif how != "kill":
        assert "rank 1 of 2 exits with status" in job.stderr


@pytest.mark.not_quick
def test_under_open_mpi_a_failed_rank_lets_the_others_connect_first(sandbox):
    """Its launcher hangs if it ends a rank that is connecting."""
    code = """
        import os, time

        import sciconfig as sc

        if os.environ["PMIX_RANK"] == "1":
            os.mkdir("failed")
            raise RuntimeError("on purpose")
        while not os.path.exists("failed"):
            time.sleep(0.01)
        time.sleep(1)
        os.mkdir("connecting")
        sc.parallel.barrier()
    """
    job = run(sandbox, "openmpi", code, check=False)
    assert job.returncode != 0 and "rank 1 of 2 failed" in job.stderr
    assert (sandbox.cwd / "connecting").exists()


@launches(
    ("launcher", "how", "when"),
    [
        ("openmpi", "sys.exit(0)", "after a collective"),
        ("mpich", "sys.exit(0)", "before a collective"),
        ("mpich", "sc.rank; sys.exit(0)", "before the load"),
        ("openmpi", "if True: raise SystemExit(1)", "after a collective"),
    ],
)
def test_a_rank_that_leaves_early_is_not_waited_for(sandbox, launcher, how, when):
    job = fail(sandbox, launcher, how, when, "wait")
    assert "rank 1 has reached the end of the program" in job.stderr


@on_each_mpi
def test_what_is_no_failure_ends_no_job(sandbox, launcher):
    code = """
        import multiprocessing, subprocess, sys, threading, time, os

        import sciconfig as sc
        from support import refusal

        def worker():
            assert "is a child of rank" in refusal(sc.parallel.barrier)
            sys.exit(7)

        sc.parallel.barrier()
        try:
            sys.exit(1)
        except SystemExit as caught:
            assert caught.code == 1 and type(caught) is SystemExit
            kept = caught
        try:
            1 / 0
        except ZeroDivisionError:
            sys.excepthook(*sys.exc_info())
        threading.Thread(target=sys.exit, args=[1]).start()
        if sc.rank == 1:
            try:
                sys.exit(1)
            except SystemExit:
                pass
            raise SystemExit(0)

        forked = multiprocessing.get_context("fork").Process(target=worker)
        forked.start()
        forked.join()
        assert forked.exitcode == 7
        child = "import sciconfig as sc; sc.rng(); print(sc.world_size); sc.parallel.barrier()"
        heir, serial = (
            subprocess.run([sys.executable, "-c", child], env=env, capture_output=True, text=True)
            for env in (None, {**os.environ, **sc.to_environ()})
        )
        assert heir.stdout == "2\\n" and "to_environ()" in heir.stderr, heir
        assert (serial.returncode, serial.stdout) == (0, "1\\n"), serial
        print("rank 0 had the last word")
    """
    job = run(sandbox, launcher, code)
    assert job.stdout == "rank 0 had the last word\n"
    assert "sciconfig: rank" not in job.stderr
    assert job.stderr.count("Traceback") == 2


@on_each_mpi
def test_one_rank_alone_may_draw_without_a_seed(sandbox, launcher):
    code = """
        import sciconfig as sc

        if sc.rank == 1:
            print(sc.rng().uniform())
    """
    assert len({run(sandbox, launcher, code).stdout for _ in range(2)}) == 2


@pytest.mark.not_quick
def test_each_rank_may_load_at_another_call(sandbox):
    code = """
        import sciconfig as sc

        [sc.configure, lambda: sc.comm, lambda: None][sc.rank]()
        sc.parallel.barrier()
        assert sc.parallel.sum(1) == 3
    """
    run(sandbox, "openmpi", code, ranks=3)


@pytest.mark.not_quick
def test_the_ranks_move_to_fresh_entropy_together(sandbox):
    code = """
        from mpi4py import MPI

        import sciconfig as sc

        draws = []
        for round in range(3):
            sc.set_random_seed(None)
            if sc.rank == 0 or round > 0:
                draws.append(sc.rng().uniform())
            MPI.COMM_WORLD.barrier()
        assert sc.comm is MPI.COMM_WORLD
        first, second = sc.comm.allgather(draws)
        assert first[1:] == second and len(set(first)) == 3
        MPI.Finalize()
    """
    run(sandbox, "openmpi", code)


@pytest.mark.mpich
@pytest.mark.parametrize(("launcher", "library"), [("openmpi", "MPICH"), ("mpich", "Open MPI")])
def test_the_launcher_of_another_mpi_is_an_error(sandbox, launcher, library):
    code = "import sciconfig as sc; sc.configure(); print('training' + ' alone')"
    python = launchers.mpich_python() if library == "MPICH" else sys.executable
    job = run(sandbox, launcher, code, ranks=3, python=python, check=False)
    assert job.returncode != 0 and "training alone" not in job.stdout
    assert f"started 3 ranks, but mpi4py on {library} sees a world of size 1" in job.stderr


@launches(
    ("launcher", "name", "values"),
    [
        ("openmpi", "DDE_BACKEND", ("numpy", "jax")),
        ("mpich", "SCICONFIG_DEFAULT_FLOAT", ("float32", "float64")),
        ("openmpi", "SCICONFIG_PARALLEL_SCALING", ("weak", "strong")),
        ("torchrun", "SCICONFIG_RANDOM_SEED", (1, 2)),
    ],
)
def test_ranks_whose_environments_differ_are_told_at_the_load(sandbox, launcher, name, values):
    code = f"""
        import os
        import sciconfig as sc

        os.environ[{name!r}] = str({values}[sc.rank])
        sc.configure()
    """
    job = run(sandbox, launcher, code, check=False)
    assert job.returncode != 0
    for rank, value in enumerate(values):
        assert f"rank {rank} has {value!r} (from {name})" in job.stderr


@pytest.mark.not_quick
def test_ranks_whose_code_differs_are_told_at_the_first_collective(sandbox):
    code = """
        import sciconfig as sc
        from support import refusal

        if sc.rank == 0:
            sc.describe()
        for name, *values in [
            ("random_seed", 0, 1),
            ("default_float", "float32", "float64"),
            ("parallel_scaling", None, "strong"),
        ]:
            sc.configure(**{name: values[sc.rank]})
            error = refusal(sc.parallel.barrier)
            assert f"InvalidValueError: The ranks disagree on {name}" in error, error
            assert f"rank 1 has {values[1]!r} (from configure() at " in error, error
            sc.configure(**{name: values[1]})
        assert sc.parallel.sum(1) == 2
        assert "TooLateError" in refusal(sc.configure, parallel_engine="torch")
    """
    run(sandbox, "openmpi", code)


@pytest.mark.mpich
def test_with_no_engine_a_failed_task_ends_no_other(sandbox):
    code = """
        import os, sys, time

        import sciconfig as sc

        sc.configure(parallel_engine="none", default_float="float64")
        assert sc.parallel.sum(1) == 1 and "mpi4py" not in sys.modules
        os.mkdir(f"drew {sc.rng().uniform()}")
        if sc.parallel.local_rank == 1:
            raise RuntimeError("on purpose")
        while len([name for name in os.listdir() if name.startswith("drew")]) < 2:
            time.sleep(0.01)
        time.sleep(1)
        print("finished")
    """
    job = run(sandbox, "mpich", code, check=False)
    assert job.stdout == "finished\n" and "sciconfig: rank" not in job.stderr


@pytest.mark.mpich
def test_ranks_that_share_their_entropy_cannot_part(sandbox):
    code = """
        import sciconfig as sc
        from support import refusal

        sc.rng().uniform()
        assert "TooLateError" in refusal(sc.configure, parallel_engine="none")
        assert sc.parallel.sum(1) == 2
    """
    run(sandbox, "mpich", code)


@launches(
    ("launcher", "hidden", "variables", "name"),
    [
        ("openmpi", "", {"RANK": 0, "WORLD_SIZE": 1}, "openmpi"),
        ("openmpi", "OMPI_COMM_WORLD_", {"RANK": 0, "WORLD_SIZE": 1}, "pmix"),
        ("mpich", "MPI_LOCAL", {}, "mpich"),
    ],
)
def test_what_the_variables_leave_open_comes_from_mpi(sandbox, launcher, hidden, variables, name):
    code = f"""
        import os, subprocess, sys

        for name in [name for name in os.environ if name.startswith({hidden or "-"!r})]:
            del os.environ[name]
        import sciconfig as sc
        import numpy

        assert os.environ["OPENBLAS_NUM_THREADS"] == "1"
        found = sc.describe()["parallel"]
        assert (found["launcher"], found["world_size"], found["local_size"]) == ({name!r}, 2, 2)
        assert ("MPI" in found["read_from"]) == {bool(hidden)}
        assert sc.parallel.gather(sc.parallel.local_rank).tolist() == [0, 1]
        child = "import sciconfig as sc, sys; assert sc.world_size == 2"
        child += " and 'mpi4py' not in sys.modules"
        subprocess.run([sys.executable, "-c", child], check=True)
    """
    run(sandbox, launcher, code, SCICONFIG_INTRA_OP_THREADS=1, **variables)


AS_IF_MPICH = {"PMI_RANK": 0, "PMI_SIZE": 2, "PMI_PORT": "none", "MPI_LOCALRANKID": 0}
CAUGHT = "try:\n    sys.exit(3)\nexcept SystemExit as caught:\n    kept = caught\n"


@pytest.mark.parametrize(
    ("ending", "has_failed"),
    [
        (CAUGHT, False),
        (CAUGHT + "raise SystemExit(0)", False),
        (CAUGHT + "    raise SystemExit(0)", False),
        (CAUGHT + "sys.exit()", False),
        (CAUGHT + "    raise", True),
        (CAUGHT + "    sys.exit('no data')", True),
        ("import code; code.InteractiveInterpreter().runsource('1 / 0')", False),
    ],
)
def test_only_an_ending_that_nobody_caught_is_a_failure(sandbox, ending, has_failed):
    code = f"import sys, sciconfig\n{ending}"
    done = sandbox.python(code, check=False, DDE_BACKEND="numpy", **AS_IF_MPICH)
    assert ("sciconfig: rank 0" in done.stderr, done.returncode != 0) == (has_failed, has_failed)


UNTOUCHED = """
    import builtins, os, sys

    def test_nothing_is_changed(pytestconfig):
        assert pytestconfig.getoption("--sciconfig-backend") is None
        assert type(sys.exit) is type(len) and type(builtins.quit).__name__ == "Quitter"
        assert sys.excepthook is sys.__excepthook__
        assert not [name for name in os.environ if "SCICONFIG" in name]

    def test_that_fails():
        sys.exit(3)
"""


@pytest.mark.parametrize("options", [[], ["--disable-plugin-autoload", "-psciconfig"]])
def test_being_installed_changes_nothing_in_a_rank_that_runs_pytest(sandbox, options):
    path = sandbox.write("test_other_project.py", UNTOUCHED)
    done = sandbox.run(sys.executable, "-m", "pytest", path, *options, check=False, **AS_IF_MPICH)
    assert (done.returncode, done.stderr) == (1, "") and "1 failed, 1 passed" in done.stdout


def test_a_rank_is_watched_however_it_imports_the_package(sandbox):
    code = "import importlib, sys; importlib.import_module('sciconfig'); sys.exit(3)"
    done = sandbox.python(code, check=False, **AS_IF_MPICH)
    assert "sciconfig: rank 0 of 2 exits with status 3" in done.stderr


def test_the_import_changes_nothing_where_the_launcher_sees_failures_itself(sandbox):
    code = """
        import os, sys

        before = sys.exit, sys.excepthook, dict(os.environ)
        import sciconfig

        assert before == (sys.exit, sys.excepthook, os.environ)
    """
    sandbox.python(code, RANK=0, WORLD_SIZE=2, TORCHELASTIC_USE_AGENT_STORE=True)


@pytest.mark.mpich
def test_a_missing_engine_says_what_to_install(sandbox):
    code = """
        from support import hide

        hide("mpi4py")
        import sciconfig as sc

        sc.set_random_seed(0)
        sc.parallel.barrier()
    """
    job = run(sandbox, "mpich", code, check=False)
    assert job.returncode != 0
    assert "BackendUnavailableError" in job.stderr and "pip install mpi4py" in job.stderr
