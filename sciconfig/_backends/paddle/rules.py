"""Functions whose own gradient in Paddle cannot be differentiated again."""

from __future__ import annotations

import functools
import types
from typing import Any

import paddle
from paddle.nn import functional

from sciconfig._backends.contract.primitives import Binary, Reduction, Tensor, Unary


class _WithRule(paddle.autograd.PyLayer):  # type: ignore[misc]
    # It takes one tensor: with several, paddle.grad fails when it needs only some of them.

    @staticmethod
    def forward(ctx: Any, function: Unary, rule: Binary, x: Tensor) -> Tensor:
        ctx.rule = rule
        ctx.save_for_backward(x)
        return function(x)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Tensor:
        return ctx.rule(g, *ctx.saved_tensor())


@functools.cache
def _layer(name: str) -> Any:
    """A class for each function, since the backward graph and the log show the class's name."""
    return types.new_class(name, (_WithRule,))


def _with_rule(name: str, function: Unary, rule: Binary) -> Unary:
    """``function``, with ``rule(g, x)`` as its gradient. The rule is differentiated in turn."""
    return lambda x: function(x) if x.stop_gradient else _layer(name).apply(function, rule, x)


def on_entries(function: Unary, x: Tensor) -> Tensor:
    """Every elementwise function here goes through this, where a recorder can see it."""
    return function(x)


def _entrywise(name: str, function: Unary, rule: Binary) -> Unary:
    ruled = _with_rule(name, function, rule)
    return lambda x: function(x) if x.stop_gradient else on_entries(ruled, x)


def _polygamma(n: int) -> Unary:
    return _entrywise(
        "polygamma", lambda x: paddle.polygamma(x, n), lambda g, x: g * _polygamma(n + 1)(x)
    )


def _inverse_rule(g: Tensor, a: Tensor) -> Tensor:
    transposed = _inverse(a).mT
    return -transposed @ g @ transposed


def _singular_rule(g: Tensor, x: Tensor) -> Tensor:
    u, _, vt = paddle.linalg.svd(x)
    return (u * g.unsqueeze(-2)) @ vt


sinh: Unary = _entrywise("sinh", paddle.sinh, lambda g, x: g * cosh(x))
cosh: Unary = _entrywise("cosh", paddle.cosh, lambda g, x: g * sinh(x))
expm1 = _entrywise("expm1", paddle.expm1, lambda g, x: g * paddle.exp(x))
lgamma = _entrywise("lgamma", paddle.lgamma, lambda g, x: g * _polygamma(0)(x))
# Above the threshold Paddle returns x. At its default of 20 that is off by 2e-9.
softplus = _entrywise(
    "softplus", lambda x: functional.softplus(x, 1, 40), lambda g, x: g * functional.sigmoid(x)
)
singular_values = _with_rule("singular_values", lambda x: paddle.linalg.svd(x)[1], _singular_rule)
_atan = _entrywise("atan", paddle.atan, lambda g, x: g / (x * x + 1))
_inverse: Unary = _with_rule("inverse", paddle.linalg.inv, _inverse_rule)


def atan2(y: Tensor, x: Tensor) -> Tensor:
    angle = paddle.atan2(y.detach(), x.detach())
    if y.stop_gradient and x.stop_gradient:
        return angle
    # The turn away from that fixed angle is zero, and has all the derivatives.
    sin, cos = paddle.sin(angle), paddle.cos(angle)
    radius = x * cos + y * sin
    turn = _atan((y * cos - x * sin) / paddle.where(radius > 0, radius, paddle.ones_like(radius)))
    return angle + paddle.where(paddle.isfinite(turn), turn - turn.detach(), 0 * angle)


def solve(a: Tensor, b: Tensor) -> Tensor:
    x = paddle.linalg.solve(a.detach(), b.detach())
    # A step of refinement from a fixed x is the solution for any a and b near these.
    return x if a.stop_gradient and b.stop_gradient else x + _inverse(a) @ (b - a @ x)


def extreme(function: Reduction) -> Reduction:
    """``amin`` or ``amax``, where equal entries share the gradient."""

    def reduce(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        def rule(g: Tensor, x: Tensor) -> Tensor:
            best = function(x.detach(), axis, True)
            chosen = (x == best).astype(x.dtype).detach()
            return g.reshape(best.shape) * (chosen / chosen.sum(axis, keepdim=True))

        return _with_rule(function.__name__, lambda x: function(x, axis, keepdims), rule)(x)

    return reduce
