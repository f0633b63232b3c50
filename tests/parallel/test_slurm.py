"""A real Slurm: a cluster of one node, in a network namespace that has only loopback.

Run as root with TEST_SLURM=1, after ``apt-get install slurm-wlm munge``. It takes three minutes,
since Slurm's shortest time limit is one. The machine's own Slurm, if any, is left alone.
"""

import json
import os
import pty
import secrets
import select
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import launchers
import pytest
from parallel import checks

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
KillWait=20
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
"""
# Slurm looks addresses up in a way that fails where 127.0.0.1 is the only one.
SETUP = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost"

REPORT = """
    import json, os, sys

    import sciconfig as sc

    found = sc.describe()
    facts = {**found["parallel"], "threads": found["settings"]["intra_op_threads"]["effective"]}
    facts["total"] = int(sc.parallel.sum(1))
    with open(f"{sys.argv[1]}.{os.getpid()}.json", "w") as file:
        json.dump(facts, file)
"""


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Nothing came of a wait of {seconds} s."
        time.sleep(0.2)


@pytest.fixture(scope="module")
def inside():
    """Starts the daemons, and gives the words that run a command in their namespace."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL))
            stack.callback(daemon.terminate)
            return daemon.pid

        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        munged = ["munged", "-Ff", *(f"--{o}={folder}/munge.{end}" for o, end in files.items())]
        pid = start("unshare", "-nu", "sh", "-c", f'{SETUP} && exec "$@"', "sh", *munged)
        wait_until((folder / "munge.socket").exists, 20)
        words = ["nsenter", "-t", str(pid), "-n", "-u", "env", f"SLURM_CONF={folder}/slurm.conf"]
        start(*words, "slurmctld", "-D")
        start(*words, "slurmd", "-D")

        def says(*command):
            return subprocess.run([*words, *command], capture_output=True, text=True).stdout

        wait_until(lambda: "idle" in says("sinfo"), 60)
        yield words
        says("scancel", "--user=root")
        wait_until(lambda: not says("squeue", "--noheader"), 60)


@pytest.fixture
def slurm(inside, sandbox):
    sandbox.write("report.py", REPORT)

    def run(*command, **options):
        options = {"DDE_BACKEND": "numpy", "OMP_NUM_THREADS": None, **launchers.LOOPBACK, **options}
        return sandbox.run(*inside, *command, **options)

    return run


def reports(sandbox, name, *keys):
    found = [json.loads(path.read_text()) for path in sandbox.cwd.glob(f"{name}.*.json")]
    return sorted(tuple(facts[key] for key in keys) for facts in found)


def test_srun_passes_the_checks_of_every_engine(slurm):
    python = launchers.mpich_python()
    slurm("srun", "--mpi=pmi2", "-n3", python, checks.__file__, TEST_ENGINE="mpi")


def test_srun_gives_each_rank_its_numbers_and_cores(slurm, sandbox):
    slurm("srun", "--mpi=pmi2", "-n2", "-c2", launchers.mpich_python(), "report.py", "srun")
    found = reports(sandbox, "srun", "rank", "world_size", "local_size", "threads", "total")
    assert found == [(0, 2, 2, 2, 2), (1, 2, 2, 2, 2)]


def test_srun_with_no_mpi_is_refused_unless_the_tasks_are_a_sweep(slurm, sandbox):
    command = ["srun", "-n2", launchers.mpich_python(), "report.py", "sweep"]
    done = slurm(*command, check=False)
    assert done.returncode != 0 and "SCICONFIG_PARALLEL_ENGINE=none" in done.stderr
    slurm(*command, SCICONFIG_PARALLEL_ENGINE="none")
    found = reports(sandbox, "sweep", "local_rank", "rank", "world_size", "total")
    assert found == [(0, 0, 1, 1), (1, 0, 1, 1)]


@pytest.mark.parametrize("when", ["", "sc.parallel.barrier()"])
def test_a_failed_rank_ends_the_step(slurm, sandbox, when):
    code = f"""
        import os, time
        import sciconfig as sc

        {when}
        if os.environ["SLURM_PROCID"] == "1":
            raise RuntimeError("on purpose")
        sc.configure()
        time.sleep(600)
    """
    path = sandbox.write("fail.py", code)
    done = slurm(
        "srun", "--mpi=pmi2", "-n2", launchers.mpich_python(), path, check=False, timeout=60
    )
    assert done.returncode != 0 and "rank 1 of 2 failed" in done.stderr


def test_sbatch_without_srun_is_one_process(slurm, sandbox):
    slurm("sbatch", "--wait", "-n8", "--wrap", f"{sys.executable} report.py batch")
    assert reports(sandbox, "batch", "launcher", "world_size") == [(None, 1)]


@pytest.mark.parametrize("mpi", ["none", "pmi2"])
def test_sruns_shell_is_one_process_and_a_step_from_it_is_not(inside, slurm, sandbox, mpi):
    python = launchers.mpich_python()
    typed = (
        f"{python} report.py shell\n"
        f"srun --overlap --mpi=pmi2 -n2 sh -c '{python} report.py step; true' </dev/null; exit\n"
    )
    ours, theirs = pty.openpty()
    command = [*inside, "srun", f"--mpi={mpi}", "-n8", "--pty", "bash", "--norc"]
    variables = sandbox.environ(DDE_BACKEND="numpy", **launchers.LOOPBACK)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=sandbox.cwd, env=variables, **streams) as shell:

        def has_shown(text):
            shown = os.read(ours, 4096).decode() if select.select([ours], [], [], 0)[0] else ""
            print(shown, end="")
            return text in shown or shell.poll() is not None

        try:
            wait_until(lambda: has_shown("# "), 30)
            os.write(ours, typed.encode())
            wait_until(lambda: has_shown("\0"), 60)
        finally:
            shell.terminate()
            os.close(ours), os.close(theirs)
    assert reports(sandbox, "shell", "launcher", "world_size") == [(None, 1)]
    assert reports(sandbox, "step", "rank", "total") == [(0, 2), (1, 2)]


def test_at_the_time_limit_the_ranks_can_save_and_a_record_keeps_its_values(slurm, sandbox):
    saving = """
        import signal, time
        import sciconfig as sc

        told = []
        signal.signal(signal.SIGTERM, lambda *_: told.append(True))
        while not sc.parallel.sum(bool(told)):
            time.sleep(0.2)
        open(f"saved by {sc.rank}", "w").close()
    """
    recording = """
        import time
        import sciconfig as sc

        sc.record(loss=0.25)
        time.sleep(600)
    """
    srun = f"srun --mpi=pmi2 -n2 {launchers.mpich_python()}"
    lines = (
        f"trap : TERM; {srun} {sandbox.write('saving.py', saving)}",
        f"{srun} -m sciconfig run --record run.json {sandbox.write('recording.py', recording)}",
    )
    jobs = [slurm("sbatch", "--parsable", "-n2", "-t1", "--wrap", line).stdout for line in lines]
    wait_until(lambda: not slurm("squeue", "--noheader").stdout, 180)
    for job in jobs:
        assert "JobState=TIMEOUT" in slurm("scontrol", "show", "job", job.strip()).stdout
    assert len(list(sandbox.cwd.glob("saved by *"))) == 2
    assert "0.25" in (sandbox.cwd / "run.json").read_text()
