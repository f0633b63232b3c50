"""Paddle's derivatives, over ``paddle.grad``."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import paddle
from paddle.base import core

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle.graph import grad_node
from sciconfig._backends.shared.tape import Tape

#: ``paddle.grad`` keeps its state in a global, and crashes when two threads are inside it.
_engine = threading.RLock()

#: The nodes of our leaves, by address. Holding a node keeps its address from being used again.
#: One that is dropped counts as the user's, which costs time and changes no result.
_ours: dict[int, Any] = {}
#: Those whose tensors are gone. An open transform may still meet them in its graph. Later they
#: must go: small blocks that outlive their step split up the heap.
_spent: list[int] = []


def _leaf(x: Tensor) -> Tensor:
    with _engine:
        while _spent and not _tape.is_open():
            del _ours[_spent.pop()]
    x = x.detach()
    x.stop_gradient = False
    node = grad_node(x)
    address = node.node_ptr()
    _ours[address] = node, weakref.ref(x, lambda _: _spent.append(address))
    return x


def _is_foreign(tensors: Tensors) -> bool:
    pending, seen = [grad_node(x) for x in tensors if not x.stop_gradient], set()
    while pending:
        node = pending.pop()
        address = node.node_ptr()
        if address not in seen and address not in _ours:
            seen.add(address)
            parents = [parent for parent in node.next_functions if parent is not None]
            if not parents:
                return True
            pending += parents
    return False


@contextmanager
def composite_rules() -> Iterator[None]:
    """Build gradients of ops that have gradients themselves, in this thread.

    Without this, some of Paddle's rules have no derivative and others a wrong one.
    """
    before = core._is_eager_prim_enabled()
    core.set_prim_eager_enabled(True)
    # The composite rule for x[0] gives 1 whatever the cotangent. The native one nests.
    core._add_skip_comp_ops("slice_grad")
    core._add_skip_comp_ops("tanh_grad")  # So does this one, which takes a third of the kernels.
    try:
        yield
    finally:
        core.set_prim_eager_enabled(before)


def _grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    cotangents: dict[int, Tensor] = {}  # Paddle refuses an output that is named twice.
    for y, g in zip(ys, given):
        # It would make a leaf of its own for a constant cotangent, which would look foreign.
        g = _leaf(g) if keep and g.stop_gradient else g
        cotangents[id(y)] = cotangents[id(y)] + g if id(y) in cotangents else g
    ys, given = list({id(y): y for y in ys}.values()), list(cotangents.values())
    with _engine, composite_rules() if keep else nullcontext():
        grads: Sequence[Any] = paddle.grad(ys, xs, given, retain, keep, allow_unused=True)
    return grads


_tape = Tape(
    enabled=paddle.is_grad_enabled,
    recording=paddle.enable_grad,
    tracked=lambda x: not x.stop_gradient,
    alias=paddle.assign,
    leaf=_leaf,
    is_foreign=_is_foreign,
    grad=_grad,
)
vjp, value_and_grad = _tape.vjp, _tape.value_and_grad
