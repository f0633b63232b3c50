"""Runs a chain of dense layers as one generated kernel, whose reverse pass is that kernel too.

The same chain is here in ops, for a derivative of the reverse pass, and for ``verify``.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import MaybeZeros, Tensor
from sciconfig._backends.contract.recording import Node
from sciconfig._cgen import launch, layers
from sciconfig._ops.derivatives import rule_from_vjp, unbroadcast
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of, tensor
from sciconfig._runtime.state import runtime
from sciconfig._transforms.onepass import layer_check
from sciconfig._transforms.onepass.basis import Basis
from sciconfig._transforms.onepass.layer_chains import Chain, constants
from sciconfig._transforms.onepass.layer_formulas import LayerFormula, formula_for
from sciconfig._transforms.onepass.terms import Jet, Pattern, shape, spread

NAME = "dense layers"
#: The kernel knows which results have a cotangent by the bits of one integer.
_MOST_STREAMS = 62


@functools.lru_cache(maxsize=64)
def _compiled(formulas: tuple[LayerFormula, ...], dtype: str) -> launch.Kernel | None:
    return launch.kernel(NAME, layers.source([f.in_c for f in formulas], dtype), layers.FLAGS)


class _Pass(NamedTuple):
    """What the reverse of a layer needs of its run in ops."""

    inputs: list[Tensor]
    weights: Tensor
    z: list[Tensor]
    scalars: list[Any]
    h: list[Tensor]


class _Run:
    """Its operands are the streams of the input, and then each layer's weights and tensors.

    It holds no tensor. The streams that are patterns are not operands, and follow the others.
    """

    def __init__(
        self,
        kernel: launch.Kernel,
        formulas: Sequence[LayerFormula],
        parts: Sequence[tuple[list[Tensor], list[float]]],
        patterns: Sequence[Any],
        y: Tensor,
    ) -> None:
        self._kernel, self._formulas, self._patterns = kernel, formulas, patterns
        self._constants = [numbers for _, numbers in parts]
        self._inputs = formulas[0].in_c.given - len(patterns)
        self._dtype, distinct = dtype_of(y), list(dict.fromkeys(formulas))
        self._results = [(tuple(y.shape), self._dtype)] * formulas[-1].in_c.results
        shapes = [(y.shape[0], parts[0][0][0].shape[0])] * self._inputs
        shapes += [tuple(x.shape) for tensors, _ in parts for x in tensors]
        self._operands = [(each, self._dtype) for each in shapes]
        # As read_layers in layers.c reads them.
        self._numbers = [y.shape[0], self._inputs, len(formulas)]
        for formula, ((weights, *tensors), numbers) in zip(formulas, parts):
            self._numbers += [distinct.index(formula), *weights.shape]
            self._numbers += [math.prod(x.shape) for x in tensors]
            self._numbers += layers.as_bits([*numbers, *formula.in_c.constants])
        self._numbers += layers.as_bits([weight for each in patterns for weight in each])
        self.operators = formulas[-1].operators
        self.rule = rule_from_vjp("a chain of dense layers", "other", self.forward, self.vjp)

    def forward(self, *xs: Tensor) -> list[Tensor]:
        return self._kernel(xs, self._results, [0, 0, *self._numbers])

    def fits(self, xs: Sequence[Tensor]) -> bool:
        """Whether C, which checks no bounds, may read these operands and any cotangents after them.

        A script may have replaced a weight's data since it was recorded.
        """
        expected = self._operands + self._results[: len(xs) - len(self._operands)]
        return launch.can_call(xs) and [(tuple(x.shape), dtype_of(x)) for x in xs] == expected

    def vjp(
        self, xs: Sequence[Tensor], _: Any, gs: MaybeZeros, wanted: Sequence[bool]
    ) -> MaybeZeros:
        # On NumPy, a cotangent may be wider than its result.
        cotangents = {1 << i: tensor(g, self._dtype) for i, g in enumerate(gs) if g is not None}
        operands, count, seeded = [*xs, *cotangents.values()], len(xs), sum(cotangents)
        skipped = 0 if any(wanted[: self._inputs]) else self._inputs

        def by_kernel(*operands: Tensor) -> list[Tensor]:
            numbers = [seeded, not skipped, *self._numbers]
            return self._kernel(operands, self._operands[skipped:], numbers)

        def by_ops(*operands: Tensor) -> list[Tensor]:
            supply = iter(operands[count:])
            given = [next(supply) if seeded >> i & 1 else None for i in range(len(self._results))]
            return self.reverse_by_ops(operands[:count], given)[skipped:]

        if self.fits(operands):
            found = launch.support().unless_differentiated(by_kernel, by_ops, operands)
        else:
            found = by_ops(*operands)
        return [g if on else None for g, on in zip([None] * skipped + list(found), wanted)]

    def _passes(self, xs: Sequence[Tensor], formulas: Sequence[LayerFormula]) -> Iterator[_Pass]:
        h, rest = list(xs[: self._inputs]), iter(xs[self._inputs :])
        h += [spread(Pattern(weights, h[0]), h[0]) for weights in self._patterns]
        for formula, numbers in zip(formulas, self._constants):
            weights = next(rest)
            scalars = [*(next(rest) for _ in range(formula.in_c.tensors)), *numbers]
            z = [native.matmul(x, weights) for x in h[: formula.in_c.given]]
            inputs, h = h, formula.forward(z, scalars)
            yield _Pass(inputs[: len(z)], weights, z, scalars, h)

    def forward_by_ops(self, *xs: Tensor) -> list[Tensor]:
        *_, last = self._passes(xs, self._formulas)
        return last.h[: len(self._results)]

    def reverse_by_ops(self, xs: Sequence[Tensor], cotangents: MaybeZeros) -> list[Tensor]:
        formulas = self._formulas
        # As when a script takes the framework's own derivative of the network by the points.
        if all(each is None for each in cotangents[1:]):
            formulas, cotangents = [formula.of_value for formula in formulas], cotangents[:1]
        passes, gradients = list(self._passes(xs, formulas)), list[Tensor]()
        g = [native.zeros_like(passes[-1].h[0]) if each is None else each for each in cotangents]
        for formula, (inputs, weights, z, scalars, h) in zip(formulas[::-1], passes[::-1]):
            found = formula.reverse(z, scalars, h, g)
            parts = [native.matmul(native.transpose(x, (1, 0)), gz) for x, gz in zip(inputs, found)]
            gradients[:0] = [
                functools.reduce(operator.add, parts),
                *map(unbroadcast, found[len(z) :], scalars),
            ]
            g = [native.matmul(gz, native.transpose(weights, (1, 0))) for gz in found[: len(z)]]
        g += [native.zeros_like(x) for x in xs[len(g) : self._inputs]]
        return [*g[: self._inputs], *gradients]

    def verify(self, xs: Sequence[Tensor]) -> list[Tensor]:
        """The same operands, once the kernel has been compared with the ops on them."""

        def both(xs: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            ys = self.forward_by_ops(*xs)
            # Those of a trained loss cancel in the sums, which then are all rounding.
            cotangents = [native.sin(y) + 2 for y in ys]
            gradients = self.vjp(xs, None, cotangents, [True] * len(xs))
            return [*self.forward(*xs), *gradients], [*ys, *self.reverse_by_ops(xs, cotangents)]

        key = *self._formulas, self._dtype, *map(shape, xs)
        return layer_check.checked(NAME, key, both, xs, len(self._results))


def _prepared(
    chain: Chain, nodes: Sequence[Node], given: Mapping[int, Any], basis: Basis
) -> _Run | None:
    """``given`` has the operators of the input, with the weights of those that are patterns."""
    formulas, operators = [], tuple(given)
    for activation, (before, after), _, _ in chain.layers:
        is_fit = operators and after and len(before) < _MOST_STREAMS
        if not is_fit or not (formula := formula_for(activation, basis, operators, after)):
            return None
        formulas.append(formula)
        operators = formula.operators
    y = nodes[chain.places[-1]].value
    if (kernel := _compiled(tuple(dict.fromkeys(formulas)), dtype_of(y))) is None:
        return None
    found = [(constants(x.tensors, nodes, y), constants(x.numbers, nodes, y)) for x in chain.layers]
    patterns = [np.array(each) for each in given.values() if each is not None]
    return _Run(kernel, formulas, found, patterns, y)


def through(
    chain: Chain, nodes: Sequence[Node], x: Tensor, jet: Jet, basis: Basis
) -> tuple[Tensor, Jet] | None:
    """The value and the jet at the end of a chain, from those of its input. None if it declines."""
    varying, patterns, width = [], {}, x.shape[1]
    for c in sorted(chain.layers[0].needed[0] & jet.keys()):
        if type(jet[c]) is Pattern and len(jet[c].weights) == width:
            patterns[c] = tuple(jet[c].weights.tolist())
        else:
            varying.append(c)
    sources = [each for layer in chain.layers for each in layer.tensors]
    tensors = constants(sources, nodes, x)
    numbers = constants([each for layer in chain.layers for each in layer.numbers], nodes, x)
    key = *varying, *patterns.items(), layers.as_bits(numbers)
    # One is enough: these change only where a script changes a number from step to step.
    known, run = chain.memo.get("run", (None, None))
    if known != key:
        if not launch.can_call([x, *tensors]):
            return None
        run = _prepared(chain, nodes, {**dict.fromkeys(varying), **patterns}, basis)
        chain.memo["run"] = key, run
    if run is None:
        return None
    xs = [x, *(tensor(spread(jet[c], x), dtype_of(x)) for c in varying), *tensors]
    if not run.fits(xs):
        return None
    if runtime.current["kernels"] == "verify":
        xs = run.verify(xs)
    value, *terms = launch.support().under_rule(run.rule, xs)
    return value, dict(zip(run.operators, terms))
