"""The launchers, and what their variables say about this process."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from sciconfig._hardware.ranks import MPI_CONTACTS
from sciconfig._settings.parsers import as_integer
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


class Family(NamedTuple):
    """The variables of one launcher. An empty name is a number that it does not give."""

    launcher: str
    #: The engine that reaches its ranks by default.
    engine: str
    rank: str
    size: str
    local_rank: str
    local_size: str
    #: One of these must be set too, where another launcher gives its rank by the same name.
    marks: tuple[str, ...] = ()
    #: Whether other software sets the same rank, such as a container or an outer launcher.
    is_generic: bool = False


def _named(prefix: str) -> tuple[str, str, str, str]:
    return f"{prefix}_RANK", f"{prefix}_SIZE", f"{prefix}_LOCAL_RANK", f"{prefix}_LOCAL_SIZE"


_TORCH = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
_TORCH_AGENT = ("TORCHELASTIC_USE_AGENT_STORE", "TORCHELASTIC_RUN_ID")
_PADDLE = ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_LOCAL_RANK", "PADDLE_LOCAL_SIZE")
_HYDRA = ("MPI_LOCALRANKID", "MPI_LOCALNRANKS")
_TASKS_PER_NODE = "SLURM_STEP_TASKS_PER_NODE"

# Launchers nest, as torchrun does under srun, so the innermost comes first.
FAMILIES = (
    Family("torchrun", "torch", *_TORCH, marks=_TORCH_AGENT),
    Family("torchrun", "torch", *_TORCH, is_generic=True),
    Family("paddle", "torch", *_PADDLE),
    Family("horovodrun", "horovod", *_named("HOROVOD")),
    Family("openmpi", "mpi", *_named("OMPI_COMM_WORLD")),
    Family("mpich", "mpi", "PMI_RANK", "PMI_SIZE", *_HYDRA, marks=_HYDRA),
    Family("mvapich", "mpi", *_named("MV2_COMM_WORLD")),
    Family("mpich", "mpi", "PMI_ID", "", *_HYDRA, marks=("PMI_PORT",)),
    Family("pals", "mpi", *_named("PMI"), marks=("PMI_LOCAL_RANK",)),
    Family("pals", "mpi", "PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
    Family("flux", "mpi", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", ""),
    Family("mpich", "mpi", "PMI_RANK", "PMI_SIZE", "", "", is_generic=True),
    Family("pmix", "mpi", "PMIX_RANK", "", "", "", is_generic=True),
    Family("srun", "mpi", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", _TASKS_PER_NODE),
)
DEFAULT_ENGINES = {family.launcher: family.engine for family in FAMILIES}
ON_MPI = tuple(name for name, engine in DEFAULT_ENGINES.items() if engine == "mpi")
NUMBERING_VARIABLES = tuple(dict.fromkeys(name for f in FAMILIES for name in f[2:6] if name))
_RANK_VARIABLES = tuple(dict.fromkeys(family.rank for family in FAMILIES))

#: By these a launcher says where it can be reached.
_CONTACTS = {
    "torchrun": _TORCH_AGENT[:1],
    "horovodrun": ("HOROVOD_GLOO_RENDEZVOUS_ADDR",),
    **dict.fromkeys(ON_MPI, MPI_CONTACTS),
}
#: Where a launcher gives no local size, these may give it, or else the number of machines.
_LOCAL_SIZES = ("LOCAL_SIZE", "NPROC_PER_NODE", "PET_NPROC_PER_NODE")
_NODE_COUNTS = (
    "FLUX_JOB_NNODES",
    "GROUP_WORLD_SIZE",
    "NNODES",
    "PET_NNODES",
    "SLURM_STEP_NUM_NODES",
    "SLURM_NNODES",
)
#: The size of a job that only MPI can count.
UNKNOWN = 0


class Launch(NamedTuple):
    launcher: str | None = None
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    #: The variables that the numbers came from, and "MPI" if that was asked.
    sources: tuple[str, ...] = ()
    is_local_size_guessed: bool = False
    #: True for one of several tasks that are runs of their own. Each is rank 0 of 1.
    is_in_sweep: bool = False

    @property
    def has_neighbours(self) -> bool:
        """Whether other ranks, or other tasks of a sweep, may want the same GPUs and cores."""
        return self.size > 1 or self.is_in_sweep


_ONE_PROCESS = Launch()


class _LauncherValues(NamedTuple):
    family: Family
    rank: int
    size: int

    def __str__(self) -> str:
        names = filter(None, (self.family.rank, self.family.size))
        return " and ".join(f"{name} = {_text(name)}" for name in names)


def _text(name: str) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _number(name: str) -> int | None:
    text = _text(name)
    if not text:
        return None
    if name == _TASKS_PER_NODE:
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


def _read(family: Family) -> _LauncherValues | None:
    is_marked = not family.marks or any(map(_text, family.marks))
    if not (is_marked and _text(family.rank) and (_text(family.size) or not family.size)):
        return None
    rank, size = _number(family.rank) or 0, _number(family.size) or UNKNOWN
    if family.size and rank >= size:
        raise InvalidValueError(
            f"{family.rank} = {rank} is not below {family.size} = {size}. "
            "Unset both, and let the launcher set them."
        )
    return _LauncherValues(family, rank, size)


def _is_in_sruns_shell() -> bool:
    """Whether this was typed into ``srun --pty``, whose other tasks are not running it."""
    if not _text("SLURM_PTY_PORT") or _text("SLURM_PROCID") != "0":
        return False
    task = _text("SLURM_TASK_PID")
    if task == str(os.getpid()):
        return sys.argv[:1] == [""] or "IPython" in sys.modules
    # A step that is started from that shell inherits the variable, but not the terminal.
    with suppress(OSError):
        return os.readlink(f"/proc/{task}/fd/0").startswith("/dev/pts/")
    return True


def _innermost(readings: list[_LauncherValues]) -> _LauncherValues:
    """The first, unless its variables are generic and another launcher accounts for more."""
    first, *rest = readings
    if not (first.family.is_generic and rest):
        return first
    other = _innermost(rest)
    if first.size == UNKNOWN:
        is_sruns = (_text("PMIX_NAMESPACE") or "slurm").startswith("slurm")
        return other if is_sruns and other.rank == first.rank else first
    if other.size > first.size or (first.size, other.size) == (1, UNKNOWN):
        return other
    has_spawned = first.size > other.size > 0 and _text(first.family.local_rank)
    if other.rank != first.rank and not has_spawned:
        raise InvalidValueError(
            f"Two launchers number this process differently: {first}, but {other}. Unset the "
            "variables that the launcher in use did not set."
        )
    return first


def _guess_local_size(rank: int, size: int, local_rank: int) -> int:
    """The fewest ranks on each machine that fit the numbers, were the machines filled in turn."""
    counts = range(local_rank + 1, size + 1)
    return next((n for n in counts if size % n == 0 == (rank - local_rank) % n), local_rank + 1)


def _local_size_from_hints(size: int) -> tuple[int, tuple[str, ...]]:
    """Scripts set these too, so one that is no number is passed over. Gives 0 with no hint."""
    for name in (*_LOCAL_SIZES, *_NODE_COUNTS):
        count = as_integer(_text(name)) or 0
        if 0 < count <= size:
            return (count if name in _LOCAL_SIZES else -(-size // count)), (name,)
    is_one_machine = _text("MASTER_ADDR") in ("127.0.0.1", "localhost", "::1")
    return (size, ("MASTER_ADDR",)) if is_one_machine else (0, ())


def _with_local_numbers(chosen: _LauncherValues, readings: list[_LauncherValues]) -> Launch:
    """They may come from any launcher that gives the same rank, as srun does under MPICH's name."""
    family, rank, size = chosen
    sources = tuple(filter(None, (family.rank, family.size)))
    alike = [r.family for r in readings if r.rank == rank and r.size in (size, UNKNOWN)]
    givers = [each for each in (family, *alike) if _text(each.local_rank)]
    if not givers:
        return Launch(family.launcher, rank, size, rank, size or rank + 1, sources, size != 1)
    local_rank, sources = _number(givers[0].local_rank) or 0, (*sources, givers[0].local_rank)
    for giver in givers:
        count = _number(giver.local_size)
        if count and _number(giver.local_rank) == local_rank:
            sources += (giver.local_size,)
            return Launch(family.launcher, rank, size, local_rank, count, sources)
    count, hint = _local_size_from_hints(size)
    if count > local_rank:
        return Launch(family.launcher, rank, size, local_rank, count, sources + hint)
    count = _guess_local_size(rank, size, local_rank)
    return Launch(family.launcher, rank, size, local_rank, count, sources, count != size)


def detect() -> Launch:
    """What the variables alone say. The size may be ``UNKNOWN``."""
    if not any(map(os.environ.get, _RANK_VARIABLES)):
        return _ONE_PROCESS
    readings = [reading for reading in map(_read, FAMILIES) if reading is not None]
    if _is_in_sruns_shell():
        of_the_step = (UNKNOWN, _number("SLURM_STEP_NUM_TASKS"))
        readings = [
            r
            for r in readings
            if r.family.launcher != "srun" and not (r.family.is_generic and r.size in of_the_step)
        ]
    return _with_local_numbers(_innermost(readings), readings) if readings else _ONE_PROCESS


def is_managed(launch: Launch) -> bool:
    """Whether a launcher is there to connect the ranks. Variables set by hand only number them."""
    return launch.size != 1 and any(map(_text, _CONTACTS.get(str(launch.launcher), ())))
