"""Import the engines' libraries, and start MPI. This may come before NumPy is imported."""

from __future__ import annotations

import os
from importlib import import_module
from types import ModuleType
from typing import Any

from sciconfig._hardware.launch_table import UNKNOWN, Launch
from sciconfig._runtime.engine_choice import ENGINES
from sciconfig._util.imports import is_imported
from sciconfig.errors import BackendUnavailableError, UnsupportedError


def import_library(engine: str, module: str, launch: Launch) -> ModuleType:
    """Import the module that an engine stands on."""
    try:
        return import_module(module)
    except Exception as error:
        count = f"{launch.size} " if launch.size else ""
        raise BackendUnavailableError(
            f"The {count}ranks that {launch.launcher} started need the {engine} engine, "
            f"and importing {module} fails with {error!r}. {ENGINES[engine].hint}"
        ) from error


def start_mpi(launch: Launch) -> ModuleType:
    """``mpi4py.MPI``, initialised, with a world that is the launcher's."""
    mpi = _import_unstarted(launch)
    user = f"mpi4py on {mpi.get_vendor()[0]}"
    if not mpi.Is_initialized():
        if launch.launcher == "openmpi" and _is_mpich_without_pmix(mpi):
            raise wrong_mpi_error(launch, user, 1)  # MPI_Init would abort, with no size.
        options = import_library("mpi", "mpi4py", launch).rc
        level = options.thread_level if options.threads else "single"
        mpi.Init_thread(getattr(mpi, f"THREAD_{level.upper()}"))
    size = mpi.COMM_WORLD.size
    least = max(launch.rank + 1, launch.local_size)
    if size < least if launch.size == UNKNOWN else size != launch.size:
        raise wrong_mpi_error(launch, user, size)
    return mpi


def numbers_from_mpi(launch: Launch) -> tuple[int, int, int]:
    """The size, local rank and local size, for a launcher that does not give them all."""
    mpi = start_mpi(launch)
    world = mpi.COMM_WORLD
    if not launch.is_local_size_guessed:
        return world.size, launch.local_rank, launch.local_size
    machine = world.Split_type(mpi.COMM_TYPE_SHARED, world.rank)
    return world.size, machine.rank, machine.size


def _import_unstarted(launch: Launch) -> ModuleType:
    options: Any = import_library("mpi", "mpi4py", launch).rc
    if options.initialize and not is_imported("mpi4py.MPI"):
        options.initialize, options.finalize = False, options.finalize is not False
    return import_library("mpi", "mpi4py.MPI", launch)


def _is_mpich_without_pmix(mpi: ModuleType) -> bool:
    """Open MPI's launcher speaks PMIx alone. MPICH's version text has its build options."""
    options = mpi.Get_library_version() + os.environ.get("MPIR_CVAR_PMI_VERSION", "")
    return mpi.get_vendor()[0] == "MPICH" and "pmix" not in options.lower()


def wrong_mpi_error(launch: Launch, user: str, size: int) -> UnsupportedError:
    return UnsupportedError(
        f"The launcher ({launch.launcher}) started {launch.size or 'several'} ranks, but {user} "
        f"sees a world of size {size}, so each rank would train alone. The launcher and the "
        "library are of different MPIs. Use the mpiexec that came with the library, or give srun "
        "the --mpi option that it needs. For tasks that are runs of their own, set "
        "SCICONFIG_PARALLEL_ENGINE=none."
    )
