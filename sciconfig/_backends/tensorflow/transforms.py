"""TensorFlow's derivatives and compiler.

There is no ``jvp`` here: nested ``ForwardAccumulator``s give wrong weight gradients in a graph.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import (
    Differentiable,
    JitOptions,
    Pullback,
    Tensors,
    Traceable,
)
from sciconfig._backends.shared.patching import Patches
from sciconfig._backends.tensorflow import _compat, patches, tapes, xla
from sciconfig._util.messages import warn
from sciconfig.errors import UnsupportedError

machinery = _compat.MACHINERY


def vjp(
    f: Differentiable, xs: Tensors, graph_reads: Patches | None = None
) -> tuple[Tensors, Tensors, Pullback]:
    if tf.executing_eagerly():
        results: Tensors = []
        with tapes.within_thread(results):
            inputs = [tf.identity(x) for x in xs]
            with tapes.recording(inputs) as tape:
                ys, aux = f(inputs)
                ys = [tf.convert_to_tensor(y) for y in ys]
            results += filter(tf.is_tensor, [*ys, *aux])
        gradients = tape.gradient
    else:
        inputs = [tf.identity(x) for x in xs]
        with tapes.differentiating(inputs, graph_reads):
            ys, aux = f(inputs)
        gradients = _in_graph

    def pullback(cotangents: Sequence[Any]) -> list[Tensor | None]:
        used = [i for i, g in enumerate(cotangents) if g is not None]
        if not used or not inputs:
            return [None] * len(inputs)
        with patches.derivatives:
            grads = gradients([ys[i] for i in used], inputs, [cotangents[i] for i in used])
        return [None if g is None else _dense(g, x) for g, x in zip(grads, inputs)]

    return ys, aux, pullback


def _in_graph(ys: Tensors, xs: Tensors, cotangents: Tensors) -> Any:
    with tapes.in_backward_pass():
        return tf.gradients(ys, xs, cotangents)


def _dense(g: Any, x: Tensor) -> Tensor:
    g = tf.convert_to_tensor(g)
    if not tf.executing_eagerly():
        g.set_shape(x.shape)  # Some rules lose the static shape.
    return g


def by_signature(
    signature: Callable[[Tensors], Any], build: Callable[[Tensors], Traceable]
) -> Traceable:
    """Calls what ``build`` made of the first arguments that had the same signature."""
    built: dict[Any, Traceable] = {}
    lock = threading.RLock()

    def call(xs: Tensors) -> tuple[Tensors, Any]:
        key = signature(xs)
        if key not in built:
            with lock:
                if key not in built:
                    built[key] = build(xs)
        return built[key](xs)

    return call


def compile(f: Traceable, options: JitOptions) -> Traceable:
    def build(examples: Tensors) -> Traceable:
        statics = []

        def traced(*xs: Tensor) -> Tensors:
            with patches.derivatives:  # The trace may be differentiated later.
                ys, static = f(list(xs))
            statics.append(static)
            return [tf.convert_to_tensor(y) for y in ys]

        traced.__name__ = f.__name__

        def trace(is_for_xla: bool | None) -> tuple[Any, Any]:
            function = tf.function(traced, autograph=False, jit_compile=is_for_xla)
            specs = [tf.TensorSpec(x.shape, x.dtype) for x in examples]
            with xla.tracing(bool(is_for_xla)):
                return function, function.get_concrete_function(*specs)

        try:
            function, concrete = trace(options.xla)
        except xla.Unfit as op:
            warn(
                f"{f.__name__} runs as a plain graph, since XLA cannot be relied on for {op}. "
                "Move that out of the function to compile the rest."
            )
            function, concrete = trace(False)
        # The public call checks the signature again, which takes longer than a small graph runs.
        flat = _compat.flat_call(concrete)

        @functools.cache
        def differentiable() -> Any:
            """What a loop or a branch keeps for its gradient cannot leave a function of XLA's."""
            return trace(False)[0] if xla.has_control_flow(concrete.graph) else None

        def run(xs: Tensors) -> tuple[Tensors, Any]:
            xs = [x if isinstance(x, tf.Tensor) else tf.convert_to_tensor(x) for x in xs]
            if options.xla and (tapes.inputs or _compat.has_tape()) and differentiable():
                return differentiable()(*xs), statics[-1]
            return (flat(xs, concrete.captured_inputs) if flat else function(*xs)), statics[-1]

        def guarded(xs: Tensors) -> tuple[Tensors, Any]:
            results: Tensors = []
            with tapes.within_thread(results):
                try:
                    ys, static = run(xs)
                except UnsupportedError:
                    if not tf.executing_eagerly():
                        raise
                    # A tape makes a graph's gradient by all its operands, where a rule may refuse
                    # one that is not watched. Run op by op, only the watched ones are asked for.
                    ys, static = f([tf.convert_to_tensor(x) for x in xs])
                results += ys or ()
            return ys, static

        return lambda xs: guarded(xs) if tapes.tapes else run(xs)

    return by_signature(lambda xs: tuple([(tuple(x.shape), x.dtype) for x in xs]), build)


def has_compiler(options: JitOptions) -> bool:
    return True


def is_traced(x: Any) -> bool:
    return bool(tf.is_symbolic_tensor(x))


def version(x: Tensor) -> int | None:
    is_variable = tf.executing_eagerly() and hasattr(x, "assign")
    return hash(tf.stop_gradient(x).numpy().tobytes()) if is_variable else None


def overwrite(x: Tensor, values: Tensor) -> None:
    x.assign(values)
