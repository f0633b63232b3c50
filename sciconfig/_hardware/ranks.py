"""Hooks by which the lower layers reach ``parallel``. ``sciconfig/__init__`` fills them in.

It is imported with the package, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from sciconfig._hardware.launcher import Launch

    class Hooks(Protocol):
        def on_enrol(self, launch: Launch) -> None:
            """This process has taken the rank."""

        def on_load(self) -> None:
            """The backend has loaded, in one of several ranks."""

        def shared_entropy(self) -> int:
            """A random number that is the same on every rank."""


#: Loads the hooks at their first use, which one process never reaches.
hooks: Callable[[], Hooks]
