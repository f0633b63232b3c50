"""Finds the chains of dense layers and elementwise ops in a record that a kernel would speed up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Union

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node
from sciconfig._cgen import layers
from sciconfig._ops.operands import dtype_of
from sciconfig._transforms.onepass.jet_rules import is_curved
from sciconfig._transforms.onepass.layer_formulas import ARITHMETIC, Activation, Step
from sciconfig._transforms.onepass.terms import constant

#: Below these, the ops take too little time to repay a compilation.
FEWEST_POINTS, FEWEST_PRODUCTS = 128, 1_000_000
#: Past this, the products take most of the time, and the kernel has a third more of them.
MOST_WEIGHTS = 200 * 200

Needed = Mapping[Node, frozenset[int]]
#: Where a record holds a constant: the place of a node, and "weights", "offset" or an operand.
Source = tuple[int, Union[str, int]]


class Layer(NamedTuple):
    activation: Activation
    #: The operators that are needed of the product, and of the layer's result.
    needed: tuple[frozenset[int], frozenset[int]]
    #: The weights, and then the tensors and the numbers of the activation.
    tensors: list[Source]
    numbers: list[Source]


class Chain(NamedTuple):
    """Layers of which only the last result is used outside. It holds no tensor."""

    layers: list[Layer]
    #: Those of the products and the elementwise ops.
    places: list[int]
    #: What ``layer_kernel`` has prepared for it.
    memo: dict[Hashable, Any]


def constants(sources: Sequence[Source], nodes: Sequence[Node], like: Tensor) -> list[Any]:
    found = []
    for place, part in sources:
        node = nodes[place]
        if isinstance(part, int):
            found.append(constant(node.operands[part], like))
        else:
            found.append(constant(node.detail() if part == "weights" else node.offset, like))
    return found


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


def _layer(nodes: list[Node], places: Mapping[Node, int], needed: Needed) -> Layer:
    product = nodes[0]
    tensors: list[Source] = [(places[product], "weights")]
    numbers: list[Source] = []
    steps: list[Step] = []

    def refer(x: Any, source: Source) -> Any:
        if type(x) is Node:
            return results[x]
        if type(constant(x, product.value)) is float:
            numbers.append(source)
            return "number", len(numbers) - 1
        tensors.append(source)
        return "tensor", len(tensors) - 2

    if product.offset is not None:
        steps.append(("add", (0, refer(product.offset, (places[product], "offset")))))
    results = {product: len(steps)}
    for node in nodes[1:]:
        operands = [refer(x, (places[node], i)) for i, x in enumerate(node.operands)]
        steps.append((_function(node), tuple(operands)))
        results[node] = len(steps)
    activation = Activation(tuple(steps), len(tensors) - 1, len(numbers))
    return Layer(activation, (needed[product], needed[nodes[-1]]), tensors, numbers)


def _is_worthwhile(regions: Sequence[list[Node]], needed: Needed) -> bool:
    """A kernel gains on the activations within it, and loses on what it takes in and hands out."""
    count, first = regions[0][0].operands[0].value.shape
    width, products, activations = first, 0, 0
    for region in regions:
        inputs, width = width, region[0].value.shape[1]
        products += count * inputs * width * (1 + len(needed[region[0]]))
        activations += width * any(map(is_curved, region))
    return len(regions) > 1 and products >= FEWEST_PRODUCTS and 2 * activations > first + width


def chains(
    nodes: Mapping[Node, list[Node]], places: Mapping[Node, int], needed: Needed
) -> dict[Node, Chain]:
    """Each chain, by its first node. ``nodes`` has each after its parents."""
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
    return {
        each[0][0]: Chain(
            [_layer(region, places, needed) for region in each],
            [places[node] for region in each for node in region],
            {},
        )
        for each in found
    }
