"""Write a file so that a reader sees all of the old one or all of the new one."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


def check_writable(path: str) -> None:
    """Make the file's folder, and raise ``OSError`` unless the file may be replaced."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    # A rename asks only the folder, and root is never asked.
    if os.path.exists(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is write-protected", path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(errno.EINVAL, "it is not a plain file", path)
    if not os.access(os.path.dirname(path), os.W_OK):
        raise PermissionError(errno.EACCES, "its folder is write-protected", path)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place of ``path`` if the block ends well.

    It keeps the old one's permissions, and goes through a symbolic link. Raises ``OSError``.
    """
    check_writable(path)
    path = os.path.realpath(path)
    temporary = f"{path}.{secrets.token_hex(6)}.tmp"
    try:
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with suppress(OSError):
            os.remove(temporary)


def write_atomically(path: str, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
