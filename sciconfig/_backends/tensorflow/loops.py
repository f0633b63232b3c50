"""TensorFlow's loops and batching. In eager mode, loops and branches are Python's."""

from __future__ import annotations

import functools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.loops import Declined, Function, Like, Step
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.tensorflow import _compat, patches, rules, tapes, transforms, xla
from sciconfig._util.messages import warn
from sciconfig._util.tracing import SideEffect
from sciconfig.errors import ConfigError, UnsupportedError

is_needed = tapes.is_needed
_RANDOM = ("Random", "TruncatedNormal", "Multinomial", "ParameterizedTruncatedNormal")
#: Batching loses a gradient that was given by hand, and these may hide one.
_NOT_BATCHED = frozenset("If StatelessIf While StatelessWhile PyFunc PyFuncStateless".split())


#: Inside ``partials`` and its relatives, a scan of up to this many steps is written out.
_MOST_UNROLLED = 16


class _Thread(threading.local):
    most_unrolled = 1
    #: How many loops and branches it has built. Under a tape, they hide in calls of functions.
    built = 0


_thread = _Thread()


@contextmanager
def unrolling() -> Iterator[None]:
    """Each order of derivative of a loop takes several times as long to trace as the last."""
    before, _thread.most_unrolled = _thread.most_unrolled, _MOST_UNROLLED
    try:
        yield
    finally:
        _thread.most_unrolled = before


@contextmanager
def _in_graph() -> Iterator[None]:
    """With the newer control flow: that of TensorFlow 1 has no second derivative."""
    if tf.executing_eagerly():
        raise Declined
    was_on = tf.compat.v1.control_flow_v2_enabled()
    if not was_on:
        tf.compat.v1.enable_control_flow_v2()
    try:
        yield
        _thread.built += 1
    finally:
        if not was_on:
            tf.compat.v1.disable_control_flow_v2()


def _traced(f: Callable[..., Any], *specs: Any) -> Any:
    return tf.function(f, autograph=False).get_concrete_function(*specs)


def _shaped(ys: Sequence[Tensor], likes: Tensors) -> Tensors:
    """The next carry, as new tensors with the static shapes that some ops lose.

    TensorFlow 1's gradient takes a carry for a constant if the body returns it, in any place.
    """
    ys = [tf.identity(y) for y in ys]
    for y, like in zip(ys, likes):
        y.set_shape(like.shape)
    return ys


class _Stack(NamedTuple):
    """Makes and uses lists of rows. The gradient of a push or a pop takes constant time.

    That of a ``TensorArray``'s read or write goes through the whole list.
    """

    shape: Any
    dtype: Any

    def _row(self) -> dict[str, Any]:
        lengths = [-1 if n is None else n for n in self.shape]
        return {"element_shape": tf.constant(lengths, tf.int32), "element_dtype": self.dtype}

    def empty(self, count: Any) -> Tensor:
        return tf.raw_ops.EmptyTensorList(max_num_elements=count, **self._row())

    def of(self, x: Tensor) -> Tensor:
        return tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=self._row()["element_shape"])

    def pop(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        rows, row = tf.raw_ops.TensorListPopBack(input_handle=rows, **self._row())
        row.set_shape(self.shape)
        return rows, row

    def stacked(self, rows: Tensor, length: int | None) -> Tensor:
        y = tf.raw_ops.TensorListStack(input_handle=rows, num_elements=length or -1, **self._row())
        y.set_shape([length, *self.shape])
        return y


def _push(rows: Tensor, row: Tensor) -> Tensor:
    return tf.raw_ops.TensorListPushBack(input_handle=rows, tensor=tf.identity(row))


def scan(step: Step, carry: Tensors, xs: Tensors, length: int | None, reverse: bool) -> Any:
    with _in_graph():
        if length is not None and length <= _thread.most_unrolled:
            raise Declined
        count = tf.shape(xs[0])[0] if length is None else length
        inputs = [_Stack(x.shape[1:], x.dtype) for x in xs]

        def advance(carry: Tensors, rows: Tensors) -> tuple[Tensors, Tensors, Tensors]:
            popped = list(map(_Stack.pop, inputs, rows))
            after, ys = step(list(carry), [x for _, x in popped])
            return after, [rest for rest, _ in popped], ys

        def body(i: Tensor, carry: Tensors, rows: Tensors, columns: Tensors) -> Any:
            after, rest, ys = advance(carry, rows)
            tapes.carried(carry, start[1], after)
            tapes.carried(rows, start[2], rest)
            return i + 1, _shaped(after, carry), rest, list(map(_push, columns, ys))

        # The first step stands before the loop, which must know the outputs' types.
        rows = [each.of(x if reverse else tf.reverse(x, [0])) for each, x in zip(inputs, xs)]
        after, rows, ys = advance(carry, rows)
        outputs = [_Stack(y.shape, y.dtype) for y in ys]
        columns = [_push(each.empty(count), y) for each, y in zip(outputs, ys)]
        start = tf.constant(1), _shaped(after, carry), rows, columns
        _, last, _, columns = tf.while_loop(
            lambda i, *_: i < count, body, start, maximum_iterations=count - 1
        )
        stacked = [each.stacked(rows, length) for each, rows in zip(outputs, columns)]
    return list(last), [tf.reverse(y, [0]) if reverse else y for y in stacked]


def _has_state(concrete: Any) -> bool:
    """Whether a traced function uses variables, draws random numbers or calls Python."""
    if any(x.dtype.name == "resource" for x in concrete.captured_inputs):
        return True
    return any(op == "PyFunc" or op.startswith(_RANDOM) for op in xla.op_types(concrete.graph))


def _recomputing(step: Step, carry: Tensors, x: Tensors) -> Step:
    count, may_refuse = len(carry), False

    def joined(args: Tensors) -> Tensors:
        after, ys = step(args[:count], args[count:])
        return [*after, *ys]

    def flat(*args: Tensor) -> Tensors:
        nonlocal may_refuse
        # A traced function has one gradient, by all its operands, whichever of them are wanted.
        with patches.derivatives:
            ys, may_refuse = tapes.with_refusals(lambda: joined(list(args)))
        return ys

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in (*carry, *x)]
    traced = _traced(flat, *specs)
    call, closed_over = _compat.flat_call(traced), traced.captured_inputs
    if call is None or may_refuse or _has_state(traced):
        warn(
            "scan ignores checkpoint = True and keeps all its work: on TensorFlow, a step that "
            "uses variables, random ops, callbacks, a while_loop or a custom_vjp that closes over "
            "a tensor cannot run again. Use plain tensors, and pass them to a rule as arguments."
        )
        return step

    def function(*args: Tensor) -> Tensors:
        ys = call(list(args[: len(specs)]), list(args[len(specs) :]))
        return list(ys or ())

    def vjp_fn(args: Any, _: Any, cotangents: Any, wanted: Sequence[bool]) -> Any:
        def again(smooth: Tensors) -> tuple[Tensors, Tensors]:
            supply = iter(smooth)
            return function(*[next(supply) if on else x for x, on in zip(args, wanted)]), []

        pullback = transforms.vjp(again, [x for x, on in zip(args, wanted) if on])[2]
        found = iter(pullback(cotangents))
        return [next(found) if on else None for on in wanted]

    def recomputing(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        ys = rules.under_rule(Rule("scan", "other", function, vjp_fn), [*carry, *x, *closed_over])
        return list(ys[:count]), list(ys[count:])

    return recomputing


def checkpointed(step: Step) -> Step:
    made: list[Step] = []

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        if not made:
            made.append(_recomputing(step, carry, x))
        return made[0](carry, x)

    return call


def cond(predicate: Tensor, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]) -> Any:
    with _in_graph():
        # With fewer than two results, it would not give a list.
        both = [
            lambda f=f: [predicate, predicate, *map(tf.identity, f())] for f in (if_true, if_false)
        ]
        return tf.cond(predicate, *both)[2:]


def while_loop(keep_going: Callable[[Tensors], Tensor], body: Function, carry: Tensors) -> Any:
    with _in_graph():
        return tf.while_loop(
            lambda *xs: keep_going(list(xs)), lambda *xs: _shaped(body(list(xs)), carry), carry
        )


def _is_news(record: logging.LogRecord) -> bool:
    """TensorFlow logs pages of errors for an op that it cannot batch, though a loop takes over."""
    return "parallel_for" not in record.pathname


def vmap(f: Function, xs: Tensors) -> Any:
    def batched(row: Tensors) -> Tensors:
        graph = tf.compat.v1.get_default_graph()
        before, built = len(graph.get_operations()), _thread.built
        ys = f(list(row))
        for op in graph.get_operations()[before:]:
            if _thread.built > built or op.type in _NOT_BATCHED or _compat.has_custom_gradient(op):
                raise Declined("it holds a loop, a branch, a callback or a custom rule")
        return [tf.identity(y) for y in ys]  # XLA fails on a result that the body only closes over.

    def run() -> Any:
        own_filter = functools.partial(_is_news)  # Calls may nest, and each removes its own.
        tf.get_logger().addFilter(own_filter)
        try:
            with patches.derivatives:
                return tf.vectorized_map(batched, xs, fallback_to_while_loop=False)
        finally:
            tf.get_logger().removeFilter(own_filter)

    try:
        return _traced(run)() if tf.executing_eagerly() else run()
    except (ConfigError, Declined, SideEffect):
        raise
    except Exception as error:  # If the fault is the function's own, the loop raises it again.
        raise Declined(f"TensorFlow could not batch it: {error}") from None


def is_transient(x: Tensor) -> bool:
    if not tf.is_symbolic_tensor(x) or not x.graph.building_function:
        return False
    graph = tf.compat.v1.get_default_graph()
    while graph is not None and graph is not x.graph:
        graph = getattr(graph, "outer_graph", None)
    return graph is not None or x.graph in rules.thread.graphs


def callback(function: Callable[[list[Any]], list[Any]], likes: Sequence[Like], xs: Tensors) -> Any:
    with _in_graph():
        xla.leave("callback")
        if _compat.is_under_xla():
            raise UnsupportedError(
                "callback is not supported in a tf.function with jit_compile, since XLA cannot "
                "call Python. Use sciconfig.jit, or turn jit_compile off."
            )
        types = [tf.as_dtype(dtype) for _, dtype in likes]
        ys = tf.numpy_function(lambda *xs: function([np.array(x) for x in xs]), xs, types)
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    for y, (shape, _) in zip(ys, likes):
        y.set_shape(shape)
    return ys
