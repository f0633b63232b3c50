"""Write a file so that a reader sees all of the old one or all of the new one.

A writer holds a lock on its temporary file. The kernel drops it however the writer ends, so the
next writer can tell which of those files to remove.
"""

from __future__ import annotations

import errno
import hashlib
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

#: A longer name is shortened in the temporary one. Some file systems allow only 143 bytes.
_NAME_BYTES = 100
#: Locks may not reach across machines, as on NFS with nolock or Lustre with localflock. So another
#: machine's file must also have been left unwritten for this long.
_IDLE_SECONDS = 600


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
    folder, stem = os.path.dirname(path), _stem(os.path.basename(path))
    machine = _digest(platform.node())[:4]
    _remove_abandoned(folder, stem, machine)
    while True:
        # ``secrets`` would count as a draw in the trace that caches a kernel.
        temporary = os.path.join(folder, f"{stem}.{machine}{os.urandom(6).hex()}.tmp")
        try:
            with open(temporary, "xb") as file:
                _lock(file.fileno(), is_writer=True)
                if not os.path.exists(temporary):  # Another writer saw it before it was locked.
                    continue
                yield file
                file.flush()
                os.fsync(file.fileno())
                with suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                if sys.platform == "win32":  # It renames no open file.
                    file.close()
                os.replace(temporary, path)
                return
        finally:
            with suppress(OSError):
                os.remove(temporary)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _stem(name: str) -> str:
    """How the names of a file's temporary files begin."""
    if len(os.fsencode(name)) <= _NAME_BYTES:
        return name
    return f"{name[: _NAME_BYTES // 5]}~{_digest(name)[:16]}"  # A character takes up to 4 bytes.


def _lock(descriptor: int, is_writer: bool) -> bool:
    """False if a writer holds the file, or there are no locks here. Only a writer waits."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        # Unlike lockf's, this lock also holds against the other threads of a process.
        fcntl.flock(descriptor, fcntl.LOCK_EX if is_writer else fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _remove_abandoned(folder: str, stem: str, machine: str) -> None:
    pattern = re.compile(re.escape(stem) + r"\.([0-9a-f]{4})?[0-9a-f]{12}\.tmp")
    try:
        matches = list(filter(None, map(pattern.fullmatch, os.listdir(folder))))
    except OSError:  # A folder may allow writing and not listing.
        return
    for match in matches:
        path = os.path.join(folder, match[0])
        with suppress(OSError):
            is_idle = time.time() - os.path.getmtime(path) > _IDLE_SECONDS
            if sys.platform == "win32":
                if is_idle:  # It removes no open file, but a writer closes its own to rename it.
                    os.remove(path)
            elif (is_idle or match[1] == machine) and os.path.isfile(path):
                with open(path, "rb") as file:
                    if _lock(file.fileno(), is_writer=False):
                        os.remove(path)


def write_atomically(path: str, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
