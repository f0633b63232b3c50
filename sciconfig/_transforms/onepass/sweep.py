"""Takes the rules through a record, or says which op stands in the way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.recording.program import Node
from sciconfig._ops.operands import FLOATS, dtype_of, native, tensor
from sciconfig._transforms.onepass.gradients import Gradient, Units
from sciconfig._transforms.onepass.rules import RULES, Jet, is_curved
from sciconfig._transforms.onepass.terms import shape, spread


class NoRule(Exception):
    """Its text names the op."""


def _ancestors(output: Node) -> list[Node]:
    """The nodes that the output needs, each after its operands."""
    order: dict[Node, None] = {}
    pending = [output]
    while pending:
        unmet = [parent for parent in pending[-1].parents() if parent not in order]
        if unmet:
            pending += unmet
        else:
            order[pending.pop()] = None
    return list(order)


def _check(node: Node) -> None:
    if node.kind == "unknown" or (node.kind != "input" and not node.parents()):
        raise NoRule(node.name)
    dtype = dtype_of(node.value)
    if dtype not in FLOATS:
        raise NoRule(f"{node.name} in {dtype}")
    # A cast is linear. Any other change of type follows rules that only the framework knows.
    if node.kind != "linear" and not native.host_arrays:
        for parent in node.parents():
            if dtype_of(parent.value) != dtype:
                raise NoRule(f"{node.name} from {dtype_of(parent.value)} to {dtype}")


def _seed(points: Tensor, dims: Sequence[int]) -> Jet:
    pattern = np.eye(shape(points)[1] or 0, dtype=np.float32)[list(dims)]
    return Jet(Gradient(Units(pattern, dtype_of(points))), None)


def sweep(output: Any, dims: Sequence[int]) -> Tensor:
    """The Laplacian of a recorded output."""
    if not isinstance(output, Node):
        return native.zeros_like(output)
    nodes = _ancestors(output)
    for node in nodes:
        _check(node)
    # After the last curved op only the Laplacian matters, and that spares a layer's gradient.
    wanted: set[Node] = set()
    last_use: dict[Node, Node] = {}
    for node in reversed(nodes):
        if node in wanted or is_curved(node):
            wanted.update(node.parents())
        for parent in node.parents():
            last_use.setdefault(parent, node)
    jets: dict[Node, Jet] = {}
    for node in nodes:
        given = {i: jets[x] for i, x in enumerate(node.operands) if isinstance(x, Node)}
        try:
            jets[node] = (
                RULES[node.kind](node, given, node in wanted) if given else _seed(node.value, dims)
            )
        except Exception as error:
            raise NoRule(f"this use of {node.name} ({type(error).__name__}: {error})") from error
        for parent in node.parents():
            if last_use[parent] is node:
                jets.pop(parent, None)
    return tensor(spread(jets[output].laplacian, output.value), dtype_of(output.value))
