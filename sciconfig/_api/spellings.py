"""Which words on a command line count as our flags.

argparse has no public way to say this for some flags only, so two of its methods are wrapped.
"""

from __future__ import annotations

import argparse
import functools
import sys
import traceback
from typing import Any

from sciconfig._settings.table import SETTINGS

_FLAGS = {flag for row in SETTINGS.values() for flag in (row.flag, f"--no-{row.flag[2:]}")}
_WHOLE_LINE = (argparse.ArgumentParser.parse_args, argparse.ArgumentParser.parse_intermixed_args)


def spare_other_flags(parser: argparse.ArgumentParser) -> None:
    vars(parser).update(
        _parse_optional=functools.partial(_with_underscores, parser),
        _get_option_tuples=functools.partial(_abbreviated, parser),
    )


def _with_underscores(parser: argparse.ArgumentParser, word: str) -> Any:
    """``--default_float`` is ours, unless the script has a flag of just that name."""
    flag, equals, value = word.partition("=")
    dashed = flag.replace("_", "-")
    if flag.startswith("--") and dashed in _FLAGS and flag not in parser._option_string_actions:
        word = f"{dashed}{equals}{value}"
    return type(parser)._parse_optional(parser, word)


def _abbreviated(parser: argparse.ArgumentParser, word: str) -> Any:
    """The script's own flags come first, and what ``parse_known_args`` leaves may be another's."""
    matches = type(parser)._get_option_tuples(parser, word)
    theirs = [match for match in matches if match[1] not in _FLAGS]
    callers = {frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())}
    takes_every_word = any(method.__code__ in callers for method in _WHOLE_LINE)
    return matches if takes_every_word and not theirs else theirs
