"""``sciconfig compare``: run a script on several backends, and compare what it records."""

from __future__ import annotations

import argparse
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

from sciconfig._api.flags import flag_entries
from sciconfig._api.results import NOT_KEPT
from sciconfig._backends import registry
from sciconfig._cli import comparison_table, output, run_records, script
from sciconfig._cli.output import Cell, Printer, Styled, text_of
from sciconfig._cli.run_records import RunRecord
from sciconfig._hardware import launcher
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.sources import Sources
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError

_LINES_OF_A_FAILURE = 20


class _BackendRun(NamedTuple):
    backend: str
    seconds: float
    record: RunRecord | None
    #: Why its values do not count, or an empty string.
    failure: str
    last_lines: list[str]


def _backends(args: argparse.Namespace) -> list[str]:
    if hasattr(args, "backend"):
        raise InvalidValueError(
            "compare takes --backends, a list such as numpy,jax, not --backend."
        )
    if args.backends is None:
        installed = registry.installed()
        # DeepXDE has no backend without a framework. If there is no other, let that run say so.
        usable = [spec for spec in installed if spec.handle or not args.deepxde]
        return [spec.name for spec in usable or installed]
    words = args.backends.replace(",", " ").split() or [args.backends]
    entries = (Entry("backend", word, Level.FLAG, "--backends", "--backends") for word in words)
    return list(dict.fromkeys(entry.parsed().value for entry in entries))


def _last_lines(path: str) -> list[str]:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 2**14))
        text = re.sub(r"\033\[[0-9;?]*[A-Za-z]", "", file.read().decode(errors="replace"))
    return [line for line in text.splitlines() if line.strip()][-_LINES_OF_A_FAILURE:]


def _wait(command: list[str], log: str, label: str) -> int:
    """Run a command to its end, with its time and its latest line on a terminal."""
    printer, start = Printer(sys.stderr), time.perf_counter()
    with open(log, "wb") as file:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(0.2)
            latest = "".join(_last_lines(log)[-1:]).expandtabs(1)
            printer.status(f"{label}  {time.perf_counter() - start:.0f} s  {latest}")
    finally:
        printer.status("")
        child.kill()
        child.wait()


def _run(backend: str, label: str, words: list[str]) -> _BackendRun:
    with tempfile.TemporaryDirectory(prefix="sciconfig-") as folder:
        path, log = os.path.join(folder, "run.json"), os.path.join(folder, "output")
        ours = ["-u", "-m", "sciconfig", "run", f"--backend={backend}", f"--record={path}"]
        start = time.perf_counter()
        status = _wait([sys.executable, *ours, *words], log, label)
        seconds, record, failure = time.perf_counter() - start, None, ""
        with suppress(ConfigError):
            record = run_records.read(path)
        if status:
            failure = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
        elif record is None or record.exit_status is None:
            failure = "ended without saving its values"
        elif record.backend != backend:
            failure = f"the script chose {record.backend}"
        with open(log, errors="replace") as lines:
            if any(NOT_KEPT in line for line in lines):
                output.warning(f"On {backend}, {NOT_KEPT}")
        return _BackendRun(backend, seconds, record, failure, _last_lines(log))


def _run_all(args: argparse.Namespace, backends: list[str]) -> list[_BackendRun]:
    """One after another, so that no run's time depends on the others."""
    flags = [f"{entry.source}={entry.value}" for entry in flag_entries(args)]
    flags += ["--deepxde"] * args.deepxde + [f"--drawn-seed={secrets.randbits(32)}"]
    printer, runs = Printer(sys.stderr), []
    for number, backend in enumerate(backends, 1):
        label = f"[{number}/{len(backends)}] {backend}"
        if not output.is_terminal(sys.stderr):
            printer.line(label)
        run = _run(backend, label, [*flags, "--", *args.script])
        if run.failure:
            printer.line(Styled(f"{backend} failed: {run.failure}", "bad"))
            for line in run.last_lines:
                printer.line("    ", line)
        runs.append(run)
    return runs


def _setting(run: _BackendRun, name: str) -> str:
    return text_of(run.record.settings.get(name, {}).get("value") if run.record else None)


def _report(printer: Printer, runs: list[_BackendRun], args: argparse.Namespace) -> bool:
    rows: list[list[Cell]] = []
    for run in runs:
        versions = run.record.versions if run.record else {}
        framework = registry.find(run.backend).framework
        version, result = text_of(versions.get(framework)), Styled("ok", "good")
        if run.failure:
            result = Styled(f"FAILED: {run.failure}", "bad")
        elif framework not in versions:  # Then its agreement says nothing of this backend.
            result = Styled(f"ok, but the script never used {framework}", "notice")
        settings = [_setting(run, name) for name in ("random_seed", "default_float")]
        rows.append([run.backend, version, *settings, f"{run.seconds:.1f} s", result])
    printer.table(["Backend", "Version", "Seed", "Float", "Time", ""], rows)
    printer.line()

    values = {run.backend: run.record.values for run in runs if run.record and not run.failure}
    problems = []
    if len(values) < len(runs):
        problems.append(f"{len(runs) - len(values)} of {len(runs)} runs failed.")
    if any(map(comparison_table.has_numbers, values.values())):
        differing = comparison_table.report(printer, values, args.rtol, args.atol)
        printer.line()
        if differing:
            problems.append(f"The backends differ in {differing} of the values.")
    elif values:
        problems.append("Nothing was recorded. Call sciconfig.record(name=value) in the script.")
    success = f"All {len(runs)} backends agree." if len(runs) > 1 else "Only one backend ran."
    printer.line(Styled(" ".join(problems), "bad") if problems else Styled(success, "good"))
    return not problems


def command(args: argparse.Namespace) -> int:
    script.read(args.script)
    if launcher.current().size > 1:
        raise UnsupportedError(
            "compare starts one process for each backend. Run it without a launcher. To compare "
            "rank counts, use `sciconfig run --record`, and then `--replay` under the launcher."
        )
    with output.plain_warnings():
        sources = Sources()
    backends = _backends(args)
    # A broken file or variable is one mistake, and not a failure of every backend.
    for backend in backends:
        sources.entries(registry.find(backend))
    # Leave as on Ctrl-C, so that the child ends and the folder goes.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return 0 if _report(Printer(sys.stdout), _run_all(args, backends), args) else 1
