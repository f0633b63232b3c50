"""The order of a record's nodes, and a place for what follows from their forms and shapes alone.

An eager backend records at each step of a training loop. So that the step is planned once, records
that differ only in the values of their tensors and numbers share one ``memo``.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

from sciconfig._backends.contract.recording import Node, Recording

#: A longer record is an unrolled loop. Its plan is not worth the memory.
_MOST_NODES = 2000


def _ancestors(output: Node) -> dict[Node, int]:
    places: dict[Node, int] = {}
    pending = [output]
    while pending:
        count = len(pending)
        for x in pending[-1].operands:
            if type(x) is Node and x not in places:
                pending.append(x)
        if len(pending) == count:
            places.setdefault(pending.pop(), len(places))
    return places


def _signature(places: dict[Node, int]) -> Hashable | None:
    facts: list[Any] = []
    for node in places:
        form, y = node.form, node.value
        if form == "unknown":
            return None
        exponent = node.detail if form == "power" else None
        facts += form, node.name, node.op_name, exponent, y.dtype, tuple(y.shape)
        for x in (*node.operands, node.offset):
            if type(x) is Node:
                facts.append(places[x])
            else:
                is_zero = form == "divide" and isinstance(x, (int, float)) and not x
                facts.append((type(x), is_zero, *getattr(x, "shape", ())))
    return tuple(facts)


@functools.lru_cache(maxsize=64)
def _memo(signature: Hashable) -> dict[Hashable, Any]:
    return {}


class Outline:
    def __init__(self, recording: Recording) -> None:
        self.output = recording.output
        #: The nodes that the output needs, each after its parents.
        self.places = _ancestors(self.output) if type(self.output) is Node else {}
        self.nodes = list(self.places)
        is_eager = recording.rows is None and 0 < len(self.nodes) <= _MOST_NODES
        signature = _signature(self.places) if is_eager else None
        self.is_repeated = signature is not None
        #: What is kept here must hold no node and no tensor.
        self.memo = {} if signature is None else _memo(signature)
