"""Follows a function on a framework that runs each op at once and keeps a backward graph.

Some ops pass unseen, such as those of a C++ extension. So no tensor is taken for a constant until
the backward graph shows that it does not lead to the points.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.recording.calls import Call, Reader, substitute
from sciconfig._backends.recording.program import Node


class Follower:
    """A backend defines the five questions at the end, and tells ``saw`` of each call."""

    def __init__(self, points: Tensor) -> None:
        #: By the ``id`` of a tensor, which its node keeps alive.
        self._nodes: dict[int, tuple[Node, Any]] = {}
        #: For the steps of the backward graph met so far, whether they lead to the points.
        self._leads: dict[Hashable, tuple[Any, bool]] = {}
        self._versions: list[tuple[Tensor, int]] = []
        self._keep(Node("input", "input", points), self.step(points))

    def _keep(self, node: Node, step: Any) -> Node:
        key = self.identity(step)
        self._nodes[id(node.value)] = node, key
        self._leads[key] = step, True
        return node

    def _leads_to_points(self, start: Any) -> bool:
        pending, seen = [start], {}
        while pending:
            step = pending.pop()
            key = self.identity(step)
            if key in self._leads:
                if self._leads[key][1]:
                    return True
            elif key not in seen:
                seen[key] = step, False
                pending.extend(self.earlier(step))
        self._leads.update(seen)
        return False

    def operand(self, x: Any) -> Any:
        """The node of a tensor that depends on the points. Anything else is given back."""
        step = self.step(x)
        if step is None:
            return x
        node, made_by = self._nodes.get(id(x), (None, None))
        if made_by == self.identity(step):
            return node
        if self._leads_to_points(step):
            return self._keep(Node("unknown", step.name(), x), step)
        return x

    def saw(
        self,
        name: str,
        reader: Reader | None,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: Any,
    ) -> None:
        several = isinstance(result, (list, tuple))
        fresh = [
            (i, y, step)
            for i, y in enumerate(result if several else [result])
            if id(y) not in self._nodes and (step := self.step(y)) is not None
        ]
        if not fresh:
            return
        leaves: list[Any] = []
        substitute(leaves.append, args, kwargs)
        # An op that changed its argument is left for ``operand`` to find in the backward graph.
        if any(y is x for _, y, _ in fresh for x in leaves):
            return
        operands = [self.operand(x) for x in leaves]
        if Node not in map(type, operands):
            return
        read = (*leaves, *[y for _, y, _ in fresh])
        self._versions += [(x, count) for x in read if (count := self.version(x)) is not None]
        supply = iter(operands)
        args, kwargs = substitute(lambda _: next(supply), args, kwargs)
        for i, y, step in fresh:
            single = _nth(function, i) if several else function
            node = reader and reader(Call(name, single, args, kwargs, y, self.is_data))
            self._keep(node or Node("unknown", name, y), step)

    def finish(self, y: Any) -> Any:
        output = self.operand(y)
        changed = any(self.version(x) != version for x, version in self._versions)
        detached = any(self.step(node.value) is None for node, _ in self._nodes.values())
        if isinstance(output, Node) and (changed or detached):
            return Node("unknown", "a change in place", y)
        return output

    def step(self, x: Any) -> Any:
        """The step of the backward graph that ``x`` came from, or None."""
        raise NotImplementedError

    def earlier(self, step: Any) -> Iterable[Any]:
        """The steps that feed this one."""
        raise NotImplementedError

    def identity(self, step: Any) -> Hashable:
        raise NotImplementedError

    def version(self, x: Any) -> Any:
        """A count of the changes made in place to a tensor, or None for anything else."""
        raise NotImplementedError

    @staticmethod
    def is_data(x: Any) -> bool:
        """Static, since nodes keep it: a cycle would hold a step's tensors long after it."""
        raise NotImplementedError


def _nth(function: Callable[..., Any], i: int) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: function(*args, **kwargs)[i]
