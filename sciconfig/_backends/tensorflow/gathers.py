"""Gathers on TensorFlow, and the sums that are their gradients.

With deterministic ops on, TensorFlow sets ``xla_gpu_deterministic_ops``, and XLA then runs a
scatter of floats as a loop over its updates on a GPU. There the sum is a sort and a scan instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.tensorflow import _compat, ordering, rules


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def _would_loop(x: Tensor, indices: Tensor) -> bool:
    if tf.executing_eagerly() or not (x.dtype.is_floating or x.dtype.is_complex):
        return False
    has_entries = x.shape.num_elements() and indices.shape.num_elements()
    return bool(
        has_entries and _compat.is_deterministic() and _compat.is_under_xla() and _has_gpu()
    )


def _sorted_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    def by_row(flags: Tensor) -> Tensor:
        return tf.reshape(flags, [-1, *[1] * (len(x.shape) - 1)])

    order, span, zero = ordering.argsort(ids), 1, tf.zeros((), x.dtype)
    ids, sums = tf.gather(tf.cast(ids, tf.int64), order), tf.gather(x, order)
    while span < ids.shape[0]:
        is_same = by_row(tf.equal(ids[span:], ids[:-span]))
        # With slices joined by concat, XLA's time to compile grows faster than the length.
        widths = [[span, 0], *[[0, 0]] * (len(x.shape) - 1)]
        sums, span = sums + tf.pad(tf.where(is_same, sums[:-span], zero), widths), span * 2
    wanted = tf.range(count, dtype=tf.int64)
    last = tf.maximum(ordering.bisect(ids, wanted, "right") - 1, 0)
    is_met = by_row(tf.equal(tf.gather(ids, last), wanted))
    return tf.where(is_met, tf.gather(sums, last), zero)


def _ruled(
    name: str, function: Callable[..., Tensor], adjoint: Callable[..., Tensor], *xs: Tensor
) -> Tensor:
    """Of data and indices. The indices are an operand, so that a loop's gradient finds them."""

    def vjp(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> list[Tensor | None]:
        return [None if cotangents[0] is None else adjoint(cotangents[0], xs[1]), None]

    return rules.under_rule(Rule(name, "bilinear", lambda *xs: [function(*xs)], vjp), xs)[0]


def _parallel_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    return _ruled(
        "segment_sum",
        lambda x, ids: _sorted_sum(x, ids, count),
        lambda g, ids: _parallel_take(g, ids, 0),
        x,
        ids,
    )


def _parallel_take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    n, swap = int(x.shape[axis]), list(range(len(x.shape)))
    swap[0], swap[axis] = swap[axis], swap[0]

    def adjoint(g: Tensor, indices: Tensor) -> Tensor:
        return tf.transpose(_parallel_sum(tf.transpose(g, swap), indices, n), swap)

    return _ruled("take", lambda x, indices: tf.gather(x, indices, axis=axis), adjoint, x, indices)


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    if _would_loop(x, indices):
        return _parallel_take(x, indices, axis)
    return tf.gather(x, indices, axis=axis)


def take_in_rows(x: Tensor, indices: Tensor) -> Tensor:
    last = len(x.shape) - 1

    def gather(x: Tensor, indices: Tensor) -> Tensor:
        return tf.gather(x, indices, axis=last, batch_dims=last)

    if not _would_loop(x, indices):
        return gather(x, indices)
    *rows, n = x.shape.as_list()

    def adjoint(g: Tensor, indices: Tensor) -> Tensor:
        starts = tf.reshape(tf.range(math.prod(rows), dtype=tf.int64) * n, [*rows, 1])
        places = tf.reshape(starts + tf.cast(indices, tf.int64), [-1])
        total = _parallel_sum(tf.reshape(g, [-1]), places, math.prod(rows) * n)
        return tf.reshape(total, [*rows, n])

    return _ruled("take_in_rows", gather, adjoint, x, indices)


def segment_sum(x: Tensor, ids: Tensor, count: Any) -> Tensor:
    if type(count) is int and count and _would_loop(x, ids):
        return _parallel_sum(x, ids, count)
    return tf.math.unsorted_segment_sum(x, ids, count)
