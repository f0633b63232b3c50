"""How the process stood when sciconfig was imported. It is part of that import, so it is light."""

from __future__ import annotations

import os

#: The working folder. The search for the project's file starts there, whatever ``chdir`` follows.
folder: str | None = None


def working_folder() -> str | None:
    """None if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return None


def folders() -> list[str]:
    """Where the process stood at the import, and where it stands."""
    return [each for each in dict.fromkeys((folder, working_folder())) if each is not None]
