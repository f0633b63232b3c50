"""Turns a snapshot into guards: checks that are quick, and keep the user's objects from living on.

An object counts by its identity, through a weak reference. Lists, dicts and tuples have none, so
they count by their contents, and are found again through whatever holds them.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any, Optional

from sciconfig._transforms.guards import views
from sciconfig._transforms.guards.records import Record, Table
from sciconfig._transforms.guards.snapshot import Snapshot
from sciconfig._transforms.jit_keys import Kept
from sciconfig._util.trees import hashes_by_identity

#: Without one of these, code can only draw from a generator, and its trace has drawn nothing.
_GENERATOR_STATE = {"seed", "get_state", "getstate", "set_state", "setstate", "bit_generator"}
_GENERATOR_STATE |= {"deepcopy", "dumps"}
#: A container that lies deeper than this in others counts by its identity.
_DEEPEST = 30
_MANY_ATTRIBUTES = 8

Matcher = Callable[[Any], bool]
#: ``(read, identity, matches)`` holds for an owner if ``read(owner)`` has that id, or matches.
Check = tuple[Callable[[Any], Any], Optional[int], Matcher]


def _never(_: Any) -> bool:
    return False


def _itself(value: Any) -> Any:
    return value


def _attributes(names: list[Any], owner: Any) -> list[Any]:
    return list(map(vars(owner).get, names, itertools.repeat(views.MISSING)))


def _holds(checks: Sequence[Check], owner: Any) -> bool:
    for read, identity, matches in checks:
        value = read(owner)
        if id(value) != identity and not matches(value):
            return False
    return True


def _items_match(identities: list[Any], matchers: dict[int, Matcher], items: Sequence[Any]) -> bool:
    """``identities`` has None for the items that count by their contents."""
    found = list(map(id, items))
    if found == identities:
        return True
    if len(found) != len(identities):
        return False
    others = itertools.compress(itertools.count(), map(operator.ne, found, identities))
    return all(matchers[i](items[i]) for i in others)


class _Matchers(dict[int, Matcher]):
    """A matcher for each item. Those of atoms are made when needed, since a list may be long."""

    atoms: list[Any]

    def __missing__(self, i: int) -> Matcher:
        return partial(views.same, self.atoms[i])


def _nothing_added(table: Table, mentioned: set[str]) -> Callable[[Any], Any]:
    """Gives the owner's class while it has no new attribute that matters."""
    read, known, counts = table.namespace.table, table.names, table.counts(mentioned)

    def check(owner: Any) -> Any:
        names = read(owner)
        if not names or known.issuperset(names) or not any(map(counts, names.keys() - known)):
            return type(owner)
        return None

    return check


class Guards:
    """Tells whether all that a snapshot recorded is as it was.

    Args:
        constants: The roots of the snapshot that will outlive the guards.
        arguments: Its other roots. Each call brings its own, which may be equal and not the same.
    """

    def __init__(self, snapshot: Snapshot, constants: Sequence[Any], arguments: Sequence[Any]):
        self.kept = Kept()
        self._checks: list[tuple[Callable[[], Any], Callable[[Any], Any], Any, Matcher, str]] = []
        builder = _Builder(snapshot, self.kept)
        for root in constants:
            builder.by_identity(root)
            if type(root) is FunctionType and snapshot.references[id(root)] == 1:
                snapshot.tables.pop(id(root), None)  # No code has a name for it.
        self._arguments = builder.items(arguments, 0, is_argument=True) if arguments else None
        for record in snapshot.records.values():
            if isinstance(record.view, views.NamedValue) and type(record.owner) is dict:
                builder.by_identity(record.owner)  # The globals of a module.
        for table in itertools.chain(*snapshot.tables.values()):
            if table.namespace in (views.GLOBALS, views.CLASS):
                builder.by_identity(table.owner)
        while builder.pending or builder.take_rest():
            owner, reference = builder.pending.pop()
            self._checks += [(reference, *check, path) for check, path in builder.checks(owner, 0)]
        #: Equal to, or within, those of other guards that check as much.
        self.places: set[Hashable] = {*snapshot.records, *snapshot.names, *snapshot.called}
        #: Roughly the microseconds that a check takes, and the value that takes most of them.
        self.cost, self.costliest = _cost(snapshot)

    def changed(self, arguments: Sequence[Any]) -> str | None:
        """The name of something that is not as it was, if there is any."""
        if self.kept.gone:
            return "an object that has been replaced"
        for owner, read, identity, matches, path in self._checks:
            value = read(owner())
            if id(value) != identity and not matches(value):
                return path
        if self._arguments is not None and not self._arguments(arguments):
            return "an argument"
        return None


def _cost(snapshot: Snapshot) -> tuple[float, str]:
    by_root: dict[str, float] = {}
    largest = 0.0, ""
    for record in snapshot.records.values():
        saved, cost = record.saved, 0.2
        if record.view is views.ARRAY:
            cost += saved.nbytes / 5000
        elif isinstance(record.view, views.Items):
            cost += 0.5 + len(saved) / 30
        elif type(saved) is bytes:
            cost += len(saved) / 2000
        root = record.path.partition("[")[0].partition(".")[0]
        by_root[root] = by_root.get(root, 0) + cost
        largest = max(largest, (cost, record.path))
    total = sum(by_root.values())
    return total, largest[1] if 2 * largest[0] >= total else max(by_root, key=by_root.__getitem__)


class _Builder:
    def __init__(self, snapshot: Snapshot, kept: Kept) -> None:
        self._snapshot, self._kept = snapshot, kept
        self._mentioned = snapshot.names | snapshot.called
        self._reads_generators = not snapshot.names.isdisjoint(_GENERATOR_STATE)
        self._done: set[int] = set()
        self._rest = iter(snapshot.seen.values())
        #: The objects that count by their identity, whose checks are still to be made.
        self.pending: list[tuple[Any, Callable[[], Any]]] = []

    def by_identity(self, value: Any) -> None:
        if id(value) not in self._done:
            self._done.add(id(value))
            self.pending.append((value, self._kept.add(value)))

    def take_rest(self) -> bool:
        """Take up an object that no record leads to, such as the function inside a transform."""
        for value in self._rest:
            has_state = self._snapshot.records_of(value) or id(value) in self._snapshot.tables
            if has_state and id(value) not in self._done:
                self.by_identity(value)
                return True
        return False

    def checks(self, owner: Any, depth: int, is_argument: bool = False) -> list[tuple[Check, str]]:
        """The checks of one object, each with the path of what it checks."""
        found: list[tuple[Check, str]] = []
        records = self._snapshot.records_of(owner)
        tables = self._snapshot.tables.get(id(owner), [])
        if (
            len(tables) == 1
            and len(records) > _MANY_ATTRIBUTES
            and tables[0].namespace is views.INSTANCE
        ):
            # A layer of a framework has dozens of attributes, which one pass compares much faster.
            attributes = [each for each in records if each.view.key in tables[0].names]
            records = [each for each in records if each.view.key not in tables[0].names]
            read = partial(_attributes, [each.view.key for each in attributes])
            matches = self.items([each.saved for each in attributes], depth, is_argument)
            found.append(((read, None, matches), f"an attribute of {tables[0].path}"))
        for record in records:
            if not isinstance(record.view, views.Generator) or self._reads_generators:
                found.append((self._check(record, depth, is_argument), record.path))
        for table in tables:
            self._kept.add(type(owner))
            check = _nothing_added(table, self._mentioned), id(type(owner)), _never
            found.append((check, f"an attribute of {table.path}"))
        return found

    def _check(self, record: Record, depth: int, is_argument: bool) -> Check:
        view, saved = record.view, record.saved
        if isinstance(view, views.Value):
            return view.read, *self._value(saved, depth, is_argument)
        if isinstance(view, views.Items):
            matches = self.items(saved, depth, is_argument) if saved else operator.not_
            return view.read, None, matches
        return _itself, None, lambda owner: view.matches(owner, saved)

    def items(self, values: Sequence[Any], depth: int, is_argument: bool) -> Matcher:
        matchers, identities = _Matchers(), list[Any](map(id, values))
        matchers.atoms = list(values)
        for i, value in enumerate(values):
            if type(value) not in views.ATOMS:
                identities[i], matchers[i] = self._value(value, depth, is_argument)
                matchers.atoms[i] = None
        return partial(_items_match, identities, matchers)

    def _value(self, value: Any, depth: int, is_argument: bool) -> tuple[int | None, Matcher]:
        kind = type(value)
        if kind in views.ATOMS:
            return id(value), partial(views.same, value)
        snapshot = self._snapshot
        is_value = (
            kind is MethodType
            or ((is_argument or not kind.__weakrefoffset__) and not hashes_by_identity(value))
        ) and bool(snapshot.records_of(value) or id(value) in snapshot.tables)
        is_shared = snapshot.references[id(value)] > 1 or id(value) in self._done
        if not is_value or is_shared or depth > _DEEPEST:
            self.by_identity(value)
            return id(value), _never
        self._done.add(id(value))
        checks = [check for check, _ in self.checks(value, depth + 1, is_argument)]
        return None, lambda now: type(now) is kind and _holds(checks, now)
