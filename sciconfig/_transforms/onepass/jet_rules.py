"""How each form of node carries a jet forward.

The derivatives are along directions that move every point at once.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node, value_of
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of, is_complex, tensor
from sciconfig._transforms.gradients import pushforward
from sciconfig._transforms.onepass import chain, reader
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.terms import (
    Jet,
    Pattern,
    Scaled,
    Term,
    add_to,
    constant,
    is_number,
    is_small,
    shape,
    solid,
    spread,
    times,
)

#: The jets of a node's varying operands, by position.
Jets = Mapping[int, Jet]
Needed = frozenset[int]
#: Gives the terms of the node for the operators that are needed.
Rule = Callable[[Node, Jets, Needed, Basis], Jet]


def is_curved(node: Node) -> bool:
    """Whether an operator of the node needs lower ones of its operands."""
    if node.form in ("multiply", "bilinear"):
        return len(node.parents()) > 1
    if node.form == "divide":
        return type(node.operands[1]) is Node
    return node.form in ("elementwise", "power", "softmax")


def _only(jet: Jet, needed: Needed) -> Jet:
    return {c: term for c, term in jet.items() if c in needed}


def _signed(*signs: float) -> Rule:
    def rule(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
        if len(jets) == 1 and 0 in jets and signs[0] == 1:
            return jets[0]
        result: Jet = {}
        for i, jet in jets.items():
            for c, term in jet.items():
                if c in needed:
                    add_to(result, c, term, signs[i])
        return result

    return rule


def _multiply_or_divide(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    is_product = node.form == "multiply"
    if is_curved(node):
        return chain.through(node, "*" if is_product else "/", jets, needed, basis)
    ((position, jet),) = jets.items()
    factor = constant(node.operands[1 - position], node.value)
    factor = factor if is_product else 1 / factor
    return {c: times(term, factor) for c, term in _only(jet, needed).items()}


def is_complex_magnitude(node: Node) -> bool:
    return node.op_name == "abs" and is_complex(node.operands[0].value)


def _magnitude(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    """It has no complex derivative, so it is taken as a function of two real parts."""
    z, parts = node.operands[0].value, (native.real, native.imag)

    def of_parts(real: Tensor, imag: Tensor) -> Tensor:
        return native.abs(
            native.to_complex(real) + native.to_complex(imag) * tensor(1j, dtype_of(z), z)
        )

    pair = Node("elementwise", node.name, node.value, [part(z) for part in parts], of_parts)
    terms = {c: spread(term, z) for c, term in jets[0].items()}
    split = {i: {c: part(term) for c, term in terms.items()} for i, part in enumerate(parts)}
    return chain.through(pair, None, split, needed, basis)


def _elementwise(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    if is_complex_magnitude(node):
        return _magnitude(node, jets, needed, basis)
    function = float(node.detail) if node.form == "power" else node.op_name
    return chain.through(node, function, jets, needed, basis)


def _softmax(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    """Near its operand it is ``e / sum(e)``, for the exponential ``e`` that has its value."""
    y, reach = node.value, basis.behind(needed)
    top = Node("elementwise", node.name, y, node.operands)
    above = chain.through(top, "exp", jets, reach, basis)
    bottom = native.sum(y, node.detail, True)
    below = {c: native.sum(spread(term, y), node.detail, True) for c, term in above.items()}
    ratio = Node("divide", node.name, y, [y, bottom])
    return chain.through(ratio, "/", {0: above, 1: below}, needed, basis)


def _unstack(stacked: Tensor) -> Sequence[Tensor]:
    # The gradient of each single index would be as large as the whole stack.
    return list(getattr(reader.recorder(), "unstack", list)(stacked))


def _folded(terms: dict[int, Scaled], weights: Tensor, value: Tensor) -> Jet:
    """``(scale * part) @ weights`` for terms whose part is a vector, which scales the weights."""
    result: Jet = {}
    parts, split = [term.part for term in terms.values()], reader.shortcut("split")
    if split is None:
        folded = _unstack(native.expand_dims(native.stack(parts, 0), 2) * weights)
        pairs = zip(terms.items(), folded)
        return {c: native.matmul(spread(term.scale, value), each) for (c, term), each in pairs}
    groups: dict[int, list[int]] = defaultdict(list)
    for c, term in terms.items():
        groups[id(term.scale)].append(c)
    for group in groups.values():
        stacked = native.expand_dims(native.stack([terms[c].part for c in group], 1), 2)
        wide = native.reshape(stacked * native.expand_dims(weights, 1), (shape(weights)[0], -1))
        product = native.matmul(spread(terms[group[0]].scale, value), wide)
        result.update(zip(group, split(product, len(group))))
    return result


def _dense(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    value, weights = node.operands[0].value, constant(node.detail(), node.value)
    lengths, result = shape(value), Jet()
    is_tall = len(lengths) > 1 and (lengths[0] or math.inf) >= (shape(weights)[1] or 0)
    rows: Sequence[Tensor] = ()
    folds: dict[int, Scaled] = {}
    for c, term in _only(jets[0], needed).items():
        if type(term) is Pattern and len(term.weights) == lengths[-1]:
            rows = rows or _unstack(weights)
            for i in term.weights.nonzero()[0].tolist():
                add_to(result, c, rows[i], float(term.weights[i]))
        elif type(term) is Scaled and is_tall and shape(term.part) == lengths[-1:]:
            folds[c] = term
        else:
            term = solid(term)
            own = shape(term)
            is_ready = (
                own[-1:] == lengths[-1:]
                and None not in own
                and (own == lengths or is_small(term, value))
            )
            result[c] = native.matmul(term if is_ready else spread(term, value), weights)
    return {**result, **_folded(folds, weights, value)} if folds else result


def _columns(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    value, result = node.operands[0].value, Jet()
    for c, term in _only(jets[0], needed).items():
        if type(term) is not Pattern or len(term.weights) != shape(value)[-1]:
            result[c] = term if is_number(term) else spread(term, value)[:, node.detail]
        elif (picked := term.weights[node.detail]).any():
            result[c] = picked.item() if picked.size == 1 else Pattern(picked, term.like)
    return result


def _linear(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    values = [value_of(operand) for operand in node.operands]
    zeros: dict[int, Tensor] = {}

    def operand(i: int, c: int | None) -> Tensor:
        if c in jets.get(i, ()):
            return spread(jets[i][c], values[i])  # type: ignore[index]
        if i not in zeros:
            zeros[i] = 0.0 if is_number(values[i]) else native.zeros_like(values[i])
        return zeros[i]

    def apply(c: int | None) -> Term:
        return node.detail(*(operand(i, c) for i in range(len(values))))

    result = {c: apply(c) for c in sorted(needed) if any(c in jet for jet in jets.values())}
    if node.form == "affine" and result:
        offset = apply(None)
        return {c: term - offset for c, term in result.items()}
    return result


def _bilinear(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    values, result = [value_of(operand) for operand in node.operands], Jet()

    def product(terms: dict[int, Term]) -> Tensor:
        return node.detail(
            *(spread(terms[i], v) if i in terms else v for i, v in enumerate(values))
        )

    for i, jet in jets.items():
        for c, term in _only(jet, needed).items():
            add_to(result, c, product({i: term}))
    if len(jets) > 1:
        (i, left), (j, right) = jets.items()
        for c in sorted(needed):
            for a, b, weight in basis.products[c]:
                if a in left and b in right:
                    add_to(result, c, product({i: left[a], j: right[b]}), weight)
    return result


def _selection(node: Node, jets: Jets, needed: Needed, basis: Basis) -> Jet:
    """It is linear near its operand, and the framework knows which entries it took."""
    value, jet = node.operands[0].value, _only(jets[0], needed)
    if not jet:
        return {}
    directions = [[spread(term, value)] for term in jet.values()]
    fixed = [native.stop_gradient(value)]
    tangents = pushforward(lambda xs: [node.detail(xs[0])], fixed, directions)[1]
    return {c: tangent for c, (tangent,) in zip(jet, tangents)}


RULES: Mapping[Any, Rule] = {
    "same": _signed(1.0),
    "add": _signed(1.0, 1.0),
    "subtract": _signed(1.0, -1.0),
    "negative": _signed(-1.0),
    "multiply": _multiply_or_divide,
    "divide": _multiply_or_divide,
    "elementwise": _elementwise,
    "power": _elementwise,
    "softmax": _softmax,
    "dense": _dense,
    "columns": _columns,
    "linear": _linear,
    "affine": _linear,
    "bilinear": _bilinear,
    "selection": _selection,
}
