"""Which rank of how many this process is, from the environment alone."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from sciconfig._hardware import ranks
from sciconfig._settings import environment
from sciconfig._settings.parsers import as_integer
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


class _Family(NamedTuple):
    launcher: str
    rank: str
    size: str
    local_rank: str
    local_size: str


# Launchers nest, as torchrun does under srun, so the innermost comes first.
FAMILIES = (
    _Family("torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    _Family(
        "horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE"
    ),
    _Family(
        "openmpi",
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ),
    _Family("mpich", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    _Family(
        "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"
    ),
)
ON_MPI = ("openmpi", "mpich", "srun")
#: Tells the children of a rank, which inherit all its variables, that they are not the rank.
_CLAIM = "_SCICONFIG_RANK_PROCESS"
#: Set once a process with these numbers has imported sciconfig.
WATCHED = "_SCICONFIG_RANK_WATCHED"
VARIABLES = (*(name for family in FAMILIES for name in family[1:]), _CLAIM, WATCHED)

#: By these a launcher says where it can be reached.
_CONTACTS = {
    "torchrun": ("TORCHELASTIC_USE_AGENT_STORE",),
    "horovodrun": ("HOROVOD_GLOO_RENDEZVOUS_ADDR",),
    **dict.fromkeys(ON_MPI, ("PMIX_RANK", "PMI_FD", "PMI_PORT", "PMI_CONTROL_PORT")),
}


class Launch(NamedTuple):
    launcher: str | None = None
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def _number(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    if name == "SLURM_STEP_TASKS_PER_NODE":
        return _tasks_on_this_node(text)
    number = as_integer(text)
    if number is None or number < 0:
        raise InvalidValueError(
            f"{name} = {show(text)} is not a whole number, as a launcher would set it. Unset it."
        )
    return number


def _tasks_on_this_node(text: str) -> int | None:
    """Slurm writes the counts of four nodes as ``2(x3),1``."""
    node = _number("SLURM_NODEID") or 0
    for count, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", text):
        node -= int(repeats or 1)
        if node < 0:
            return int(count)
    return None


def detect() -> Launch:
    for family in FAMILIES:
        if not all(os.environ.get(name, "").strip() for name in (family.rank, family.size)):
            continue
        rank, size = _number(family.rank) or 0, _number(family.size) or 0
        if rank >= size:
            raise InvalidValueError(
                f"{family.rank} = {rank} is not below {family.size} = {size}. "
                "Unset both, and let the launcher set them."
            )
        # srun --mpi=pmi2 gives MPICH's rank and size, with only Slurm's local ones.
        local = family if _number(family.local_rank) is not None else FAMILIES[-1]
        local_rank = _number(local.local_rank)
        if local_rank is None:
            return Launch(family.launcher, rank, size, rank, size)
        local_size = _number(local.local_size) or size
        return Launch(family.launcher, rank, size, local_rank, local_size)
    return Launch()


_launch = Launch()
_rank_pid: int | None = None


def current() -> Launch:
    """A rank stays one when it blanks the launcher's variables for the sake of a child."""
    global _launch
    if _launch.size == 1:
        _launch = detect()
        if is_managed(_launch):
            enrol(_launch)
    return _launch


def is_managed(launch: Launch) -> bool:
    """Whether a launcher is there to connect the ranks. Variables set by hand only number them."""
    return launch.size > 1 and any(map(os.environ.get, _CONTACTS[str(launch.launcher)]))


def enrol(launch: Launch) -> None:
    """Take the rank for this process, unless a parent has it. Its failure then ends the job."""
    global _rank_pid
    if _rank_pid is None:
        pid, _, claimed = os.environ.get(_CLAIM, "").partition(" ")
        is_taken = pid.isdigit() and claimed == repr(tuple(launch))
        _rank_pid = int(pid) if is_taken else os.getpid()
        os.environ[_CLAIM] = f"{_rank_pid} {tuple(launch)!r}"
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


def share_of_cores(launch: Launch) -> int:
    """The threads that one rank may use without crowding the others on its machine."""
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        given = as_integer(environment.inherited(name))
        is_one_task = name == "OMP_NUM_THREADS" or launch.launcher == "srun"
        if given is not None and given > 0 and is_one_task:
            return given
    # A launcher that binds its ranks has already divided the cores that it may use itself.
    own = usable_cores()
    pool = own | usable_cores(os.getppid())
    return max(1, min(len(own), len(pool) // launch.local_size))
