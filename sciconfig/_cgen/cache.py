"""The user's folder of compiled kernels. An entry is a digest, and then the library that it is of.

Nothing here raises: where the folder cannot be used, each process compiles for itself.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress

import platformdirs

from sciconfig._util.atomic import write_atomically

MOST_BYTES = 64 << 20
_SUFFIX = ".kernel"
_DIGEST_BYTES = hashlib.sha256().digest_size


def path() -> str:
    return os.path.join(platformdirs.user_cache_dir("sciconfig", appauthor=False), "kernels")


def folder() -> str | None:
    """The folder, made if need be. None unless it is the user's alone, since its files are run."""
    if not hasattr(os, "geteuid"):  # Then its owner cannot be told.
        return None
    where = path()
    try:
        os.makedirs(where, 0o700, exist_ok=True)
        facts = os.stat(where)
    except OSError:
        return None
    return where if facts.st_uid == os.geteuid() and not facts.st_mode & 0o022 else None


def _digest(key: str, library: bytes) -> bytes:
    return hashlib.sha256(key.encode() + library).digest()


def read(key: str) -> bytes | None:
    """None for an entry that is missing or damaged."""
    if (where := folder()) is None:
        return None
    name = os.path.join(where, key + _SUFFIX)
    try:
        with open(name, "rb") as file:
            digest, library = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(name)  # The least recently used go first.
    return library if digest == _digest(key, library) else None


def write(key: str, library: bytes) -> None:
    if (where := folder()) is not None:
        with suppress(OSError):
            write_atomically(os.path.join(where, key + _SUFFIX), _digest(key, library) + library)
            _trim(where)


def _trim(where: str) -> None:
    entries, total = [], 0
    for name in (name for name in os.listdir(where) if name.endswith(_SUFFIX)):
        with suppress(OSError):  # Another process may be trimming too.
            facts = os.stat(os.path.join(where, name))
            entries.append((facts.st_mtime, facts.st_size, name))
    for _, size, name in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            with suppress(OSError):
                os.remove(os.path.join(where, name))
