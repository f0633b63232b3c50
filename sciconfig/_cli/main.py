"""Read the command line, and hand over to one of the commands."""

from __future__ import annotations

import argparse
import importlib
import math
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from sciconfig._api import startup
from sciconfig._api.flags import add_arguments
from sciconfig._cli import output, script
from sciconfig._settings.parsers import BOOLEANS, fold
from sciconfig._util.messages import suggest
from sciconfig._version import __version__
from sciconfig.errors import ConfigError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, since the usage of ``run`` would bury it."""
        message = re.sub(r"^argument (\S+): (?=.*\(from \1\))", "", message)
        output.error(f"{message.rstrip('.')}. See `{self.prog} --help`.")
        sys.exit(output.MISTAKE)


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more, such as 1e-6")


def _add_script_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--deepxde", action="store_true", help="run DeepXDE on top of sciconfig")
    parser.add_argument(
        "--rtol",
        type=_tolerance,
        metavar="X",
        help="the relative difference that is allowed (default: by float type)",
    )
    parser.add_argument(
        "--atol",
        type=_tolerance,
        default=0.0,
        metavar="X",
        help="an absolute difference that is always allowed, for values near zero",
    )
    add_arguments(parser)


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(
        prog="sciconfig",
        description="Inspect, choose and apply the settings of scientific machine learning runs.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"sciconfig {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def add(name: str, text: str, usage: str | None = None) -> _Parser:
        sentence = f"{text[0].upper()}{text[1:]}."
        return commands.add_parser(
            name, help=text, description=sentence, usage=usage, allow_abbrev=False
        )

    doctor = add("doctor", "show the backends, settings and devices, and what is wrong with them")
    doctor.add_argument("--json", action="store_true", help="print sciconfig.describe() as JSON")

    use = add("use", "save a default backend")
    use.add_argument("name", metavar="NAME", help="a backend, such as jax or pytorch")
    use.add_argument("--project", action="store_true", help="for this project, not for this user")

    usage = "%(prog)s [options] script.py [arguments]"
    run = add("run", "run a script with settings, and record or replay it", usage)
    # A shell leaves the tilde in --record=~/run.json alone.
    file: dict[str, Any] = {"metavar": "FILE", "type": os.path.expanduser}
    run.add_argument("--record", **file, help="store the run's settings and values as JSON")
    run.add_argument("--replay", **file, help="repeat a stored run, and say what differs")
    run.add_argument(
        "--check", action="store_true", help="exit 1 if a replay's values differ, or it has none"
    )
    # How ``compare`` gives all its runs one seed that still yields to the script's own.
    run.add_argument("--drawn-seed", type=int, help=argparse.SUPPRESS)
    _add_script_options(run)

    compare = add("compare", "run a script on several backends, and compare its values", usage)
    compare.add_argument(
        "--backends", metavar="A,B", help="the backends to compare (default: all installed)"
    )
    _add_script_options(compare)

    text = "run a script, and list the lines that would differ on another backend"
    check = add("check", text, "%(prog)s script.py [arguments]")
    return parser, {"run": run, "compare": compare, "check": check}


def _split(parser: _Parser, words: list[str]) -> tuple[list[str], list[str]]:
    """Our options, and the script with its own.

    Argparse would take the script for the value of a BOOL flag, and look at the script's options.
    """
    options, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if word == "--":
            break
        flag, has_value, _ = word.partition("=")
        action = parser._option_string_actions.get(flag)
        if action is None:
            actions = parser._option_string_actions.items()
            shown = [name for name, a in actions if a.help != argparse.SUPPRESS]
            longer = [name for name in shown if name.endswith(f"-{flag.lstrip('-')}")]
            hint = f"Did you mean {longer[0]!r}? " if longer else suggest(flag, shown)
            parser.error(f"{flag} is not an option. {hint}The script's options go after its name")
        takes_next = action.nargs is None
        if action.nargs == "?" and rest:
            takes_next = fold(rest[0]) in (*BOOLEANS, "auto", "none")
        if takes_next and rest and not has_value and not rest[0].startswith("--"):
            word = f"{word}={rest.pop(0)}"
        options.append(word)
    return options, rest


def _parse(words: list[str]) -> argparse.Namespace:
    parser, with_script = _parsers()
    if words and words[0] in with_script:
        options, rest = _split(with_script[words[0]], words[1:])
        args = with_script[words[0]].parse_args(options)
        args.command, args.script = words[0], rest
        return args
    args = parser.parse_args(words)
    if args.command is None:
        parser.print_help()
        parser.exit()
    return args


def _dispatch(args: argparse.Namespace) -> int | BaseException:
    try:
        command = importlib.import_module(f"sciconfig._cli.{args.command}").command
        outcome: int | BaseException = command(args)
        if args.command not in ("run", "check"):  # A script may have closed it.
            sys.stdout.flush()
    except ConfigError as error:
        output.error(str(error))
        return output.MISTAKE
    except KeyboardInterrupt:
        return output.INTERRUPTED
    except BrokenPipeError:
        # The reader, such as head, has left. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return outcome


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Run the command, and end the process with its status."""
    startup.stand_by()
    outcome = _dispatch(_parse(list(sys.argv[1:] if argv is None else argv)))
    if isinstance(outcome, BaseException):
        script.end_with(outcome)
    sys.exit(outcome)
