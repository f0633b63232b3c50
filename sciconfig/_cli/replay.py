"""Start a run as a record says, and report how it differs from the record."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator

from sciconfig._cli import comparison_table, output
from sciconfig._cli.output import Printer, Styled, text_of
from sciconfig._cli.run_records import RunRecord
from sciconfig._settings.entries import Entry, Level, drawn_seed
from sciconfig._settings.sources import Sources, read_variables
from sciconfig.errors import InvalidValueError


def isolate() -> None:
    """Keep today's files and variables out of the run."""
    Sources.pinned_files = []
    for variable, _ in read_variables().values():
        del os.environ[variable]


def entries(path: str, record: RunRecord) -> list[Entry]:
    """What the script was given. It makes its own changes again by itself."""
    source = os.path.abspath(path)
    found = [
        Entry(name, value, Level.FLAG, source, f"the record {path}").parsed()
        for name, value in record.given.items()
        if name != "random_seed" or record.drawn_seed is None
    ]
    if record.drawn_seed is not None:
        seed = drawn_seed(record.drawn_seed, f"the record {path}")
        # A record in SCICONFIG_FILE gives its drawn seed the rank of a file.
        found.append(seed._replace(level=Level.FILE) if "random_seed" in record.given else seed)
    return found


def command_line(path: str, record: RunRecord, words: list[str]) -> list[str]:
    """The script and its arguments. What the command line leaves out comes from the record."""
    if not words:
        beside = os.path.join(os.path.dirname(path), record.script)
        is_beside = not os.path.exists(record.script) and os.path.exists(beside)
        words = [beside if is_beside else record.script]
        if not os.path.exists(words[0]):
            raise InvalidValueError(
                f"{path} is a run of {record.script}, which is not found from here. Replay it in "
                "the folder where it was recorded, or put the script's path after the options."
            )
    return words if words[1:] else [words[0], *record.arguments]


def _changes(then: RunRecord, now: RunRecord) -> Iterator[list[str]]:
    tables = (
        (then.versions, now.versions),
        (then.configuration, now.configuration),
        (then.hardware, now.hardware),
        (then.parallel, now.parallel),
        *(
            ({key: text(then)}, {key: text(now)})
            for key, text in (
                ("script (SHA-256)", lambda record: record.script_sha256[:12]),
                ("arguments", lambda record: shlex.join(record.arguments)),
                ("exit status", lambda record: record.exit_status),
            )
        ),
    )
    for old, new in tables:
        for key in {**old, **new}:
            if old.get(key) != new.get(key):
                yield [key, text_of(old.get(key)), text_of(new.get(key))]


def report(path: str, then: RunRecord, now: RunRecord, rtol: float | None, atol: float) -> bool:
    """Say what differs, on standard error, and return whether there are values and they agree."""
    printer = Printer(sys.stderr)
    changes = list(_changes(then, now))
    if changes:
        printer.line()
        printer.table(["Changed", "Record", "Replay"], changes)
    if not (comparison_table.has_numbers(then.values) or comparison_table.has_numbers(now.values)):
        same = "" if changes else "The versions and settings are the same. "
        output.note(
            f"{same}Neither {path} nor the replay has values to compare. Call "
            "sciconfig.record(name=value) in the script, and record it again."
        )
        return False
    printer.line()
    runs = {"record": then.values, "replay": now.values}
    differing = comparison_table.report(printer, runs, rtol, atol)
    printer.line()
    if differing:
        printer.line(Styled(f"The replay differs from {path} in {differing} of its values.", "bad"))
    else:
        printer.line(Styled(f"The replay agrees with {path}.", "good"))
    return not differing
