"""Find the configuration files, and read the settings in them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

from sciconfig._settings import backend_names, documents
from sciconfig._settings.documents import Document
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.parsers import clean, fold
from sciconfig._settings.table import SETTINGS, lookup
from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError

PROJECT_FILE = "sciconfig.toml"
PYPROJECT = "pyproject.toml"
#: A run record is JSON with this key, whose value is the format version.
RECORD_KEY = "sciconfig_record"
RECORD_VERSION = 1
# Records hold arrays, and a pyproject.toml may not be ours, so both may exceed the usual limit.
_LARGE_BYTES = 256 * 2**20
_OUR_TABLE = re.compile(r"^[ \t\[\"']*tool[ \t\"']*\.[ \t\"']*sciconfig(?![\w-])", re.I | re.M)
_RECORD_START = re.compile(rf'\s*\{{\s*"{RECORD_KEY}"')

#: Entries by the backend that they are for. None stands for every backend.
Tables = dict[Optional[str], dict[str, Entry]]


class ConfigFile(NamedTuple):
    path: str
    tables: Tables

    def entries(self, backend: str | None) -> dict[str, Entry]:
        return {**self.tables.get(None, {}), **self.tables.get(backend, {})}


def user_path() -> str | None:
    """The user's file, or None for an account with no home."""
    import platformdirs

    try:
        folder = platformdirs.user_config_dir("sciconfig", appauthor=False)
    except (OSError, RuntimeError):
        return None
    return os.path.join(folder, "config.toml") if os.path.isabs(folder) else None


def user_file() -> ConfigFile | None:
    path = user_path()
    return read(path) if path is not None and os.path.isfile(path) else None


def project_file() -> ConfigFile | None:
    """The nearest file with settings of ours, from the working folder up."""
    try:
        folder = os.getcwd()
    except OSError:
        return None
    while True:
        for name in (PROJECT_FILE, PYPROJECT):
            path = os.path.join(folder, name)
            found = read(path) if os.path.isfile(path) else None
            if found is not None:
                return found
        if os.path.dirname(folder) == folder:
            return None
        folder = os.path.dirname(folder)


def named_file(text: str, variable: str) -> ConfigFile:
    path = os.path.abspath(os.path.expanduser(text))
    if not os.path.exists(path):
        raise InvalidValueError(
            f"{variable} names {path}, which does not exist. Correct the path, or unset {variable}."
        )
    found = read(path)
    if found is None:
        raise InvalidValueError(
            f"{variable} names {path}, which has no [tool.sciconfig] table that can be read. "
            f"Add one, or unset {variable}."
        )
    return found


def deepxde_backend() -> Entry | None:
    """The backend in DeepXDE's own file. Its other keys are not ours to judge."""
    path = os.path.expanduser(os.path.join("~", ".deepxde", "config.json"))
    if not os.path.isfile(path):
        return None
    try:
        document = documents.parse(path, documents.decode(documents.read_bytes(path)))
    except InvalidValueError as error:
        raise InvalidValueError(f"{error} Or name the backend in DDE_BACKEND.") from None
    ours = {key: value for key, value in document.data.items() if fold(key) == "backend"}
    return _tables(document, ours, ()).get(None, {}).get("backend")


def read(path: str) -> ConfigFile | None:
    """The settings in a file. None means a pyproject.toml with no table of ours."""
    if os.path.basename(path).lower() == PYPROJECT:
        return _read_pyproject(path)
    is_record = path.lower().endswith(".json")
    raw = documents.read_bytes(path, _LARGE_BYTES if is_record else documents.MAX_BYTES)
    if not _RECORD_START.match(documents.decode(raw[:256])):
        documents.check_size(path, raw)
    document = documents.parse(path, documents.decode(raw))
    if RECORD_KEY in document.data:
        return _from_record(document)
    return ConfigFile(path, _tables(document, document.data, ()))


def _read_pyproject(path: str) -> ConfigFile | None:
    text = ""
    try:
        raw = documents.read_bytes(path, _LARGE_BYTES)
        text = documents.decode(raw)
        if "sciconfig" not in text.lower():
            return None
        documents.check_size(path, raw)
        document = documents.parse(path, text)
    except InvalidValueError:
        if _OUR_TABLE.search(text):
            raise
        return None
    table: Any = document.data
    keys: tuple[str, ...] = ()
    for wanted in ("tool", "sciconfig"):
        matches = [key for key in table if fold(key) == wanted] if isinstance(table, dict) else []
        if not matches:
            return None
        table, keys = table[matches[-1]], (*keys, matches[-1])
    return ConfigFile(path, _tables(document, table, keys))


def _from_record(document: Document) -> ConfigFile:
    """A record keeps its settings under ``configuration``, and says if its seed was drawn."""
    version = document.data[RECORD_KEY]
    if version != RECORD_VERSION:
        raise InvalidValueError(
            f"{document.path} is a run record of format {show(version)}, and this sciconfig reads "
            f"format {RECORD_VERSION}. Upgrade sciconfig."
        )
    tables = _tables(document, document.data.get("configuration"), ("configuration",))
    general = tables.get(None, {})
    if document.data.get("seed_drawn") is True and "random_seed" in general:
        general["random_seed"] = general["random_seed"]._replace(drawn=True)
    return ConfigFile(document.path, tables)


def _tables(document: Document, table: Any, prefix: tuple[str, ...]) -> Tables:
    if not isinstance(table, dict):
        raise InvalidValueError(
            f"{document.where(prefix)} has {show(table)} where a table of settings belongs. "
            'Write keys with values there, such as backend = "jax".'
        )
    tables: Tables = {}
    for keys, value in _leaves(table, ()):
        where = document.where((*prefix, *keys))
        backend = _backend_of(keys[:-1], where)
        name = lookup(fold(keys[-1]), where).name
        if backend is not None and name == "backend":
            raise InvalidValueError(
                f"{where} names a backend inside the table for {backend}. Move it above the tables."
            )
        if value is None or (isinstance(value, str) and not clean(value)):
            continue
        entries = tables.setdefault(backend, {})
        if name in entries:
            raise documents.repeated(where, name)
        entry = Entry(name, value, Level.FILE, document.path, where)
        # A backend's name is judged only if it wins: it may be a package that is not here.
        entries[name] = entry if name == "backend" else entry.parsed()
    return tables


def _leaves(table: dict[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and fold(key) not in SETTINGS:
            yield from _leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


def _backend_of(keys: tuple[str, ...], where: str) -> str | None:
    """TOML reads [tensorflow.compat.v1] as three nested tables, so join their names."""
    if not keys:
        return None
    name = ".".join(keys)
    backend = backend_names.named_by(name)
    if backend is None:
        choices = backend_names.names()
        raise InvalidValueError(
            f"{where} is in the table {show(name)}, which is not a backend. "
            f"{suggest(fold(name), choices)}Settings go at the top, or in a table named "
            f"{', '.join(choices)}."
        )
    return backend
