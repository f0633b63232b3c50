"""The elementwise part of a dense layer as programs on Taylor coefficients, forward and in reverse.

All the ops between two products count as one function of the first product, so the chain rule is
applied once. The same programs become C, and run as ops where the kernel cannot.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig._cgen import layers
from sciconfig._transforms.onepass import chain
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.expressions import ExpressionGraph, NoClosedForm, Symbol
from sciconfig._transforms.onepass.programs import Program, adjoints

#: An earlier result, where 0 is the product, or else ("tensor", i) or ("number", i).
Operand = Any
#: An op of ``ARITHMETIC`` or of ``layers.FUNCTIONS``, or an exponent, and its operands.
Step = tuple[Hashable, tuple[Operand, ...]]

ARITHMETIC: Mapping[Hashable, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "same": lambda x: x,
    "square": lambda x: x * x,
}
#: A longer formula takes seconds to compile, and keeps none of its values in registers.
_MOST_TERMS = 2500


class Activation(NamedTuple):
    """The ops after a product, the bias among them, and how many constants of each kind it has."""

    steps: tuple[Step, ...]
    tensors: int
    numbers: int


def _composed(graph: ExpressionGraph, steps: Sequence[Step]) -> Symbol:
    results = [graph.input("z")]
    for function, operands in steps:
        xs = [results[x] if type(x) is int else graph.input(x) for x in operands]
        if function in ARITHMETIC:
            results.append(ARITHMETIC[function](*xs))
        else:
            results.append(
                xs[0] ** function if type(function) is float else graph.call(function, *xs)
            )
    return results[-1]


class LayerFormula:
    """A stream is the value, or the term of one of ``given``, or of ``operators`` afterwards."""

    def __init__(
        self, activation: Activation, basis: Basis, given: tuple[int, ...], needed: frozenset[int]
    ) -> None:
        graph = ExpressionGraph()
        value = _composed(graph, activation.steps)
        z = graph.exact(graph.input("z"))
        terms = chain.terms_of(graph, value, z, basis, given, needed) if given else {}
        self.operators, self._activation, self._basis = tuple(terms), activation, basis

        def inputs(labels: Sequence[Hashable]) -> list[int]:
            return [graph.exact(graph.input(label)) for label in labels]

        self._z = inputs(["z", *((0, c) for c in given)])
        self._tensors = inputs([("tensor", i) for i in range(activation.tensors)])
        self._scalars = self._tensors + inputs([("number", i) for i in range(activation.numbers)])
        results = [graph.exact(each) for each in (value, *terms.values())]
        self._g = inputs([("cotangent", i) for i in range(len(results))])
        known = [*self._z, *self._scalars]
        computed = Program(graph, known, results).computed
        seeds = [(n, graph.symbol(g)) for n, g in zip(results, self._g)]
        sums = adjoints(graph, computed, seeds, [*self._z, *self._tensors])
        if (given and not terms) or not all(each.terms for each in (value, *sums)):
            raise NoClosedForm
        gradients = [graph.exact(each) for each in sums]
        # The reverse computes sums again, which is cheaper than loading them, but not calls.
        calls = [n for n in computed if graph.values[n].kind == "call"]
        self._reverse = Program(graph, [*known, *self._g, *calls], gradients)
        self._h = results + [n for n in self._reverse.inputs if n in calls and n not in results]
        self._forward = Program(graph, known, self._h)
        self.in_c = self._written(graph, activation)

    def _written(self, graph: ExpressionGraph, activation: Activation) -> layers.CFormula:
        steps = [graph.values[n] for n in (*self._forward.computed, *self._reverse.computed)]
        functions = {step.function for step in steps if step.kind == "call"}
        is_too_long = sum(len(step.operands) for step in steps) > _MOST_TERMS
        if is_too_long or not functions <= layers.FUNCTIONS | layers.EXPONENTS:
            raise NoClosedForm
        arrays = {"h": self._h, "z": self._z, "g": self._g, "p": self._scalars}
        places = {n: (name, i) for name, each in arrays.items() for i, n in enumerate(each)}

        def in_c(program: Program, targets: Sequence[tuple[str, int]]) -> layers.Pass:
            return layers.Pass(
                {n: places[n] for n in program.inputs},
                [(n, graph.values[n]) for n in program.computed],
                [(n, *target) for n, target in zip(program.results, targets)],
            )

        given, kept = len(self._z), len(self._h)
        gradients = [("z", i) for i in range(given)]
        gradients += [("sums", i) for i in range(activation.tensors)]
        return layers.CFormula(
            in_c(self._forward, [("h", i) for i in range(kept)]),
            in_c(self._reverse, gradients),
            (given, len(self._g), kept, activation.tensors, activation.numbers),
        )

    @functools.cached_property
    def of_value(self) -> LayerFormula:
        """The same with no stream but the value."""
        return LayerFormula(self._activation, self._basis, (), frozenset())

    def forward(self, z: Sequence[Any], scalars: Sequence[Any]) -> list[Any]:
        """The streams of the result, and then what only ``reverse`` needs."""
        held = dict(zip([*self._z, *self._scalars], [*z, *scalars]))
        return self._forward.run([held[n] for n in self._forward.inputs])

    def reverse(
        self, z: Sequence[Any], scalars: Sequence[Any], h: Sequence[Any], g: Sequence[Any]
    ) -> list[Any]:
        """The cotangents of ``z``, and then those of the tensors, for each point."""
        held = dict(zip([*self._h, *self._z, *self._scalars, *self._g], [*h, *z, *scalars, *g]))
        return self._reverse.run([held[n] for n in self._reverse.inputs])


@functools.lru_cache(maxsize=256)
def formula_for(
    activation: Activation, basis: Basis, given: tuple[int, ...], needed: frozenset[int]
) -> LayerFormula | None:
    """None if the kernel cannot compute it."""
    try:
        return LayerFormula(activation, basis, given, needed)
    except NoClosedForm:
        return None
