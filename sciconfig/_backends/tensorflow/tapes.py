"""What keeps TensorFlow's derivatives right while a user's function runs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.shared.patching import Patches
from sciconfig._backends.tensorflow import _compat, patches
from sciconfig.errors import UnsupportedError

_SOURCES = ("Placeholder", "VarHandleOp", "VariableV2")
_NO_DERIVATIVE = ("StopGradient", "ZerosLike", "OnesLike")


#: The eager tapes whose function is running, by thread.
tapes: dict[int, tuple[Any, ...]] = {}
#: The inputs of the functions that are being differentiated in a graph, by thread.
inputs: dict[int, tuple[Tensor, ...]] = {}
_pullbacks: dict[int, tuple[Any, ...]] = {}
#: By thread, lists that collect the tensors which ``is_needed`` is given.
_collecting: dict[int, tuple[Tensors, ...]] = {}


@contextmanager
def _listed(table: dict[int, tuple[Any, ...]], items: Sequence[Any]) -> Iterator[None]:
    thread = threading.get_ident()
    outer = table.get(thread)
    table[thread] = (*(outer or ()), *items)
    try:
        yield
    finally:
        if outer is None:
            del table[thread]
        else:
            table[thread] = outer


def _other_threads_tapes() -> list[Any]:
    is_inside = threading.get_ident() in tapes
    return [] if is_inside else [tape for each in list(tapes.values()) for tape in each]


def _is_taped(x: Tensor) -> bool:
    with _compat.borrowed(_other_threads_tapes()):
        return _compat.is_recorded([x])


_reads = patches.eager_read_guard(_is_taped)


@contextmanager
def within_thread(results: Tensors) -> Iterator[None]:
    """Refuse if what the caller adds to ``results`` belongs on another thread's tape."""
    others = _other_threads_tapes()
    with _compat.borrowed(others):
        yield
        is_recorded = bool(others) and _compat.is_recorded(results)
    if is_recorded and not _compat.is_recorded(results):
        raise UnsupportedError(
            "This call uses a tensor that another thread is differentiating by. TensorFlow "
            "records in that thread alone, so the work done here would count as a constant. Do it "
            "in that thread, or hand over the whole derivative."
        )


@contextmanager
def recording(xs: Tensors) -> Iterator[Any]:
    """An eager tape that watches ``xs``."""
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(xs)
        with _listed(tapes, [tape]), patches.derivatives, _reads, patches.without_buffer:
            yield tape


def graph_reads(values: Callable[[Tensor], Any]) -> Patches:
    """The guard for a graph's tensors. ``values`` computes one for printing, or gives None."""
    return patches.graph_read_guard(lambda x: is_differentiated([x]), values)


_traced_reads = graph_reads(lambda x: None)


@contextmanager
def differentiating(xs: Tensors, reads: Patches | None = None) -> Iterator[None]:
    """Around a function that adds ops to a graph, to be differentiated by ``xs``."""
    with _listed(inputs, xs), patches.derivatives, reads or _traced_reads:
        yield


def in_backward_pass() -> AbstractContextManager[None]:
    """Around a gradient that is ours, and so by the ``inputs`` that were open."""
    return _listed(_pullbacks, ())


def carried(carry: Tensors, first: Tensors, after: Tensors) -> None:
    """Note where the placeholders of a loop's body get their values."""
    for x, *sources in zip(carry, first, after):
        x._sciconfig_sources = sources


def _upstream(ys: Sequence[Any]) -> Iterator[Any]:
    """The ops through which a derivative of ``ys`` can pass. None stands for an eager tensor."""
    pending, seen = [y for y in ys if isinstance(y, tf.Tensor)], set()
    while pending:
        y = pending.pop()
        if y.dtype.is_integer or y.dtype.is_bool or id(y) in seen:
            continue
        seen.add(id(y))
        if not tf.is_symbolic_tensor(y):
            yield None
            continue
        captures = getattr(y.graph, "captures", ()) if not y.op.inputs else ()
        outside = [outer for outer, inner in captures if inner is y]
        outside += getattr(y, "_sciconfig_sources", ())
        if not outside and y.op.type not in _NO_DERIVATIVE:
            yield y.op
        pending += outside or (y.op.inputs if y.op.type not in _NO_DERIVATIVE else ())


def is_differentiated(ys: Sequence[Any]) -> bool:
    """Whether a derivative that is being taken in a graph passes through any of ``ys``."""
    wanted = {x.op for each in list(inputs.values()) for x in each}
    return bool(wanted) and not wanted.isdisjoint(_upstream(ys))


def _and_outer(graph: Any) -> set[Any]:
    found = set()
    while graph is not None and graph not in found:
        found.add(graph)
        graph = getattr(graph, "outer_graph", None)
    return found


def is_needed(ys: Tensors) -> Callable[[], bool]:
    """``tf.gradients`` asks the rule of every op on its way, also behind ``stop_gradient``.

    In a loop it asks for each carry, whether or not that depends on what is differentiated.
    """
    if tf.executing_eagerly():
        return lambda: True
    xs, is_taped = inputs.get(threading.get_ident(), ()), bool(tapes)
    for guarded in _collecting.get(threading.get_ident(), ()):
        guarded += ys

    def ask() -> bool:
        # The user's own gradient may be by anything, as may that of a function traced earlier.
        is_ours = bool(xs) and threading.get_ident() in _pullbacks
        wanted, around = {x.op for x in xs}, _and_outer(xs[0].graph if is_ours else None)
        return any(
            op is None or op in wanted or (op.type in _SOURCES and op.graph not in around)
            for op in _upstream(ys)
            if op is not None or is_taped or not is_ours
        )

    return ask


def with_refusals(f: Callable[[], Tensors]) -> tuple[Tensors, bool]:
    """What ``f`` traces, and whether a gradient by all its operands could meet a refusal."""
    guarded: Tensors = []
    with _listed(_collecting, [guarded]):
        ys = f()
    graph, reached = tf.compat.v1.get_default_graph(), set(_upstream(ys) if guarded else ())
    met = [y for y in guarded if getattr(y, "graph", None) is not graph or y.op in reached]
    around = _and_outer(graph)  # The carry of an inner while_loop is behind that loop's refusal.
    return ys, any(
        op is None or (op.type in _SOURCES and op.graph in around) for op in _upstream(met)
    )
