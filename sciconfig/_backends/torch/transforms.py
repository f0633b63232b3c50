"""PyTorch's derivatives, over ``torch.autograd.grad``."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import (
    Differentiable,
    JitOptions,
    Pullback,
    Tensors,
    Traceable,
)
from sciconfig._backends.shared.tape import Tape
from sciconfig._backends.torch import _compat, deep_graphs, default_device, rules, torch_compile
from sciconfig._backends.torch.patches import backward, decomposition_mode, inference_tensors, reads


def _is_recording() -> bool:
    # In inference mode, enable_grad changes what the first of these says and records nothing.
    return torch.is_grad_enabled() and not torch.is_inference_mode_enabled()


@contextmanager
def _turned_on() -> Iterator[None]:
    in_inference = torch.is_inference_mode_enabled()
    operands = inference_tensors.OrdinaryOperands() if in_inference else nullcontext()
    with torch.inference_mode(False), torch.enable_grad(), operands:
        yield


def _recording() -> AbstractContextManager[None]:
    return nullcontext() if _is_recording() else _turned_on()


def _leaf(x: Tensor) -> Tensor:
    x = (x.clone() if x.is_inference() else x.detach()).requires_grad_()
    x._sciconfig_leaf = True
    return x


def _is_foreign(tensors: Tensors) -> bool:
    leaves = [x for x in tensors if x.requires_grad and x.grad_fn is None]
    if not all(hasattr(x, "_sciconfig_leaf") for x in leaves):
        return True
    pending = [x.grad_fn for x in tensors if x.grad_fn is not None]
    seen, is_found = {None, *pending}, False
    while pending and not is_found:
        node = pending.pop()
        edges = node.next_functions
        is_found = not edges and not hasattr(getattr(node, "variable", None), "_sciconfig_leaf")
        for parent, _ in edges:
            if parent not in seen:
                seen.add(parent)
                pending.append(parent)
    deep_graphs.looked_at(seen)
    return is_found


def _leads_to(ys: Tensors, xs: Tensors) -> bool:
    # It runs no op, since it may be asked in the middle of one.
    wanted = {id(x) if x.grad_fn is None else x.grad_fn for x in xs}
    pending = [y.grad_fn for y in ys if y.grad_fn is not None]
    seen = {None, *pending, *map(id, ys)}
    while pending:
        node = pending.pop()
        parents = {parent for parent, _ in node.next_functions} - seen
        seen |= parents
        pending += parents
        if hasattr(node, "variable"):
            seen.add(id(node.variable))
    deep_graphs.looked_at(seen)
    return not wanted.isdisjoint(seen)


def _grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    if keep:
        backward.patch_graph(ys)
    before, rules.caller.is_ours = rules.caller.is_ours, True
    try:
        # Rules, hooks and steps that run again read this thread's state, so they must run in it.
        with torch.autograd.set_multithreading_enabled(False):
            return list(torch.autograd.grad(ys, xs, given, retain, keep, allow_unused=True))
    finally:
        rules.caller.is_ours = before


def _is_differentiated(x: Tensor) -> bool:
    # Each of torch.func's wrappers has its own flag.
    while (inner := _compat.unwrapped(x)) is not None:
        if x.requires_grad and _is_recording():
            return True
        x = inner
    return tape.is_differentiated(x)


tape: Tape = Tape(
    enabled=_is_recording,
    recording=_recording,
    tracked=lambda x: x.requires_grad,
    alias=lambda x: x.view_as(x),
    leaf=_leaf,
    is_foreign=_is_foreign,
    grad=_grad,
    leads_to=_leads_to,
    guards=reads.read_guard(_is_differentiated),
)
nestable, is_traced = decomposition_mode.DecompositionMode, torch_compile.is_traced
traces_real_values, writable = True, torch.clone


def _functional_vjp(f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
    """Under ``vmap`` and the rest of ``torch.func``, where no tensor can be made a leaf."""

    def patched(*xs: Tensor) -> tuple[Tensors, Tensors]:
        with tape.guards:
            ys, aux = tape.as_nested(f)(list(xs))
        backward.patch_graph(ys)
        counts.append(len(ys))
        return list(ys or xs[:1]), list(aux)  # It refuses a function with no results.

    counts: list[int] = []
    ys, vjp_fn, aux = torch.func.vjp(patched, *xs, has_aux=True)

    def pullback(cotangents: Sequence[Any]) -> list[Any]:
        if not cotangents:
            return [None] * len(xs)
        return list(
            vjp_fn([torch.zeros_like(y) if g is None else g for y, g in zip(ys, cotangents)])
        )

    return ys[: counts[0]], aux, pullback


def vjp(f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
    return (_functional_vjp if xs and rules.in_torch_func() else tape.vjp)(f, xs)


def value_and_grad(f: Differentiable, xs: Tensors, ones_like: Any) -> Any:
    if xs and rules.in_torch_func():
        ys, aux, pullback = _functional_vjp(f, xs)
        return ys, aux, pullback([ones_like(ys[0])])
    with nestable() if tape.is_open() else nullcontext():
        return tape.value_and_grad(f, xs, ones_like)


def _mixed(f: Traceable) -> Traceable:
    @functools.wraps(f)
    def autocast(xs: Tensors) -> tuple[Tensors, Any]:
        chosen = xs[0].device if xs else default_device.device or torch.empty(()).device
        with torch.autocast(torch.device(chosen).type, dtype=torch.float16):
            return f(xs)

    return autocast


def compile(f: Traceable, options: JitOptions) -> Traceable:
    if options.mixed:
        f = _mixed(f)
    return torch_compile.compiled(f) if options.torch_compile else f


def uncompiled(f: Traceable, options: JitOptions) -> Traceable:
    return _mixed(f) if options.mixed else f


def version(x: Tensor) -> int | None:
    is_plain = x.layout is torch.strided and not x.is_inference()
    return (
        _compat.version(x) if is_plain and not rules.in_torch_func() and not is_traced(x) else None
    )


def overwrite(x: Tensor, values: Tensor) -> None:
    x.data.copy_(values)


def has_compiler(options: JitOptions) -> bool:
    return options.torch_compile
