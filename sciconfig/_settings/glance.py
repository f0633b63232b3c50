"""Whether any variable or file may hold a setting, told without the cost of reading them.

It errs towards yes. ``import sciconfig`` asks it, so it imports nothing that Python has not.
"""

from __future__ import annotations

import os

from sciconfig._util import beginning

PROJECT_FILE = "sciconfig.toml"
PYPROJECT = "pyproject.toml"
_VARIABLES = ("SCICONFIG", "ENABLE_DI_HPC", "TF_GPU_MEMORY_ALLOC", "TF_INTRA_OP_", "TF_INTER_OP_")
#: Where platformdirs puts the user's files, on each platform.
_USER_FOLDERS = ("$XDG_CONFIG_HOME", "~/.config", "~/Library/Application Support", "$LOCALAPPDATA")


def project_paths() -> list[str]:
    """Where the project's file may be, best first."""
    folders: dict[str, None] = {}
    for folder in beginning.folders():
        while folder not in folders:
            folders[folder] = None
            folder = os.path.dirname(folder)
    return [os.path.join(folder, name) for folder in folders for name in (PROJECT_FILE, PYPROJECT)]


def _may_have_our_table(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            letters = file.read(2**21).lower().translate(None, b"\0\t \"'")
    except OSError:
        return False
    return any(key in letters for key in (b"tool.sciconfig", b"\nsciconfig.", b"sciconfig={"))


def may_hold_settings() -> bool:
    if any(name.strip().upper().startswith(_VARIABLES) for name in os.environ):
        return True
    folders = (os.path.expanduser(os.path.expandvars(folder)) for folder in _USER_FOLDERS)
    paths = [os.path.join(folder, "sciconfig", "config.toml") for folder in folders]
    return any(
        os.path.isfile(path) and (not path.endswith(PYPROJECT) or _may_have_our_table(path))
        for path in (*paths, *project_paths())
    )
