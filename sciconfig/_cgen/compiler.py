"""Finds a C compiler, and turns a source into a loaded library for this processor."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from sciconfig._cgen import cache

_NAMES = ("cc", "gcc", "clang")
#: The lines of /proc/cpuinfo that decide what "native" means, on x86, Arm, Power and RISC-V.
_PROCESSOR_FACTS = ("model name", "flags", "Features", "CPU implementer", "CPU part", "cpu", "isa")
_TIMEOUT_SECONDS = 300


class CannotCompile(Exception):
    """The text says why, as the end of a sentence."""


def text_of(name: str) -> str:
    """One of the C files in this folder."""
    with open(os.path.join(os.path.dirname(__file__), name), encoding="ascii") as file:
        return file.read()


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return [text]


def command() -> list[str]:
    """The compiler that ``CC`` names, or else the first that is on the path."""
    if sys.platform == "win32":
        raise CannotCompile("kernels are not generated on Windows")
    given = _words(os.environ.get("CC", ""))
    found = next(filter(None, map(shutil.which, given[:1] or _NAMES)), None)
    if found is None and given:
        raise CannotCompile(f"the C compiler that CC names, {given[0]}, was not found")
    if found is None:
        raise CannotCompile(f"no C compiler was found ({', '.join(_NAMES)}, or the variable CC)")
    return [os.path.abspath(found), *given[1:]]


@functools.cache
def _processor() -> str:
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        first = itertools.takewhile(str.strip, file)
        return "".join(line for line in first if line.partition(":")[0].strip() in _PROCESSOR_FACTS)
    return platform.node()  # Then no other machine takes this one's kernels.


def _flags(extra: Sequence[str]) -> list[str]:
    native = "-march=native" if platform.machine() in ("x86_64", "amd64") else "-mcpu=native"
    # CC may hold flags, and Intel's icx has fast math by default. That would drop the additions
    # with which the elementary functions round.
    exact = ["-fno-fast-math", "-ffp-contract=off"]
    return ["-std=gnu11", "-O2", native, *exact, "-fvisibility=default", "-fPIC", "-shared", *extra]


def _key(source: str, words: Sequence[str]) -> str:
    program = os.stat(words[0])
    facts = (source, words, program.st_size, program.st_mtime_ns, _processor(), platform.machine())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]


def _compile(source: str, words: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="sciconfig-") as folder:
        text, library = os.path.join(folder, "kernel.c"), os.path.join(folder, "kernel.so")
        with open(text, "w", encoding="ascii") as file:
            file.write(source)
        done = subprocess.run(
            [*words, text, "-o", library, "-pthread", "-lm"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            cause = next((line for line in lines if "error" in line), f"status {done.returncode}")
            raise CannotCompile(f"{words[0]} failed ({cause})")
        with open(library, "rb") as built:
            return built.read()


def _open_copy(library: bytes, folder: str | None) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(prefix="sciconfig-", suffix=".so", dir=folder) as file:
        file.write(library)
        file.flush()
        return ctypes.CDLL(file.name)


def _open(library: bytes) -> ctypes.CDLL:
    """From a copy: on NFS, a process dies if another machine replaces a file that it has loaded."""
    try:
        return _open_copy(library, None)
    except OSError:  # The folder for temporary files may forbid running them.
        return _open_copy(library, cache.folder())


def check() -> str:
    """The compiler, once it has built a library that loads. Raises ``CannotCompile``."""
    load("#include <math.h>\n#include <pthread.h>\nint one = 1;\n", keeps=False)
    return shlex.join(command())


def load(source: str, flags: Sequence[str] = (), keeps: bool = True) -> ctypes.CDLL:
    """The library of a source, from the cache if it is there. Raises ``CannotCompile``."""
    words = [*command(), *_flags(flags)]
    try:
        key = _key(source, words)
        if keeps and (library := cache.read(key)) is not None:
            with suppress(OSError):  # It may be from a machine with a newer C library.
                return _open(library)
        library = _compile(source, words)
        loaded = _open(library)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotCompile(f"building with {words[0]} failed ({error})") from None
    if keeps:
        cache.write(key, library)
    return loaded
