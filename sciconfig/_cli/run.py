"""``sciconfig run``: apply the settings, run a script, and record or replay it."""

from __future__ import annotations

import argparse
import os
import secrets
import shlex
import sys
from contextlib import suppress

from sciconfig._api import startup
from sciconfig._api.flags import flag_entries
from sciconfig._backends import registry
from sciconfig._cli import early_settings, output, replay, run_records, script
from sciconfig._cli.run_recorder import Recorder
from sciconfig._cli.run_records import RunRecord
from sciconfig._hardware import launcher
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, drawn_seed
from sciconfig._settings.sources import Sources
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError


def _check_options(args: argparse.Namespace) -> None:
    if args.replay is None and (args.check or args.rtol is not None or args.atol):
        raise InvalidValueError("--check, --rtol and --atol judge a replay. Add --replay FILE.")
    path = args.record
    if path is None:
        return
    is_script = os.path.realpath(path) in map(os.path.realpath, args.script[:1])
    if not path or is_script or path.lower().endswith(".py") or not run_records.may_replace(path):
        raise InvalidValueError(
            f"--record {path!r} does not name a file that a record may replace. "
            "Write `--record run.json` before the script, with a new file or an earlier record."
        )


def _draw() -> int:
    """A seed that is the same on every rank. To agree on one, they load and connect."""
    launch = launcher.current()
    if launch.size == 1:
        return secrets.randbits(32)
    # A script may start torch.distributed itself, and that can be done only once.
    is_torch = runtime.preview().targets.get("parallel_engine") == "torch"
    if is_torch or runtime.chosen_backend().source == DETECTED:
        raise UnsupportedError(
            f"--record cannot draw one seed for {launch.size} ranks before the script connects "
            f"them. Give one with --random-seed N{'' if is_torch else ', or name the backend'}."
        )
    from sciconfig.parallel._job import job

    return job(launch).entropy() % 2**32


def _seed_for_record(args: argparse.Namespace) -> list[Entry]:
    """A drawn seed, unless the run has one."""
    seed = runtime.entries().get("random_seed")
    if seed is not None and seed.value is not None:
        return [seed] if seed.drawn else []
    drawn = drawn_seed(_draw() if args.drawn_seed is None else args.drawn_seed)
    # It takes the place of the user's "none", which would outrank it.
    return [drawn if seed is None else drawn._replace(level=seed.level)]


def _apply(args: argparse.Namespace, then: RunRecord | None) -> list[Entry]:
    """Write the flags over the record's settings, and refuse now what can be refused now."""
    if then is not None:
        replay.isolate()
    Sources.pinned_files = Sources().files
    recorded = [] if then is None else replay.entries(args.replay, then)
    given = list({entry.name: entry for entry in (*recorded, *flag_entries(args))}.values())
    early_settings.export(given)
    runtime.stage(given)
    if args.record:
        drawn = [entry for entry in _seed_for_record(args) if entry not in given]
        runtime.stage(drawn)
        given += drawn
    if runtime.chosen_backend().source != DETECTED or len(registry.detect()) == 1:
        runtime.rehearse()
    return given


def command(args: argparse.Namespace) -> int | BaseException:
    """The exit status, or the exception with which the script failed."""
    startup.stand_by()
    _check_options(args)
    then = None if args.replay is None else run_records.read(args.replay)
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
        early_settings.start()
        if is_first_rank and (args.record or then is not None):
            recorder = Recorder(args.record, words, source, deepxde, given)
        if deepxde:
            from sciconfig.integrations.deepxde import install

            install()
        outside = [f"(from {entry.where})" for entry in runtime.entries().values()]
    if is_first_rank and then is not None:
        output.note(f"Replaying {args.replay}: {shlex.join(words)}")

    ending = script.execute(source, script.enter(words))
    with suppress(OSError, ValueError, AttributeError):  # It may have closed or replaced it.
        sys.stdout.flush()
    is_refusal = isinstance(ending, ConfigError) and any(at in str(ending) for at in outside)
    if is_refusal or isinstance(ending, early_settings.Refused):
        output.error(str(ending))  # The mistake is in no line of the script.
        ending = SystemExit(output.MISTAKE)
    status = script.exit_status(ending)
    is_sound = recorder is None or not recorder.is_ours() or _finish(args, recorder, then, status)
    if ending is not None and status:
        return ending
    return 0 if is_sound else 1


def _finish(
    args: argparse.Namespace, recorder: Recorder, then: RunRecord | None, status: int
) -> bool:
    """Save the record and report on a replay. False if that is a reason to fail."""
    try:
        now = recorder.save(status)
    except ConfigError as error:
        output.error(str(error))
        return False
    if then is None:
        return True
    return replay.report(args.replay, then, now, args.rtol, args.atol) or not args.check
