"""Closure conversion: lets a function that closes over tracers run after their trace has ended.

The tracers travel to the later call as operands. For the time of that call, the tensors that arrive
take their places in the variables, attributes and containers through which they were reached.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.guards import views
from sciconfig._transforms.guards.records import Record
from sciconfig._transforms.guards.snapshot import Snapshot

#: What to put in the place of an object, by its id.
Replacements = dict[int, Any]


def _replaced(replacements: Replacements, value: Any) -> Any:
    """What cannot be changed in place is built anew, if it holds anything to replace."""
    if id(value) in replacements:
        return replacements[id(value)]
    if type(value) is functools.partial:
        parts = value.func, value.args, tuple(value.keywords.items())
        f, args, keywords = new = _replaced(replacements, parts)
        return value if new is parts else functools.partial(f, *args, **dict(keywords))
    if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields")):
        items = [_replaced(replacements, item) for item in value]
        if not all(map(operator.is_, items, value)):
            return tuple.__new__(type(value), items)
    return value


def _exchange(record: Record, replace: Callable[[Any], Any]) -> Replacements:
    """Gives the replacements that undo it."""
    owner, view = record.owner, record.view
    before = view.children(view.read(owner))
    after = list(map(replace, before))
    undoing = {id(new): old for new, old in zip(after, before) if new is not old}
    if undoing:
        view.write(owner, after[0] if isinstance(view, views.Value) else after)
    return undoing


class Captures:
    """The tensors in a snapshot that are valid only during the traces in progress."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.tensors = list(filter(active.loops().is_transient, snapshot.tensors))
        self._records = snapshot.records.values()

    @contextmanager
    def replaced_by(self, tensors: Sequence[Any]) -> Iterator[Callable[[Any], Any]]:
        """It gives a function that does the same to a root of the snapshot."""
        replacements = {id(old): new for old, new in zip(self.tensors, tensors) if new is not old}
        replace = functools.partial(_replaced, replacements)
        with ExitStack() as stack:
            for record in self._records if replacements else ():
                has_objects = isinstance(record.view, (views.Value, views.Elements, views.Pairs))
                if has_objects and record.view.write and (undoing := _exchange(record, replace)):
                    stack.callback(_exchange, record, functools.partial(_replaced, undoing))
            yield replace
