"""Turn the failure of one rank into the end of the job.

Left alone, a rank that fails waits in MPI_Finalize for ranks that are waiting for it.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import TracebackType

from sciconfig._hardware.launcher import ON_MPI, WATCHED, Launch, is_managed
from sciconfig.parallel import _compat, _exits

#: How long a failed rank may spend on exit handlers and on waiting for its threads.
GRACE_SECONDS = 4


class _Rank:
    def __init__(self, launch: Launch, is_own_run: Callable[[], bool]) -> None:
        self.launch = launch
        self.pid = os.getpid()
        self.status = 0
        #: Whether the other ranks expect to hear from this one before it ends.
        self.is_expected = False
        self._is_own_run = is_own_run
        self._is_announced = False
        #: A child inherits its parent's numbers, even before the parent has taken the rank.
        self._is_first = not os.environ.get(WATCHED)
        #: MPICH's own launcher. srun gives the same rank, with local numbers of its own.
        self._is_on_hydra = launch.launcher == "mpich" and "SLURM_LOCALID" not in launch.sources
        self._must_connect = (
            launch.launcher in ON_MPI and is_managed(launch) and not self._is_on_hydra
        )
        if self._must_connect:
            os.environ[WATCHED] = "1"

    def _announce(self, what: str) -> None:
        """In one write, so that ranks do not mix their lines."""
        if not self._is_announced:
            self._is_announced = True
            of = f" of {self.launch.size}" if self.launch.size else ""
            with suppress(Exception):
                sys.stderr.write(f"sciconfig: rank {self.launch.rank}{of} {what}")

    def print_error(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        # A program may call the hook only to print an exception that it has caught.
        if self.pid != os.getpid() or _exits.uncaught_error() is not error or self._is_own_run():
            sys.__excepthook__(kind, error, trace)
        else:
            self._announce("failed.\n" + "".join(traceback.format_exception(kind, error, trace)))

    def after_the_last_line(self) -> None:
        """Start the clock on a failed rank, before Python waits for its threads."""
        error, status = _exits.uncaught_error(), _exits.exit_status()
        if self.status or self.pid != os.getpid() or (error is None and not status):
            return
        if self._is_own_run():  # The other tasks go on.
            return
        if error is None:
            self._announce(f"exits with status {status}.\n")
        else:
            self._announce(
                f"failed: {''.join(traceback.format_exception_only(type(error), error))}"
            )
        self.status = status if error is None else 1
        if hasattr(signal, "alarm"):  # Unlike a thread, it outlives the interpreter.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(GRACE_SECONDS)

    def at_exit(self) -> None:
        if self.pid != os.getpid():
            return
        self.after_the_last_line()
        if self.status and self._is_first and self._must_connect:
            _wait_for_connections()
        mpi = sys.modules.get("mpi4py.MPI")
        if not self.status:
            if self.is_expected and not (mpi and mpi.Is_finalized()):
                from sciconfig.parallel._job import job

                job(self.launch).leave()
        elif mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
            from mpi4py.run import set_abort_status

            set_abort_status(self.status)  # MPI_Abort takes the place of MPI_Finalize.
        elif self._is_on_hydra:
            _end_by_signal()


_rank: _Rank | None = None


def watch(launch: Launch, is_expected: bool, is_own_run: Callable[[], bool]) -> None:
    """Watch for an uncaught exception, and for an exit with a status other than zero."""
    global _rank
    if _rank is None:
        _rank = _Rank(launch, is_own_run)
        _exits.note_exits()
        atexit.register(_rank.at_exit)
        _compat.before_threads_are_joined(_rank.after_the_last_line)
    _rank.launch = launch
    if is_expected and not _rank.is_expected:
        _rank.is_expected = True
        if sys.excepthook is sys.__excepthook__:
            sys.excepthook = _rank.print_error


def _wait_for_connections() -> None:
    """Only an abort from within MPI makes srun end the other ranks.

    And Open MPI's launcher hangs if a rank connects just as it ends the job, so let them all in.
    """
    with suppress(Exception):
        import_module("mpi4py.MPI")  # MPI_Init returns when every rank has called it.


def _end_by_signal() -> None:
    """MPICH's launcher overlooks the status of a rank outside MPI, but not a signal."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
