"""``sciconfig doctor``: what is installed, what is in force, and what is wrong."""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from sciconfig._api import description
from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.keras import mismatch
from sciconfig._cgen import compiler
from sciconfig._cli import output, probe
from sciconfig._cli.output import Cell, Printer, Styled, text_of
from sciconfig._hardware import launcher
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings import backend_names, files
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.sources import FILE_VARIABLE, Sources, read_variables
from sciconfig._settings.table import SETTINGS
from sciconfig._util.imports import is_installed
from sciconfig._util.messages import blame
from sciconfig._version import __version__
from sciconfig.errors import ConfigError


class _Examination:
    """The findings. No fault stops it: each is noted, and the rest is still looked at."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.entries: dict[str, Entry] = {}
        self.active: BackendSpec | None = None
        #: None for an outside backend whose entry point fails.
        self.specs: dict[str, BackendSpec | None] = {}
        #: By framework.
        self.answers: dict[str, dict[str, Any]] = {}
        self.description: dict[str, Any] | None = None
        self.launch = launcher.Launch()
        self.gpus = description.devices()

    @contextmanager
    def _noting(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield
            except ConfigError as error:
                self.errors.append(str(error))
        self.warnings += [str(item.message) for item in caught]

    def read_sources(self) -> None:
        """Each on its own, so that one fault hides neither another nor the sound values."""
        variables, found = read_variables(), []
        named = variables.get(FILE_VARIABLE)
        project = (lambda: files.named_file(named[1], named[0])) if named else files.project_file
        for read in (files.user_file, project):
            with self._noting():
                found.append(read())
        # A file that is broken would raise again below.
        Sources.pinned_files = [file for file in found if file is not None]
        with self._noting():
            self.entries["backend"] = runtime.chosen_backend()
            self.active = registry.find(self.entries["backend"].value)
        for file in Sources.pinned_files:
            entries = file.entries(self.active.name if self.active else None)
            self.entries.update({name: e for name, e in entries.items() if name != "backend"})
        for row in SETTINGS.values():
            if row.variable in variables and row.name != "backend":
                variable, text = variables[row.variable]
                with self._noting():
                    entry = Entry(row.name, text, Level.VARIABLE, variable, variable)
                    self.entries[row.name] = entry.parsed()
        with self._noting():
            self.launch = launcher.current()
        if self.active is not None:
            with self._noting(), blame("backend", self.active.name, self.entries["backend"].where):
                registry.require(self.active)

    def probe(self, everything: bool) -> None:
        for name in backend_names.names() if everything else ():
            self.specs[name] = None
            try:
                self.specs[name] = registry.find(name)
            except ConfigError as error:
                self.warnings.append(f"The backend {name} {error}")
        # One process for each framework, and the active backend has the last word.
        specs = {s.framework: s for s in (*self.specs.values(), self.active) if s is not None}
        present = [spec for spec in specs.values() if is_installed(spec.framework)]
        with ThreadPoolExecutor(len(launcher.usable_cores())) as pool:
            answers = pool.map(lambda spec: probe.ask(spec.name, spec == self.active), present)
            self.answers = {spec.framework: answer for spec, answer in zip(present, answers)}
        for spec in present:
            answer = self.answers[spec.framework]
            self.description = answer.get("description", self.description)
            self.warnings += answer.get("warnings", ())
            if "broken" in answer:
                (self.errors if spec == self.active else self.warnings).append(
                    f"{spec.framework} is installed, but broken: {answer['broken'].rstrip('.')}. "
                    f"Reinstall it with `{spec.install}`, or use another backend."
                )
            elif "error" in answer:
                self.errors.append(answer["error"])
        if self.description is not None:
            self.gpus = self.description["devices"]
            self.warnings += self._cautions(self.description)
        self.warnings += self._hardware_cautions(present)
        if self.active is not None and mismatch.is_keras_3_installed():
            # Where Keras cannot follow the backend, its being installed is no mistake.
            can_follow = self.active.framework in ("torch", "jax", "tensorflow")
            if can_follow or os.environ.get("KERAS_BACKEND"):
                self.warnings += filter(None, [mismatch.describe(self.active)])
        self.errors = list(dict.fromkeys(self.errors))
        self.warnings = list(dict.fromkeys(self.warnings))

    def _cautions(self, description: dict[str, Any]) -> Iterator[str]:
        settings = description["settings"]
        tf32, is_float32 = settings["tf32"], settings["default_float"]["value"] == "float32"
        if tf32["effective"] and (self.gpus or tf32["value"]) and is_float32:
            yield (
                "TF32 is on: Ampere and later GPUs then multiply float32 with errors near 2e-4, "
                "which can stall a PDE's loss. Turn it off with SCICONFIG_TF32=false."
            )
        threads, cores = settings["intra_op_threads"]["value"], len(launcher.usable_cores())
        if threads and threads > cores:
            yield (
                f"intra_op_threads = {threads} (from {settings['intra_op_threads']['source']}) is "
                f"more than the {cores} cores that this process may use. Lower it, or unset it."
            )

    def _hardware_cautions(self, present: list[BackendSpec]) -> Iterator[str]:
        if self.gpus is None:
            yield "The NVIDIA driver's GPUs cannot be listed. Run `pip install nvidia-ml-py`."
        for spec in present if self.gpus else ():
            # A backend with no handle has no framework, and so no GPU build to install.
            if spec.handle and self.answers[spec.framework].get("supports_gpu") is False:
                yield (
                    f"There is a GPU, but {spec.framework} is a CPU-only build. "
                    "Install its GPU build, or it will compute on the CPU."
                )


def _backend_rows(found: _Examination) -> Iterator[list[Cell]]:
    for name, spec in found.specs.items():
        answer = {"broken": ""} if spec is None else found.answers.get(spec.framework)
        in_use = spec is not None and spec == found.active
        title = Styled(f"{name} (in use)", "bold") if in_use else name
        if answer is None and spec is not None:
            yield [title, Styled("missing", "dim"), "-", Styled(spec.install, "dim")]
        elif answer is None or "broken" in answer:
            yield [title, Styled("broken", "bad"), _stated_version(spec), "see below"]
        else:
            build = "GPU build" if answer["supports_gpu"] else "CPU only"
            yield [title, Styled("installed", "good"), answer["version"], build]


def _stated_version(spec: BackendSpec | None) -> str:
    from importlib import metadata

    for distribution in spec.distributions if spec else ():
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    return "-"


def _description(found: _Examination) -> dict[str, Any]:
    """That of ``describe``. After an error, as much of it as is known, with ``errors``."""
    if found.description is not None and not found.errors:
        return found.description
    settings = {
        name: {"value": row.default, "source": "default", "effective": None}
        for name, row in SETTINGS.items()
    }
    for name, entry in found.entries.items():
        settings[name].update(value=entry.value, source=entry.source)
    launch = found.launch
    return {
        "backend": found.active.name if found.active else None,
        "versions": {"sciconfig": __version__, "python": platform.python_version()},
        "devices": found.gpus,
        "parallel": {"launcher": launch.launcher, "rank": launch.rank, "world_size": launch.size},
        "settings": settings,
        "errors": found.errors,
    }


def _setting_rows(found: _Examination) -> Iterator[list[Cell]]:
    detected = {name for name, entry in found.entries.items() if entry.source == DETECTED}
    for name, setting in _description(found)["settings"].items():
        source = DETECTED if name in detected else setting["source"]
        effective = "?" if found.errors else text_of(setting["effective"])
        is_set = source not in ("default", DETECTED)
        shown = Styled(text_of(setting["value"]), "bold" if is_set else "")
        yield [name, shown, effective, Styled(source, "" if is_set else "dim")]


def _gibibytes(size: int | None) -> str:
    return "?" if size is None else f"{size / 2**30:.1f}"


def _generated_kernels(found: _Examination) -> str:
    if "kernels" in found.entries and found.entries["kernels"].value == "off":
        return "none: kernels = off"
    try:
        return f"compiled with {compiler.check()}"
    except compiler.CannotCompile as error:
        return f"none, so the ops run: {error}"


def _device_rows(found: _Examination) -> Iterator[list[Cell]]:
    yield ["cpu", f"{platform.machine()}, {len(launcher.usable_cores())} cores"]
    yield ["generated kernels", _generated_kernels(found)]
    for gpu in found.gpus or ():
        memory = f"{_gibibytes(gpu['free_memory'])} of {_gibibytes(gpu['total_memory'])} GiB free"
        yield [gpu["device"], f"{gpu['name']}, {memory}"]
    if not found.gpus:
        yield ["gpu", "unknown" if found.gpus is None else "none"]
    launch = found.launch
    engine = found.description and found.description["parallel"]["engine"]
    if launch.launcher is None:
        yield ["launcher", "none: one process"]
        return
    ranks = f"{launch.launcher}, rank {launch.rank} of {launch.size}, engine {text_of(engine)}"
    yield ["launcher", f"{ranks} (from {', '.join(launch.sources)})"]
    yield ["local rank", f"{launch.local_rank} of {launch.local_size}"]


def _print(found: _Examination) -> None:
    printer = Printer(sys.stdout)
    printer.line(f"sciconfig {__version__}, Python {platform.python_version()} ({sys.executable})")
    for header, rows in (
        (["Backend", "Status", "Version", ""], _backend_rows),
        (["Setting", "Value", "Effective", "Source"], _setting_rows),
        (["Device", ""], _device_rows),
    ):
        printer.line()
        printer.table(header, list(rows(found)))
    printer.line()
    for text in found.warnings:
        printer.message(Styled("warning:", "notice"), text)
    for text in found.errors:
        printer.message(Styled("error:", "bad"), text)
    if not (found.warnings or found.errors):
        printer.line(Styled("No problems found.", "good"))


def command(args: argparse.Namespace) -> int:
    found, progress = _Examination(), Printer(sys.stderr)
    found.read_sources()
    progress.status("Importing the frameworks...")
    try:
        found.probe(everything=not args.json)
    finally:
        progress.status("")
    if args.json:
        print(json.dumps(_description(found), indent=2))
        for text in found.warnings:
            output.warning(text)
        for text in found.errors:
            output.error(text)
    else:
        _print(found)
    return 1 if found.errors else 0
