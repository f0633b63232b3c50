"""Which rank of how many this process is, and its share of the machine."""

from __future__ import annotations

import os

from sciconfig._hardware import ranks
from sciconfig._hardware.launch_table import (
    FAMILIES,
    NUMBERING_VARIABLES,
    ON_MPI,
    UNKNOWN,
    Launch,
    detect,
    is_managed,
)
from sciconfig._settings import environment
from sciconfig._settings.parsers import as_integer
from sciconfig._util.imports import is_installed

__all__ = ["FAMILIES", "ON_MPI", "Launch", "detect", "is_managed"]

#: Tells the children of a rank, which inherit all its variables, that they are not the rank.
_CLAIM = "_SCICONFIG_RANK_PROCESS"
#: What MPI told the rank, since a child cannot ask.
_FROM_MPI = "_SCICONFIG_RANK_NUMBERS"
#: Set once a process with these numbers is being watched for its failure.
WATCHED = "_SCICONFIG_RANK_WATCHED"
VARIABLES = (*NUMBERING_VARIABLES, _CLAIM, _FROM_MPI, WATCHED)

_launch = Launch()
#: The launch for which this process has taken its place in the job.
_joined: Launch | None = None
_rank_pid: int | None = None
#: What the ranks have in common by now, so that they can no longer be runs of their own.
shared_so_far: list[str] = []


def current(is_own_run: bool | None = None) -> Launch:
    """A rank stays one when it blanks the launcher's variables for the sake of a child.

    With ``is_own_run``, which by default follows ``parallel_engine = "none"``, it is rank 0 of 1,
    and keeps only its place on the machine.
    """
    global _launch, _joined
    if _launch.size == 1:
        _launch = detect()
        if _launch.size == 1:
            return _launch
    if ranks.hooks().is_own_run() if is_own_run is None else is_own_run:
        return _launch._replace(rank=0, size=1, is_in_sweep=True)
    if _launch is not _joined:
        _launch = _joined = _completed(_launch)
        if is_managed(_launch):
            enrol(_launch)
    return _launch


def _completed(launch: Launch) -> Launch:
    """Ask MPI for the numbers that the launcher does not give."""
    can_ask = launch.launcher in ON_MPI and is_managed(launch) and is_installed("mpi4py")
    if launch.size != UNKNOWN and not (launch.is_local_size_guessed and can_ask):
        return launch
    key, _, numbers = os.environ.get(_FROM_MPI, "").partition(": ")
    if key != f"{launch.launcher} {launch.rank}":
        numbers = " ".join(map(str, ranks.hooks().ask_mpi(launch)))
        os.environ[_FROM_MPI] = f"{launch.launcher} {launch.rank}: {numbers}"
    size, local_rank, local_size = map(int, numbers.split())
    sources = (*launch.sources, "MPI")
    return Launch(launch.launcher, launch.rank, size, local_rank, local_size, sources)


def enrol(launch: Launch) -> None:
    """Take the rank for this process, unless a parent has it. Its failure then ends the job."""
    global _rank_pid
    if _rank_pid is None:
        pid, _, claimed = os.environ.get(_CLAIM, "").partition(" ")
        is_taken = pid.isdigit() and claimed == repr(launch[:3])
        _rank_pid = int(pid) if is_taken else os.getpid()
        os.environ[_CLAIM] = f"{_rank_pid} {launch[:3]!r}"
    if is_the_rank():
        ranks.hooks().on_enrol(launch)


def is_the_rank() -> bool:
    """False in a rank's child, such as a data loader's worker. It knows the rank's numbers."""
    return _rank_pid in (None, os.getpid())


def is_unclaimed() -> bool:
    """Whether no process has taken the rank yet."""
    return not os.environ.get(_CLAIM)


def usable_cores(pid: int = 0) -> set[int]:
    try:
        return os.sched_getaffinity(pid)
    except (AttributeError, OSError):
        return set(range(os.cpu_count() or 1))


def threads_given(launch: Launch) -> int | None:
    """The count of threads that the launcher or the user has given each rank."""
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        given = as_integer(environment.inherited(name))
        is_one_task = name == "OMP_NUM_THREADS" or "SLURM_LOCALID" in launch.sources
        if given is not None and given > 0 and is_one_task:
            return given
    return None


def share_of_cores(launch: Launch) -> int:
    """The threads that one rank may use without crowding the others on its machine."""
    # A launcher that binds its ranks has already divided the cores that it may use itself.
    own = usable_cores()
    pool = own | usable_cores(os.getppid())
    return max(1, min(len(own), len(pool) // launch.local_size))
