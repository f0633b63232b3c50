"""What a snapshot is made of."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from sciconfig._backends.keras._compat import BOOKKEEPING
from sciconfig._transforms.guards.views import Namespace, View


class Record(NamedTuple):
    """One part of an object's state, as it was."""

    owner: Any
    view: View
    saved: Any
    path: str
    #: The same for every record of that part.
    place: Hashable

    def has_changed(self) -> bool:
        return not self.view.matches(self.owner, self.saved)


class Table:
    """The attributes of one object as they first were, some of which have a record."""

    def __init__(self, owner: Any, namespace: Namespace, path: str) -> None:
        self.owner, self.namespace, self.path = owner, namespace, path
        self.unrecorded = dict(namespace.table(owner))
        self.names = frozenset(self.unrecorded)
        #: The names that count for this object alone.
        self.own_names: frozenset[str] = frozenset()
        self.is_whole = False

    def counts(self, mentioned: set[str]) -> Callable[[str], bool]:
        """Tells whether an attribute of some name would matter. It keeps no object alive."""
        own, is_whole = self.own_names, self.is_whole
        return lambda name: (
            name in mentioned
            or (
                (name in own or (is_whole and not is_dunder(name)))
                and not str(name).startswith(BOOKKEEPING)
            )
        )


def is_dunder(name: Any) -> bool:
    return str(name).startswith("__") and str(name).endswith("__")
