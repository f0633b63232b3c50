"""PyTorch's batching, and steps that run again. Its loops and branches are Python's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.loops import Declined, Function, Step
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.shared import samples
from sciconfig._backends.shared.remat import SLACK, DeviceCheck, Rematerializer
from sciconfig._backends.torch import _compat, rules, torch_compile, transforms
from sciconfig._backends.torch.patches import decomposition_mode
from sciconfig.errors import ConfigError


def users_rule(rule: Rule) -> Rule:
    return rule._replace(vjp=transforms.tape.as_nested(rule.vjp))


def in_while_loop(body: Function) -> Function:
    return body if rules.in_torch_func() else transforms.tape.pruning(body)


def _values(x: Any) -> Any:
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def _is_on_host(x: Tensor) -> bool:
    return bool(x.is_cpu)


def _scaling_cotangent(y: Tensor, factor: Callable[[], Tensor]) -> Tensor:
    if not y.requires_grad:
        return y
    y = y.clone()
    y.grad_fn.register_prehook(lambda gs: None if gs[0] is None else (gs[0] * factor().to(gs[0]),))
    return y


def _agrees(a: Tensor, b: Tensor) -> Tensor:
    if not (a.is_floating_point() or a.is_complex()) or not a.numel():
        return (a == b).all()
    bound = torch.finfo(a.dtype).eps ** SLACK * a.abs().nan_to_num(0, 0).max()
    return ((a == b) | ((a - b).abs() <= bound) | (a.isnan() & b.isnan())).all()


def _one_or_nan(first: Tensors, again: Tensors) -> Tensor:
    agree = functools.reduce(torch.logical_and, map(_agrees, first, again)).float()
    return agree / agree


_ON_DEVICE = DeviceCheck(_is_on_host, _one_or_nan, _scaling_cotangent)


@contextmanager
def _recording_again() -> Iterator[None]:
    if rules.in_torch_func():
        raise Declined("a step of scan must run again for each row")
    with transforms.tape.recording():
        yield


def checkpointed(step: Step) -> Step:
    if rules.in_torch_func() or torch_compile.is_traced(torch.empty(0)):
        raise Declined("PyTorch cannot run a step again under vmap or torch_compile")
    as_now = transforms.tape.as_now()
    hooks = torch.autograd.graph.saved_tensors_hooks
    remat = Rematerializer(hooks, _recording_again, _values, _ON_DEVICE)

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
