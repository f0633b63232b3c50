"""Where PyTorch's tensors are, how a kernel follows them, and how C is called on them."""

from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.torch import _compat, rules, torch_compile

threads = torch.get_num_threads
_HAS_CUSTOM_OPS = hasattr(torch.library, "custom_op")
#: The functions that a graph of ``torch_compile`` calls, by name.
_in_graphs: dict[str, CFunction] = {}
_parsed = functools.lru_cache(maxsize=256)(json.loads)
_CPU = torch.device("cpu")
_PLAIN = frozenset([torch.Tensor, torch.nn.Parameter])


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
    if rules.in_torch_func() or _compat.has_forward_mode():
        return False
    if _compat.is_watched() and not (_HAS_CUSTOM_OPS and torch_compile.is_tracing()):
        return False
    return _PLAIN.issuperset(map(type, xs)) and _compat.have_cpu_memory(xs)


def _run(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    xs = [x if x.is_contiguous() and not x.is_neg() else x.resolve_neg().contiguous() for x in xs]
    ys = _empty(results)
    function.run([x.data_ptr() for x in (*xs, *ys)], numbers)
    return ys


def _empty(results: Sequence[Result]) -> list[Tensor]:
    return [torch.empty(shape, dtype=getattr(torch, name), device=_CPU) for shape, name in results]


@functools.cache
def _custom_op() -> Any:
    """``call`` as an op of PyTorch's, whose arguments can be only plain values."""

    def run(xs: Any, name: str, results: str, numbers: Any) -> Any:
        return _run(_in_graphs[name], xs, _parsed(results), [threads(), *numbers])

    schema = "(Tensor[] xs, str name, str results, int[] numbers) -> Tensor[]"
    op = torch.library.custom_op("sciconfig::kernel", run, mutates_args=(), schema=schema)
    op.register_fake(lambda xs, name, results, numbers: _empty(_parsed(results)))
    return op


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    if not torch_compile.is_tracing():
        return _run(function, xs, results, numbers)
    _in_graphs[function.name] = function
    with torch.no_grad():
        return list(_custom_op()(list(xs), function.name, json.dumps(results), numbers[1:]))


def openmp() -> Any:
    return getattr(ctypes.CDLL(_compat.library_path()), "GOMP_parallel", None)


class _Kernel(torch.autograd.Function):  # type: ignore[misc]
    """It saves no result, and copies of the biases, so that either may be changed in place."""

    @staticmethod
    def forward(ctx: Any, rule: Rule, *xs: Tensor) -> Any:
        ctx.rule = rule
        ctx.rows = {i: (x, x.clone()) for i, x in enumerate(xs) if x.shape[:-1] in ((), (1,))}
        ctx.save_for_backward(*(None if i in ctx.rows else x for i, x in enumerate(xs)))
        ctx.set_materialize_grads(False)
        return tuple(rule.function(*xs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        if all(g is None for g in cotangents):
            return (None,) * len(ctx.needs_input_grad)
        xs = list(ctx.saved_tensors)
        for i, (x, copy) in ctx.rows.items():
            # A higher derivative needs the old value, with the derivative of the tensor itself.
            xs[i] = copy + (x - x.detach()) if torch.is_grad_enabled() else copy
        return None, *ctx.rule.vjp(xs, (), cotangents, ctx.needs_input_grad[1:])


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Any:
    return _Kernel.apply(rule, *xs)


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    is_recorded = torch.is_grad_enabled() and any(x.requires_grad for x in xs)
    return (ops if is_recorded else kernel)(*xs)
