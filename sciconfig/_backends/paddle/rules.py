"""Attaches a derivative rule to a function on Paddle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.paddle import backward_engine, nans


def _is_smooth(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


class Ruled(paddle.autograd.PyLayer):  # type: ignore[misc]
    """The derivative by one operand. With several, ``paddle.grad`` fails if it needs only some."""

    @staticmethod
    def forward(ctx: Any, call: Any, position: int, is_first: bool, x: Tensor) -> Any:
        ctx.call, ctx.position, ctx.line = call, position, nans.current_line()
        ctx.set_materialize_grads(False)
        smooth = filter(_is_smooth, call()[2])
        return tuple([y.detach() if is_first else paddle.zeros_like(y) for y in smooth])

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Tensor:
        rule, xs, values = ctx.call()
        supply, g = iter(cotangents), None
        is_needed = backward_engine.is_needed(xs[ctx.position])
        if is_needed and any(each is not None for each in cotangents):
            ys = _attach(rule, xs, values) if paddle.is_grad_enabled() else values
            given = [next(supply) if _is_smooth(y) else None for y in values]
            wanted = [i == ctx.position for i in range(len(xs))]
            with backward_engine.keeping_errors(), nans.naming(rule.name, ctx.line):
                g = rule.vjp(xs, ys, given, wanted)[ctx.position]
        return paddle.zeros_like(xs[ctx.position]) if g is None else g


def _attach(rule: Rule, xs: Sequence[Tensor], values: Sequence[Tensor]) -> Sequence[Tensor]:
    """The values, as functions of ``xs``."""
    totals: Sequence[Tensor] = ()
    for position, x in enumerate(xs):
        if not x.stop_gradient and _is_smooth(x):
            # Paddle would take the tensors in a list for further operands.
            terms = Ruled.apply(lambda: (rule, xs, values), position, not totals, x)
            terms = terms if isinstance(terms, (tuple, list)) else [terms]
            totals = [a + b for a, b in zip(totals, terms)] or terms
    supply = iter(totals)
    return [next(supply) if totals and _is_smooth(y) else y for y in values]


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    with paddle.no_grad():
        # Paddle refuses a result that shares its memory with an operand.
        values = [y.clone() if any(y is x for x in xs) else y for y in rule.function(*xs)]
    return _attach(rule, xs, values) if paddle.is_grad_enabled() else values
