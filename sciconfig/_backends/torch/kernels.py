"""Where PyTorch's tensors are, how a kernel follows them, and how C is called on them."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.torch import _compat, rules

threads = torch.get_num_threads
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def device(x: Tensor) -> Any:
    return None if x.is_cpu else x.device


@contextmanager
def untraced() -> Iterator[None]:
    # A tensor made in inference mode could never again take part in a gradient.
    with torch.inference_mode(False), _compat.outside_dispatch_modes():
        yield


def place(kernel: Any, x: Tensor) -> None:
    if isinstance(kernel, torch.nn.Module):
        kernel.to(x.device)


def can_call(xs: Sequence[Tensor]) -> bool:
    if _compat.is_watched() or rules.in_torch_func():
        return False
    return all(type(x) in _PLAIN and x.is_cpu and _compat.has_memory(x) for x in xs)


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    xs = [x.resolve_neg().contiguous() for x in xs]
    ys = [torch.empty(shape, dtype=getattr(torch, dtype), device="cpu") for shape, dtype in results]
    function.run([x.data_ptr() for x in (*xs, *ys)], numbers)
    return ys


def openmp() -> Any:
    return getattr(ctypes.CDLL(_compat.library_path()), "GOMP_parallel", None)


class _Kernel(torch.autograd.Function):  # type: ignore[misc]
    """It saves no result, so that one may be changed in place."""

    @staticmethod
    def forward(ctx: Any, rule: Rule, *xs: Tensor) -> Any:
        ctx.rule = rule
        ctx.save_for_backward(*xs)
        ctx.set_materialize_grads(False)
        return tuple(rule.function(*xs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        if all(g is None for g in cotangents):
            return (None,) * len(ctx.needs_input_grad)
        return None, *ctx.rule.vjp(ctx.saved_tensors, (), cotangents, ctx.needs_input_grad[1:])


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Any:
    return _Kernel.apply(rule, *xs)


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    is_recorded = torch.is_grad_enabled() and any(x.requires_grad for x in xs)
    return (ops if is_recorded else kernel)(*xs)
