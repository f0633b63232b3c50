"""A value together with where it came from."""

from __future__ import annotations

from collections.abc import Mapping, MutableSequence
from enum import IntEnum
from typing import Any, NamedTuple

from sciconfig._settings.table import lookup
from sciconfig._util.messages import blame, caller


class Level(IntEnum):
    """Precedence, lowest first."""

    DRAWN = 0
    DEFAULT = 1
    FILE = 2
    VARIABLE = 3
    FLAG = 4
    CODE = 5


class Entry(NamedTuple):
    name: str
    value: Any
    level: Level
    #: As ``describe`` gives it: default, a path, a variable, a flag, or code.
    source: str
    #: The same for messages, with the line where there is one.
    where: str
    #: A seed drawn for the sake of a record, which turns on no determinism.
    drawn: bool = False

    @property
    def text(self) -> str:
        """The value as a variable holds it."""
        is_word = self.value is None or isinstance(self.value, bool)
        return str(self.value).lower() if is_word else str(self.value)

    def parsed(self) -> Entry:
        setting, value = lookup(self.name, self.where), self.value
        if isinstance(value, MutableSequence):  # Such as OmegaConf's list.
            value = list(value)
        with blame(self.name, self.value, self.where):
            return self._replace(value=setting.parse(value))


#: What the program has said, as opposed to the files and the environment.
Stated = dict[tuple[Level, str], Entry]


def from_code(settings: Mapping[str, Any], call: str, level: Level = Level.CODE) -> list[Entry]:
    """Parse the keywords of a setter, of ``configure`` or of ``set_defaults``."""
    source = "code" if level is Level.CODE else "default"
    where = f"{call}() at {caller()[1]}"
    return [Entry(name, value, level, source, where).parsed() for name, value in settings.items()]


def drawn_seed(seed: int, where: str = "the seed drawn for a record") -> Entry:
    """A seed that yields to any other, and by itself turns on no determinism."""
    return Entry("random_seed", seed, Level.DRAWN, "drawn", where, drawn=True).parsed()
