"""Lets a very deep backward graph be freed without overflowing the C stack.

PyTorch 2.13 frees a graph in a loop, but by recursion where Python has looked at its nodes. So an
edge from one stretch of nodes to an earlier one gets a second reference, dropped in a loop.
"""

from __future__ import annotations

import threading
from collections.abc import Collection
from typing import Any

from sciconfig._backends.torch import _compat

#: How many nodes, in the order of their making, are freed by one recursion.
_STRETCH = 1024


class _Thread(threading.local):
    #: While references are being dropped, those that wait for their turn.
    waiting: list[Any] | None = None


class _Reference:
    """A node drops its metadata after its edges, so this is the last to hold its parents."""

    _thread = _Thread()

    def __init__(self, parents: list[Any]) -> None:
        self._parents = parents

    def __del__(self) -> None:
        if self._thread.waiting is not None:
            self._thread.waiting += self._parents
            return
        waiting = self._thread.waiting = self._parents
        while waiting:
            waiting.pop()
        self._thread.waiting = None


def limit_recursion(node: Any, parents: list[Any]) -> None:
    stretch = _compat.age(node) // _STRETCH
    earlier = [x for x in parents if x is not None and _compat.age(x) // _STRETCH < stretch]
    if earlier:
        node.metadata[__name__] = _Reference(earlier)


def looked_at(nodes: Collection[Any]) -> None:
    """To be called after a walk through a graph. Anything but a node is passed over."""
    for node in nodes if len(nodes) > _STRETCH else ():
        if hasattr(node, "next_functions"):
            limit_recursion(node, [parent for parent, _ in node.next_functions])
