"""Gather what a record holds from the running process."""

from __future__ import annotations

import atexit
import hashlib
import os
import platform
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from sciconfig._api import description, results
from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._cli import output, records
from sciconfig._cli.records import Record
from sciconfig._hardware import launcher
from sciconfig._runtime.choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS
from sciconfig._util.imports import is_imported
from sciconfig._version import __version__

#: Beside the frameworks, the packages whose version can change a result.
_PACKAGES = ("scipy", "autograd", "jaxlib", "flax", "optax", "keras", "tf_keras", "deepxde")


def _backend() -> BackendSpec:
    """The backend that the script used. With none named and no framework imported, NumPy."""
    entry = runtime.chosen_backend()
    spec = registry.find(entry.value)
    is_used = entry.source != DETECTED or is_imported(spec.framework)
    return spec if is_used else registry.built_in()[0]


def _versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"sciconfig": __version__, "python": platform.python_version()}
    frameworks = (spec.framework for spec in (*registry.built_in(), _backend()))
    for name in dict.fromkeys((*frameworks, *_PACKAGES)):
        if is_imported(name):
            with suppress(metadata.PackageNotFoundError):
                stated = getattr(sys.modules[name], "__version__", None)
                versions[name] = str(stated or metadata.version(name))
    return versions


def _hardware() -> dict[str, Any]:
    gpus = description.devices()
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "processor": _processor(),
        "cores": len(launcher.usable_cores()),
        "gpus": gpus and [{key: gpu[key] for key in ("name", "total_memory")} for gpu in gpus],
    }


def _processor() -> str:
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


def _settings(spec: BackendSpec, entries: dict[str, Entry]) -> dict[str, Any]:
    """As ``describe`` has them, but without loading a backend for the record's sake."""
    if runtime.loaded:
        described: dict[str, Any] = description.describe()["settings"]
        return described
    settings = {}
    for name, row in SETTINGS.items():
        entry, control = entries.get(name), spec.controls.settings.get(name)
        settings[name] = {
            "value": row.default if entry is None else entry.value,
            "source": "default" if entry is None or entry.source == DETECTED else entry.source,
            "effective": control.read() if control and is_imported(spec.framework) else None,
        }
    settings["backend"]["value"] = spec.name
    return settings


def _plain(entries: dict[str, Entry], spec: BackendSpec) -> dict[str, Any]:
    return {**{name: entry.value for name, entry in entries.items()}, "backend": spec.name}


class Recorder:
    """Keeps the script's values. With a path, it also keeps a record of the run there."""

    def __init__(
        self, path: str | None, words: list[str], source: bytes, deepxde: bool, given: list[Entry]
    ) -> None:
        self._path = path and os.path.abspath(path)
        self._given = given
        self._sources = Sources()
        self._process = os.getpid()
        self._clock = time.perf_counter()
        self._base = Record(
            drawn_seed=next((entry.value for entry in given if entry.drawn), None),
            script=words[0],
            script_sha256=hashlib.sha256(source).hexdigest(),
            arguments=words[1:],
            deepxde=deepxde,
            started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        )
        self._saved: tuple[int | None, int] = (None, 0)
        results.kept = self._base.values
        if self._path:
            # Now, to find a bad path before the run, and to keep the seed of one that crashes.
            self.save(None)
            atexit.register(self._save_latecomers)
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
                signal.signal(signal.SIGTERM, self._terminate)

    def is_ours(self) -> bool:
        """False in a process that the script has forked."""
        return os.getpid() == self._process

    def _terminate(self, number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        try:
            if self.is_ours():
                self.save(128 + number)
        finally:
            os.kill(os.getpid(), number)

    def _count(self) -> int:
        return sum(map(len, list(self._base.values.values())))

    def _save_latecomers(self) -> None:
        """Threads and exit handlers may record after the script's last line."""
        exit_status, count = self._saved
        if self.is_ours() and count != self._count():
            self.save(exit_status)

    def save(self, exit_status: int | None) -> Record:
        self._saved = (exit_status, self._count())
        try:
            self._base = replace(self._base, **self._state())
        except Exception as error:  # Whatever the script has broken, its values must be kept.
            output.warning(f"The record has the settings from the start of the run: {error}")
        seconds = round(time.perf_counter() - self._clock, 3)
        record = replace(self._base, seconds=seconds, exit_status=exit_status)
        if self._path:
            records.write(self._path, record)
        return record

    def _state(self) -> dict[str, Any]:
        spec, entries, launch = _backend(), runtime.entries(), launcher.current()
        outside = [*self._sources.entries(spec), *(e for e in self._given if e.level > Level.DRAWN)]
        seed = entries.get("random_seed")
        return {
            "configuration": _plain(entries, spec),
            "seed_drawn": seed is not None and seed.drawn,
            "given": _plain({entry.name: entry for entry in outside}, spec),
            "backend": spec.name,
            "settings": _settings(spec, entries),
            "versions": _versions(),
            "hardware": _hardware(),
            "parallel": {"launcher": launch.launcher, "world_size": launch.size},
        }
