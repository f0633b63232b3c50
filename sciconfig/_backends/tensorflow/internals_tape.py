"""The private parts of TensorFlow's tapes, tensors and traces. Each use has a fallback."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.tensorflow.internals import private

_RANDOM = ("Random", "TruncatedNormal", "Multinomial", "ParameterizedTruncatedNormal")

EagerTensor = private("tensorflow.python.framework.ops", "EagerTensor")
#: The module through which ``tf.tanh`` looks up ``custom_gradient`` at each call.
custom_gradients = sys.modules.get("tensorflow.python.ops.custom_gradient")
_is_recorded = private("tensorflow.python.eager.record", "should_record_backprop")
_push, _pop = (private("tensorflow.python.eager.tape", f"{verb}_tape") for verb in ("push", "pop"))


def is_recorded(tensors: Sequence[Tensor]) -> bool:
    """Whether one of this thread's tapes follows any of the tensors."""
    return bool(_is_recorded and _is_recorded(tensors))


@contextmanager
def borrowed(tapes: Sequence[Any]) -> Iterator[None]:
    """Let other threads' ``GradientTape``s record in this one too."""
    with ExitStack() as stack:
        for tape in tapes:
            inner = getattr(tape, "_tape", None)
            if inner and _push and _pop:
                _push(inner)
                stack.callback(_pop, inner)
        yield


def flat_call(concrete: Any) -> Any:
    """Calls a traced function with a list of arguments and one for the tensors it closes over."""
    return getattr(concrete, "_call_flat", None)


def has_state(concrete: Any) -> bool:
    """Whether a traced function uses variables, draws random numbers or calls Python."""
    if any(x.dtype.name == "resource" for x in concrete.captured_inputs):
        return True
    graph = concrete.graph.as_graph_def()
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    return any(node.op == "PyFunc" or node.op.startswith(_RANDOM) for node in nodes)


def is_under_xla() -> bool:
    ask = private("tensorflow.python.ops.control_flow_util", "GraphOrParentsInXlaContext")
    return bool(ask and ask(tf.compat.v1.get_default_graph()))


def _buffer_slot(kind: Any) -> Any:
    """Where CPython keeps a class's ``bf_getbuffer``, or None if it is not found there."""
    if kind is None or sys.implementation.name != "cpython":
        return None
    # tp_as_buffer is the 19th word after an object's header. tp_flags, the next, confirms it.
    word = ctypes.sizeof(ctypes.c_void_p)
    place = id(kind) + object.__basicsize__ + 18 * word
    if ctypes.c_ulong.from_address(place + word).value != kind.__flags__:
        return None
    table = ctypes.c_void_p.from_address(place).value
    return ctypes.c_void_p.from_address(table) if table else None


class WithoutBuffer:
    """A context in which NumPy must ask an eager tensor's ``__array__`` for its values.

    Otherwise it reads them through the buffer protocol, where no Python code sees it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._slot = _buffer_slot(EagerTensor) or ctypes.c_void_p()
        self._function = self._slot.value

    def _count(self, change: int) -> None:
        with self._lock:
            self._users += change
            self._slot.value = None if self._users else self._function

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *error: object) -> None:
        self._count(-1)
