"""Entrywise formulas on symbols, which can be differentiated and are computed once each.

A formula is a sum of weighted products of two values at most, since that is what one kernel can
do. An op's first derivative, run on these, gives all its higher ones.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from sciconfig._ops.derivatives import ElementwiseRule
from sciconfig._ops.native import override_primitives
from sciconfig._ops.op_table import OPS

#: The number of the value that is one everywhere.
ONE = 0
Partial = Callable[..., Any]


class NoClosedForm(Exception):
    """An op's derivative compares, chooses or converts, so the framework must differentiate it."""


class Expression(NamedTuple):
    """An "input", a "sum" of ``((a, b), weight)``, or a "call" of a function on other values."""

    kind: str
    #: An input's label, an op's name, or the exponent of a power.
    function: Hashable = None
    operands: tuple[Any, ...] = ()

    def uses(self) -> Iterable[int]:
        return (
            (i for pair, _ in self.operands for i in pair) if self.kind == "sum" else self.operands
        )


class Symbol:
    """A formula that is still being written."""

    __array_ufunc__ = None

    def __init__(self, graph: ExpressionGraph, terms: dict[tuple[int, int], float]) -> None:
        self.graph = graph
        self.terms = {pair: weight for pair, weight in terms.items() if weight}

    def __add__(self, other: Any) -> Symbol:
        return self.graph.total([self, other])

    def __mul__(self, other: Any) -> Symbol:
        if not isinstance(other, Symbol):
            return Symbol(self.graph, {pair: w * float(other) for pair, w in self.terms.items()})
        (first, a), (second, b) = self.graph.settle(self), self.graph.settle(other)
        return Symbol(self.graph, {(max(a, b), min(a, b)): first * second})

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Symbol:
        return self * -1

    def __sub__(self, other: Any) -> Symbol:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Symbol:
        return (-self).__add__(other)

    def __truediv__(self, other: Any) -> Symbol:
        return self.__mul__(other**-1 if isinstance(other, Symbol) else 1 / other)

    def __rtruediv__(self, other: Any) -> Symbol:
        return (self**-1).__mul__(other)

    def __pow__(self, exponent: float) -> Symbol:
        # Low whole powers are written out, since 0 * 0 ** -1 is not zero.
        if exponent in (0, 1, 2):
            return self * self if exponent == 2 else self if exponent else self * 0 + 1
        return self.graph.call(float(exponent), self)

    def __eq__(self, other: object) -> bool:
        raise NoClosedForm

    def __bool__(self) -> bool:
        raise NoClosedForm


def partials_of(function: Hashable) -> Sequence[Partial]:
    """Of an op, or of a power. Each takes the operands and the result."""
    if isinstance(function, float):
        n = function
        return [lambda x, y: -(y * y)] if n == -1 else [lambda x, y: x ** (n - 1) * n]
    if function == "*":
        return [lambda a, b, y: b, lambda a, b, y: a]
    if function == "/":
        return [lambda a, b, y: 1 / b, lambda a, b, y: -(y / b)]
    derivative = OPS[function].derivative if function in OPS else None
    if not isinstance(derivative, ElementwiseRule):
        raise NoClosedForm
    return derivative.partials


class ExpressionGraph:
    """Numbers the values of one plan, each after those that it uses."""

    def __init__(self) -> None:
        self.values = [Expression("one")]
        #: A fused program plans its reverse late, in whichever thread runs it.
        self.lock = threading.Lock()
        self._numbers: dict[Expression, int] = {}
        self._derivatives: dict[tuple[int, int], Symbol] = {}

    def _number(self, value: Expression) -> int:
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(value)
        return self._numbers[value]

    def symbol(self, number: int) -> Symbol:
        return Symbol(self, {(number, ONE): 1.0})

    def input(self, label: Hashable) -> Symbol:
        return self.symbol(self._number(Expression("input", label)))

    def call(self, function: Hashable, *operands: Symbol) -> Symbol:
        return self.symbol(
            self._number(Expression("call", function, tuple(map(self.exact, operands))))
        )

    def total(self, parts: Iterable[Any]) -> Symbol:
        terms: dict[tuple[int, int], float] = {}
        for part in parts:
            given = part.terms if isinstance(part, Symbol) else {(ONE, ONE): float(part)}
            for pair, weight in given.items():
                terms[pair] = terms.get(pair, 0.0) + weight
        return Symbol(self, terms)

    def exact(self, symbol: Symbol) -> int:
        """The number of the value that equals the formula."""
        terms = tuple(sorted(symbol.terms.items()))
        if len(terms) == 1 and terms[0][0][1] == ONE and terms[0][1] == 1:
            return terms[0][0][0]
        return self._number(Expression("sum", None, terms))

    def settle(self, symbol: Symbol) -> tuple[float, int]:
        """The formula as a factor times a value, with as many weights of one as can be."""
        terms = sorted(symbol.terms.items())
        if not terms:
            return 0.0, ONE
        size = Counter(abs(weight) for _, weight in terms).most_common(1)[0][0]
        factor = next(weight for _, weight in terms if abs(weight) == size)
        return factor, self.exact(Symbol(self, {pair: w / factor for pair, w in terms}))

    def shared(self, symbol: Symbol) -> Symbol:
        """The formula, in a form that is computed once however many sums it enters."""
        factor, number = self.settle(symbol)
        return self.symbol(number) * factor

    def ratio(self, top: Symbol, bottom: Symbol) -> Symbol | None:
        """``top / bottom``, if ``top`` is the product of ``bottom`` and another value."""
        (above, number), (below, factor) = self.settle(top), self.settle(bottom)
        kind, _, terms = self.values[number]
        if kind != "sum" or len(terms) != 1 or factor not in terms[0][0] or not below:
            return None
        return self.symbol(sum(terms[0][0]) - factor) * (above / below)

    def _symbolic_op(self, name: str) -> Callable[..., Symbol]:
        def op(*operands: Any) -> Symbol:
            if name == "square":
                return self.total([operands[0]]) ** 2
            if len(operands) != len(partials_of(name)):
                raise NoClosedForm
            return self.call(name, *(self.total([x]) for x in operands))

        return op

    def partial(self, number: int, position: int) -> Symbol:
        """The derivative of a call by one of its operands."""
        _, function, operands = self.values[number]
        partials = partials_of(function)
        try:
            with override_primitives(self._symbolic_op):
                return self.total([partials[position](*map(self.symbol, (*operands, number)))])
        except (TypeError, AttributeError, ValueError, IndexError) as error:
            raise NoClosedForm from error

    def derivative(self, symbol: Symbol, by: int) -> Symbol:
        """The derivative of a formula by the input that has the number ``by``."""
        return self.total(
            self._of_value(a, by) * self.symbol(b) * weight
            for pair, weight in symbol.terms.items()
            for a, b in (pair, pair[::-1])
        )

    def _of_value(self, number: int, by: int) -> Symbol:
        if (number, by) not in self._derivatives:
            kind, _, operands = self.values[number]
            if kind == "sum":
                found = self.derivative(Symbol(self, dict(operands)), by)
            elif kind == "call":
                inner = [(i, self._of_value(x, by)) for i, x in enumerate(operands)]
                found = self.total(self.partial(number, i) * d for i, d in inner if d.terms)
            else:
                found = self.total([float(number == by)])
            self._derivatives[number, by] = self.shared(found)
        return self._derivatives[number, by]
