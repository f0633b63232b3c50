"""Finds the chains of dense layers and elementwise ops in a record that a kernel would speed up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node
from sciconfig._cgen import launch, layers
from sciconfig._ops.operands import dtype_of
from sciconfig._transforms.onepass import reader
from sciconfig._transforms.onepass.jet_rules import is_curved
from sciconfig._transforms.onepass.layer_formulas import ARITHMETIC, Activation, Step
from sciconfig._transforms.onepass.terms import constant

#: Below these, the ops take too little time to repay a compilation.
FEWEST_POINTS, FEWEST_PRODUCTS = 128, 1_000_000
#: Past this, the products take most of the time, and the kernel has a third more of them.
MOST_WEIGHTS = 200 * 200


class Layer(NamedTuple):
    #: The product, and then the elementwise ops. Only the last is used outside.
    nodes: list[Node]
    activation: Activation
    #: The weights, and then the tensors of the activation.
    tensors: list[Tensor]
    numbers: list[float]


def _is_dense(node: Node) -> bool:
    if node.form != "dense" or len(node.value.shape) != 2:
        return False
    x = node.operands[0].value
    if type(x.shape[0]) is not int or x.shape[0] < FEWEST_POINTS:  # JAX's may be a symbol.
        return False
    is_real = x.dtype == node.value.dtype and dtype_of(x) in ("float32", "float64")
    fits = 0 < x.shape[1] * node.value.shape[1] <= MOST_WEIGHTS
    return is_real and fits and (node.offset is None or _is_for_every_point(node.offset))


def _is_for_every_point(operand: Any) -> bool:
    lengths = tuple(getattr(operand, "shape", ()))
    return not isinstance(operand, (list, tuple)) and lengths[:-1] in ((), (1,))


def _function(node: Node) -> Hashable | None:
    """What the node computes, if a formula can hold it."""
    if node.form == "power":
        return float(node.detail) if node.detail in layers.EXPONENTS else None
    if node.form == "elementwise":
        is_known = node.op_name in layers.FUNCTIONS or node.op_name in ARITHMETIC
        return node.op_name if is_known else None
    if node.form == "divide" and isinstance(node.operands[1], (int, float)):
        return "divide" if node.operands[1] else None
    return node.form if node.form in ARITHMETIC else None


def _continues(node: Node, product: Node) -> bool:
    y, z = node.value, product.value
    if _function(node) is None or y.dtype != z.dtype or y.shape != z.shape:
        return False
    return all(type(x) is Node or _is_for_every_point(x) for x in node.operands)


def _closed(region: list[Node], uses: Mapping[Node, int]) -> list[Node]:
    """The longest start of a region of which only the last node is used elsewhere."""
    open_uses, length = uses[region[0]], 1
    for count, node in enumerate(region[1:], 2):
        open_uses -= len(node.parents())
        length = length if open_uses else count
        open_uses += uses[node]
    return region[:length]


def _layer(nodes: list[Node]) -> Layer:
    product = nodes[0]
    tensors, numbers = [constant(product.detail(), product.value)], list[float]()
    steps: list[Step] = []

    def refer(x: Any) -> Any:
        if type(x) is Node:
            return places[x]
        x = constant(x, product.value)
        if type(x) is float:
            numbers.append(x)
            return "number", len(numbers) - 1
        tensors.append(x)
        return "tensor", len(tensors) - 2

    if product.offset is not None:
        steps.append(("add", (0, refer(product.offset))))
    places = {product: len(steps)}
    for node in nodes[1:]:
        steps.append((_function(node), tuple(map(refer, node.operands))))
        places[node] = len(steps)
    return Layer(nodes, Activation(tuple(steps), len(tensors) - 1, len(numbers)), tensors, numbers)


def _is_worthwhile(regions: Sequence[list[Node]], needed: Mapping[Node, frozenset[int]]) -> bool:
    """A kernel gains on the activations within it, and loses on what it takes in and hands out."""
    count, first = regions[0][0].operands[0].value.shape
    width, products, activations = first, 0, 0
    for region in regions:
        inputs, width = width, region[0].value.shape[1]
        products += count * inputs * width * (1 + len(needed[region[0]]))
        activations += width * any(map(is_curved, region))
    return len(regions) > 1 and products >= FEWEST_PRODUCTS and 2 * activations > first + width


def chains(
    nodes: Mapping[Node, list[Node]], needed: Mapping[Node, frozenset[int]]
) -> dict[Node, list[Layer]]:
    """The layers of each chain, by its first node. ``nodes`` has each after its parents."""
    points = next(iter(nodes)).value
    # An enclosing derivative by the points would go beyond what the kernel has.
    if reader.is_recording() or not launch.can_call([points]):
        return {}
    regions: dict[Node, list[Node]] = {}
    products: dict[Node, Node] = {}
    for node, parents in nodes.items():
        sources = {products.get(x) for x in parents}
        if _is_dense(node):
            regions[node], products[node] = [node], node
        elif len(sources) == 1 and (product := sources.pop()) and _continues(node, product):
            regions[product].append(node)
            products[node] = product
    uses = Counter(parent for parents in nodes.values() for parent in parents)
    by_end: dict[Node, list[list[Node]]] = {}
    for product, region in regions.items():
        region, source = _closed(region, uses), product.operands[0]
        by_end[region[-1]] = [*(by_end.pop(source, []) if uses[source] == 1 else []), region]
    found = [each for each in by_end.values() if _is_worthwhile(each, needed)]
    return {each[0][0]: list(map(_layer, each)) for each in found}
