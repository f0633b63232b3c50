"""Paddle's steps that run again. Its loops and branches are Python's, and it has no batching."""

from __future__ import annotations

from typing import Any

import paddle

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle import backward_engine, transforms
from sciconfig._backends.paddle.patches import higher_order
from sciconfig._backends.shared.remat import Rematerializer
from sciconfig._util.messages import warn


def users_rule(rule: Rule) -> Rule:
    return rule._replace(vjp=backward_engine.reentrant(transforms.tape.as_nested(rule.vjp)))


def _values(x: Any) -> Any:
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def _hooks(save: Any, recall: Any) -> Any:
    return paddle.autograd.saved_tensors_hooks(save, backward_engine.keeping_errors()(recall))


def checkpointed(step: Step) -> Step:
    as_now = transforms.tape.as_now()
    remat = Rematerializer(_hooks, paddle.enable_grad, _values)
    transforms.rematerializers.add(remat)
    can_repeat: list[bool] = []

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        def run() -> tuple[Tensors, Tensors]:
            with as_now(), higher_order.nestable():  # Both runs must save the same tensors.
                return step(carry, x)

        if can_repeat:
            return remat(run) if can_repeat[0] else run()
        before = backward_engine.passes()
        result = run()
        can_repeat.append(backward_engine.passes() == before)
        if not can_repeat[0]:
            warn(
                "scan ignores checkpoint = True and keeps all its work: on Paddle, a step that "
                "takes a derivative cannot run again."
            )
        return result

    return call
