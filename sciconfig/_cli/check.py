"""``sciconfig check``: run a script on the strict backend, and list what is not portable."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress

from sciconfig._api import startup
from sciconfig._backends.strict import findings
from sciconfig._cli import early_settings, output, script
from sciconfig._runtime.state import runtime
from sciconfig._settings.backend_names import STRICT
from sciconfig._settings.entries import Entry, Level
from sciconfig.errors import UnsupportedError


def command(args: argparse.Namespace) -> int | BaseException:
    """The exit status, or the exception with which the script failed."""
    startup.stand_by()
    source = script.read(args.script)
    chosen = [Entry("backend", STRICT, Level.FLAG, "check", "sciconfig check")]
    with findings.collected() as found:
        early_settings.export(chosen)
        runtime.stage(chosen)
        early_settings.start()
        ending = script.execute(source, script.enter(args.script))
        if isinstance(ending, findings.NoSuchAttribute) and ending.at is not None:
            findings.report("native method", ending.at, ending.attribute)
    with suppress(OSError, ValueError, AttributeError):  # It may have closed or replaced it.
        sys.stdout.flush()
    backend = runtime.chosen_backend()
    if backend.value != STRICT:
        raise UnsupportedError(
            f"Nothing was checked: the script chose {backend.value} itself, by {backend.where}. "
            f"Write set_defaults(backend={backend.value!r}) there, which yields to the user."
        )
    for line in findings.by_line(found):
        print(line, file=sys.stderr)
    count = len({each[:2] for each in found if not each.is_note})
    if ending is not None and script.exit_status(ending):
        return ending
    if count:
        output.note(f"{count} {'line is' if count == 1 else 'lines are'} not portable.")
    elif runtime.loaded is None:
        output.note("The script never used its backend, so there was nothing to check.")
    else:
        output.note("The lines that ran are portable.")
    return int(count > 0)
