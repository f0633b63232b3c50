"""Attaches a derivative rule to a function on PyTorch."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import handle_torch_function, has_torch_function

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.torch import _compat
from sciconfig._util import tracing


class _Caller(threading.local):
    #: Whether this thread is running a backward pass for one of our transforms.
    is_ours = False


caller = _Caller()


def _save(ctx: Any, rule: Rule, xs: Sequence[Tensor], ys: Sequence[Tensor]) -> None:
    ctx.rule, ctx.count, ctx.states = rule, len(xs), tracing.thread_states()
    ctx.save_for_backward(*xs, *ys)
    ctx.save_for_forward(*xs, *ys)
    ctx.set_materialize_grads(False)


def _results(rule: Rule, xs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    # PyTorch cannot save an input that is also a result.
    return tuple([y.clone() if any(y is x for x in xs) else y for y in rule.function(*xs)])


class _Ruled(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, rule: Rule, *xs: Tensor) -> Any:
        ys = _results(rule, xs)
        _save(ctx, rule, xs, ys)
        return ys

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        if all(g is None for g in cotangents):
            return (None,) * (ctx.count + 1)
        saved = ctx.saved_tensors
        xs, ys = saved[: ctx.count], saved[ctx.count :]
        # The backward pass of CUDA tensors has a thread of its own, unless we have started it.
        is_at_home = caller.is_ours or ctx.states[0] is vars(tracing.state)
        with nullcontext() if is_at_home else tracing.working_for(ctx.states):
            return None, *ctx.rule.vjp(xs, ys, cotangents, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        saved = ctx.saved_tensors
        xs, ys = saved[: ctx.count], saved[ctx.count :]
        pairs = zip(ctx.rule.jvp(xs, ys, tangents), ys)
        return tuple([torch.zeros_like(y) if t is None else t for t, y in pairs])


class _RuledInTorchFunc(_Ruled):
    """The form that ``torch.func`` demands. Each call of it costs 30 microseconds more."""

    generate_vmap_rule = True

    @staticmethod
    def forward(rule: Any, *xs: Tensor) -> Any:  # type: ignore[override]
        # It takes a Rule for a tree, so the rule comes in a function.
        return _results(rule(), xs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, ys: Any) -> None:
        _save(ctx, inputs[0](), inputs[1:], ys)


in_torch_func = _compat.torch_func_check()


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    ys: Sequence[Tensor]
    if has_torch_function(xs):  # So that a recorder sees one call.
        ys = handle_torch_function(under_rule, xs, rule, xs)
    elif in_torch_func():
        ys = _RuledInTorchFunc.apply(lambda: rule, *xs)
    else:
        ys = _Ruled.apply(rule, *xs)
    return ys
