"""The hooks by which the lower layers reach this package. It loads no NumPy."""

from __future__ import annotations

from contextlib import suppress

from sciconfig._hardware import launcher
from sciconfig.errors import InvalidValueError


def on_enrol(launch: launcher.Launch) -> None:
    from sciconfig.parallel import _faults

    _faults.watch(launch, is_expected=True)


def on_load() -> None:
    from sciconfig.parallel._job import job

    job(launcher.current()).on_load()


def shared_entropy() -> int:
    from sciconfig.parallel._job import job

    return job(launcher.current()).entropy()


def on_import() -> None:
    """Put the fault hooks in place before the program's first line.

    ``sys.exit(main())`` looks ``exit`` up before ``main`` runs, and MPICH's launcher waits for
    ever on a rank that fails before it has started MPI.
    """
    with suppress(InvalidValueError):
        launch = launcher.detect()
        if launcher.is_managed(launch) and launcher.is_unclaimed():
            from sciconfig.parallel import _faults

            _faults.watch(launch, is_expected=False)
