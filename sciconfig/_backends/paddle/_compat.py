"""The private names of Paddle 3.3. Importing this does not load Paddle."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sciconfig._backends.contract.primitives import Tensor

#: ``to_tensor`` runs in this function, which takes a list of tensors through NumPy.
TO_TENSOR = "_to_tensor_non_static"


def core() -> Any:
    """The C++ runtime: its generators, its count of threads, and the older switches for TF32."""
    import paddle

    return paddle.base.core


def c_ops() -> Any:
    """The module in which all of Paddle's functions look up their eager kernels."""
    return sys.modules["paddle"]._C_ops


def legacy_activation() -> tuple[Any, str]:
    """The module and the name of the function that runs ``scale(act=...)``."""
    from paddle.base import dygraph_utils

    return dygraph_utils, "_append_activation_in_dygraph"


def state_splitter() -> tuple[Any, str]:
    """The module and the name of the function that gives each recurrent cell its state."""
    return sys.modules.get("paddle.nn.layer.rnn"), "split_states"


@functools.cache
def _leaks() -> bool:
    """Whether each read of ``grad_fn`` adds a reference that is never dropped, as in Paddle 3.3."""
    x = sys.modules["paddle"].zeros([1])
    x.stop_gradient = False
    node = x.grad_fn
    before = sys.getrefcount(node)
    return x.grad_fn is node and sys.getrefcount(node) == before + 1


def grad_node(x: Tensor) -> Any:
    """``x.grad_fn``, which is Paddle's only way into the backward graph.

    A leaked node holds every tensor that its step saved, for good, and Python code cannot drop
    the reference. A version without the leak is left alone.
    """
    node = x.grad_fn
    if node is not None and _leaks():
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(node))
    return node


@contextmanager
def composite_rules(is_on: bool) -> Iterator[None]:
    """Whether this thread builds gradients of ops that have gradients themselves.

    Without them, some of Paddle's rules have no derivative and others a wrong one.
    """
    runtime = core()
    before = runtime._is_eager_prim_enabled()
    runtime.set_prim_eager_enabled(is_on)
    if is_on:
        # The composite rule for x[0] gives 1 whatever the cotangent. The native one nests.
        runtime._add_skip_comp_ops("slice_grad")
        runtime._add_skip_comp_ops("tanh_grad")  # So does this one, with a third of the kernels.
    try:
        yield
    finally:
        runtime.set_prim_eager_enabled(before)


def has_memory(x: Tensor) -> bool:
    """False for the state of a recurrent layer's dropout, until cuDNN fills it."""
    return bool(x._is_initialized())


def keep_native_rules(ops: Iterable[str]) -> None:
    """From now on, ``composite_rules`` leaves the gradients of these ops alone."""
    for op in ops:
        core()._add_skip_comp_ops(f"{op}_grad")


def make_accumulators(optimizer: Any, weights: list[Tensor], afresh: bool) -> None:
    """Give an optimiser the state that its first step would make, with ``afresh`` in any case."""
    import paddle

    optimizer._accumulators_holder = {}
    if afresh:
        optimizer._accumulators.clear()
        optimizer._already_create_accumulator.clear()
    with paddle.no_grad():
        optimizer._create_accumulators(paddle.base.default_main_program().global_block(), weights)
