"""The activations of neural networks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import SELU_ALPHA, SELU_SCALE, Tensor
from sciconfig._ops.dispatch import Elementwise
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import Operand, checked_operand
from sciconfig._ops.scaling import at_least_single, in_precision_of
from sciconfig._ops.shapes import Axes, normalize_axes
from sciconfig._util.imports import LateModule

_special = LateModule("scipy.special")
_ops = Elementwise(__name__, "xp.nn", takes="f", samples="matrix")


def _sigmoid_reference(x: Any) -> Any:
    return 1 / (1 + np.exp(-x)) if np.iscomplexobj(x) else _special.expit(x)


def _complex_sigmoid(z: Tensor) -> Tensor:
    is_left = native.real(native.stop_gradient(z)) < 0
    power = native.exp(native.where(is_left, z, native.negative(z)))  # It cannot overflow.
    return native.divide(select(is_left, power, 1), power + 1)


def _silu_derivative(x: Tensor, y: Tensor) -> Tensor:
    s = native.sigmoid(x)
    return s + y * (1 - s)


def _gelu_derivative(x: Tensor, y: Tensor) -> Tensor:
    below = native.erfc(x * -math.sqrt(0.5)) * 0.5  # 1 + erf would cancel in the left tail.
    return below + x * native.exp(native.square(x) * -0.5) * (1 / math.sqrt(2 * math.pi))


def _define_elu(name: str, doc: str, scale: float, alpha: float) -> None:
    def derivative(x: Tensor, y: Tensor) -> Tensor:
        """Every order takes the negative side at zero."""
        return select(x > 0, scale, native.exp(select(x > 0, 0, x)) * (scale * alpha))

    _ops.unary(
        name,
        doc,
        derivative,
        reference=lambda x: scale * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    )


_ops.unary(
    "relu",
    "``x`` where it is positive, else zero. The derivative at zero is zero.",
    lambda x, y: indicator(x > 0, x),
    reference=lambda x: np.maximum(x, 0),
    takes="biuf",
)
_define_elu("elu", "``x`` where it is positive, else ``exp(x) - 1``.", 1.0, 1.0)
_define_elu("selu", "The scaled exponential linear unit.", SELU_SCALE, SELU_ALPHA)
_ops.unary(
    "gelu",
    "``x`` times the normal distribution function: the exact form.",
    _gelu_derivative,
    reference=lambda x: x * _special.ndtr(x),
)
_ops.unary(
    "silu",
    "``x * sigmoid(x)``.",
    _silu_derivative,
    reference=lambda x: x * _sigmoid_reference(x),
    takes="fc",
    by_kind={"c": lambda z: native.multiply(z, _complex_sigmoid(z))},
    samples="matrix, complex",
)
_ops.unary(
    "sigmoid",
    "``1 / (1 + exp(-x))``.",
    lambda x, y: y * (1 - y),
    reference=_sigmoid_reference,
    takes="fc",
    by_kind={"c": _complex_sigmoid},
    samples="matrix, complex",
)
_ops.unary(
    "softplus",
    "``log(1 + exp(x))``, without overflow.",
    lambda x, y: native.sigmoid(x),
    reference=lambda x: np.logaddexp(x, 0),
)


def _softmax(x: Tensor, axis: Any) -> Tensor:
    # No shift changes the result, so the shift needs no derivative.
    powers = native.exp(x - native.max(native.stop_gradient(x), axis, True))
    return powers / native.sum(powers, axis, True)


@define(
    case("matrix", axis=-1),
    case("cube", axis=(0, 2)),
    namespace="xp.nn",
    reference="special.softmax",
    default=_softmax,
    returns="A tensor of the same shape.",
)
def softmax(x: Operand, /, axis: Axes | None = -1) -> Tensor:
    """``exp(x)`` over its sum along one axis, several, or all. It does not overflow."""
    x = checked_operand("softmax", x, "f")
    rank = len(x.shape)
    axes = normalize_axes(range(rank) if axis is None else axis, rank)
    if not axes or 0 in x.shape:
        return native.exp(x - x)
    wide = at_least_single(x)  # The sum of the powers may pass the largest float16.
    y = native.softmax(wide, axes[0]) if len(axes) == 1 else _softmax(wide, axes)
    return in_precision_of(y, x)
