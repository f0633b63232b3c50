"""Takes the rules through a record, or says which op stands in the way."""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node
from sciconfig._ops.operands import dtype_of, is_inexact, native, tensor
from sciconfig._transforms.nested import NoOnePass
from sciconfig._transforms.onepass import layer_chains, layer_kernel
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.jet_rules import RULES, is_complex_magnitude, is_curved
from sciconfig._transforms.onepass.revalued import revalued
from sciconfig._transforms.onepass.terms import (
    Jet,
    Pattern,
    add_to,
    is_number,
    shape,
    solid,
    spread,
)

#: These forms repeat their own op on each term, which converts it as it did the value.
_CONVERTING = ("linear", "affine", "bilinear", "selection")


def ancestors(output: Node) -> dict[Node, list[Node]]:
    """The nodes that the output needs, with their parents, and each after those."""
    order: dict[Node, list[Node]] = {}
    pending = [output]
    while pending:
        parents = pending[-1].parents()
        unmet = [parent for parent in parents if parent not in order]
        if unmet:
            pending += unmet
        else:
            order[pending.pop()] = parents
    return order


def _check(node: Node, parents: list[Node]) -> bool:
    """Whether the terms of an operand must be widened to the node's dtype."""
    if node.form == "unknown" or (node.form != "input" and not parents):
        raise NoOnePass(f"one pass has no rule for {node.name}")
    dtype = dtype_of(node.value)
    if not is_inexact(dtype):
        raise NoOnePass(f"one pass has no rule for {node.name} in {dtype}")
    if node.form == "bilinear" and len(parents) > 2:
        raise NoOnePass(f"one pass has no rule for {node.name} of three varying operands")
    others = [name for parent in parents if (name := dtype_of(parent.value)) != dtype]
    if not others or node.form in _CONVERTING or is_complex_magnitude(node):
        return False
    for other in others:
        # Any other change of type follows rules that only the framework knows.
        if "bfloat16" in (dtype, other) or np.promote_types(other, dtype) != dtype:
            raise NoOnePass(f"one pass has no rule for {node.name} from {other} to {dtype}")
    return True


def _widened(jet: Jet, like: Tensor) -> Jet:
    return {c: t if is_number(t) else tensor(solid(t), dtype_of(like)) for c, t in jet.items()}


def _seed(points: Tensor, basis: Basis) -> Jet:
    jet = {}
    for c, first_order in enumerate(basis.first_order):
        if first_order:
            weights = np.zeros(shape(points)[1] or 0)
            weights[list(first_order)] = list(first_order.values())
            jet[c] = Pattern(weights, points)
    return jet


def _by_rule(
    node: Node, given: dict[int, Jet], needed: frozenset[int], basis: Basis, widens: bool
) -> Jet:
    try:
        if widens:
            given = {i: _widened(jet, node.value) for i, jet in given.items()}
        rule = RULES.get(node.form)
        return rule(node, given, needed, basis) if rule else _seed(node.value, basis)
    except NoOnePass:
        raise
    except Exception as error:
        raise NoOnePass(
            f"one pass has no rule for this use of {node.name} ({type(error).__name__}: {error})"
        ) from error


def _carry(output: Node, basis: Basis, needs_kernel: bool) -> tuple[Tensor, Jet]:
    nodes = ancestors(output)
    widening = {node for node, parents in nodes.items() if _check(node, parents)}
    # After the last curved op only the wanted operators matter, which spares a layer's lower ones.
    needed = {output: basis.results}
    last_use: dict[Node, Node] = {}
    for node, parents in reversed(nodes.items()):
        own = basis.behind(needed[node]) if is_curved(node) else needed[node]
        for parent in parents:
            needed[parent] = needed[parent] | own if parent in needed else own
            last_use.setdefault(parent, node)
    jets: dict[Node, Jet] = {}
    chains = layer_chains.chains(nodes, needed)
    # The nodes that a kernel has covered, and the copies that hold values which come from one.
    covered: set[Node] = set()
    newer: dict[Node, Node] = {}
    for node, parents in nodes.items():
        if node in chains:
            chain, x = chains[node], newer.get(parents[0], parents[0]).value
            if found := layer_kernel.through(chain, x, jets[parents[0]], needed, basis):
                end = chain[-1].nodes[-1]
                newer[end], jets[end] = Node(end.form, end.name, found[0]), found[1]
                covered.update(each for layer in chain for each in layer.nodes)
        if node not in covered:
            given = {i: jets[x] for i, x in enumerate(node.operands) if type(x) is Node}
            if not newer.keys().isdisjoint(parents):
                newer[node] = revalued(node, newer)
            jets[node] = _by_rule(
                newer.get(node, node), given, needed[node], basis, node in widening
            )
        for parent in parents:
            if last_use[parent] is node:
                jets.pop(parent, None)
    if needs_kernel and sum(1 if n in covered else -1 for n in nodes if n.form == "dense") <= 0:
        raise NoOnePass("one pass would be no faster, since no generated kernel takes this network")
    return newer.get(output, output).value, jets[output]


def sweep(output: Any, basis: Basis, needs_kernel: bool = False) -> list[Tensor]:
    """Each wanted operator of a recorded output."""
    is_varying = type(output) is Node
    value = output.value if is_varying else output
    jet: Jet = {}
    if is_varying and (basis.results or value is None):
        value, jet = _carry(output, basis, needs_kernel)
    results = []
    for of_value, weights in basis.wanted:
        total: Jet = {}
        if of_value:
            add_to(total, 0, value, of_value)
        for c in weights.keys() & jet.keys():
            add_to(total, 0, jet[c], weights[c])
        found = spread(total[0], value) if total else native.zeros_like(value)
        results.append(tensor(found, dtype_of(value)))
    return results
