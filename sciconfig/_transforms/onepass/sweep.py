"""Takes the rules and the kernels through a record, by its plan."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node
from sciconfig._ops.operands import dtype_of, native, tensor
from sciconfig._transforms.nested import NoOnePass
from sciconfig._transforms.onepass import layer_kernel
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.jet_rules import RULES
from sciconfig._transforms.onepass.outline import Outline
from sciconfig._transforms.onepass.plan import plan_for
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


def _widened(jet: Jet, like: Tensor) -> Jet:
    return {c: t if is_number(t) else tensor(solid(t), dtype_of(like)) for c, t in jet.items()}


@functools.lru_cache(maxsize=16)
def _first_order(basis: Basis, width: int) -> dict[int, Any]:
    rows = {c: np.zeros(width) for c, weights in enumerate(basis.first_order) if weights}
    for c, row in rows.items():
        row[list(basis.first_order[c])] = list(basis.first_order[c].values())
    return rows


def _seed(points: Tensor, basis: Basis) -> Jet:
    rows = _first_order(basis, shape(points)[1] or 0)
    return {c: Pattern(row.copy(), points) for c, row in rows.items()}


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


def _carry(outline: Outline, basis: Basis, needs_kernel: bool) -> tuple[Tensor, Jet]:
    nodes, places = outline.nodes, outline.places
    jets: dict[int, Jet] = {}
    # The nodes that a kernel has covered, and the copies that hold values which come from one.
    covered: set[int] = set()
    newer: dict[Node, Node] = {}
    for place, (needed, widens, spent, chain) in enumerate(plan_for(outline, basis)):
        node = nodes[place]
        if chain is not None:
            source = node.operands[0]
            x, jet = newer.get(source, source).value, jets[places[source]]
            if found := layer_kernel.through(chain, nodes, x, jet, basis):
                end = nodes[chain.places[-1]]
                newer[end], jets[places[end]] = Node(end.form, end.name, found[0]), found[1]
                covered.update(chain.places)
        if place not in covered:
            given = {i: jets[places[x]] for i, x in enumerate(node.operands) if type(x) is Node}
            if newer and not newer.keys().isdisjoint(node.parents()):
                newer[node] = revalued(node, newer)
            jets[place] = _by_rule(newer.get(node, node), given, needed, basis, widens)
        for parent in spent:
            jets.pop(parent, None)
    if needs_kernel:
        are_covered = [i in covered for i, node in enumerate(nodes) if node.form == "dense"]
        if 2 * sum(are_covered) <= len(are_covered):
            raise NoOnePass(
                "one pass would be no faster, since no generated kernel takes this network"
            )
    return newer.get(nodes[-1], nodes[-1]).value, jets[len(nodes) - 1]


def sweep(outline: Outline, basis: Basis, needs_kernel: bool = False) -> list[Tensor]:
    """Each wanted operator of a recorded output."""
    value = outline.output.value if outline.nodes else outline.output
    jet: Jet = {}
    if outline.nodes and (basis.results or value is None):
        value, jet = _carry(outline, basis, needs_kernel)
    results, dtype = [], dtype_of(value)
    for of_value, weights in basis.wanted:
        total: Jet = {}
        if of_value:
            add_to(total, 0, value, of_value)
        for c in weights.keys() & jet.keys():
            add_to(total, 0, jet[c], weights[c])
        results.append(
            tensor(spread(total[0], value) if total else native.zeros_like(value), dtype)
        )
    return results
