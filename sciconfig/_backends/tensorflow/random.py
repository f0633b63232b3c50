"""Draws on TensorFlow, as functions that XLA compiles, also within a plain graph."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor


def counters(count: int, like: Tensor) -> Tensor:
    return tf.range(count, dtype=tf.int32)


@functools.cache
def _has_xla() -> bool:
    """A plug-in device, such as Apple's GPU, has none."""
    is_built_in = tf.test.is_built_with_cuda() or tf.test.is_built_with_rocm()
    has_plug_in = not is_built_in and tf.config.get_visible_devices("GPU")
    return bool(tf.test.is_built_with_xla() and not has_plug_in)


def fused(f: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return tf.function(f, autograph=False, jit_compile=_has_xla())  # type: ignore[no-any-return]


@functools.cache
def traced_once(cipher: Callable[..., Any]) -> Callable[..., Any]:
    traced = tf.function(cipher, [tf.TensorSpec([None], tf.int32)] * 4, autograph=False)

    def call(*rows: Tensor) -> Any:
        results = traced(*rows)
        for x in results:
            x.set_shape(rows[-1].shape)
        return results

    return call


@functools.cache
def _with_rows(base: type) -> type:
    members: dict[str, Any] = {
        "__iter__": lambda self: (self[i] for i in range(self.shape[0])),
        "__len__": lambda self: self.shape[0],
        "__module__": base.__module__,
        "__slots__": (),
    }
    return type(base.__name__, (base,), members)


def unpackable(keys: Tensor) -> Tensor:
    """A graph's tensors refuse iteration, so this one alone gets a class that allows it."""
    if tf.is_symbolic_tensor(keys):
        keys.__class__ = _with_rows(keys.__class__)
    return keys
