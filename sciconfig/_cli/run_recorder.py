"""Gather what a record holds from the running process."""

from __future__ import annotations

import atexit
import hashlib
import os
import platform
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from sciconfig._api import description, results
from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._cgen import launch as generated
from sciconfig._cli import output, run_records
from sciconfig._cli.autosave import Autosave, signals_held
from sciconfig._cli.run_records import RunRecord
from sciconfig._hardware import launcher
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS
from sciconfig._util.atomic import check_writable
from sciconfig._util.imports import is_imported
from sciconfig._version import __version__
from sciconfig.errors import ConfigError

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
        "generated_kernels": generated.summary()["ran"] or None,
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


def _rescue(record: RunRecord) -> str:
    """Keep the values of a finished run on another disk. Says where, if that could be done."""
    if record.values:
        with suppress(OSError):
            path = os.path.join(tempfile.mkdtemp(prefix="sciconfig-"), "run.json")
            run_records.write(path, record)
            return f"It is in {path} instead."
    return ""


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
        self._base = RunRecord(
            drawn_seed=next((entry.value for entry in given if entry.drawn), None),
            script=words[0],
            script_sha256=hashlib.sha256(source).hexdigest(),
            arguments=words[1:],
            deepxde=deepxde,
            started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        )
        self._saved: tuple[int | None, int] = (None, 0)
        self._earlier = run_records.summary(self._path) if self._path else None
        self._has_failed = False
        self._writing = threading.RLock()
        results.start(self._base.values)
        if self._path:
            # Now, to find a bad path before the run, and to keep the seed of one that crashes.
            self.save(None)
            results.on_change = Autosave(self._save_so_far).changed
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

    def _save_so_far(self) -> None:
        """It asks the framework nothing, since that could end the script's choice of settings."""
        assert self._path
        with signals_held(), self._writing:
            if self._saved[0] is not None:
                return
            if threading.current_thread() is threading.main_thread():
                with suppress(Exception):
                    self._base = replace(self._base, **self._choices())
            try:
                run_records.write(self._path, self._now(None))
            except OSError as error:
                if not self._has_failed:
                    output.warning(f"{self._failure(error)} The run goes on, and will try again.")
                self._has_failed = True

    def save(self, exit_status: int | None) -> RunRecord:
        with signals_held(), self._writing:
            self._saved = (exit_status, self._count())
            try:
                self._base = replace(self._base, **self._choices(), **self._findings())
            except Exception as error:  # Whatever the script has broken, its values must be kept.
                output.warning(f"The record has the settings from the start of the run: {error}")
            record = self._now(exit_status)
            if self._path:
                self._write(self._path, record)
        return record

    def _now(self, exit_status: int | None) -> RunRecord:
        seconds = round(time.perf_counter() - self._clock, 3)
        return replace(self._base, seconds=seconds, exit_status=exit_status)

    def _write(self, path: str, record: RunRecord) -> None:
        try:
            if not self._would_lose_the_earlier(record):
                run_records.write(path, record)
            elif record.exit_status is None:
                check_writable(path)
            else:
                seed = record.configuration.get("random_seed")
                output.note(
                    f"This run, with the seed {seed}, recorded nothing. So {path} still holds the "
                    "earlier one."
                )
        except OSError as error:
            hint = _rescue(record) or "Give --record a file that is writable, in such a folder."
            raise ConfigError(f"{self._failure(error)} {hint}") from None

    def _would_lose_the_earlier(self, record: RunRecord) -> bool:
        if self._earlier is None or record.values:
            return False
        return self._earlier.has_values or (self._earlier.ended_well and record.exit_status != 0)

    def _failure(self, error: OSError) -> str:
        return f"The record cannot be written to {self._path}: {error.strerror}."

    def _choices(self) -> dict[str, Any]:
        spec, entries = _backend(), runtime.entries()
        outside = [*self._sources.entries(spec), *(e for e in self._given if e.level > Level.DRAWN)]
        seed = entries.get("random_seed")
        return {
            "configuration": _plain(entries, spec),
            "seed_drawn": seed is not None and seed.drawn,
            "given": _plain({entry.name: entry for entry in outside}, spec),
            "backend": spec.name,
            "versions": _versions(),
        }

    def _findings(self) -> dict[str, Any]:
        launch = launcher.current()
        return {
            "settings": _settings(_backend(), runtime.entries()),
            "hardware": _hardware(),
            "parallel": {"launcher": launch.launcher, "world_size": launch.size},
        }
