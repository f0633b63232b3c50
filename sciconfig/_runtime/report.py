"""What a change tells the user: a log line for each setting, and a warning for a beaten one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._settings.entries import Entry, Level, Stated
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import WITH_DEADLINE
from sciconfig._util.messages import log, warn_once
from sciconfig.errors import ConfigError


def warn_if_overridden(entry: Entry, spec: BackendSpec, stated: Stated, sources: Sources) -> None:
    """A library's setter must not beat the user's variable or flag in silence."""
    if entry.level is not Level.CODE:
        return
    given = {each.name: each for each in sources.entries(spec)}
    user = stated.get((Level.FLAG, entry.name)) or given.get(entry.name)
    if user is None and entry.name == "backend":
        with suppress(ConfigError):
            user = (named := sources.backend()) and named.parsed()
    if user and user.level >= Level.VARIABLE and user.value != entry.value:
        warn_once(
            ("overridden", entry.name),
            f"{entry.name} = {entry.value!r} (from {entry.where}) overrides {user.value!r} from "
            f"{user.where}. Code that should yield to the user calls "
            f"set_defaults({entry.name}={entry.value!r}) instead.",
        )


def staged(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Those that are sure to be in force before the load."""
    return {n: e for n, e in entries.items() if n in WITH_DEADLINE and e.source != DETECTED}


def log_changes(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> None:
    for name, entry in after.items():
        if name not in before or before[name].value != entry.value:
            log.info("%s = %r (from %s)", name, entry.value, entry.where)
    for name in before.keys() - after.keys():
        log.info("%s is unset again", name)
