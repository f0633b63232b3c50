"""Save a backend's name in a configuration file."""

from __future__ import annotations

import os
from typing import Any

from sciconfig._settings import documents, files
from sciconfig._settings.parsers import fold
from sciconfig._util.atomic import write_atomically
from sciconfig.errors import ConfigError, InvalidValueError


def _spelling(table: Any, key: str) -> str:
    return next((str(known) for known in table if fold(known) == key), key)


def save_backend(path: str, name: str) -> None:
    """Set the backend in a TOML file of ours or a pyproject.toml, and keep all else in it."""
    import tomlkit

    text = documents.decode(documents.read_bytes(path)) if os.path.isfile(path) else ""
    # A damaged file is reported with its line, and never overwritten.
    documents.parse(path, text)
    newline = "\r\n" if "\r\n" in text else "\n"
    try:
        document = tomlkit.parse(documents.mend_toml(documents.normalise(text)))
        table: Any = document
        for key in ("tool", "sciconfig") if os.path.basename(path) == files.PYPROJECT else ():
            table = table.setdefault(_spelling(table, key), tomlkit.table(key == "tool"))
        table[_spelling(table, "backend")] = name
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidValueError(
            f'{path} cannot be edited: {error}. Add backend = "{name}" to it by hand.'
        ) from None
    try:
        write_atomically(path, tomlkit.dumps(document).replace("\n", newline).encode())
    except OSError as error:
        raise ConfigError(
            f"backend = {name!r} cannot be saved in {path}: {error.strerror}. "
            f"Make its folder writable, or run with DDE_BACKEND={name}."
        ) from None
