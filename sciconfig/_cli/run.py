"""``sciconfig run``: apply the settings, run a script, and record or replay it."""

from __future__ import annotations

import argparse
import importlib
import secrets
import shlex
import sys

from sciconfig._cli import early, output, records, replay, script
from sciconfig._cli.recorder import Recorder
from sciconfig._cli.records import Record
from sciconfig._core import launcher, registry
from sciconfig._core.choice import DETECTED
from sciconfig._core.entries import Entry, drawn_seed
from sciconfig._core.messages import blame
from sciconfig._core.runtime import runtime
from sciconfig._core.settings import SETTINGS
from sciconfig._core.sources import Sources
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError
from sciconfig.integrations.argparse import flag_entries


def _check_options(args: argparse.Namespace) -> None:
    if args.replay is None and (args.check or args.rtol is not None or args.atol):
        raise InvalidValueError("--check, --rtol and --atol judge a replay. Add --replay FILE.")
    if args.record is not None and (not args.record or args.record.lower().endswith(".py")):
        raise InvalidValueError(
            f"--record {args.record!r} is not a name for a record, and it would be overwritten. "
            "Write `--record run.json` before the script."
        )


def _seed_for_record(args: argparse.Namespace) -> list[Entry]:
    """A drawn seed, unless the run has one."""
    seed = runtime.entries().get("random_seed")
    if seed is not None and seed.value is not None:
        return [seed] if seed.drawn else []
    ranks = launcher.current().size
    if seed is None and ranks > 1:
        raise UnsupportedError(
            f"--record cannot draw one seed for {ranks} ranks before the script connects them. "
            "Give one with --random-seed N."
        )
    # Where the user has said "none", a drawn seed would lose.
    number = secrets.randbits(32) if args.drawn_seed is None else args.drawn_seed
    return [drawn_seed(number)] if seed is None else []


def _apply(args: argparse.Namespace, then: Record | None) -> list[Entry]:
    """Write the flags over the record's settings, and refuse now what can be refused now."""
    if then is not None:
        replay.isolate()
    Sources.pinned_files = Sources().files
    recorded = [] if then is None else replay.entries(args.replay, then)
    given = list({entry.name: entry for entry in (*recorded, *flag_entries(args))}.values())
    early.export(given)
    runtime.write(given, load=False)
    if args.record:
        drawn = [entry for entry in _seed_for_record(args) if entry not in given]
        runtime.write(drawn, load=False)
        given += drawn
    backend = runtime.chosen_backend()
    if backend.source != DETECTED:
        plan = runtime.preview()
        with blame("backend", backend.value, backend.where):
            registry.require(plan.spec)
        runtime.driver(plan.spec).vet(plan, SETTINGS)
    return given


def _install_bridge() -> None:
    # Imported by name, so that a run without it never pays for it.
    importlib.import_module("sciconfig.integrations.deepxde").install()


def command(args: argparse.Namespace) -> int:
    _check_options(args)
    then = None if args.replay is None else records.read(args.replay)
    words = args.script if then is None else replay.command_line(args.replay, then, args.script)
    source = script.read(words)
    deepxde = args.deepxde or (then is not None and then.deepxde)
    is_first_rank = launcher.current().rank == 0
    recorder = None
    with output.plain_warnings():
        try:
            given = _apply(args, then)
        except ConfigError as error:
            hint = " A flag overrides the record." if then is not None else ""
            raise type(error)(f"{error}{hint}") from None
        early.Early().start()
        if deepxde:
            _install_bridge()
        if is_first_rank and (args.record or then is not None):
            recorder = Recorder(args.record, words, source, deepxde, given)
    if is_first_rank and then is not None:
        output.note(f"Replaying {args.replay}: {shlex.join(words)}")

    ending = script.execute(source, script.enter(words))
    status = 2 if isinstance(ending, early.Refused) else script.exit_status(ending)
    try:
        # Before the traceback, since under MPI showing one aborts the ranks.
        now = recorder.save(status) if recorder and recorder.is_ours() else None
    except ConfigError as error:
        output.error(str(error))
        now, status = None, status or 1
    _show(ending)
    if then is not None and now is not None:
        agrees = replay.report(args.replay, then, now, args.rtol, args.atol)
        status = status or int(args.check and not agrees)
    return status


def _show(ending: BaseException | None) -> None:
    """Say what ended the script, as Python would."""
    if isinstance(ending, early.Refused):
        output.error(str(ending))
    elif isinstance(ending, SystemExit):
        if not isinstance(ending.code, (int, type(None))):
            print(ending.code, file=sys.stderr)
    elif ending is not None:
        sys.excepthook(type(ending), ending, ending.__traceback__)
