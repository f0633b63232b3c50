"""PyTorch's batching, and steps that run again. Its loops and branches are Python's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.loops import Declined, Function, Step
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.shared import samples
from sciconfig._backends.shared.remat import Rematerializer
from sciconfig._backends.torch import _compat, rules, torch_compile, transforms
from sciconfig._backends.torch.patches import decomposition_mode
from sciconfig.errors import ConfigError


def users_rule(rule: Rule) -> Rule:
    return rule._replace(vjp=transforms.tape.as_nested(rule.vjp))


def _values(x: Any) -> Any:
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


@contextmanager
def _recording_again() -> Iterator[None]:
    if rules.in_torch_func():
        raise Declined("a step of scan must run again for each row")
    with torch.enable_grad():
        yield


def checkpointed(step: Step) -> Step:
    if rules.in_torch_func() or torch_compile.is_traced(torch.empty(0)):
        raise Declined("PyTorch cannot run a step again under vmap or torch_compile")
    as_now = transforms.tape.as_now()
    remat = Rematerializer(torch.autograd.graph.saved_tensors_hooks, _recording_again, _values)

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        def run() -> tuple[Tensors, Tensors]:
            with as_now(), decomposition_mode.left_alone():  # Both runs must save the same tensors.
                return step(carry, x)

        return remat(run)

    return call


def vmap(f: Function, xs: Tensors) -> Any:
    try:
        return torch.vmap(f, randomness="different")(xs)
    except ConfigError:
        raise
    except (RuntimeError, ValueError) as error:  # If it is the function's own, the loop raises it.
        raise Declined(f"PyTorch could not batch it: {error}") from None


def vmap_samples(f: Function, xs: Tensors) -> Any:
    return vmap(samples.noting_batch(f), xs)


def per_sample(x: Tensor) -> Tensor:
    for batch in samples.thread.batches:
        x = x * batch.new_ones((), dtype=x.real.dtype, device=x.device)
    return x


def is_transient(x: Tensor) -> bool:
    return _compat.is_in_open_transform(x)
