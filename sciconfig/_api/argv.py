"""Our flags with underscores, and abbreviations that leave a script's own flags alone.

argparse allows abbreviations for all of a parser's flags or for none. So each flag on the command
line is written out in full here, and argparse gets the result with abbreviations turned off.
"""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from sciconfig._settings.table import SETTINGS

_FLAGS = {flag for row in SETTINGS.values() for flag in (row.flag, f"--no-{row.flag[2:]}")}
#: False under ``parse_known_args``, where what looks like ours may be meant for another parser.
_owns_every_word = ContextVar("owns_every_word", default=False)


def normalize_flags(parser: argparse.ArgumentParser) -> None:
    """Have this parser's parse methods write out the flags first."""
    for name in ("parse_args", "parse_intermixed_args"):
        setattr(parser, name, functools.partial(_parse_all, parser, name))
    for name in ("parse_known_args", "parse_known_intermixed_args"):
        setattr(parser, name, functools.partial(_parse_known, parser, name))


def _parse_all(parser: argparse.ArgumentParser, method: str, *args: Any, **kwargs: Any) -> Any:
    token = _owns_every_word.set(True)
    try:
        return getattr(type(parser), method)(parser, *args, **kwargs)
    finally:
        _owns_every_word.reset(token)


def _parse_known(
    parser: argparse.ArgumentParser,
    method: str,
    args: Iterable[str] | None = None,
    *rest: Any,
    **kwargs: Any,
) -> Any:
    typed = list(_with_files(parser, sys.argv[1:] if args is None else args))
    words = list(_normalized(parser, typed))
    allow_abbrev, parser.allow_abbrev = parser.allow_abbrev, False
    try:
        namespace, unknown = getattr(type(parser), method)(parser, words, *rest, **kwargs)
    finally:
        parser.allow_abbrev = allow_abbrev
    # What is collected for another program must stay as it was typed.
    originals = {id(word): original for word, original in zip(words, typed)}
    for action in parser._actions:
        collected = getattr(namespace, action.dest, None)
        if action.nargs == argparse.REMAINDER and isinstance(collected, list):
            collected[:] = [originals.get(id(word), word) for word in collected]
    return namespace, unknown


def _with_files(parser: argparse.ArgumentParser, words: Iterable[str]) -> Iterator[str]:
    """The words, with those of each ``@file`` in its place."""
    for word in words:
        if not word.startswith(tuple(parser.fromfile_prefix_chars or "")):
            yield word
            continue
        try:
            with open(word[1:]) as file:
                lines = file.read().splitlines()
        except OSError:
            yield word  # argparse reports it.
        else:
            for line in lines:
                yield from _with_files(parser, parser.convert_arg_line_to_args(line))


def _normalized(parser: argparse.ArgumentParser, words: list[str]) -> Iterator[str]:
    """The words, with the flags in full up to ``--`` or a subcommand."""
    actions = {flag: action for action in parser._actions for flag in action.option_strings}
    ends = {"--"}.union(*(a.choices or () for a in parser._actions if a.nargs == argparse.PARSER))
    rest, is_value = iter(words), False
    for word in rest:
        if word in ends and not is_value:
            yield word
            yield from rest
            return
        flag, equals, value = word.partition("=")
        full = flag if flag in actions else _full_flag(parser, flag, actions)
        yield word if full == flag else f"{full}{equals}{value}"
        is_value = full in actions and not equals and actions[full].nargs in (None, 1, "+")


def _full_flag(parser: argparse.ArgumentParser, word: str, flags: dict[str, Any]) -> str:
    dashed = word.replace("_", "-")
    if word.startswith("--") and dashed in _FLAGS and dashed in flags:
        return dashed
    # In -vx and -n5, the first two characters are the flag.
    if not parser.allow_abbrev or not word.strip(parser.prefix_chars) or word[:2] in flags:
        return word
    matches = [flag for flag in flags if flag.startswith(word)]
    theirs = [flag for flag in matches if flag not in _FLAGS]
    if theirs or not _owns_every_word.get():
        matches = theirs
    if len(matches) > 1:
        parser.error(f"ambiguous option: {word} could match {', '.join(matches)}")
    return matches[0] if matches else word
