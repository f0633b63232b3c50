"""What is in force, or would be after a load. ``state.Runtime`` adds the ways to change it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._runtime.backend_choice import BackendChoice
from sciconfig._runtime.framework import Frameworks
from sciconfig._runtime.plan import Plan
from sciconfig._settings.entries import Entry, Stated
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS


class _LazyValues(dict[str, Any]):
    """Values by name, worked out on first use, so that a hot path pays for one look-up."""

    def __init__(self, work_out: Callable[[str], Any]) -> None:
        self._work_out = work_out

    def __missing__(self, name: str) -> Any:
        value = self[name] = self._work_out(name)
        return value


class SettingsView:
    """None of these methods loads a framework or fixes the backend."""

    def __init__(self) -> None:
        #: As ``value``, for hot paths. Each write empties it.
        self.current = _LazyValues(self.value)
        #: The backend, once its framework is imported and holds the settings.
        self.loaded: BackendSpec | None = None
        self.plan: Plan | None = None
        #: Kept from the load on, or from ``pin``. Until then the variables are read afresh.
        self.sources: Sources | None = None
        self.stated: Stated = {}
        self.choice = BackendChoice()
        self._frameworks = Frameworks()

    def chosen_backend(self) -> Entry:
        """The backend that is fixed, or that would be if it were used now."""
        return self.choice.fixed or self.choice.choose(self.stated, Sources())

    def entries(self) -> dict[str, Entry]:
        """The strongest entry for each setting that has one."""
        if self.loaded and self.plan:
            return dict(self.plan.entries)
        return self._merge(self.stated, self.sources or Sources())

    def value(self, name: str) -> Any:
        entry = self.entries().get(name)
        return SETTINGS[name].default if entry is None else entry.value

    def preview(self) -> Plan:
        """The plan in force, or the one that a load would apply now."""
        if self.loaded and self.plan:
            return self.plan
        entries = self.entries()
        return Plan(self._frameworks.named_by(entries["backend"]).spec, entries, self.plan)

    def _merge(self, stated: Stated, sources: Sources) -> dict[str, Entry]:
        backend = self.choice.choose(stated, sources)
        every = [*sources.entries(self._frameworks.named_by(backend).spec), *stated.values()]
        merged = {entry.name: entry for entry in sorted(every, key=lambda entry: entry.level)}
        merged["backend"] = backend
        return {name: merged[name] for name in SETTINGS if name in merged}
