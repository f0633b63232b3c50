"""Functions whose own gradient in Paddle cannot be differentiated again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle.nn import functional

from sciconfig.backend._ops.primitives import Reduction, Tensor

Function = Callable[..., Tensor]


class _WithRule(paddle.autograd.PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, function: Function, rule: Function, wanted: Any, *xs: Tensor) -> Tensor:
        ctx.rule, ctx.wanted = rule, wanted
        ctx.save_for_backward(*xs)
        return function(*xs)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        grads = ctx.rule(g, *ctx.saved_tensor())
        return tuple(grad if wanted else None for grad, wanted in zip(grads, ctx.wanted))


def _with_rule(function: Function, rule: Callable[..., Sequence[Tensor]]) -> Function:
    """``function``, with ``rule(g, *xs)`` as its gradient. The rule is differentiated in turn."""

    def op(*xs: Tensor) -> Tensor:
        for x in xs:
            if not x.stop_gradient:
                return _WithRule.apply(function, rule, [not x.stop_gradient for x in xs], *xs)
        return function(*xs)

    return op


def _polygamma(n: int) -> Function:
    return _with_rule(lambda x: paddle.polygamma(x, n), lambda g, x: [g * _polygamma(n + 1)(x)])


sinh: Function = _with_rule(paddle.sinh, lambda g, x: [g * cosh(x)])
cosh: Function = _with_rule(paddle.cosh, lambda g, x: [g * sinh(x)])
expm1 = _with_rule(paddle.expm1, lambda g, x: [g * paddle.exp(x)])
lgamma = _with_rule(paddle.lgamma, lambda g, x: [g * _polygamma(0)(x)])
# Above the threshold Paddle returns x. At its default of 20 that is off by 2e-9.
softplus = _with_rule(
    lambda x: functional.softplus(x, 1, 40), lambda g, x: [g * functional.sigmoid(x)]
)


def _atan2_rule(g: Tensor, y: Tensor, x: Tensor) -> list[Tensor]:
    scale = g / (x * x + y * y)
    return [scale * x, -scale * y]


_atan2 = _with_rule(paddle.atan2, _atan2_rule)


def atan2(y: Tensor, x: Tensor) -> Tensor:
    shape = paddle.broadcast_shape(y.shape, x.shape)
    return _atan2(*(z if z.shape == shape else z.broadcast_to(shape) for z in (y, x)))


def _solve_rule(g: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
    back = solve(a.mT, g)
    return [-back @ solve(a, b).mT, back]


solve: Function = _with_rule(paddle.linalg.solve, _solve_rule)


def _singular_rule(g: Tensor, x: Tensor) -> list[Tensor]:
    u, _, vt = paddle.linalg.svd(x)
    return [(u * g.unsqueeze(-2)) @ vt]


singular_values = _with_rule(lambda x: paddle.linalg.svd(x)[1], _singular_rule)


def extreme(function: Reduction) -> Reduction:
    """``amin`` or ``amax``, where equal entries share the gradient."""

    def reduce(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        def rule(g: Tensor, x: Tensor) -> list[Tensor]:
            best = function(x.detach(), axis, True)
            chosen = (x == best).astype(x.dtype).detach()
            return [g.reshape(best.shape) * (chosen / chosen.sum(axis, keepdim=True))]

        return _with_rule(lambda x: function(x, axis, keepdims), rule)(x)

    return reduce
