"""PyTorch's batching, and steps that run again. Its loops and branches are Python's."""

from __future__ import annotations

from typing import Any

import torch
import torch.utils.checkpoint

from sciconfig._backends.contract.loops import Declined, Function, Step
from sciconfig._backends.contract.primitives import Rule
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.shared.recompute import check_repeated
from sciconfig._backends.torch import norms, rules, transforms
from sciconfig.errors import ConfigError


def _values(x: Any) -> Any:
    x = x.detach()
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def checkpointed(step: Step) -> Step:
    if rules.in_torch_func():
        raise Declined("PyTorch cannot run a step again under vmap")
    as_now = transforms.tape.as_now()

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        first: list[Tensors] = []

        def run(*args: Any) -> tuple[Tensors, Tensors]:
            with as_now(), norms.left_alone():  # Both runs must save the same tensors.
                after, ys = step(list(args[: len(carry)]), list(args[len(carry) :]))
            if first:
                check_repeated(first[0], [*after, *ys], _values)
            else:
                first.append([y.detach() for y in (*after, *ys)])
            return after, ys

        with torch.utils.checkpoint.set_checkpoint_early_stop(False):
            result: tuple[Tensors, Tensors] = torch.utils.checkpoint.checkpoint(
                run, *carry, *x, use_reentrant=False
            )
        return result

    return call


def users_rule(rule: Rule) -> Rule:
    return rule._replace(pull=transforms.tape.as_nested(rule.pull))


def vmap(f: Function, xs: Tensors) -> Any:
    try:
        return torch.vmap(f, randomness="different")(xs)
    except ConfigError:
        raise
    except (RuntimeError, ValueError) as error:  # If it is the function's own, the loop raises it.
        raise Declined(f"PyTorch could not batch it: {error}") from None
