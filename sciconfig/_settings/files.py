"""Find the configuration files, and read the settings in them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Optional

from sciconfig._settings import backend_names, documents
from sciconfig._settings.documents import Document
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.has_config import PROJECT_FILE as PROJECT_FILE
from sciconfig._settings.has_config import PYPROJECT as PYPROJECT
from sciconfig._settings.has_config import project_paths
from sciconfig._settings.parsers import UNSET, clean, fold
from sciconfig._settings.record_files import RECORD_KEY, RECORD_VERSIONS, record_head
from sciconfig._settings.table import SETTINGS, lookup
from sciconfig._util import import_state
from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError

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


#: The files that have been found and read, by what was looked for. None is read a second time.
found_files: dict[str, ConfigFile] = {}
USER = "the user's"


def once(key: str, find: Callable[[], ConfigFile | None]) -> ConfigFile | None:
    if key not in found_files:
        file = find()
        if file is not None:
            found_files[key] = file
    return found_files.get(key)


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
    """The nearest file with settings of ours, from the folder of the import and then this one."""
    return next(filter(None, map(read, filter(os.path.isfile, project_paths()))), None)


def named_file(text: str, variable: str) -> ConfigFile:
    places = [os.path.join(folder, os.path.expanduser(text)) for folder in import_state.folders()]
    path = os.path.abspath(next(filter(os.path.exists, places), places[0] if places else text))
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
    file = once("DeepXDE's", _deepxde_file)
    return None if file is None else file.entries(None).get("backend")


def _deepxde_file() -> ConfigFile | None:
    path = os.path.expanduser(os.path.join("~", ".deepxde", "config.json"))
    if not os.path.isfile(path):
        return None
    try:
        document = documents.parse(path, documents.decode(documents.read_bytes(path)))
    except InvalidValueError as error:
        raise InvalidValueError(f"{error} Or name the backend in DDE_BACKEND.") from None
    ours = {key: value for key, value in document.data.items() if fold(key) == "backend"}
    return ConfigFile(path, _tables(document, ours, ()))


def read(path: str) -> ConfigFile | None:
    """The settings in a file. None means a pyproject.toml with no table of ours."""
    if os.path.basename(path).lower() == PYPROJECT:
        return _read_pyproject(path)
    head = record_head(path) if os.path.isfile(path) else None  # A pipe can be read only once.
    if head is not None:
        return _from_record(documents.parse(path, head))
    is_record = path.lower().endswith(".json")
    raw = documents.read_bytes(path, _LARGE_BYTES if is_record else documents.MAX_BYTES)
    text = documents.decode(raw)
    if not _RECORD_START.match(text):
        documents.check_size(path, raw)
    document = documents.parse(path, text)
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
    if type(version) is not int or version not in RECORD_VERSIONS:
        raise InvalidValueError(
            f"{document.path} is a run record of format {show(version)}, and this sciconfig reads "
            f"up to format {RECORD_VERSIONS[-1]}. Upgrade sciconfig."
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
        if SETTINGS[name].is_path and isinstance(value, str) and fold(value) not in UNSET:
            value = os.path.join(os.path.dirname(document.path), os.path.expanduser(clean(value)))
        entry = Entry(name, value, Level.FILE, document.path, where)
        # A backend's name is judged only if it wins: it may be a package that is not here.
        entries[name] = entry if name == "backend" else entry.parsed()
    return tables


def _leaves(table: dict[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and fold(key) not in SETTINGS and len(keys) < 16:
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
