"""What each framework has been given so far, and which of them a plan is for."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec, Undo
from sciconfig._settings.entries import Entry
from sciconfig._util import imports
from sciconfig._util.messages import blame
from sciconfig.errors import ConfigError


class Applied(NamedTuple):
    target: Any
    #: Takes the framework back to where it stood with the setting unset.
    unset: Undo


class Framework:
    def __init__(self, spec: BackendSpec) -> None:
        self.spec = spec
        self.controls = spec.controls
        #: The targets that passed the check. Their variables are written.
        self.accepted: dict[str, Any] = {}
        #: The targets that it was given once imported.
        self.applied: dict[str, Applied] = {}
        #: The settings whose variables were in place before its import.
        self.read_at_import: frozenset[str] = frozenset()
        #: The settings whose default has been replaced by ours.
        self.replaced: frozenset[str] = frozenset()
        #: The call of ours that started its devices, if one did.
        self.started_by: str | None = None

    @property
    def is_imported(self) -> bool:
        return imports.is_ready(self.spec.framework)


class Recipient(NamedTuple):
    """The settings of a plan that one framework is to get."""

    framework: Framework
    names: Collection[str]
    #: Hears of each setting that it refuses. If this returns, the others go ahead.
    on_refusal: Callable[[ConfigError], None]


class Frameworks(dict[str, Framework]):
    """By the name of the backend."""

    def of(self, spec: BackendSpec) -> Framework:
        if spec.name not in self:
            self[spec.name] = Framework(spec)
            imports.watch(spec.framework)
        return self[spec.name]

    def named_by(self, backend: Entry) -> Framework:
        if backend.value in self:
            return self[backend.value]
        with blame("backend", backend.value, backend.where):
            return self.of(registry.find(backend.value))
