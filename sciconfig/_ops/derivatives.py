"""The forms that an op's derivative can take, and how each becomes a backend's ``Rule``.

Rules are written in ``native`` primitives, so they are differentiated in turn. ``parameters`` are
a primitive's arguments after its tensors, such as an axis.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Kind, MaybeZeros, Rule, Tensor
from sciconfig._ops.native import native, transforms
from sciconfig._ops.opdef import Function
from sciconfig._ops.operands import dtype_of, is_complex, is_inexact

Tensors = Sequence[Tensor]
Vjp = Callable[[Tensors, Tensors, MaybeZeros, Sequence[bool]], MaybeZeros]


def conjugate(x: Any) -> Any:
    """``x`` itself unless it is complex."""
    if isinstance(x, (int, float)) or not is_complex(x):
        return x
    return native.conj(x)


def unbroadcast(g: Tensor, like: Tensor) -> Tensor:
    """The gradient of an operand that was broadcast to the shape of ``g``."""
    have, want = tuple(native.shape(g)), tuple(native.shape(like))
    if have == want and None not in have:
        return g
    if None in want:
        return native.sum_to_shape_of(g, like)
    extra = len(have) - len(want)
    ones = tuple(i for i, n in enumerate(want, extra) if n == 1 and have[i] != 1)
    g = native.sum(g, ones, True) if ones else g
    return native.sum(g, tuple(range(extra)), False) if extra else g


def rule_from_vjp(name: str, kind: Kind, function: Function, vjp: Vjp) -> Rule:
    """A rule whose forward mode is the transpose of ``vjp``, which is linear in its cotangents."""

    def jvp(xs: Tensors, ys: Tensors, tangents: MaybeZeros) -> MaybeZeros:
        wanted = [t is not None for t in tangents]
        smooth = [i for i, y in enumerate(ys) if is_inexact(dtype_of(y))]

        def gradients(cotangents: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            given = dict(zip(smooth, cotangents))
            found = vjp(xs, ys, [given.get(i) for i in range(len(ys))], wanted)
            pairs = [(g, x) for g, x, is_wanted in zip(found, xs, wanted) if is_wanted]
            return [native.zeros_like(x) if g is None else g for g, x in pairs], []

        pullback = transforms().vjp(gradients, [native.zeros_like(ys[i]) for i in smooth])[2]
        found = dict(zip(smooth, pullback([t for t in tangents if t is not None])))
        return [found.get(i) for i in range(len(ys))]

    return Rule(name, kind, function, vjp, jvp)


class _DerivativeRule:
    #: How many of the primitive's first arguments are tensors.
    operands = 1
    has_several_results = False

    def rule(self, name: str, kind: Kind, function: Function, parameters: Sequence[Any]) -> Rule:
        raise NotImplementedError

    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        count, several = self.operands, self.has_several_results
        is_tracked, under_rule = native.is_tracked, native.under_rule

        def bind(parameters: Sequence[Any]) -> Rule:
            def results(*xs: Tensor) -> Tensors:
                found = function(*xs, *parameters)
                return list(found) if several else [found]

            return self.rule(name, kind, results, parameters)

        plain = bind(())

        def with_rule(*arguments: Any) -> Any:
            for x in arguments[:count]:
                if is_tracked(x):
                    rule = plain if len(arguments) == count else bind(arguments[count:])
                    ys = under_rule(rule, arguments[:count])
                    return tuple(ys) if several else ys[0]
            return function(*arguments)

        return with_rule


class ElementwiseRule(_DerivativeRule):
    """Of an elementwise op: ``partial(*operands, result, *parameters)`` for each operand.

    A partial derivative may be a number. For complex operands the op must be holomorphic, or else
    have a real result, whose tangent is then the real part of the operand's tangent times that.
    """

    def __init__(self, *partials: Function) -> None:
        self.partials, self.operands = partials, len(partials)

    def product(self, g: Tensor, derivative: Any, position: int, parameters: Sequence[Any]) -> Any:
        """The cotangent times the partial derivative by one operand."""
        return g * derivative

    def rule(self, name: str, kind: Kind, function: Function, parameters: Sequence[Any]) -> Rule:
        def vjp(xs: Tensors, ys: Tensors, gs: MaybeZeros, wanted: Sequence[bool]) -> MaybeZeros:
            g: Tensor = gs[0]
            g = native.to_complex(g) if is_complex(xs[0]) and not is_complex(g) else g

            def gradient(i: int) -> Tensor:
                derivative = conjugate(self.partials[i](*xs, ys[0], *parameters))
                return unbroadcast(self.product(g, derivative, i, parameters), xs[i])

            return [gradient(i) if on else None for i, on in enumerate(wanted)]

        def jvp(xs: Tensors, ys: Tensors, tangents: MaybeZeros) -> MaybeZeros:
            pairs = zip(self.partials, tangents)
            terms = [t * partial(*xs, ys[0], *parameters) for partial, t in pairs if t is not None]
            total = functools.reduce(operator.add, terms)
            total = native.real(total) if is_complex(total) and not is_complex(ys[0]) else total
            return [total if len(xs) == 1 else total + native.zeros_like(ys[0])]

        return Rule(name, kind, function, vjp, jvp)


class ZeroRule(ElementwiseRule):
    """Of an op that is constant between its jumps, such as rounding or a comparison."""

    def __init__(self, operands: int = 1) -> None:
        super().__init__(*[lambda *_: 0.0] * operands)

    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        count, is_tracked, stop = self.operands, native.is_tracked, native.stop_gradient

        def without_gradient(*arguments: Any) -> Any:
            for x in arguments[:count]:
                if is_tracked(x):
                    return function(*map(stop, arguments[:count]), *arguments[count:])
            return function(*arguments)

        return without_gradient


class LinearRule(_DerivativeRule):
    """Of an op that is linear in one operand: ``adjoint(cotangent, operand, *parameters)``."""

    def __init__(self, adjoint: Function) -> None:
        self.adjoint = adjoint

    def rule(self, name: str, kind: Kind, function: Function, parameters: Sequence[Any]) -> Rule:
        return Rule(
            name,
            kind,
            function,
            lambda xs, ys, gs, wanted: [self.adjoint(gs[0], xs[0], *parameters)],
            lambda xs, ys, tangents: [getattr(native, name)(tangents[0], *parameters)],
        )


class VjpRule(_DerivativeRule):
    """Of any op: ``vjp(cotangent, result, *operands, *parameters)`` for each operand.

    With ``several_results``, the cotangent and the result are tuples. None stands for an operand
    that has no derivative.
    """

    def __init__(self, *vjps: Function | None, several_results: bool = False) -> None:
        self.vjps, self.operands = vjps, len(vjps)
        self.has_several_results = several_results

    def rule(self, name: str, kind: Kind, function: Function, parameters: Sequence[Any]) -> Rule:
        def vjp(xs: Tensors, ys: Tensors, gs: MaybeZeros, wanted: Sequence[bool]) -> MaybeZeros:
            dense = tuple(native.zeros_like(y) if g is None else g for g, y in zip(gs, ys))
            given = (dense, tuple(ys)) if self.has_several_results else (dense[0], ys[0])
            return [
                each(*given, *xs, *parameters) if each and on else None
                for each, on in zip(self.vjps, wanted)
            ]

        return rule_from_vjp(name, kind, function, vjp)


class FactorsRule:
    """Of a decomposition of one operand: ``vjp(cotangent, factors, operand)`` for each factor.

    Each factor is a step of its own. Most frameworks give an unused result of a step a cotangent
    of zeros, and zero times a derivative that is NaN would spoil those of the other factors.
    """

    def __init__(self, *vjps: Function) -> None:
        self.vjps = vjps

    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        def rule(i: int) -> Rule:
            def vjp(xs: Tensors, ys: Tensors, gs: MaybeZeros, wanted: Sequence[bool]) -> MaybeZeros:
                x, *known = xs
                g = None
                if gs[0] is not None and wanted[0]:
                    g = self.vjps[i](gs[0], factors(x, [*map(native.stop_gradient, known)]), x)
                return [g, *[None] * len(known)]

            return rule_from_vjp(name, kind, lambda x, *known: [known[i]], vjp)

        rules = [rule(i) for i in range(len(self.vjps))]

        def factors(x: Tensor, known: Tensors) -> Tensors:
            if not native.is_tracked(x):
                return tuple(known)
            return tuple([native.under_rule(each, [x, *known])[0] for each in rules])

        return lambda x: factors(x, function(native.stop_gradient(x)))
