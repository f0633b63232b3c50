"""Whether any variable or file may hold a setting, told without the cost of reading them.

It errs towards yes. ``import sciconfig`` asks it, so it imports nothing that Python has not.
"""

from __future__ import annotations

import os

from sciconfig._util import import_state

PROJECT_FILE = "sciconfig.toml"
PYPROJECT = "pyproject.toml"
_VARIABLES = ("SCICONFIG", "ENABLE_DI_HPC", "TF_GPU_MEMORY_ALLOC", "TF_INTRA_OP_", "TF_INTER_OP_")
_OUR_TABLE = (b"tool.sciconfig", b"\nsciconfig.", b"sciconfig={")
#: Where platformdirs puts the user's files, on each platform.
_USER_FOLDERS = ("~/.config", "~/Library/Application Support")
_USER_FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "LOCALAPPDATA")


def project_paths() -> list[str]:
    """Where the project's file may be, best first."""
    folders: dict[str, None] = {}
    for folder in import_state.folders():
        while folder not in folders:
            folders[folder] = None
            folder = os.path.dirname(folder)
    return [os.path.join(folder, name) for folder in folders for name in (PROJECT_FILE, PYPROJECT)]


def _mentions(path: str, *words: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            letters = file.read(2**21).lower().translate(None, b"\0\t \"'")
    except OSError:
        return False
    return any(word in letters for word in words)


def _variables() -> list[str]:
    names = (name.strip().upper() for name in os.environ)
    return [name for name in names if name.startswith(_VARIABLES)]


def _files() -> list[str]:
    named = filter(None, map(os.environ.get, _USER_FOLDER_VARIABLES))  # expandvars imports re.
    folders = map(os.path.expanduser, (*named, *_USER_FOLDERS))
    paths = [os.path.join(folder, "sciconfig", "config.toml") for folder in folders]
    return [
        path
        for path in filter(os.path.isfile, (*paths, *project_paths()))
        if not path.endswith(PYPROJECT) or _mentions(path, *_OUR_TABLE)
    ]


def may_hold_settings() -> bool:
    return bool(_variables() or _files())


def may_hold_seed() -> bool:
    # The file that SCICONFIG_FILE names may be a pipe, which can be read only once.
    is_in_variable = any("SEED" in name or "FILE" in name for name in _variables())
    return is_in_variable or any(_mentions(path, b"seed") for path in _files())
