"""The session that sciconfig owns: one for each graph, opened when a value is first needed."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from typing import Any

import tensorflow.compat.v1 as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.read_guard import report_read
from sciconfig._backends.tensorflow import rules, tapes
from sciconfig._backends.tf1 import rewritten_ops
from sciconfig.errors import InvalidValueError

_lock = threading.RLock()
_INVOLUTIONS = ("Neg", "Conj", "Invert", "LogicalNot", "Reciprocal")


class _Owned:
    def __init__(self) -> None:
        self.session: Any = None
        #: How many of the graph's variables have been initialised.
        self.ready = 0
        #: The graph's version, and its number of ops, when the session was last asked for.
        self.version = self.ops = 0
        #: The placeholders that each op needs.
        self.needs: dict[Any, Any] = {}
        #: The compiled functions, which must not outlive the graph.
        self.functions: Any = weakref.WeakKeyDictionary()


def owned(graph: Any) -> _Owned:
    """Our state for a graph. It is kept on the graph, so that the two are freed together."""
    if not hasattr(graph, "_sciconfig"):
        with _lock:
            graph._sciconfig = getattr(graph, "_sciconfig", None) or _Owned()
    state: _Owned = graph._sciconfig
    return state


def session(graph: Any) -> Any:
    """The graph's session, with every variable initialised once."""
    if rules.thread.graphs:  # tf.gradients locks the graph, so a run would wait for ever.
        raise InvalidValueError(
            "TensorFlow 1 cannot compute a value while it builds a derivative. In a backward "
            "function, keep to ops on tensors, or use callback."
        )
    state, variables = owned(graph), graph.get_collection_ref(tf.GraphKeys.GLOBAL_VARIABLES)
    if state.version != graph.version:
        with _lock:
            state.version, new = graph.version, graph.get_operations()[state.ops :]
            state.ops += len(new)
            for op in new:
                rewritten_ops.protect(op)
    if state.session is None or state.ready < len(variables):
        with _lock:
            # An explicit ConfigProto would replace the tf.config settings.
            state.session = state.session or tf.Session(graph=graph)
            while state.ready < len(variables):
                state.session.run(variables[state.ready].initializer)
                state.ready += 1
    return state.session


def fetch(x: Tensor) -> Tensor:
    """What to ask a session for, to get the value of ``x``."""
    # In 2.22, Grappler cancels the pair in -reshape(-x) even if the outer op is fetched, and so
    # stays. The result has the wrong sign.
    if isinstance(x, tf.Tensor) and x.op.type in _INVOLUTIONS:
        if not hasattr(x, "_sciconfig_fetch"):
            with x.graph.as_default():
                x._sciconfig_fetch = tf.identity(x)
        return x._sciconfig_fetch
    return x


def placeholders(tensors: Iterable[Tensor]) -> frozenset[Any]:
    """The placeholder ops that must be fed to compute these tensors."""
    found: frozenset[Any] = frozenset()
    for tensor in tensors:
        needs = owned(tensor.graph).needs
        pending = [tensor.op]
        while pending:
            op = pending[-1]
            if op in needs:
                pending.pop()
                continue
            # The back edge of a loop would lead round for ever.
            parents = [x.op for x in op.inputs if x.op.type != "NextIteration"]
            unknown = [parent for parent in parents if parent not in needs]
            if unknown:
                pending += unknown
            elif op.type == "Placeholder":
                needs[op] = frozenset([op])
            else:
                sets = {needs[parent] for parent in parents}
                needs[op] = sets.pop() if len(sets) == 1 else frozenset().union(*sets)
        found |= needs[tensor.op]
    return found


def is_traced(x: Any) -> bool:
    """Whether ``x`` is a tensor that the session cannot compute by itself."""
    if not isinstance(x, tf.Tensor):
        return False
    return bool(x.graph.building_function or rules.thread.graphs or placeholders([x]))


def printed(x: Tensor) -> Any:
    """The values for a format such as ``.3f``, or None if they are not known yet."""
    return None if is_traced(x) else session(x.graph).run(fetch(x))


def value(x: Tensor) -> Any:
    """What the session computes for a tensor."""
    if tapes.is_differentiated([x]):
        report_read("to_numpy")
    if is_traced(x):
        raise InvalidValueError(
            f"{x.name} has no value: it depends on a placeholder, or on an argument of jit or of "
            "a backward function. "
            "Return it from the jit function, or feed it in a session of your own."
        )
    return session(x.graph).run(fetch(x))
