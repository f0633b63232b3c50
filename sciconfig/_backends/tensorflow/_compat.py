"""The private names of TensorFlow 2.15 to 2.22. Importing this does not load TensorFlow.

Each accessor gives None where a release has moved the thing, and each use has a fallback.
"""

from __future__ import annotations

import ctypes
import functools
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sciconfig._backends.contract.primitives import Tensor

#: See ``Transforms.machinery``.
MACHINERY = tuple(f"tensorflow.python.{x}" for x in ("framework", "eager", "client", "distribute"))
#: The function inside ``tf.tanh`` that has a gradient of its own.
TANH_FLOAT64 = "_tanh_float64"
#: The function in ``math_gradients`` that sums the gradient of a broadcast operand. 2.15 has none.
UNBROADCAST = "_ReduceGradientArg"


def _module(name: str) -> Any:
    return sys.modules.get(f"tensorflow.python.{name}")


def _private(module: str, name: str) -> Any:
    return getattr(_module(module), name, None)


def _eager_context() -> Any:
    return _private("eager.context", "_context")


def runtime_started() -> bool:
    """Whether an eager op has run, or a session has been made."""
    sessions = _private("client.session", "_python_session_create_counter")
    has_session = sessions is not None and sessions.get_cell().value() > 0
    return has_session or getattr(_eager_context(), "_context_handle", None) is not None


def global_generator() -> Any:
    """The global ``Generator``, if there is one. The public getter would make one."""
    return _private("ops.stateful_random_ops", "global_generator")


def eager_seed() -> int | None:
    return getattr(_eager_context(), "_seed", None)


def op_seeds() -> random.Random | None:
    """In eager mode, each random op draws its own seed from this."""
    return getattr(_eager_context(), "_rng", None)


def set_eager_seeds(seed: int | None, op_seeds: random.Random | None) -> None:
    """Unlike ``tf.random.set_seed``, this does not call into the runtime."""
    context = _eager_context()
    if context is not None:
        context._seed, context._rng = seed, op_seeds


def is_deterministic() -> bool | None:
    ask = _private("framework.config", "is_op_determinism_enabled")
    return None if ask is None else bool(ask())


def disable_determinism() -> bool:
    """False if this version cannot."""
    disable = _private("framework.config", "disable_op_determinism")
    if disable is not None:
        disable()
    return disable is not None


def tensor_class(name: str) -> Any:
    """``EagerTensor`` or ``SymbolicTensor``."""
    return _private("framework.ops", name)


def custom_gradient_module() -> Any:
    """The module through which ``tf.tanh`` looks up ``custom_gradient`` at each call."""
    return _module("ops.custom_gradient")


def gradient_kernels() -> Any:
    """The module in which the gradients of the math ops look up their kernels."""
    return _private("ops.math_grad", "gen_math_ops")


def math_gradients() -> Any:
    return _module("ops.math_grad")


def wrap_gradient(op: str, wrapper: Callable[..., Any], *others: str) -> None:
    """Register ``wrapper``. It first takes the gradients of ``op`` and of the ``others``."""
    entries = getattr(_private("framework.ops", "_gradient_registry"), "_registry", {})
    if all("type" in entries.get(name, ()) for name in (op, *others)):
        own = [entries[name]["type"] for name in (op, *others)]
        entries[op]["type"] = functools.partial(wrapper, *own)


def autograph_config() -> Any:
    return _module("autograph.core.config")


def xla_update_slice(x: Tensor, update: Tensor, start: Tensor) -> Tensor:
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    return gen_xla_ops.xla_dynamic_update_slice(x, update, start)


def op_callbacks() -> Any:
    """The module with ``add_op_callback`` and ``remove_op_callback``."""
    try:
        from tensorflow.python.framework import op_callbacks
    except ImportError:
        return None
    return op_callbacks


def has_custom_gradient(op: Any) -> bool:
    return "_gradient_op_type" in op.node_def.attr


def function_graph(op: Any, name: str) -> Any:
    """The graph of a function that an op in a graph calls."""
    find = _private("ops.control_flow_util_v2", "get_func_graph")
    return find and find(op, None, name)


def eager_function_graph(name: str, shapes: Sequence[Any]) -> Any:
    """The graph of the function that an eager op stands for."""
    convert = _private("framework.function_def_to_graph", "function_def_to_graph")
    context = _eager_context()
    if convert is None or not context.has_function(name):
        return None
    return convert(context.get_function_def(name), input_shapes=list(shapes))


def is_recorded(tensors: Sequence[Tensor]) -> bool:
    """Whether one of this thread's tapes follows any of the tensors."""
    ask = _private("eager.record", "should_record_backprop")
    return bool(ask and ask(tensors))


def has_tape() -> bool:
    """Whether any ``GradientTape`` is recording in this thread."""
    ask = _private("eager.record", "could_possibly_record")
    return bool(ask and ask())


@contextmanager
def borrowed(tapes: Sequence[Any]) -> Iterator[None]:
    """Let other threads' ``GradientTape``s record in this one too."""
    with ExitStack() as stack:
        for tape in tapes:
            push, pop = _private("eager.tape", "push_tape"), _private("eager.tape", "pop_tape")
            inner = getattr(tape, "_tape", None)
            if inner and push and pop:
                push(inner)
                stack.callback(pop, inner)
        yield


def flat_call(concrete: Any) -> Any:
    """Calls a traced function with a list of arguments and one for the tensors it closes over."""
    return getattr(concrete, "_call_flat", None)


def resource_variable() -> Any:
    """The class itself. ``tf.function`` refuses a ``tf.Variable`` in any trace but its first."""
    return _private("ops.resource_variable_ops", "ResourceVariable")


def is_under_xla() -> bool:
    ask = _private("ops.control_flow_util", "GraphOrParentsInXlaContext")
    return bool(ask and ask(sys.modules["tensorflow"].compat.v1.get_default_graph()))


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

    Otherwise it reads them through the buffer protocol, where no Python code sees it, and
    the derivative of ``x * float(np.asarray(x))`` is wrong in silence. Every version needs this.
    NumPy asks for the buffer before all of its hooks, and Python 3.9 to 3.11 have no supported
    way to intercept that.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._slot = _buffer_slot(tensor_class("EagerTensor")) or ctypes.c_void_p()
        self._function = self._slot.value

    def _count(self, change: int) -> None:
        with self._lock:
            self._users += change
            self._slot.value = None if self._users else self._function

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *error: object) -> None:
        self._count(-1)
