"""TensorFlow 1's derivatives, and a ``jit`` that feeds placeholders."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import (
    JitOptions,
    Tensors,
    Traceable,
)
from sciconfig._backends.tensorflow import patches, precision, rules, tapes
from sciconfig._backends.tensorflow import transforms as graphs
from sciconfig._backends.tf1 import _compat, session
from sciconfig._util.masked import refuse_masked
from sciconfig.errors import InvalidValueError

is_traced, has_compiler = session.is_traced, graphs.has_compiler
machinery = graphs.machinery
vjp = functools.partial(graphs.vjp, graph_reads=tapes.graph_reads(session.printed))


def check_condition(condition: bool) -> None:
    raise InvalidValueError(
        f"The condition is Python's {condition}. On TensorFlow 1, == and != give that for any "
        "tensor, since they compare identity. Use xp.equal or xp.not_equal. If a constant is "
        "meant, use Python's if, or pass xp.asarray(condition)."
    )


def argument(value: Any, as_tensor: Callable[[Any], Tensor]) -> Any:
    # Host data is fed. As a tensor it would add a constant to the graph at every call.
    if type(value) is float:
        return np.asarray(value, tf.as_dtype(precision.default_name()).as_numpy_dtype)
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufcV":
        refuse_masked(value, "jit")
        return np.asarray(value, value.dtype.newbyteorder("="))
    return as_tensor(value)


def compile(f: Traceable, options: JitOptions) -> Traceable:
    def traced(xs: Tensors) -> tuple[Tensors, Any]:
        with tf.xla.experimental.jit_scope() if options.xla else nullcontext(), patches.derivatives:
            return f([tf.convert_to_tensor(x) for x in xs])

    def build(examples: Tensors) -> Traceable:
        graph = tf.get_default_graph()
        inputs = [tf.placeholder(x.dtype, x.shape) for x in examples]
        ys, static = traced(inputs)
        ys = [tf.convert_to_tensor(y) for y in ys]
        if session.placeholders(ys) - {x.op for x in inputs}:
            return traced  # It closes over a placeholder that only the user can feed.
        run: Any = _compat.runner(session.session(graph), inputs, ys) if ys else lambda *_: []

        def call(xs: Tensors) -> tuple[Tensors, Any]:
            session.session(graph)
            # A result may share its memory with an argument, a constant or a variable.
            return [np.array(y) for y in run(*xs)], static

        return call

    def call(xs: Tensors) -> tuple[Tensors, Any]:
        graph = tf.get_default_graph()
        symbolic = {i: x for i, x in enumerate(xs) if type(x) is not np.ndarray}
        if threading.get_ident() in tapes.inputs or graph.building_function or rules.thread.graphs:
            return traced(xs)
        if any(map(is_traced, symbolic.values())):
            return traced(xs)
        if tapes.inputs:  # Another thread may have handed over part of its function.
            ys, static = traced(xs)
            if tapes.is_differentiated(ys):
                return ys, static
        if symbolic:
            values = session.session(graph).run({i: session.fetch(x) for i, x in symbolic.items()})
            xs = [np.asarray(values.get(i, x)) for i, x in enumerate(xs)]
        functions = session.owned(graph).functions
        if call not in functions:
            functions[call] = graphs.by_signature(_signature, build)
        result: tuple[Tensors, Any] = functions[call](xs)
        return result

    return call


def uncompiled(f: Traceable, options: JitOptions) -> Traceable:
    def call(xs: Tensors) -> tuple[Tensors, Any]:
        with patches.derivatives:
            ys, static = f(xs)
        if any(map(is_traced, ys)) or threading.get_ident() in tapes.inputs:
            return ys, static
        fetches = [session.fetch(tf.convert_to_tensor(y)) for y in ys]
        values = session.session(tf.get_default_graph()).run(fetches)
        return [np.array(y) for y in values], static

    return call


def _signature(xs: Tensors) -> Any:
    return tuple([(x.shape, x.dtype) for x in xs])
