"""Follows a function on a framework that runs each op at once and keeps a backward graph.

Some ops pass unseen, such as those of a C++ extension. So no tensor is taken for a constant until
the backward graph shows that it does not lead to the points.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import BackwardGraph, Node
from sciconfig._transforms.onepass.calls import substitute

_NESTING = frozenset([list, tuple])


class EagerTracer:
    def __init__(self, points: Tensor, graph: BackwardGraph, reader: Any) -> None:
        self._graph, self._reader = graph, reader
        #: By the ``id`` of a tensor, which its node keeps alive.
        self._nodes: dict[int, tuple[Node, Any]] = {}
        #: For the steps of the backward graph met so far, whether they lead to the points.
        self._leads: dict[Hashable, tuple[Any, bool]] = {}
        self._versions: dict[int, tuple[Any, Any]] = {}
        self._start = graph.step(points)
        self._keep(Node("input", "input", points), self._start)

    def _keep(self, node: Node, step: Any) -> Node:
        key = self._graph.identity(step)
        self._nodes[id(node.value)] = node, key
        self._leads[key] = step, True
        return node

    def _leads_to_points(self, start: Any) -> bool:
        pending, seen = [start], {}
        while pending:
            step = pending.pop()
            key = self._graph.identity(step)
            if key in self._leads:
                if self._leads[key][1]:
                    return True
            elif key not in seen:
                seen[key] = step, False
                pending.extend(self._graph.earlier(step))
        self._leads.update(seen)
        return False

    def _operand(self, x: Any) -> Any:
        """The node of a tensor that depends on the points. Anything else is given back."""
        step = self._graph.step(x)
        if step is None:
            return x.copy() if isinstance(x, np.ndarray) else x  # The function may refill an index.
        node, made_by = self._nodes.get(id(x), (None, None))
        if node is not None and made_by == self._graph.identity(step):
            return node
        if self._leads_to_points(step):
            return self._keep(Node("unknown", step.name(), x), step)
        return x

    def saw(
        self,
        name: str | None,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: Any,
    ) -> None:
        if isinstance(result, (list, tuple)):
            for i, y in enumerate(result):
                self._saw_one(name, function, args, kwargs, y, i)
        else:
            self._saw_one(name, function, args, kwargs, result, None)

    def _saw_one(
        self, name: str | None, function: Any, args: Any, kwargs: Any, y: Any, index: int | None
    ) -> None:
        graph, versions = self._graph, self._versions
        if id(y) in self._nodes or (step := graph.step(y)) is None:
            return
        is_flat = not kwargs and _NESTING.isdisjoint(map(type, args))
        leaves = args if is_flat else _leaves(args, kwargs)
        # An op that changed its argument is left for ``_operand`` to find in the backward graph.
        if id(y) in map(id, leaves):
            return
        operands = list(map(self._operand, leaves))
        if Node not in map(type, operands):
            return
        for x in (*leaves, y):
            if id(x) not in versions:
                versions[id(x)] = x, graph.version(x)
        if is_flat:
            args = operands
        else:
            supply = iter(operands)
            args, kwargs = substitute(lambda _: next(supply), args, kwargs)
        single = function if index is None else _nth(function, index)
        if name == "under_rule":
            node = self._reader.ruled(args[0], args[1], index or 0, y)
        elif name is None:
            node = Node("unknown", getattr(function, "__name__", "an op"), y)
        else:
            node = self._reader.call(name, single, args, kwargs, y, graph.is_data)
        node.call = single, args, kwargs
        self._keep(node, step)

    def finish(self, y: Any) -> Any:
        output, graph = self._operand(y), self._graph
        if type(output) is not Node:
            return output
        tensors, versions = zip(*self._versions.values()) if self._versions else ((), ())
        steps = map(graph.step, [node.value for node, _ in self._nodes.values()])
        if tuple(map(graph.version, tensors)) != versions or None in steps:
            return Node("unknown", "a change in place", y)
        return output

    def history(self, y: Any) -> tuple[list[Node], Hashable]:
        graph, steps = self._graph, [self._graph.step(y)]
        places, found = {graph.identity(self._start): -1, graph.identity(steps[0]): 0}, []
        for step in steps:
            edges = []
            for earlier in graph.earlier(step):
                key = graph.identity(earlier)
                is_constant = key in self._leads and not self._leads[key][1]
                if key not in places and not is_constant:
                    places[key] = len(steps)
                    steps.append(earlier)
                edges.append(places.get(key))
            found.append((step.name(), *edges))
        return [node for node, _ in self._nodes.values()], tuple(found)


def _leaves(args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    found: list[Any] = []
    substitute(found.append, args, kwargs)
    return found


def _nth(function: Callable[..., Any], i: int) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: function(*args, **kwargs)[i]
