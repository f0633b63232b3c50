"""Paddle's derivatives, over ``paddle.grad``."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import paddle
from paddle.base import core

from sciconfig.backend._interface import Tensors
from sciconfig.backend._ops.primitives import Tensor
from sciconfig.backend._taped import Tape


#: The nodes of our latest leaves, by address. Holding a node keeps its address from being used
#: again. One that is dropped counts as the user's, which costs time and changes no result.
_ours: OrderedDict[int, Any] = OrderedDict()
_REMEMBERED = 4096


def _leaf(x: Tensor) -> Tensor:
    x = x.detach()
    x.stop_gradient = False
    node = x.grad_fn
    _ours[node.node_ptr()] = node
    if len(_ours) > _REMEMBERED:
        _ours.popitem(last=False)
    return x


def _is_foreign(tensors: Tensors) -> bool:
    pending, seen = [x.grad_fn for x in tensors if not x.stop_gradient], set()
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


def _grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    # Without this, some rules have no derivative and others a wrong one. It holds for one
    # thread, and stays on for the user's own backward through our results.
    core.set_prim_eager_enabled(True)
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
