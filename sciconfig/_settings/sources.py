"""What the variables say at one moment, and what the files said when they were first found."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Protocol

from sciconfig._settings import files
from sciconfig._settings.backend_names import TENSORFLOW_VARIABLES
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.files import ConfigFile
from sciconfig._settings.parsers import clean, fold
from sciconfig._settings.table import SETTINGS
from sciconfig._util.messages import show, suggest, warn_once
from sciconfig.errors import InvalidValueError

FILE_VARIABLE = "SCICONFIG_FILE"
_PREFIX = "SCICONFIG_"
_OURS = (FILE_VARIABLE, *(row.variable for row in SETTINGS.values()))
_OTHERS = tuple(name for row in SETTINGS.values() for name in row.other_variables)


class Backend(Protocol):
    """What the sources need to know of a ``BackendSpec``."""

    @property
    def name(self) -> str: ...

    @property
    def variables(self) -> Mapping[str, str]: ...


def read_variables() -> dict[str, tuple[str, str]]:
    """The variables that concern us and are not empty: usual name -> (name as typed, value)."""
    wanted = {*_OTHERS, *TENSORFLOW_VARIABLES}
    found: dict[str, tuple[str, str]] = {}
    for as_typed, value in os.environ.items():
        name = fold(as_typed).upper()
        is_ours = name.startswith(_PREFIX) or name in wanted
        if is_ours and clean(value) and (name == as_typed or name not in os.environ):
            found[name] = (as_typed, clean(value))
    return found


class Sources:
    #: When set, these replace the files on disk.
    pinned_files: list[ConfigFile] | None = None
    #: In a worker, the parent's settings, and the variables that they already account for.
    inherited: Mapping[str, Entry] = {}
    parents_variables: Mapping[str, tuple[str, str]] = {}

    def __init__(self) -> None:
        self.variables = read_variables()
        self._warn_of_misspellings()
        #: Lowest precedence first.
        self.files = self._read_files() if self.pinned_files is None else self.pinned_files

    def _read_files(self) -> list[ConfigFile]:
        named = self.variables.get(FILE_VARIABLE)
        user = files.once(files.USER, files.user_file)
        if named:
            project = files.once(named[1], lambda: files.named_file(named[1], named[0]))
        else:
            project = files.once("the project's", files.project_file)
        return [file for file in (user, project) if file is not None]

    def _warn_of_misspellings(self) -> None:
        endings = [name[len(_PREFIX) :] for name in _OURS]
        for name, (as_typed, _) in self.variables.items():
            if name.startswith(_PREFIX) and name not in _OURS:
                hint = suggest(name[len(_PREFIX) :], endings).replace(" '", f" '{_PREFIX}")
                warn_once(
                    as_typed,
                    f"{as_typed} is not a variable of sciconfig, and is ignored. "
                    + (hint.strip() or f"Choices: {', '.join(_OURS)}."),
                )

    def _variable(self, setting: str, *names: str) -> Entry | None:
        for name in names:
            if name in self.variables and self.variables[name] != self.parents_variables.get(name):
                as_typed, value = self.variables[name]
                return Entry(setting, value, Level.VARIABLE, as_typed, as_typed)
        return None

    def backend(self) -> Entry | None:
        """The strongest entry for the backend, not yet parsed. DeepXDE's file is not read."""
        row = SETTINGS["backend"]
        ours = self._variable(row.name, row.variable)
        theirs = self._variable(row.name, row.other_variables[0])
        if ours and theirs and ours.parsed().value != theirs.parsed().value:
            raise InvalidValueError(
                f"{ours.source} = {show(ours.value)} and {theirs.source} = {show(theirs.value)} "
                "name different backends. Unset one of them."
            )
        in_files = (file.entries(None).get(row.name) for file in reversed(self.files))
        variable = self._variable(row.name, row.variable, *row.other_variables)
        return variable or self.inherited.get(row.name) or next(filter(None, in_files), None)

    def entries(self, spec: Backend) -> list[Entry]:
        """The entries that apply on a backend, lowest precedence first, without its name."""
        found = [entry for file in self.files for entry in file.entries(spec.name).values()]
        found += self.inherited.values()
        for row in SETTINGS.values():
            own = [name for name, setting in spec.variables.items() if setting == row.name]
            entry = self._variable(row.name, row.variable, *row.other_variables, *own)
            if entry is not None and row.name != "backend":
                found.append(entry.parsed())
        return [entry for entry in found if entry.name != "backend"]

    def changed(self) -> dict[str, dict[str, str | None]]:
        """The variables that differ now from when they were read."""
        then = dict(self.variables.values())
        now = dict(read_variables().values())
        return {
            name: {"read": then.get(name), "now": now.get(name)}
            for name in sorted({*then, *now})
            if then.get(name) != now.get(name)
        }
