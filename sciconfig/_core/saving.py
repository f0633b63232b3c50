"""Write a file so that a reader sees all of the old one or all of the new one."""

from __future__ import annotations

import os
import secrets
import shutil
from contextlib import suppress
from typing import Any

from sciconfig._core import documents, files
from sciconfig._core.parsers import fold
from sciconfig.errors import ConfigError, InvalidValueError


def write_atomically(path: str, content: bytes) -> None:
    """Keeps the file's permissions, and writes through a symbolic link. Raises ``OSError``."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{path}.{secrets.token_hex(6)}.tmp"
    try:
        with open(temporary, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with suppress(OSError):
            os.remove(temporary)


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
