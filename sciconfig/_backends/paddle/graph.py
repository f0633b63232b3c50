"""Reads Paddle's backward graph without keeping it alive."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor


@functools.cache
def _leaks() -> bool:
    """Whether each read of ``grad_fn`` adds a reference that is never dropped, as in Paddle 3.3."""
    x = paddle.zeros([1])
    x.stop_gradient = False
    node = x.grad_fn
    before = sys.getrefcount(node)
    return x.grad_fn is node and sys.getrefcount(node) == before + 1


def grad_node(x: Tensor) -> Any:
    """``x.grad_fn``. A leaked node would hold every tensor that its step saved, for good."""
    node = x.grad_fn
    if node is not None and _leaks():
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(node))
    return node
