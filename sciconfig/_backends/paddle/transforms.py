"""Paddle's derivatives, over ``paddle.grad``."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Differentiable, Tensors
from sciconfig._backends.paddle import backward_engine, deep_graphs
from sciconfig._backends.paddle._compat import composite_rules, grad_node
from sciconfig._backends.paddle.patches import higher_order, reads, saved_tensors
from sciconfig._backends.shared.tape import Tape

#: The nodes of our leaves, by address. Holding a node keeps its address from being used again.
#: One that is dropped counts as the user's, which costs time and changes no result.
_ours: dict[int, Any] = {}
#: Those whose tensors are gone. An open transform may still meet them in its graph. Later they
#: must go: small blocks that outlive their step split up the heap.
_spent: list[int] = []


def _leaf(x: Tensor) -> Tensor:
    saved_tensors.note_thread()
    with backward_engine.lock:
        while _spent and not tape.is_open():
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


def _leads_to(ys: Tensors, xs: Tensors) -> bool:
    pending, seen = [grad_node(y) for y in ys if not y.stop_gradient], set()
    while pending:
        node = pending.pop()
        if node is not None and node.node_ptr() not in seen:
            seen.add(node.node_ptr())
            pending += node.next_functions
    return any(grad_node(x).node_ptr() in seen for x in xs if not x.stop_gradient)


def _grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    # Paddle would make a leaf of its own for a constant cotangent, which would look foreign.
    given = [_leaf(g) if keep and g.stop_gradient else g for g in given]
    with composite_rules(keep), _guards if keep else nullcontext():
        # paddle.grad works on a copy of the graph, which it frees by recursion.
        if backward_engine.thread.is_large and not (retain or tape.is_open() or _is_foreign(ys)):
            return backward_engine.backward(ys, xs, given)
        deep_graphs.before_copy()
        return backward_engine.grad(ys, xs, given, retain, keep)


_guards = reads.read_guard(lambda x: tape.is_differentiated(x), higher_order.ALWAYS)
tape: Tape = Tape(
    enabled=paddle.is_grad_enabled,
    recording=paddle.enable_grad,
    tracked=lambda x: not x.stop_gradient,
    alias=paddle.assign,
    leaf=_leaf,
    is_foreign=_is_foreign,
    grad=_grad,
    leads_to=_leads_to,
    guards=_guards,
)
vjp, nestable = tape.vjp, higher_order.nestable


def value_and_grad(f: Differentiable, xs: Tensors, ones_like: Any) -> Any:
    if not tape.is_open():
        backward_engine.thread.is_large = False
    with nestable() if tape.is_open() else nullcontext():
        results = tape.value_and_grad(f, xs, ones_like)
    deep_graphs.free_released()
    return results


def writable(x: Tensor) -> Tensor:
    return x.clone()


def version(x: Tensor) -> int | None:
    return int(x.inplace_version) if x.is_dense() else None


def overwrite(x: Tensor, values: Tensor) -> None:
    x.data.copy_(values, True)
