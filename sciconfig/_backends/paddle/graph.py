"""Paddle's backward graph: reading it without keeping it alive, and the rules that build it."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.base import core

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


@contextmanager
def composite_rules(is_on: bool) -> Iterator[None]:
    """Whether this thread builds gradients of ops that have gradients themselves.

    Without them, some of Paddle's rules have no derivative and others a wrong one.
    """
    before = core._is_eager_prim_enabled()
    core.set_prim_eager_enabled(is_on)
    if is_on:
        # The composite rule for x[0] gives 1 whatever the cotangent. The native one nests.
        core._add_skip_comp_ops("slice_grad")
        core._add_skip_comp_ops("tanh_grad")  # So does this one, with a third of the kernels.
    try:
        yield
    finally:
        core.set_prim_eager_enabled(before)
