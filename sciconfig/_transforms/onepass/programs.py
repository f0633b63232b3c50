"""Runs planned formulas on tensors: op by op, or fused under one rule with a planned reverse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import arithmetic
from sciconfig._ops.derivatives import rule_from_vjp
from sciconfig._ops.native import native
from sciconfig._ops.operands import FLOATS, dtype_of
from sciconfig._transforms.onepass import reader
from sciconfig._transforms.onepass.expressions import ONE, Expression, ExpressionGraph, Symbol
from sciconfig._transforms.onepass.terms import is_number

#: ``sum_of_products(terms)``, for ``(weight, a, b)``. None stands for a factor of one.
Kernel = Callable[[Sequence[tuple[float, Any, Any]]], Tensor]


class _Complement:
    """``1 - y * y``, the derivative of tanh, put off for a backend that fuses its product."""

    def __init__(self, y: Tensor, times: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.y, self.times = y, times


def _formed(a: Any) -> Any:
    return a.times(a.y, native.ones_like(a.y)) if type(a) is _Complement else a


def _product(a: Any, b: Any) -> Any:
    if type(b) is _Complement:
        a, b = b, _formed(a)
    if type(a) is _Complement and b is not None and _are_twins(a.y, b):
        return a.times(a.y, b)
    if b is None:
        return _formed(a)
    return native.square(a) if a is b and not is_number(a) else _formed(a) * b


def _are_twins(a: Any, b: Any) -> bool:
    return not is_number(a) and not is_number(b) and a.shape == b.shape and dtype_of(a) in FLOATS


def _op_by_op(terms: Sequence[tuple[float, Any, Any]]) -> Any:
    """The terms come in runs of one weight, so that each weight costs one pass at most."""
    if len(terms) == 2 and terms[0][1] is None and terms[0][0] == 1 and terms[1][0] == -1:
        times, (_, a, b) = reader.shortcut("times_complement"), terms[1]
        if times and a is b and type(a) is not _Complement and _are_twins(a, a):
            return _Complement(a, times)
    result = run = None
    for i, (weight, a, b) in enumerate(terms):
        if a is None:
            result = weight if result is None else result + weight
            continue
        term = _product(a, b)
        run = term if run is None else run + term
        if i + 1 == len(terms) or terms[i + 1][0] != weight or terms[i + 1][1] is None:
            if result is not None and weight == -1:
                result = result - run
            else:
                run = run if weight == 1 else run * weight
                result = run if result is None else result + run
            run = None
    return result


def _called(function: Any, operands: list[Any]) -> Any:
    if function == -1:
        return 1 / operands[0]
    if not isinstance(function, float):
        return getattr(native, function)(*operands)
    return (
        operands[0] ** function if is_number(operands[0]) else arithmetic.pow(operands[0], function)
    )


class Program:
    """Computes the values ``results`` of a graph, given those in ``given``."""

    def __init__(
        self, graph: ExpressionGraph, given: Iterable[int], results: Sequence[int]
    ) -> None:
        known, needed, pending = set(given), set(), list(results)
        while pending:
            number = pending.pop()
            if number not in needed:
                needed.add(number)
                pending += () if number in known else graph.values[number].uses()
        self.graph, self.results = graph, results
        #: The given values that it reads, in the order in which it takes them.
        self.inputs = sorted(needed & known)
        self.computed = sorted(needed - known - {ONE})
        last_use = {i: n for n in self.computed for i in graph.values[n].uses()}
        spent = defaultdict(list)
        for number in last_use.keys() - {ONE, *results}:
            spent[last_use[number]].append(number)
        self._steps = [(n, self._ordered(graph.values[n]), spent[n]) for n in self.computed]

    @staticmethod
    def _ordered(value: Expression) -> Expression:
        if value.kind != "sum":
            return value
        terms = [(weight, a, b) for (a, b), weight in value.operands]
        terms.sort(key=lambda term: (term[0] != 1, term[0], term[1] == ONE, term[2] != ONE))
        return value._replace(operands=tuple(terms))

    def run(self, inputs: Sequence[Any], kernel: Kernel = _op_by_op) -> list[Any]:
        held: dict[int, Any] = {ONE: None, **dict(zip(self.inputs, inputs))}
        for number, (kind, function, operands), spent in self._steps:
            if kind == "sum":
                held[number] = kernel([(weight, held[a], held[b]) for weight, a, b in operands])
            else:
                held[number] = _called(function, [_formed(held[i]) for i in operands])
            for i in spent:
                del held[i]
        held[ONE] = 1.0
        return [_formed(held[number]) for number in self.results]


def adjoints(
    graph: ExpressionGraph,
    computed: Sequence[int],
    seeds: Iterable[tuple[int, Symbol]],
    inputs: Sequence[int],
) -> list[Symbol]:
    """The cotangents of some inputs of a program, from those of some of its values."""
    varying = set(inputs)
    for number in computed:
        if not varying.isdisjoint(graph.values[number].uses()):
            varying.add(number)
    parts: dict[int, list[Symbol]] = defaultdict(list)
    for number, g in seeds:
        parts[number].append(g)
    for number in reversed(computed):
        if number not in parts:
            continue
        g = graph.shared(graph.total(parts[number]))
        kind, _, operands = graph.values[number]
        if kind == "call":
            for i, x in enumerate(operands):
                parts[x] += [g * graph.partial(number, i)] if x in varying else []
            continue
        for pair, weight in operands:
            for a, b in (pair, pair[::-1]):
                parts[a] += [g * graph.symbol(b) * weight] if a in varying else []
    return [graph.total(parts[number]) for number in inputs]


class Fused:
    """A program as one step of the framework's graph, for real tensors of one shape.

    The values that its reverse needs are further results, so that it has every derivative.
    """

    def __init__(self, program: Program, kernel: Kernel) -> None:
        self._program, self._kernel = program, kernel
        self._reverses: dict[Any, tuple[Program, list[int | None]]] = {}
        graph, inputs, computed = program.graph, program.inputs, program.computed
        # A constant has no tensor to take its shape from.
        tensors = [n for n in computed if set(graph.values[n].uses()) - {ONE}]
        self._kept = [n for n in dict.fromkeys(program.results) if n in tensors]
        self._rest = Program(graph, [*inputs, *self._kept], program.results)
        seeds = (True,) * len(self._kept)
        read = self._plan_reverse(seeds, (True,) * len(inputs), [*inputs, *tensors])[0].inputs
        self._kept += [n for n in read if n in tensors and n not in self._kept]
        self._forward = Program(graph, inputs, self._kept)
        self._rule = rule_from_vjp("the one-pass step", "other", self._function, self._vjp)

    def run(self, inputs: Sequence[Tensor]) -> list[Any]:
        held = dict(zip(self._program.inputs, inputs))
        if self._kept:
            held.update(zip(self._kept, native.under_rule(self._rule, inputs)))
        return self._rest.run([held[number] for number in self._rest.inputs])

    def _function(self, *xs: Tensor) -> list[Tensor]:
        held = dict(zip(self._program.inputs, xs))
        return self._forward.run([held[number] for number in self._forward.inputs], self._kernel)

    def _plan_reverse(
        self, seeded: Sequence[bool], wanted: Sequence[bool], given: list[int]
    ) -> tuple[Program, list[int | None]]:
        graph = self._program.graph
        inputs = self._program.inputs
        seeds = {n: graph.input(("cotangent", n)) for n, on in zip(self._kept, seeded) if on}
        moved = [number for number, is_wanted in zip(inputs, wanted) if is_wanted]
        found = dict(zip(moved, adjoints(graph, self._program.computed, seeds.items(), moved)))
        sums = [found.get(number, graph.total([])) for number in inputs]
        results = [graph.exact(each) if each.terms else None for each in sums]
        known = [*given, *map(graph.exact, seeds.values())]
        return Program(graph, known, [n for n in results if n is not None]), results

    def _vjp(self, xs: Any, ys: Any, cotangents: Any, wanted: Any) -> list[Tensor | None]:
        graph, inputs = self._program.graph, self._program.inputs
        key = tuple([g is not None for g in cotangents]), tuple(wanted)
        with graph.lock:
            if key not in self._reverses:
                self._reverses[key] = self._plan_reverse(*key, [*inputs, *self._kept])
        reverse, results = self._reverses[key]
        held = dict(zip([*inputs, *self._kept], [*xs, *ys]))
        seeds: dict[Any, Tensor] = {("cotangent", n): g for n, g in zip(self._kept, cotangents)}
        given = [held[n] if n in held else seeds[graph.values[n].function] for n in reverse.inputs]
        found = iter(reverse.run(given, self._kernel))
        return [None if number is None else next(found) for number in results]
