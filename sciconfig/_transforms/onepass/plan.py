"""Decides how a record is swept, or says which op stands in the way."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sciconfig._backends.contract.recording import Node
from sciconfig._cgen import launch
from sciconfig._ops.operands import dtype_of, is_inexact
from sciconfig._transforms.nested import NoOnePass
from sciconfig._transforms.onepass import layer_chains, reader
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.jet_rules import is_complex_magnitude, is_curved
from sciconfig._transforms.onepass.layer_chains import Chain
from sciconfig._transforms.onepass.outline import Outline

#: These forms repeat their own op on each term, which converts it as it did the value.
_CONVERTING = ("linear", "affine", "bilinear", "selection")
#: For one outline. The weights of a wanted sum may change at each step, and each has its basis.
_MOST_PLANS = 16


class Step(NamedTuple):
    """What is done for one node. Other nodes are named by their places in the outline."""

    #: The operators that later nodes need of it.
    needed: frozenset[int]
    #: Whether the terms of an operand must be widened to the node's dtype.
    widens: bool
    #: The parents that no later node uses.
    spent: list[int]
    #: The dense layers that begin here, if a kernel would gain on them.
    chain: Chain | None


def _check(node: Node, parents: list[Node]) -> bool:
    """Whether the node ``widens``."""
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


def _planned(outline: Outline, basis: Basis, has_kernels: bool) -> list[Step]:
    nodes = {node: node.parents() for node in outline.nodes}
    widens = [_check(node, parents) for node, parents in nodes.items()]
    # After the last curved op only the wanted operators matter, which spares a layer's lower ones.
    needed = {outline.output: basis.results}
    spent: dict[Node, list[int]] = {node: [] for node in nodes}
    for node, parents in reversed(nodes.items()):
        own = basis.behind(needed[node]) if is_curved(node) else needed[node]
        for parent in parents:
            if parent not in needed:
                spent[node].append(outline.places[parent])
            needed[parent] = needed.get(parent, own) | own
    chains = layer_chains.chains(nodes, outline.places, needed) if has_kernels else {}
    return [Step(needed[x], on, spent[x], chains.get(x)) for x, on in zip(nodes, widens)]


def plan_for(outline: Outline, basis: Basis) -> list[Step]:
    """A step for each node of the outline."""
    # An enclosing derivative by the points would go beyond what the kernel has.
    points = outline.nodes[0]
    has_kernels = points.form == "input" and not reader.is_recording()
    key = basis, has_kernels and launch.can_call([points.value])
    found: list[Step] | None = outline.memo.get(key)
    if found is None:
        if len(outline.memo) > _MOST_PLANS:
            outline.memo.clear()
        found = outline.memo[key] = _planned(outline, *key)
    return found
