"""NumPy's derivatives: autograd's nodes and rules, for lists of inputs and outputs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import JVPNode, VJPNode, backward_pass
from autograd.tracer import new_box, notrace_primitives, trace_stack

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Differentiable, Pullback, Tensors
from sciconfig._backends.numpy import nans, patches, rules
from sciconfig._backends.numpy._compat import unbox
from sciconfig._util.arrays import shared_copy
from sciconfig._util.tracing import differentiating, state

_lock = threading.Lock()
_NEEDS_NO_VALUES = (anp.add, anp.subtract)


class _Thread(threading.local):
    #: How many backward passes are running. Their arrays are their own.
    pullbacks = 0
    #: A set for each open ``new_nodes``.
    collectors: tuple[set[Any], ...] = ()


_thread = _Thread()


def _frozen(x: Any) -> Any:
    """The rules run later, when the function may have refilled an index or a work array."""
    if isinstance(x, np.ndarray):
        return shared_copy(x)
    return type(x)(map(_frozen, x)) if type(x) in (list, tuple) else x


def _name(fun: Any, args: Any) -> str:
    return str(args[0].name if fun is rules.ruled else fun.__name__)


class _VjpNode(VJPNode):  # type: ignore[misc]
    def __init__(self, value: Any, fun: Any, args: Any, kwargs: Any, argnums: Any, parents: Any):
        for made in _thread.collectors:
            made.add(self)
        if len(args) > len(argnums) and fun not in _NEEDS_NO_VALUES and not _thread.pullbacks:
            args = [x if i in argnums else _frozen(x) for i, x in enumerate(args)]
        if fun in rules.PRODUCTS:
            products, self.parents = rules.PRODUCTS[fun], parents
            self.vjp = lambda g: [
                rules.pulled_back(products[i](g, *args, value), args[i]) for i in argnums
            ]
        else:
            VJPNode.__init__(self, value, fun, args, kwargs, argnums, parents)
        if nans.is_on:
            self.vjp = nans.blamed(self.vjp, _name(fun, args))


class _JvpNode(JVPNode):  # type: ignore[misc]
    def __init__(self, value: Any, fun: Any, args: Any, kwargs: Any, argnums: Any, parents: Any):
        jvp_fn = nans.blamed(self._jvp, _name(fun, args)) if nans.is_on else self._jvp
        jvp_fn(value, fun, args, kwargs, argnums, parents)

    def _jvp(
        self, value: Any, fun: Any, args: Any, kwargs: Any, argnums: Any, parents: Any
    ) -> None:
        if fun in rules.PRODUCTS:
            terms = [rules.PRODUCTS[fun][i](p.g, *args, value) for i, p in zip(argnums, parents)]
            self.g = sum(terms[1:], terms[0])
        else:
            JVPNode.__init__(self, value, fun, args, kwargs, argnums, parents)
        # Some rules forget that an operand broadcasts.
        if hasattr(value, "shape") and getattr(self.g, "shape", value.shape) != value.shape:
            self.g = rules.broadcast_to(self.g, value.shape)


notrace_primitives[_VjpNode] = notrace_primitives[VJPNode]
notrace_primitives[_JvpNode] = notrace_primitives[JVPNode]


def new_level() -> int:
    # A level need only exceed those that are open. Never handing one back keeps that true when
    # several threads differentiate at once.
    with _lock:
        trace_stack.top += 1
        return int(trace_stack.top)


def _like(x: Tensor, g: Tensor | None) -> Tensor | None:
    if g is None or getattr(g, "dtype", None) == x.dtype:
        return g
    return rules.cast(g if x.dtype.kind == "c" else anp.real(g), x.dtype)


def _conjugated(g: Tensor | None) -> Tensor | None:
    """autograd pulls back by the transpose, where ours is the conjugate transpose."""
    return anp.conj(g) if g is not None and g.dtype.kind == "c" else g


def node(parents: Sequence[Any], vjp: Any) -> Any:
    """A node of the reverse pass whose ``vjp`` gives a gradient for each parent."""
    new = _VjpNode.new_root()
    new.parents, new.vjp = parents, vjp
    for made in _thread.collectors:
        made.add(new)
    return new


@contextmanager
def new_nodes() -> Iterator[set[Any]]:
    """The nodes of reverse passes that this thread makes within it."""
    outer = _thread.collectors
    _thread.collectors = (*outer, set())
    try:
        yield _thread.collectors[-1]
    finally:
        _thread.collectors = outer


def nestable() -> AbstractContextManager[None]:
    return patches.read_guard  # The one-pass recorder makes boxes too.


def vjp(f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
    level, roots = new_level(), [_VjpNode.new_root() for _ in xs]
    with patches.read_guard, differentiating():
        boxes, aux = f([new_box(x, level, root) for x, root in zip(xs, roots)])
    opened = [unbox(y, level) for y in boxes]
    found = threading.local()

    def collect(i: int) -> Callable[[Tensor], tuple[()]]:
        return lambda g: found.grads.__setitem__(i, g) or ()

    for i, root in enumerate(roots):
        root.vjp = collect(i)

    def pullback(cotangents: Sequence[Any]) -> list[Tensor | None]:
        given = map(_conjugated, cotangents)
        pairs = [(end, g) for (_, end), g in zip(opened, given) if end and g is not None]
        found.grads = grads = [None] * len(xs)
        _thread.pullbacks += 1
        try:
            last = node([end for end, _ in pairs], lambda _: [g for _, g in pairs])
            with patches.accurate_sums:
                backward_pass(None, last)
        finally:
            _thread.pullbacks -= 1
        return [_conjugated(_like(x, g)) for x, g in zip(xs, grads)]

    return [y for y, _ in opened], [unbox(y, level)[0] for y in aux], pullback


def jvp(f: Callable[[Tensors], Tensors], xs: Tensors, vs: Tensors) -> Any:
    level = new_level()
    with patches.read_guard, differentiating():
        boxes = f([new_box(x, level, _JvpNode.new_root(v)) for x, v in zip(xs, vs)])
    opened = [unbox(y, level) for y in boxes]
    return [y for y, _ in opened], [_like(y, end and end.g) for y, end in opened]


def writable(x: Tensor) -> Tensor:
    if type(x) is np.ndarray:
        x = x.copy("K")
        if state.derivatives:
            patches.carries[id(x)] = x
    return x
