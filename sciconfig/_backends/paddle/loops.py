"""Paddle's steps that run again. Its loops and branches are Python's, and it has no batching."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle import backward_engine, deep_graphs, rules, transforms
from sciconfig._backends.paddle.patches import higher_order, saved_tensors
from sciconfig._backends.shared.remat import SLACK, DeviceCheck, Rematerializer
from sciconfig._util.messages import warn

in_while_loop = transforms.tape.pruning


def in_long_loop(step: Step) -> Step:
    return deep_graphs.in_long_loop(step, transforms.tape.is_open)


def users_rule(rule: Rule) -> Rule:
    return rule._replace(vjp=backward_engine.reentrant(transforms.tape.as_nested(rule.vjp)))


def _values(x: Any) -> Any:
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def _is_on_host(x: Tensor) -> bool:
    return bool(x.place.is_cpu_place())


def _scaling_cotangent(y: Tensor, factor: Callable[[], Tensor]) -> Tensor:
    def vjp_fn(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> Tensors:
        return [cotangents[0] * factor().astype(cotangents[0].dtype)]

    return rules.under_rule(Rule("scan", "other", lambda y: [y], vjp_fn), [y])[0]


def _agrees(a: Tensor, b: Tensor) -> Tensor:
    if a.is_complex():
        a, b = paddle.as_real(a), paddle.as_real(b)
    if not a.is_floating_point() or 0 in a.shape:
        return (a == b).all()
    bound = paddle.finfo(a.dtype).eps ** SLACK * paddle.nan_to_num(a, 0, 0, 0).abs().max()
    return ((a == b) | ((a - b).abs() <= bound) | (a.isnan() & b.isnan())).all()


def _one_or_nan(first: Tensors, again: Tensors) -> Tensor:
    agree = paddle.stack([*map(_agrees, first, again)]).all().astype("float32")
    return agree / agree


def _hooks(save: Any, recall: Any) -> Any:
    return saved_tensors.hooks(save, backward_engine.keeping_errors()(recall))


_ON_DEVICE = DeviceCheck(_is_on_host, _one_or_nan, _scaling_cotangent)


def checkpointed(step: Step) -> Step:
    as_now = transforms.tape.as_now()
    remat = Rematerializer(_hooks, paddle.enable_grad, _values, _ON_DEVICE)
    backward_engine.thread.is_large = True
    can_repeat = True

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        def run() -> tuple[Tensors, Tensors]:
            with as_now(), higher_order.nestable():  # Both runs must save the same tensors.
                return step(carry, x)

        def took_no_derivative() -> bool:
            return backward_engine.thread.passes == before

        nonlocal can_repeat
        if not can_repeat:
            return run()
        before = backward_engine.thread.passes
        result = remat(run, took_no_derivative)
        if not (can_repeat := took_no_derivative()):
            warn(
                "scan ignores checkpoint = True and keeps all its work: on Paddle, a step that "
                "takes a derivative cannot run again."
            )
        return result

    return call
