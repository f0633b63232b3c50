"""Save a backend's name in a configuration file, and leave every other byte as it is.

A TOML library would write the whole file anew, and refuses the variants that we accept. So each
likely edit is tried on the text, and the parser says which one changes our key and no other.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sciconfig._settings import documents, files
from sciconfig._settings.parsers import fold
from sciconfig._util.atomic import write_atomically
from sciconfig.errors import ConfigError, InvalidValueError

_GAP = "[ \t\xa0\udca0]*"
_QUOTE = "[\"']?"
_LINE_START = r"(?:^\ufeff?|(?<=[\r\n]))"
_VALUE = re.compile(
    rf"backend{_QUOTE}{_GAP}={_GAP}(\"{{3}}.*?\"{{3}}|'{{3}}.*?'{{3}}|\".*?\"|'.*?'|[^\s#,}}]+)",
    re.I,
)
_HEADER = re.compile(rf"{_LINE_START}{_GAP}\[")
_OUR_HEADER = re.compile(rf"sciconfig{_QUOTE}{_GAP}\]", re.I)
_OUR_INLINE_TABLE = re.compile(rf"sciconfig{_QUOTE}{_GAP}={_GAP}\{{", re.I)
_OUR_DOTTED_KEY = re.compile(rf"{_LINE_START}[^\[#=\r\n]*sciconfig{_QUOTE}{_GAP}\.", re.I)
_SETTING_LINE = re.compile(r"[^\s#\ufeff\x1a][^\r\n\x1a]*|#[^\r\n]*")
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def _edits(text: str, value: str) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the new text of each edit that may set the backend."""
    found = re.search(r"\r\n?|\n", text)
    newline, line = found[0] if found else "\n", f"backend = {value}"
    for match in _VALUE.finditer(text):
        yield *match.span(1), value
    top = int(text.startswith("\ufeff"))
    for start in (*(match.start() for match in _OUR_HEADER.finditer(text)), top):
        header = _HEADER.search(text, start + (start > top))
        lines = _SETTING_LINE.finditer(text, start, header.start() if header else len(text))
        ends = [match.end() for match in lines if not match[0].startswith("#")]
        for end in (*ends[-1:], *ends[:1]):
            yield end, end, newline + line
    yield top, top, line + newline
    for match in _OUR_INLINE_TABLE.finditer(text):
        for comma in (",", " "):
            yield match.end(), match.end(), f" {line}{comma}"
    for match in _OUR_DOTTED_KEY.finditer(text):
        yield match.end(), match.end(), line + newline + match[0].lstrip("\ufeff")
    end = len(text.rstrip("\x1a"))
    yield end, end, newline.join(["", "[tool.sciconfig]", line, ""])


def _with_backend(table: Any, keys: tuple[str, ...], name: str) -> Any:
    if not keys:
        return name
    if not isinstance(table, dict):
        return None
    key = next((known for known in table if fold(known) == keys[0]), keys[0])
    return {**table, key: _with_backend(table.get(key, {}), keys[1:], name)}


def _edited(path: str, raw: bytes, name: str) -> bytes:
    def canonical(data: Any) -> str:
        return json.dumps(data, sort_keys=True, default=str)  # In a dict, NaN would differ.

    decoded = documents.decode(raw)
    keys = ("tool", "sciconfig") if os.path.basename(path).lower() == files.PYPROJECT else ()
    # A damaged file is reported with its line, and never overwritten.
    wanted = canonical(_with_backend(documents.parse(path, decoded).data, (*keys, "backend"), name))
    # Any narrow encoding goes through UTF-8 and back unchanged, with these escapes.
    wide = (each for each in _WIDE_ENCODINGS if decoded and raw.endswith(decoded.encode(each)))
    codec = next(wide, "utf-8"), "surrogateescape"
    text = raw.decode(*codec)
    for start, end, new in _edits(text, json.dumps(name)):
        edited = (text[:start] + new + text[end:]).encode(*codec)
        with suppress(InvalidValueError):
            if canonical(documents.parse(path, documents.decode(edited)).data) == wanted:
                return edited
    raise InvalidValueError(
        f'{path} cannot be edited without changing more than the backend. Add backend = "{name}" '
        "to it by hand."
    )


def save_backend(path: str, name: str) -> None:
    """Set the backend in a TOML file of ours or a pyproject.toml."""
    edited = _edited(path, documents.read_bytes(path) if os.path.isfile(path) else b"", name)
    try:
        write_atomically(path, edited)
    except OSError as error:
        raise ConfigError(
            f"backend = {name!r} cannot be saved in {path}: {error.strerror}. "
            f"Make the file and its folder writable, or run with DDE_BACKEND={name}."
        ) from None
