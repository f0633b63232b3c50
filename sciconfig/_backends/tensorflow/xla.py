"""Keeps sciconfig's ops working under XLA, which lacks some kernels and approximates others."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.stand_ins import Entry, Function
from sciconfig._backends.tensorflow.internals import private
from sciconfig.errors import UnsupportedError


class Unfit(UnsupportedError):
    """Ends a trace for XLA, so that ``jit`` makes a plain graph. Its text names the op."""


class _Thread(threading.local):
    is_tracing = False


_thread = _Thread()


@contextmanager
def tracing(is_for_xla: bool) -> Iterator[None]:
    before, _thread.is_tracing = _thread.is_tracing, is_for_xla
    try:
        yield
    finally:
        _thread.is_tracing = before


def leave(what: str) -> None:
    if _thread.is_tracing and not tf.executing_eagerly():
        raise Unfit(what)


def unfit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a primitive.

    XLA has no ``eig`` and no complex ``svd`` or ``slogdet``. Its ``eigh`` and ``svd`` stop at seven
    digits, and its ``solve`` gives finite numbers for a singular matrix.
    """

    @functools.wraps(function)
    def primitive(*arguments: Any) -> Any:
        leave(function.__name__.removeprefix("try_"))
        return function(*arguments)

    return primitive


def _conjugated(slope: Callable[[Tensor], Tensor], kernel: Function) -> Function:
    def gradient(y: Tensor, dy: Tensor, name: Any = None) -> Tensor:
        return dy * tf.math.conj(slope(y)) if y.dtype.is_complex else kernel(y, dy, name)

    return gradient


#: XLA's kernels for these gradients forget to conjugate. The higher ones of ``log`` use them too.
COMPLEX_SLOPES: list[Entry] = [
    (
        private("tensorflow.python.ops.math_grad", "gen_math_ops"),
        name,
        functools.partial(_conjugated, slope),
    )
    for name, slope in (
        ("sqrt_grad", lambda y: 0.5 / y),
        ("rsqrt_grad", lambda y: -0.5 * y * y * y),
        ("reciprocal_grad", lambda y: -y * y),
    )
]


def _pull_update(op: Any, g: Tensor) -> list[Tensor | None]:
    _, update, start = op.inputs
    inside = tf.slice(g, start, tf.shape(update, start.dtype))
    replace = private("tensorflow.compiler.tf2xla.ops.gen_xla_ops", "xla_dynamic_update_slice")
    return [replace(g, tf.zeros_like(update), start), inside, None]


# Under XLA this op is the gradient of a slice, and so the second derivative of a concatenation.
with suppress(KeyError):  # It has one already.
    tf.RegisterGradient("XlaDynamicUpdateSlice")(_pull_update)
