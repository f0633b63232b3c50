"""Attaches a derivative rule to a function on TensorFlow, in eager mode and in graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Rule, Tensor


def _is_smooth(x: Tensor) -> bool:
    return bool(x.dtype.is_floating or x.dtype.is_complex)


def _attached(rule: Rule, xs: Sequence[Tensor], values: Sequence[Tensor]) -> Sequence[Tensor]:
    """The values, as functions of ``xs``."""

    def gradients(*cotangents: Any) -> list[Tensor | None]:
        given = [
            tf.convert_to_tensor(g) if g is not None and _is_smooth(y) else None
            for g, y in zip(cotangents, values)
        ]
        return list(rule.pull(xs, _attached(rule, xs, values), given, list(map(_is_smooth, xs))))

    ys: Sequence[Tensor] = tf.custom_gradient(lambda *_: (list(values), gradients))(*xs)
    for position, y in enumerate(ys):
        y._sciconfig_ruled = rule, xs, position  # So that a recorder sees one op.
    return ys


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    xs = [tf.convert_to_tensor(x) for x in xs]
    values = rule.function(*map(tf.stop_gradient, xs))
    return _attached(rule, xs, [tf.stop_gradient(y) for y in values])
