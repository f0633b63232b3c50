"""Hooks by which the lower layers reach ``parallel``. ``sciconfig/__init__`` fills them in.

It is imported with the package, so it imports only what Python has already loaded.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from sciconfig._hardware.launch_table import Launch

    class Hooks(Protocol):
        def is_own_run(self) -> bool:
            """Whether ``parallel_engine`` is "none"."""

        def ask_mpi(self, launch: Launch) -> tuple[int, int, int]:
            """The size, local rank and local size."""

        def on_import(self) -> None:
            """The program has imported sciconfig under an MPI launcher."""

        def on_enrol(self, launch: Launch) -> None:
            """This process has taken the rank."""

        def on_load(self) -> None:
            """The backend has loaded, in one of several ranks."""

        def shared_entropy(self) -> int:
            """A random number that is the same on every rank."""


#: Loads the hooks at their first use, which one process never reaches.
hooks: Callable[[], Hooks]

#: By these an MPI launcher says where it can be reached.
MPI_CONTACTS = ("PMIX_RANK", "PMI_FD", "PMI_PORT", "PMI_CONTROL_PORT", "PALS_RANKID")


def is_under_an_mpi_launcher() -> bool:
    return any(map(os.environ.get, MPI_CONTACTS))
