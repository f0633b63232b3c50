"""Paddle's steps that run again. Its loops and branches are Python's, and it has no batching."""

from __future__ import annotations

from typing import Any

import paddle

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle import engine, transforms
from sciconfig._backends.paddle.patches import derivatives
from sciconfig._backends.shared.recompute import Forgetting
from sciconfig._util.messages import warn


def users_rule(rule: Rule) -> Rule:
    return rule._replace(pull=engine.reentrant(transforms.tape.as_nested(rule.pull)))


def _values(x: Any) -> Any:
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def _hooks(save: Any, recall: Any) -> Any:
    return paddle.autograd.saved_tensors_hooks(save, engine.keeping_errors()(recall))


def checkpointed(step: Step) -> Step:
    as_now = transforms.tape.as_now()
    forgetting = Forgetting(_hooks, paddle.enable_grad, _values)
    transforms.forgetful.add(forgetting)
    can_repeat: list[bool] = []

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        def run() -> tuple[Tensors, Tensors]:
            with as_now(), derivatives.nestable():  # Both runs must save the same tensors.
                return step(carry, x)

        if can_repeat:
            return forgetting(run) if can_repeat[0] else run()
        before = engine.passes()
        result = run()
        can_repeat.append(engine.passes() == before)
        if not can_repeat[0]:
            warn(
                "scan ignores checkpoint = True and keeps all its work: on Paddle, a step that "
                "takes a derivative cannot run again."
            )
        return result

    return call
