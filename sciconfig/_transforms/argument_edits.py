"""Changes that a ``jit`` function makes to the lists, dicts and dataclasses among its arguments.

It is given copies, which hold tensors in place of arrays and floats. So its edits leave it as a
part of its result, and are then made to the caller's own.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from sciconfig._transforms import active
from sciconfig._util import nodes, trees

#: The position among its siblings of each branch on the way to a node.
Path = tuple[int, ...]


class WithEdits(NamedTuple):
    result: Any
    #: For each branch that changed, its path and its new contents, as a list or a dict.
    edits: list[tuple[Path, Any]]


class _Unchanged(NamedTuple):
    """An item that the branch had before, at this position."""

    position: int


def _open(node: Any) -> tuple[Any, list[Any]]:
    keys, children = trees.branch(node, trees.always) or (None, ())
    return getattr(keys, "names", keys), list(children)


def _mark(item: Any) -> Any:
    """Differs after ``t += dt`` too, which some backends do in place."""
    operands = active.operands()
    if not operands.native.is_tensor(item):
        return id(item)
    is_number = operands.native.host_arrays and hasattr(item, "ctypes") and not item.ndim
    return id(item), item.tobytes() if is_number else active.transforms().version(item)


class Editable:
    """The branches of some arguments, as they are before a call."""

    def __init__(self, args: Any, structure: trees.Structure) -> None:
        self._branches: list[tuple[Path, Any, Any, list[Any], list[Any]]] = []
        #: The objects that only their framework can put together, each with its leaves.
        self._registered: list[tuple[Any, list[Any]]] = []
        self._add(args, structure, ())

    def _add(self, node: Any, structure: trees.Structure, path: Path) -> None:
        is_plain = node is None or isinstance(node, (list, tuple, dict))
        if not is_plain and nodes.open_registered(node) is not None:
            self._registered.append((node, trees.flatten(node)[0]))
            return
        keys, children = _open(node)
        if not isinstance(node, tuple):
            self._branches.append((path, node, keys, children, list(map(_mark, children))))
        for i, (child, inner) in enumerate(zip(children, structure[2])):
            if inner is not None:
                self._add(child, inner, (*path, i))

    def edits(self) -> list[tuple[Path, Any]]:
        found = []
        for path, node, keys, _, marks in self._branches:
            new_keys, items = _open(node)
            if new_keys != keys or list(map(_mark, items)) != marks:
                positions = {mark: _Unchanged(i) for i, mark in enumerate(marks)}
                items = [positions.get(_mark(item), item) for item in items]
                found.append((path, items if keys is None else dict(zip(new_keys, items))))
        return found

    def lost(self, result: Any) -> Iterator[Any]:
        """The registered objects with a new leaf that the result does not hold."""
        returned = set(map(id, trees.flatten(result)[0])) if self._registered else set()
        for node, leaves in self._registered:
            if set(map(id, trees.flatten(node)[0])) - set(map(id, leaves)) - returned:
                yield node


def apply(edited: WithEdits, args: Any) -> Any:
    """Make the edits to the caller's arguments, and give the result."""
    targets = []
    for path, _ in edited.edits:
        node = args
        for i in path:
            node = _open(node)[1][i]
        targets.append(node)
    for node, (_, contents) in zip(targets, edited.edits):
        keys, children = _open(node)
        values = contents if keys is None else contents.values()
        items = [children[x.position] if type(x) is _Unchanged else x for x in values]
        if keys is None:
            node[:] = items
        elif isinstance(node, dict):
            node.clear()
            node.update(zip(contents, items))
        else:
            for name, item in zip(contents, items):
                object.__setattr__(node, name, item)
    return edited.result
