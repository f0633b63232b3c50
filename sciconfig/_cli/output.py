"""Tables and messages: in colour on a terminal, and plain in a pipe."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TextIO, Union

#: Exit statuses: after a mistake, as argparse has it, and after Ctrl-C, as shells have it.
MISTAKE, INTERRUPTED = 2, 130
_CODES = {"bold": 1, "dim": 2, "bad": 31, "good": 32, "notice": 33}


class Styled(NamedTuple):
    text: str
    style: str = ""


Cell = Union[str, Styled]


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def text_of(value: object) -> str:
    """A setting's value as a person would type it."""
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _visible(text: str, kept: str = "") -> str:
    """Names and messages come from files and scripts, and must not drive the terminal."""
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in text)


class Printer:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._is_terminal = is_terminal(stream)

    def _paint(self, cell: Cell) -> str:
        text, style = (cell, "") if isinstance(cell, str) else cell
        text = _visible(text, "\n\t")
        if style and self._is_terminal and not os.environ.get("NO_COLOR"):
            return f"\033[{_CODES[style]}m{text}\033[0m"
        return text

    def line(self, *cells: Cell) -> None:
        text = "".join(map(self._paint, cells)).rstrip()
        encoding = self._stream.encoding or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        print(text, file=self._stream, flush=True)

    def message(self, label: Styled, text: str) -> None:
        """Wrapped for a terminal. In a pipe it stays on one line, for grep."""
        if self._is_terminal and "\n" not in text:
            indent = " " * (len(label.text) + 1)
            text = textwrap.fill(
                text,
                max(40, shutil.get_terminal_size().columns - 1),
                initial_indent=indent,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            ).lstrip()
        self.line(label, " ", text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        lines = [
            [
                Styled(_visible(c)) if isinstance(c, str) else Styled(_visible(c.text), c.style)
                for c in row
            ]
            for row in ([Styled(title, "bold") for title in header], *rows)
        ]
        widths = [max(len(cell.text) for cell in column) for column in zip(*lines)]
        for line in lines:
            gaps = (" " * (width - len(cell.text) + 2) for cell, width in zip(line, widths))
            self.line(*(part for pair in zip(line, gaps) for part in pair))

    def status(self, text: str) -> None:
        """A line on a terminal that the next one replaces. An empty one clears it."""
        if self._is_terminal:
            text = _visible(text).encode("ascii", "replace").decode()
            self._stream.write(f"\r\033[K{text[: shutil.get_terminal_size().columns - 1]}")
            self._stream.flush()


def error(text: str) -> None:
    Printer(sys.stderr).message(Styled("sciconfig: error:", "bad"), text)


def warning(text: str) -> None:
    Printer(sys.stderr).message(Styled("sciconfig: warning:", "notice"), text)


def note(text: str) -> None:
    Printer(sys.stderr).message(Styled("sciconfig:", "bold"), text)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings without a file and line, which here would be the command's own."""
    shown = warnings.showwarning
    warnings.showwarning = lambda message, *_, **__: warning(str(message))
    try:
        yield
    finally:
        warnings.showwarning = shown
