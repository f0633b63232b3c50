"""The hooks by which the lower layers reach this package. It loads no NumPy."""

from __future__ import annotations

from contextlib import suppress

from sciconfig._hardware import launcher
from sciconfig.errors import ConfigError, InvalidValueError


def is_own_run() -> bool:
    from sciconfig._runtime.state import runtime

    try:
        return bool(runtime.current["parallel_engine"] == "none")
    except ConfigError:  # The load will report it.
        return False


def ask_mpi(launch: launcher.Launch) -> tuple[int, int, int]:
    from sciconfig.parallel._libraries import numbers_from_mpi

    _watch(launch, is_expected=False)
    return numbers_from_mpi(launch)


def _watch(launch: launcher.Launch, is_expected: bool) -> None:
    from sciconfig.parallel import _faults

    _faults.watch(launch, is_expected, is_own_run)


def on_enrol(launch: launcher.Launch) -> None:
    _watch(launch, is_expected=True)


def on_load() -> None:
    from sciconfig.parallel._job import job

    job(launcher.current()).on_load()


def shared_entropy() -> int:
    from sciconfig.parallel._job import job

    return job(launcher.current()).entropy()


def on_import() -> None:
    """Watch an MPI rank from the program's first line. Other launchers see a failure themselves.

    ``sys.exit(main())`` looks ``exit`` up before ``main`` runs, and MPICH's launcher waits for
    ever on a rank that fails before it has started MPI.
    """
    with suppress(InvalidValueError):
        launch = launcher.detect()
        is_on_mpi = launch.launcher in launcher.ON_MPI and launcher.is_managed(launch)
        if is_on_mpi and launcher.is_unclaimed():
            _watch(launch, is_expected=False)
