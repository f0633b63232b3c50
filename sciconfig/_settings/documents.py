"""Read a TOML or JSON file, as people really save it, into plain data."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from sciconfig._settings.parsers import clean, fold
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

MAX_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]

# The slowest part of the TOML parser is quadratic in the dots of one key.
_LONG_KEY = re.compile(r"^[ \t\[]*(?:(?:[\w-]+|\"[^\"\n]*\"|'[^'\n]*')[ \t]*\.[ \t]*){100}", re.M)
_BARE_BOOLEAN = re.compile(
    r"^([ \t]*[\w\"'.-]+[ \t]*=[ \t]*)(yes|no|on|off|true|false)(?=[ \t]*(?:#|\r?$))", re.I | re.M
)
_CURLY_STRING = re.compile(
    r"^([ \t]*[\w\"'.-]+[ \t]*=[ \t]*)[\u2018\u201c]([^\"\n\u2019\u201d]*)[\u2019\u201d]", re.M
)


class Document(NamedTuple):
    path: str
    text: str
    data: dict[str, Any]

    def where(self, keys: Sequence[str], last: bool = False) -> str:
        """The path, with the line of a nested key where it can be found."""
        position = 0
        for index, key in enumerate(keys):
            found = _positions(self.text, key, position)
            if not found:
                return self.path
            position = found[-1 if last and index == len(keys) - 1 else 0]
        return _at(self.path, self.text, position)


def _positions(text: str, key: str, start: int = 0) -> list[int]:
    """Where the word stands as a key or in a table's name, outside comments."""
    pattern = re.compile(rf"#[^\n]*|(?<![\w-])({re.escape(key)})[\"']?[ \t]*[=:.\]]")
    return [match.start() for match in pattern.finditer(text, start) if match[1] is not None]


def _at(path: str, text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return f"{path}, line {line}"


def decode(raw: bytes) -> str:
    from charset_normalizer import from_bytes

    return str(from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1.0).best())


def read_bytes(path: str, limit: int = MAX_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InvalidValueError(
            f"{path} cannot be read: {error.strerror}. Make it a readable file, or remove it."
        ) from None
    check_size(path, raw, limit)
    return raw


def check_size(path: str, raw: bytes, limit: int = MAX_BYTES) -> None:
    if len(raw) > limit:
        raise InvalidValueError(
            f"{path} is over {limit // 2**20} MB, too large for a configuration file. "
            "Check that it is the right file, and keep only settings in it."
        )


def normalise(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")


def normalize_toml(text: str) -> str:
    """Accept ``yes``, ``On`` and ``True`` unquoted, and a word processor's quotes."""

    def quote(match: re.Match[str]) -> str:
        return match[0] if match[2] in ("true", "false") else f'{match[1]}"{match[2]}"'

    return _CURLY_STRING.sub(r'\1"\2"', _BARE_BOOLEAN.sub(quote, text))


def parse(path: str, text: str) -> Document:
    """JSON is known by its suffix or its opening brace. All else is TOML."""
    text = normalise(text)
    if not clean(text):
        return Document(path, text, {})
    is_json = os.path.splitext(path)[1].lower() == ".json" or text.lstrip().startswith("{")
    try:
        data = _parse_json(path, text) if is_json else _parse_toml(path, normalize_toml(text))
    except RecursionError:
        raise too_deep(path) from None
    if not isinstance(data, dict):
        raise InvalidValueError(
            f"{path} holds a {type(data).__name__} at the top, not a table of settings. "
            'Write it as {"backend": "jax"}.'
        )
    return Document(path, text, data)


def too_deep(where: str) -> InvalidValueError:
    return InvalidValueError(
        f"{where} is nested too deeply. "
        "Settings need only a key and a value, or a table for one backend."
    )


def repeated(where: str, key: str) -> InvalidValueError:
    return InvalidValueError(f"{where} repeats the key {show(key)}. Keep one of the two.")


def _parse_json(path: str, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise repeated(Document(path, text, {}).where([key], last=True), key)
            table[key] = value
        return table

    try:
        return json.loads(text, object_pairs_hook=unique)
    except InvalidValueError:
        raise
    except ValueError as error:
        where = _at(path, text, error.pos) if isinstance(error, json.JSONDecodeError) else path
        raise InvalidValueError(
            f"{where} is not valid JSON: {getattr(error, 'msg', error)}. "
            'Use double quotes and no trailing comma, as in {"backend": "jax"}.'
        ) from None


def _parse_toml(path: str, text: str) -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    long_key = _LONG_KEY.search(text)
    if long_key:
        raise too_deep(_at(path, text, long_key.start()))
    try:
        return tomllib.loads(text)
    except ValueError as error:
        reason, _, place = str(error).partition(" (at ")
    lines = text.rstrip("\n").split("\n")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line, where = lines[number - 1].strip(), f"{path}, line {number}"
    if " overwrite a value" in reason or reason.endswith("twice"):
        raise repeated(where, fold(line.partition("=")[0]))
    raise InvalidValueError(
        f"{where} is not valid TOML: {reason}, in {show(line)}. "
        'Write one setting on a line, with text in quotes, as in backend = "jax".'
    )
