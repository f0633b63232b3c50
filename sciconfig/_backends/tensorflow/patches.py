"""All that sciconfig replaces in TensorFlow, in both of its modes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.patching import Function, Patch, Patches
from sciconfig._backends.shared.powers import is_low_whole, multiplied_out
from sciconfig._backends.shared.read_guard import ReadGuard
from sciconfig._backends.tensorflow import _compat


def _except_for_tanh(custom_gradient: Function) -> Function:
    """In float64, 2.22 builds the gradient of ``tanh`` from ``abs(x)``. 2.15 does not.

    The third derivative at zero is then 0, and not -2.
    """

    def decorate(f: Any = None) -> Any:
        if getattr(f, "__name__", None) == _compat.TANH_FLOAT64:
            return lambda x: f(x)[0]
        return custom_gradient(f)

    return decorate


def _with_conjugate(derivative: Callable[[Tensor], Tensor], kernel: Function) -> Function:
    def gradient(y: Tensor, dy: Tensor, name: Any = None) -> Tensor:
        return dy * tf.math.conj(derivative(y)) if y.dtype.is_complex else kernel(y, dy, name)

    return gradient


#: In 2.22, XLA's kernels for these forget to conjugate. Higher derivatives of ``log`` use them too.
_COMPLEX_GRADIENTS: list[Patch] = [
    (_compat.gradient_kernels(), name, functools.partial(_with_conjugate, derivative))
    for name, derivative in (
        ("sqrt_grad", lambda y: 0.5 / y),
        ("rsqrt_grad", lambda y: -0.5 * y * y * y),
        ("reciprocal_grad", lambda y: -y * y),
    )
]


def _exact_at_zero(power: Function) -> Function:
    def operator(x: Tensor, exponent: Any, *name: Any, **named: Any) -> Tensor:
        if is_low_whole(exponent) and (x.dtype.is_floating or x.dtype.is_complex):
            return multiplied_out(x, exponent, tf.ones_like)
        return power(x, exponent, *name, **named)

    return operator


def _summed_in_blocks(g: Tensor, shape: Tensor) -> Tensor:
    """For an operand of this shape, ``g`` with its very long sums done. The kernel's drift."""
    if not isinstance(g, tf.Tensor) or (g.shape.num_elements() or 0) <= sums.LONGEST_BROADCAST:
        return g
    lengths, known = g.shape.as_list(), tf.get_static_value(shape)
    if known is None:
        return g
    own = [1] * (len(lengths) - len(known)) + list(known)
    axes, count = sums.long_axes(lengths, [i for i, n in enumerate(own) if n != lengths[i]])
    if count <= sums.LONGEST_BROADCAST:
        return g
    return sums.sum_in_blocks(g, axes, True, tf.reduce_sum, tf.reshape)


def _without_drift(unbroadcast: Function) -> Function:
    return lambda g, plan: unbroadcast(_summed_in_blocks(g, plan[0]) if plan[2] else g, plan)


def _broadcast_gradient(own: Function, op: Any, g: Tensor) -> Any:
    return own(op, _summed_in_blocks(g, tf.shape(op.inputs[0])))


#: A context for all code that may be differentiated.
derivatives = Patches(
    [
        (_compat.custom_gradient_module(), "custom_gradient", _except_for_tanh),
        (_compat.math_gradients(), _compat.UNBROADCAST, _without_drift),
        *_COMPLEX_GRADIENTS,
        *((owner, "__pow__", _exact_at_zero) for owner in (tf.Tensor, tf.Variable)),
    ]
)
#: Makes NumPy's reads of an eager tensor pass through the guard.
without_buffer = _compat.WithoutBuffer()


def _also_for_scalars(to_array: Function) -> Function:
    """TensorFlow's ``__array__`` gives NumPy a scalar, which it refuses."""
    return lambda x, dtype=None, copy=None: np.asarray(to_array(x), dtype)


def eager_read_guard(is_differentiated: Callable[[Tensor], bool]) -> Patches:
    """In every version, a read of an eager tensor cuts its derivative in silence."""
    owner = _compat.tensor_class("EagerTensor")
    guard = ReadGuard(owner, "tensorflow", is_differentiated)
    return guard.patches([(owner, "__array__", _also_for_scalars)])


def graph_read_guard(
    is_differentiated: Callable[[Tensor], bool], values: Callable[[Tensor], Any]
) -> Patches:
    owner = _compat.tensor_class("SymbolicTensor") or tf.Tensor
    return ReadGuard(owner, "tensorflow", is_differentiated, values).patches()


def _update_slice_gradient(op: Any, g: Tensor) -> list[Tensor | None]:
    _, update, start = op.inputs
    inside = tf.slice(g, start, tf.shape(update, start.dtype))
    return [_compat.xla_update_slice(g, tf.zeros_like(update), start), inside, None]


def _divide_gradient(own: Function, of_add: Function, op: Any, g: Tensor) -> Any:
    """XLA would turn ``(-x / y) / y`` into a division by the square, which can overflow."""
    by_x, by_y = own(op, g)
    if by_y is None or tf.executing_eagerly():
        return by_x, by_y
    x, y = op.inputs
    # A negation between the divisions keeps them apart. The gradient of a sum unbroadcasts.
    return by_x, of_add(op, g * tf.math.conj(-(x / y) / y))[1]


def install() -> None:
    """Make the changes that stay for the rest of the process. 2.15 to 2.22 need them all."""
    _compat.wrap_gradient("RealDiv", _divide_gradient, "AddV2")
    _compat.wrap_gradient("BroadcastTo", _broadcast_gradient)
    # Under XLA this op is the gradient of a slice, and so the second derivative of a concatenation.
    with suppress(KeyError):  # It has one already.
        tf.RegisterGradient("XlaDynamicUpdateSlice")(_update_slice_gradient)
    # In a user's tf.function, AutoGraph would rewrite our source too, slowly and with warnings.
    config = _compat.autograph_config()
    if hasattr(config, "CONVERSION_RULES"):
        config.CONVERSION_RULES = (config.DoNotConvert("sciconfig"), *config.CONVERSION_RULES)
