"""Attaches a derivative rule to a function on TensorFlow, in eager mode and in graphs."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Rule, Tensor

_numbers = itertools.count()


class _Thread(threading.local):
    #: The graphs whose rules are being called. Their tensors are valid in the gradient's graph.
    graphs: tuple[Any, ...] = ()


thread = _Thread()


def _is_smooth(x: Tensor) -> bool:
    return bool(x.dtype.is_floating or x.dtype.is_complex)


def _gradients(
    rule: Rule, xs: Sequence[Tensor], ys: Sequence[Tensor], cotangents: Any
) -> list[Any]:
    given = [
        tf.convert_to_tensor(g) if g is not None and _is_smooth(y) else None
        for g, y in zip(cotangents, ys)
    ]
    return list(rule.vjp(xs, ys, given, list(map(_is_smooth, xs))))


def _in_graph(rule: Rule, xs: Sequence[Tensor], values: Sequence[Tensor]) -> Sequence[Tensor]:
    """A rule that takes its tensors from its op, and not from a closure as a tape's must.

    The gradient of a loop or a branch works on a copy of the body, where a closure's are foreign.
    """
    name, count = f"sciconfig_{next(_numbers)}", len(values)

    def gradients(op: Any, *cotangents: Any) -> list[Tensor | None]:
        outer, thread.graphs = thread.graphs, (*thread.graphs, op.graph)
        try:
            found = _gradients(rule, op.inputs[count:], op.outputs[:count], cotangents)
        finally:
            thread.graphs = outer
        return [None] * count + found

    tf.RegisterGradient(name)(gradients)
    with tf.compat.v1.get_default_graph().gradient_override_map({"IdentityN": name}):
        return list(tf.identity_n([*values, *xs])[:count])


def _attach(rule: Rule, xs: Sequence[Tensor], values: Sequence[Tensor]) -> Sequence[Tensor]:
    """The values, as functions of ``xs``."""

    def gradients(*cotangents: Any) -> list[Tensor | None]:
        return _gradients(rule, xs, _attach(rule, xs, values), cotangents)

    ys: Sequence[Tensor] = tf.custom_gradient(lambda *_: (list(values), gradients))(*xs)
    if not tf.executing_eagerly():
        ys = _in_graph(rule, xs, ys)
    for position, y in enumerate(ys):
        y._sciconfig_ruled = rule, xs, position  # So that a recorder sees one op.
    return ys


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    xs = [tf.convert_to_tensor(x) for x in xs]
    values = rule.function(*map(tf.stop_gradient, xs))
    return _attach(rule, xs, [tf.stop_gradient(y) for y in values])
