"""The engine on mpi4py."""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sciconfig._hardware.launch_table import UNKNOWN, Launch
from sciconfig._util.imports import is_imported
from sciconfig.errors import UnsupportedError
from sciconfig.parallel._engine import Array, Engine, library


class Mpi(Engine):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        mpi = self._mpi = _started(launch)
        self.world = mpi.COMM_WORLD
        if self.world.size != launch.size:
            raise other_mpi(launch, _library_name(mpi), self.world.size)
        # Our own, so that our calls never meet the program's.
        self._comm = self.world.Dup()

    def total(self, numbers: Array) -> Array:
        self._comm.Allreduce(self._mpi.IN_PLACE, numbers)
        return numbers

    def broadcast(self, data: Array, root: int) -> Array:
        self._comm.Bcast(data, root)
        return data

    def gather(self, data: Array, counts: Sequence[int]) -> Array:
        joined = np.empty(sum(counts), np.uint8)
        self._comm.Allgatherv(data, (joined, list(counts)))
        return joined


def numbers(launch: Launch) -> tuple[int, int, int]:
    """The size, local rank and local size, for a launcher that does not give them all."""
    mpi = _started(launch)
    world = mpi.COMM_WORLD
    is_too_small = world.size < launch.local_size and not launch.is_local_size_guessed
    if is_too_small or world.rank != launch.rank or launch.size not in (UNKNOWN, world.size):
        raise other_mpi(launch, _library_name(mpi), world.size)
    if not launch.is_local_size_guessed:
        return world.size, launch.local_rank, launch.local_size
    machine = world.Split_type(mpi.COMM_TYPE_SHARED, world.rank)
    return world.size, machine.rank, machine.size


def _library_name(mpi: ModuleType) -> str:
    return f"mpi4py on {mpi.get_vendor()[0]}"


def _started(launch: Launch) -> ModuleType:
    mpi = _import_unstarted(launch)
    if not mpi.Is_initialized():
        if launch.launcher == "openmpi" and _is_mpich_without_pmix(mpi):
            raise other_mpi(launch, _library_name(mpi), 1)  # MPI_Init would abort, with no size.
        options = library("mpi", "mpi4py", launch).rc
        level = options.thread_level if options.threads else "single"
        mpi.Init_thread(getattr(mpi, f"THREAD_{level.upper()}"))
    return mpi


def _import_unstarted(launch: Launch) -> ModuleType:
    options: Any = library("mpi", "mpi4py", launch).rc
    if options.initialize and not is_imported("mpi4py.MPI"):
        options.initialize, options.finalize = False, options.finalize is not False
    return library("mpi", "mpi4py.MPI", launch)


def _is_mpich_without_pmix(mpi: ModuleType) -> bool:
    """Open MPI's launcher speaks PMIx alone. MPICH's version text has its build options."""
    options = mpi.Get_library_version() + os.environ.get("MPIR_CVAR_PMI_VERSION", "")
    return mpi.get_vendor()[0] == "MPICH" and "pmix" not in options.lower()


def other_mpi(launch: Launch, user: str, size: int) -> UnsupportedError:
    return UnsupportedError(
        f"The launcher ({launch.launcher}) started {launch.size or 'several'} ranks, but {user} "
        f"sees a world of size {size}, so each rank would train alone. The launcher and the "
        "library are of different MPIs. Use the mpiexec that came with the library, or give srun "
        "the --mpi option that it needs. For tasks that are runs of their own, set "
        "SCICONFIG_PARALLEL_ENGINE=none."
    )
