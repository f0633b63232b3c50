"""How each kind of op carries a gradient and a Laplacian forward.

The Laplacian here is the sum of second derivatives along directions that move every point at
once. That is also what nested forward derivatives give, so the two agree even where rows mix.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.recording.program import Node, value_of
from sciconfig._ops.operands import native
from sciconfig._transforms.onepass import recorder, slopes
from sciconfig._transforms.onepass.gradients import Gradient, Parts, through
from sciconfig._transforms.onepass.terms import (
    Term,
    constant,
    is_number,
    plus,
    spread,
    squared,
    times,
    total,
)


class Jet(NamedTuple):
    #: None where no later op has a use for it.
    gradient: Any
    laplacian: Term


#: The jets of a node's varying operands, by position.
Jets = Mapping[int, Jet]
#: The last argument says whether the result's gradient is wanted.
Rule = Callable[[Node, Jets, bool], Jet]


def is_curved(node: Node) -> bool:
    """Whether the node's Laplacian needs the gradients of its operands."""
    if node.kind in ("multiply", "bilinear"):
        return len(node.parents()) == 2
    if node.kind == "divide":
        return isinstance(node.operands[1], Node)
    return node.kind in ("elementwise", "power")


def _chain(
    jets: Jets, wanted: bool, first: Mapping[int, Term], second: Mapping[tuple[int, int], Term]
) -> Jet:
    """The chain rule for an elementwise op. ``second`` holds each pair of operands once."""
    laplacian = total(times(jet.laplacian, first[i]) for i, jet in jets.items())
    for (i, j), bend in second.items():
        overlap = jets[i].gradient.dot(jets[j].gradient)
        laplacian = plus(laplacian, times(times(overlap, 1 if i == j else 2), bend))
    gradient = total(jet.gradient.scaled(first[i]) for i, jet in jets.items()) if wanted else None
    return Jet(gradient, laplacian)


def _signed(*signs: float) -> Rule:
    return lambda node, jets, wanted: _chain(jets, wanted, dict(enumerate(signs)), {})


def _terms(node: Node) -> list[Term]:
    return [x.value if isinstance(x, Node) else constant(x, node.value) for x in node.operands]


def _multiply(node: Node, jets: Jets, wanted: bool) -> Jet:
    a, b = _terms(node)
    return _chain(jets, wanted, {0: b, 1: a}, {(0, 1): 1.0} if len(jets) == 2 else {})


def _divide(node: Node, jets: Jets, wanted: bool) -> Jet:
    b = _terms(node)[1]
    inverse = 1 / b
    if 1 not in jets:
        return _chain(jets, wanted, {0: inverse}, {})
    slope = -node.value * inverse
    second = {(1, 1): slope * inverse * -2}
    if 0 in jets:
        second[0, 1] = -squared(inverse)
    return _chain(jets, wanted, {0: inverse, 1: slope}, second)


def _along(curve: slopes.Curve, jet: Jet, wanted: bool) -> Jet:
    gradient = jet.gradient
    bent = times(times(gradient.dot(gradient), curve.factor), curve.bend)
    if curve.relative:
        laplacian = times(plus(jet.laplacian, bent), curve.slope)
    else:
        laplacian = plus(times(jet.laplacian, curve.slope), bent)
    return Jet(gradient.scaled(curve.slope) if wanted else None, laplacian)


def _power(node: Node, jets: Jets, wanted: bool) -> Jet:
    return _along(slopes.power(node.operands[0].value, node.detail), jets[0], wanted)


def _elementwise(node: Node, jets: Jets, wanted: bool) -> Jet:
    values = [value_of(operand) for operand in node.operands]
    through_tanh = node.name == "tanh" and recorder.fused("through_tanh")
    if through_tanh:
        gradient, laplacian = jets[0]
        squares = gradient.dot(gradient)
        if squares is not None and not is_number(squares) and not is_number(laplacian):
            slope, laplacian = through_tanh(node.value, laplacian, squares)
            return Jet(gradient.scaled(slope) if wanted else None, laplacian)
    if node.name in slopes.CURVES:
        return _along(slopes.CURVES[node.name](values[0], node.value), jets[0], wanted)
    return _chain(jets, wanted, *slopes.partials(node.detail, values, list(jets), node.value))


def _dense(node: Node, jets: Jets, wanted: bool) -> Jet:
    value, weights = node.operands[0].value, constant(node.detail(), node.value)
    gradient = jets[0].gradient.dense(weights, value) if wanted else None
    return Jet(gradient, through(jets[0].laplacian, weights, value))


def _columns(node: Node, jets: Jets, wanted: bool) -> Jet:
    value, laplacian = node.operands[0].value, jets[0].laplacian
    gradient = jets[0].gradient.columns(node.detail, value) if wanted else None
    return Jet(gradient, None if laplacian is None else spread(laplacian, value)[:, node.detail])


def _each(jets: Jets, wanted: bool, apply: Callable[[dict[int, Term]], Term]) -> Jet:
    """Apply one linear map to the Laplacians, and to the gradients in each direction."""
    laplacian = apply({i: jet.laplacian for i, jet in jets.items()})
    if not wanted:
        return Jet(None, laplacian)
    directions = zip(*(jet.gradient.parts for jet in jets.values()))
    return Jet(Gradient(Parts([apply(dict(zip(jets, parts))) for parts in directions])), laplacian)


def _linear(node: Node, jets: Jets, wanted: bool) -> Jet:
    values = [value_of(operand) for operand in node.operands]
    zeros: dict[int, Tensor] = {}

    def operand(i: int, term: Term) -> Tensor:
        if term is not None:
            return spread(term, values[i])
        if i not in zeros:
            zeros[i] = 0.0 if is_number(values[i]) else native.zeros_like(values[i])
        return zeros[i]

    def apply(terms: dict[int, Term]) -> Term:
        if all(term is None for term in terms.values()):
            return None
        return node.detail(*(operand(i, terms.get(i)) for i in range(len(values))))

    return _each(jets, wanted, apply)


def _bilinear(node: Node, jets: Jets, wanted: bool) -> Jet:
    values = [value_of(operand) for operand in node.operands]

    def product(terms: dict[int, Term]) -> Term:
        if any(term is None for term in terms.values()):
            return None
        return node.detail(
            *(spread(terms[i], v) if i in terms else v for i, v in enumerate(values))
        )

    jet = _each(jets, wanted, lambda terms: total(product({i: t}) for i, t in terms.items()))
    if len(jets) == 1:
        return jet
    pairs: Sequence[Any] = list(zip(jets[0].gradient.parts, jets[1].gradient.parts))
    crossed = total(product({0: a, 1: b}) for a, b in pairs)
    return Jet(jet.gradient, plus(jet.laplacian, times(crossed, 2)))


RULES: Mapping[str, Rule] = {
    "same": lambda node, jets, wanted: jets[0],
    "add": _signed(1.0, 1.0),
    "subtract": _signed(1.0, -1.0),
    "negative": _signed(-1.0),
    "multiply": _multiply,
    "divide": _divide,
    "elementwise": _elementwise,
    "power": _power,
    "dense": _dense,
    "columns": _columns,
    "linear": _linear,
    "bilinear": _bilinear,
}
