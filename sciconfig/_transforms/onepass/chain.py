"""The chain rule of any order through an elementwise op, planned once for each kind of use.

With ``d`` for the carried part of an operand, the result is the Taylor sum of ``f^(k) d^k / k!``.
A product of two jets follows ``Basis.products``. The operators of each order are a part of their
own in ``d``, so that no product is formed twice.
"""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.recording import Node, value_of
from sciconfig._ops.operands import FLOATS, dtype_of
from sciconfig._transforms import nested
from sciconfig._transforms.nested import Index, NoOnePass
from sciconfig._transforms.onepass import reader
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.expressions import ExpressionGraph, NoClosedForm, Symbol
from sciconfig._transforms.onepass.programs import Fused, Program
from sciconfig._transforms.onepass.terms import (
    Jet,
    Scaled,
    add_to,
    constant,
    is_number,
    is_small,
    solid,
    spread,
)

#: For each operand that varies, its position and the operators for which it has a term.
TreeLayout = tuple[tuple[int, tuple[int, ...]], ...]
#: For each operator of the result, the factor of each derivative of the op. A derivative is named
#: by the positions of the operands by which it is taken.
Factors = dict[int, dict[Index, Symbol]]
_RESULT = "result"
#: A fused step costs as much Python as this many small ops and their gradients.
_FEWEST_FUSED = 6


def _factors(
    graph: ExpressionGraph, basis: Basis, layout: TreeLayout, needed: frozenset[int]
) -> Factors:
    parts: dict[tuple[int, int], dict[int, Symbol]] = defaultdict(dict)
    for position, operators in layout:
        for c in operators:
            parts[basis.orders[c], position][c] = graph.input((position, c))
    reach, highest = basis.behind(needed), max(basis.orders[c] for c in needed)
    sums: dict[int, dict[Index, list[Symbol]]] = defaultdict(lambda: defaultdict(list))
    pending: list[tuple[tuple[tuple[int, int], ...], dict[int, Symbol]]] = [
        ((part,), jet) for part, jet in parts.items()
    ]
    while pending:
        chosen, product = pending.pop()
        repeats = math.prod(map(math.factorial, Counter(chosen).values()))
        for c in needed & product.keys():
            sums[c][tuple(sorted(position for _, position in chosen))].append(product[c] / repeats)
        # The lowest part comes last, since a product with that has the fewest terms.
        for part, jet in parts.items():
            if part <= chosen[-1] and sum(order for order, _ in (*chosen, part)) <= highest:
                longer = {
                    c: graph.total(
                        product[a] * jet[b] * weight
                        for a, b, weight in basis.products[c]
                        if a in product and b in jet
                    )
                    for c in reach
                }
                pending.append(((*chosen, part), {c: s for c, s in longer.items() if s.terms}))
    return {
        c: {index: _joined(graph, found) for index, found in by_index.items()}
        for c, by_index in sums.items()
    }


def _joined(graph: ExpressionGraph, symbols: list[Symbol]) -> Symbol:
    """Each of several terms may also be a factor of a longer product, so it is kept whole."""
    return graph.total(graph.shared(s) if len(s.terms) > 1 else s for s in symbols)


class _Runner:
    """A program that finds its inputs by label, and is fused where it can be."""

    def __init__(
        self, graph: ExpressionGraph, labels: Mapping[int, Hashable], results: Sequence[Symbol]
    ):
        self._program = Program(graph, labels, [graph.exact(each) for each in results])
        self._labels = [labels[number] for number in self._program.inputs]
        self._fused: Fused | None = None
        size = sum(len(graph.values[number].operands) for number in self._program.computed)
        self._is_worth_fusing = size >= _FEWEST_FUSED

    def __call__(self, given: Mapping[Hashable, Any]) -> list[Any]:
        inputs = [given[label] for label in self._labels]
        kernel = self._is_worth_fusing and reader.shortcut("sum_of_products")
        if not kernel or not _are_alike(inputs):
            return self._program.run(inputs)
        if self._fused is None:
            with self._program.graph.lock:
                self._fused = Fused(self._program, kernel)
        return self._fused.run(inputs)


def _are_alike(inputs: Sequence[Any]) -> bool:
    if not inputs or any(map(is_number, inputs)):
        return False
    lengths = inputs[0].shape
    return dtype_of(inputs[0]) in FLOATS and all(x.shape == lengths for x in inputs)


class _ChainPlan(NamedTuple):
    #: For each result of ``factors``, its operator and the derivative that it multiplies.
    places: list[tuple[int, Index]]
    factors: _Runner
    indices: list[Index]
    #: Gives the derivatives ``indices``. None where the framework must be asked for them.
    derivatives: _Runner | None
    #: Gives the terms of ``operators`` at once.
    whole: _Runner | None
    operators: list[int]


def _closed_forms(
    graph: ExpressionGraph, result: Symbol, operands: list[int], indices: set[Index]
) -> dict[Index, Symbol] | None:
    @functools.cache
    def derivative(index: Index) -> Symbol:
        if not index:
            return result
        return graph.shared(graph.derivative(derivative(index[:-1]), operands[index[-1]]))

    try:
        for index in indices:  # A fused reverse takes one derivative more.
            for position in range(len(operands)):
                derivative((*index, position))
    except NoClosedForm:
        return None
    return {index: derivative(index) for index in indices}


def _taylor_sum(
    graph: ExpressionGraph,
    forms: dict[Index, Symbol],
    factors: dict[Index, Symbol],
    is_last: dict[Index, bool],
) -> Symbol:
    """A derivative that nothing else needs is never formed if it is a multiple of the other."""
    if len(factors) == 2:
        low, high = sorted(factors, key=len)
        ratio = graph.ratio(forms[high], forms[low]) if is_last.get(high) else None
        if ratio is not None:
            return forms[low] * (factors[low] + ratio * factors[high])
    return graph.total(forms[index] * factor for index, factor in factors.items())


def _sums(
    graph: ExpressionGraph, forms: dict[Index, Symbol], factors: Factors
) -> dict[int, Symbol]:
    """The term of each operator, unless it is zero."""
    places = [(c, i) for c in factors for i in factors[c] if forms[i].terms]
    uses = Counter(i for _, i in places)
    is_last = {i: uses[i] == 1 and len(i) == max(map(len, uses)) for i in uses}
    return {c: _taylor_sum(graph, forms, factors[c], is_last) for c in sorted(dict(places))}


def terms_of(
    graph: ExpressionGraph,
    result: Symbol,
    operand: int,
    basis: Basis,
    given: tuple[int, ...],
    needed: frozenset[int],
) -> dict[int, Symbol]:
    """The jet of a formula of one input, whose term for an operator c is the input ``(0, c)``."""
    factors = _factors(graph, basis, ((0, given),), needed)
    wanted = {index for by_index in factors.values() for index in by_index}
    forms = _closed_forms(graph, result, [operand], wanted)
    if forms is None:
        raise NoClosedForm
    return _sums(graph, forms, factors)


@functools.lru_cache(maxsize=512)
def _plan(
    function: Hashable, count: int, basis: Basis, layout: TreeLayout, needed: frozenset[int]
) -> _ChainPlan:
    graph = ExpressionGraph()
    factors = _factors(graph, basis, layout, needed)
    operands = [graph.input(position) for position in range(count)]
    labels = {n: v.function for n, v in enumerate(graph.values) if v.kind == "input"}
    result = graph.call(function, *operands)
    labels[graph.exact(result)] = _RESULT
    wanted = {index for by_index in factors.values() for index in by_index}
    forms = _closed_forms(graph, result, list(map(graph.exact, operands)), wanted)
    places = [(c, i) for c in factors for i in factors[c] if forms is None or forms[i].terms]
    indices, operators = sorted({i for _, i in places}), sorted({c for c, _ in places})
    if forms is None:
        each = _Runner(graph, labels, [factors[c][i] for c, i in places])
        return _ChainPlan(places, each, indices, None, None, operators)
    # A derivative's own number moves to its factor, which is the smaller where they are apart.
    settled = {i: graph.settle(forms[i]) for i in indices}
    sums = list(_sums(graph, forms, factors).values())
    return _ChainPlan(
        places,
        _Runner(graph, labels, [factors[c][i] * settled[i][0] for c, i in places]),
        indices,
        _Runner(graph, labels, [graph.symbol(settled[i][1]) for i in indices]),
        _Runner(graph, labels, sums),
        operators,
    )


def _from_the_framework(node: Node, varying: list[int], indices: list[Index]) -> list[Tensor]:
    """The op's own derivatives, so that a kink is treated as nested derivatives treat it."""
    if any(dtype_of(x.value) not in FLOATS for x in (node, *node.parents())):
        raise NoOnePass(f"one pass has no rule for {node.name} of complex numbers")
    values = [value_of(operand) for operand in node.operands]

    def op(xs: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        given = dict(zip(varying, xs))
        return [node.detail(*(given.get(i, x) for i, x in enumerate(values)))], []

    xs = [spread(values[i], node.value) for i in varying]
    wanted = [tuple(map(varying.index, index)) for index in indices]
    found = nested.tower(op, xs, wanted, nested.by_entries)
    return [found[index] for index in wanted]


def through(
    node: Node, function: Hashable, jets: Mapping[int, Jet], needed: frozenset[int], basis: Basis
) -> Jet:
    """The jet of an elementwise node. ``function`` is an op, an exponent, "*", "/" or None."""
    value, reach = node.value, basis.behind(needed)
    layout = tuple((i, tuple(sorted(reach & jet.keys()))) for i, jet in jets.items())
    plan = _plan(function, len(node.operands), basis, layout, needed)
    if not plan.places:
        return {}
    terms: dict[Hashable, Any] = {(i, c): solid(jets[i][c]) for i, cs in layout for c in cs}
    given: dict[Hashable, Any] = {_RESULT: value}
    if plan.derivatives is None:
        derivatives = _from_the_framework(node, list(jets), plan.indices)
    else:
        given.update({i: constant(value_of(x), value) for i, x in enumerate(node.operands)})
        if plan.whole and not all(is_small(term, value) for term in terms.values()):
            return dict(zip(plan.operators, plan.whole({**given, **terms})))
        derivatives = plan.derivatives(given)
    by_index, jet = dict(zip(plan.indices, derivatives)), Jet()
    for (c, index), factor in zip(plan.places, plan.factors(terms)):
        scale = by_index[index]
        add_to(jet, c, scale * factor if is_number(scale) else Scaled(scale, factor))
    return jet
