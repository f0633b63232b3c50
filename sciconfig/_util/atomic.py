"""Write a file so that a reader sees all of the old one or all of the new one."""

from __future__ import annotations

import os
import secrets
import shutil
from contextlib import suppress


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
