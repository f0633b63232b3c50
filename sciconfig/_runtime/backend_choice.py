"""Which backend the process uses, and what fixed that choice."""

from __future__ import annotations

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._settings import files
from sciconfig._settings.entries import Entry, Level, Stated
from sciconfig._settings.sources import Sources
from sciconfig._util import trees
from sciconfig._util.messages import blame, warn_once
from sciconfig.errors import TooLateError

DETECTED = "detected"


def _first_owner(tree: object) -> BackendSpec | None:
    """It takes any argument, so also one with a cycle, which ``flatten`` refuses."""
    pending, seen, plain = [tree], {}, set()
    while pending:
        node = pending.pop()
        opened = trees.branch(node, trees.always)
        if opened is not None and id(node) not in seen:
            seen[id(node)] = node
            pending += reversed(list(opened[1]))
        elif type(node) not in plain:
            if owner := registry.owner_of(node):
                return owner
            plain.add(type(node))
    return None


class BackendChoice:
    def __init__(self) -> None:
        self.fixed: Entry | None = None
        self._cause = ""
        self._candidates: list[str] = []
        self._preferred: BackendSpec | None = None

    def prefer(self, tree: object) -> None:
        """Put the backend of the first tensor in a pytree in the place of detection's."""
        self._preferred = _first_owner(tree)

    def choose(self, stated: Stated, sources: Sources) -> Entry:
        """The strongest entry for the backend. Raises if it would undo a fixed choice."""
        named = stated.get((Level.CODE, "backend")) or stated.get((Level.FLAG, "backend"))
        default = stated.get((Level.DEFAULT, "backend"))
        if self.fixed is None:
            found = named or sources.backend() or files.deepxde_backend() or default
            if found is not None:
                return found.parsed()
            specs = [self._preferred] if self._preferred else registry.detect()
            self._candidates = [spec.name for spec in specs]
            return Entry("backend", self._candidates[0], Level.DRAWN, DETECTED, "detection")
        wanted = named or (default if self.fixed.level <= Level.DEFAULT else None) or self.fixed
        if wanted.value != self.fixed.value:
            with blame("backend", wanted.value, wanted.where):
                raise TooLateError(
                    f"cannot be applied: the backend is already {self.fixed.value} (from "
                    f"{self.fixed.where}), fixed by {self._cause}. Choose it before that, or run "
                    f"with DDE_BACKEND={wanted.value}."
                )
        return wanted

    def fix(self, entry: Entry, cause: str) -> None:
        if self.fixed is not None:
            return
        if entry.source == DETECTED and len(self._candidates) > 1:
            warn_once(
                DETECTED,
                f"No backend was named, so {entry.value} was chosen from "
                f"{', '.join(self._candidates)}. Pin it with DDE_BACKEND={entry.value}, or for "
                f"good with `sciconfig use {entry.value}`.",
            )
        self.fixed, self._cause = entry, cause
