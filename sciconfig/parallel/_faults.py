"""Turn the failure of one rank into the end of the job.

Left alone, a rank that fails waits in MPI_Finalize for ranks that are waiting for it.
"""

from __future__ import annotations

import atexit
import builtins
import functools
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import TracebackType
from typing import Any, NoReturn

from sciconfig._hardware.launcher import WATCHED, Launch

#: How long a failed rank may spend on exit handlers and on waiting for its threads.
GRACE_SECONDS = 4


class _Rank:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.pid = os.getpid()
        self.status = 0
        #: Whether the other ranks expect to hear from this one before it ends.
        self.is_expected = False
        #: A child inherits its parent's numbers, even before the parent has taken the rank.
        self.is_first = not os.environ.get(WATCHED)
        os.environ[WATCHED] = "1"


_rank: _Rank | None = None


def watch(launch: Launch, is_expected: bool) -> None:
    """Watch for an uncaught exception, and for an exit with a status other than zero."""
    global _rank
    if _rank is None:
        _rank = _Rank(launch)
        _install(_rank)
    _rank.is_expected |= is_expected


def _install(rank: _Rank) -> None:
    sys.excepthook = functools.partial(_report, rank, sys.excepthook)
    # Python tells no exit handler the status, so it has to be seen on its way out.
    for module, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
        if hasattr(module, name):
            setattr(module, name, _watched(getattr(module, name)))
    atexit.register(_at_exit, rank)


def _report(
    rank: _Rank,
    previous: Callable[..., Any],
    kind: type[BaseException],
    error: BaseException,
    trace: TracebackType | None,
) -> None:
    # A program may call the hook only to print an exception that it has caught.
    if rank.pid != os.getpid() or getattr(sys, "last_value", None) is not error:
        previous(kind, error, trace)
        return
    _fail(rank, 1)
    heading = f"sciconfig: rank {rank.launch.rank} of {rank.launch.size} failed.\n"
    if previous is sys.__excepthook__:  # One write, so that ranks do not mix their lines.
        sys.stderr.write(heading + "".join(traceback.format_exception(kind, error, trace)))
    else:
        sys.stderr.write(heading)
        previous(kind, error, trace)


class _Exit(SystemExit):
    """Knows when nobody has caught it: the interpreter then reads ``code``, from no frame."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        is_final = name == "code" and sys._getframe().f_back is None
        if is_final and _rank and _rank.pid == os.getpid() and value not in (None, 0):
            status, launch = value if isinstance(value, int) else 1, _rank.launch
            _fail(_rank, status)
            sys.stderr.write(
                f"sciconfig: rank {launch.rank} of {launch.size} exits with status {status}.\n"
            )
        return value


def _watched(leave: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
    def exit(*args: Any, **kwargs: Any) -> NoReturn:
        try:
            leave(*args, **kwargs)
        except SystemExit as plain:
            # Elsewhere it ends only a thread, which is silent about SystemExit itself alone.
            if threading.current_thread() is not threading.main_thread():
                raise
            arguments = plain.args
        raise _Exit(*arguments)

    return exit


def _fail(rank: _Rank, status: int) -> None:
    rank.status = status
    if hasattr(signal, "alarm"):  # Unlike a thread, it outlives the interpreter.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(GRACE_SECONDS)


def _wait_for_connections() -> None:
    """Open MPI's launcher hangs if a rank connects just as it ends the job, so let them all in."""
    with suppress(Exception):
        import_module("mpi4py.MPI")  # MPI_Init returns when every rank has called it.


def _at_exit(rank: _Rank) -> None:
    if rank.pid != os.getpid():
        return
    if rank.status and rank.is_first and rank.launch.launcher == "openmpi":
        _wait_for_connections()
    mpi = sys.modules.get("mpi4py.MPI")
    if not rank.status:
        if rank.is_expected and not (mpi and mpi.Is_finalized()):
            from sciconfig.parallel._job import job

            job(rank.launch).leave()
    elif mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        from mpi4py.run import set_abort_status

        set_abort_status(rank.status)  # MPI_Abort takes the place of MPI_Finalize.
    elif rank.launch.launcher == "mpich":
        # MPICH's launcher overlooks the status of a rank outside MPI, but not a signal.
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
