"""Where TensorFlow's tensors are, the way out of a ``tf.function``, and how C is called on them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.numpy import kernels as on_arrays


def untraced() -> AbstractContextManager[Any]:
    # init_scope also pauses every tape, which in eager mode there is no need for.
    return nullcontext() if tf.executing_eagerly() else tf.init_scope()


@functools.cache
def _unless_default(name: str) -> str | None:
    spec = tf.DeviceSpec.from_string(name)
    default = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    return name if spec.device_index or spec.device_type not in (None, default) else None


def device(x: Tensor) -> str | None:
    return _unless_default(getattr(x, "device", ""))


@functools.cache
def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def can_call(xs: Sequence[Tensor]) -> bool:
    """In eager mode, and on integers alone: reading floats would cut a tape's derivative."""
    if not tf.executing_eagerly() or _has_gpu():
        return False
    return all(x.dtype is tf.int32 and not tf.is_symbolic_tensor(x) for x in xs)


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    arrays = on_arrays.call(function, [x.numpy() for x in xs], results, numbers)
    return list(map(tf.constant, arrays))
