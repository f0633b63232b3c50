"""The record of one run of a function, in terms that all the frameworks share.

A backend takes part by having a module ``onepass`` with ``record(f, x) -> Recording``. It runs
``f`` once, on real tensors, and describes each op whose result depends on ``x``. What it cannot
describe it must still report, as an ``unknown`` node: a tensor that is not a node is taken for a
constant. A backend without that module gets nested derivatives.

On a backend that has no ``jvp``, ``record`` is called inside its ``vjp``, so ``x`` is tracked.
For speed, the module may also have ``unstack(x)``, ``sum_of_squares(parts)`` for tensors of one
shape and dtype, and ``through_tanh(y, laplacian, squares)``. One on which a wide product beats
several narrow ones has ``split(x, count)``, which cuts the last axis into equal parts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from sciconfig._backends.contract.primitives import Tensor

Kind = Literal[
    "input",
    "unknown",
    # One operand, unchanged or broadcast by NumPy's rules.
    "same",
    # Arithmetic, with broadcasting.
    "add",
    "subtract",
    "negative",
    "multiply",
    "divide",
    # ``detail(*operands)`` acts on each entry alone. The rules know some by ``name``, and ask the
    # framework for the slopes of the others, so that a kink is treated as it treats it.
    "elementwise",
    # One operand to the Python number ``detail``.
    "power",
    # One operand times the constant matrix ``detail()``, perhaps plus a constant.
    "dense",
    # ``operand[:, detail]`` for an int or a slice.
    "columns",
    # ``detail(*operands)`` is linear in all its operands together.
    "linear",
    # ``detail(a, b)`` is linear in each of its two operands.
    "bilinear",
]


class Node:
    """A tensor that depends on the points. An operand is a node, a tensor or a number."""

    __slots__ = ("detail", "kind", "name", "operands", "value")

    def __init__(
        self, kind: Kind, name: str, value: Tensor, operands: Sequence[Any] = (), detail: Any = None
    ) -> None:
        self.kind = kind
        self.name = name
        self.value = value
        self.operands = operands
        self.detail = detail

    def parents(self) -> list[Node]:
        return [operand for operand in self.operands if isinstance(operand, Node)]


class Recording(NamedTuple):
    #: A node, or whatever ``f`` returned if that does not depend on the points.
    output: Any
    #: Stands for ``f`` in nested ``jvp``s, without repeating its side effects where it can.
    again: Callable[[Tensor], Tensor]
    #: Whether some op has a derivative for ``vjp`` and none for ``jvp``.
    reverse_only: bool = False


def value_of(operand: Any) -> Any:
    return operand.value if isinstance(operand, Node) else operand


def product(name: str, value: Tensor, a: Any, b: Any, matmul: Callable[..., Tensor]) -> Node:
    """The node for ``a @ b``."""
    if not isinstance(b, Node) and len(b.shape) == 2:
        return Node("dense", name, value, [a], lambda: b)
    return Node("bilinear", name, value, [a, b], matmul)


def indexed(value: Tensor, operand: Node, key: Any, pick: Callable[[Tensor], Tensor]) -> Node:
    """The node for ``operand[key]``, which is ``pick(operand)``."""
    if type(key) is tuple and len(key) == len(operand.value.shape) == 2:
        rows, columns = key
        all_rows = rows is Ellipsis or (type(rows) is slice and _plain(rows) == (None,) * 3)
        if all_rows and (type(columns) is int or (type(columns) is slice and _plain(columns))):
            return Node("columns", "index", value, [operand], columns)
    return Node("linear", "index", value, [operand], pick)


def _plain(key: slice) -> tuple[int | None, ...]:
    """The parts of a slice, or nothing if one of them is a tensor."""
    parts = key.start, key.stop, key.step
    return parts if all(part is None or type(part) is int for part in parts) else ()
