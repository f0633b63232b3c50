"""Turns a call of an eager framework's function into a node."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Optional

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.recording.program import Kind, Node, indexed, product, value_of


class Call(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: Tensors that depend on the points are replaced by their nodes, also inside lists.
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: Tensor
    #: Whether an argument is a tensor of floats, and so is data and not an index or a mask.
    is_data: Callable[[Any], bool]

    def over(self, kind: Kind, name: str) -> Node:
        """A node whose operands are all the data, and whose detail repeats the call on others."""
        operands: list[Any] = []

        def rebuild(swap: Callable[[Any], Any]) -> tuple[Any, Any]:
            def leaf(x: Any) -> Any:
                return swap(x) if isinstance(x, Node) or self.is_data(x) else x

            return substitute(leaf, self.args, self.kwargs)

        def repeat(*values: Tensor) -> Tensor:
            supply = iter(values)
            args, kwargs = rebuild(lambda _: next(supply))
            return self.function(*args, **kwargs)

        rebuild(operands.append)
        return Node(kind, name, self.result, operands, repeat)

    def plain(self, count: int) -> bool:
        """Whether there are just so many arguments, and no options."""
        return len(self.args) == count and not self.kwargs


#: Gives None for a form of the call that has no rule.
Reader = Callable[[Call], Optional[Node]]


def _visit(leaf: Callable[[Any], Any], x: Any) -> Any:
    return type(x)([_visit(leaf, item) for item in x]) if type(x) in (list, tuple) else leaf(x)


def substitute(
    leaf: Callable[[Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    # A recursive closure would be a cycle, which keeps a step's tensors until the collector runs.
    named = {key: _visit(leaf, x) for key, x in kwargs.items()} if kwargs else {}
    return [_visit(leaf, x) for x in args], named


def elementwise(call: Call) -> Node:
    # An option may change the function, so the rules must not know it by name.
    plain = not call.kwargs and all(x is None for x in call.args[1:])
    return call.over("elementwise", call.name if plain else f"{call.name}(...)")


def linear(call: Call) -> Node | None:
    node = call.over("linear", call.name)
    return node if len(node.operands) == 1 else None


def joined(call: Call) -> Node | None:
    """For a call that takes a list of tensors first. It may promote integers, which are data."""
    node = call.over("linear", call.name)
    return node if call.args and len(node.operands) == len(call.args[0]) else None


def bilinear(call: Call) -> Node | None:
    node = call.over("bilinear", call.name)
    return node if len(node.operands) == 2 else None


def arithmetic(kind: Kind, reflected: bool = False) -> Reader:
    def read(call: Call) -> Node:
        if not call.plain(1 if kind == "negative" else 2):
            return elementwise(call)
        return Node(kind, call.name, call.result, call.args[:: -1 if reflected else 1])

    return read


def power(call: Call) -> Node:
    if call.plain(2) and type(call.args[1]) in (int, float):
        return Node("power", call.name, call.result, call.args[:1], call.args[1])
    return elementwise(call)


def matmul(call: Call) -> Node | None:
    if call.plain(2) and all(call.is_data(value_of(x)) for x in call.args):
        return product(call.name, call.result, call.args[0], call.args[1], call.function)
    return bilinear(call)


def index(call: Call) -> Node | None:
    node = linear(call)
    if node is None or not call.plain(2):
        return None
    return indexed(call.result, call.args[0], call.args[1], node.detail)


def where(call: Call) -> Node | None:
    if not call.plain(3):
        return None
    condition, *choices = call.args
    if not all(type(x) in (int, float) or call.is_data(value_of(x)) for x in choices):
        return None
    return Node("linear", "where", call.result, choices, lambda *xs: call.function(condition, *xs))


def affine(transposed: bool) -> Reader:
    """For ``(x, weights, bias)``, the call behind a framework's dense layer."""

    def read(call: Call) -> Node | None:
        if call.kwargs or any(isinstance(x, Node) for x in call.args[1:]):
            return None
        x, weights = call.args[:2]
        if len(weights.shape) != 2:
            return None
        matrix = (lambda: weights.t()) if transposed else (lambda: weights)
        return Node("dense", call.name, call.result, [x], matrix)

    return read


def ruled(call: Call) -> Node:
    """For ``under_rule(rule, xs)``."""
    rule = call.args[0]
    return call.over("unknown" if rule.kind == "other" else rule.kind, rule.name)


def table(groups: Mapping[Reader, str]) -> dict[str, Reader]:
    """A reader for each name, from the names of each reader."""
    return {name: reader for reader, names in groups.items() for name in names.split()}
