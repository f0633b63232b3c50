"""Norms of vectors and of matrices."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import reductions
from sciconfig._ops.decompositions import svdvals
from sciconfig._ops.elementwise import as_bool, safe_power
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import Operand, dtype_of, inexact
from sciconfig._ops.scaling import (
    at_least_single,
    drop_axes,
    in_precision_of,
    power_of_two,
    scaled_squares,
    usable_scale,
)
from sciconfig._ops.shapes import Axes, matrix_shape, normalize_axes, shape_of
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def _euclidean_norm(x: Tensor, axes: Any, keepdims: bool) -> Tensor:
    total, scale = scaled_squares(x, axes, keepdims)
    return native.sqrt(total) if scale is None else safe_power(total, 0.5) * scale


def _with_kink(norm: Tensor) -> Tensor:
    """Gives a norm of zero the first derivative zero, and no second one."""
    return safe_power(norm, 1) if native.is_tracked(norm) else norm


def _power_norm(sizes: Tensor, axes: Any, keepdims: bool, order: float) -> Tensor:
    """The entry that counts most is scaled to one, so that no order can overflow."""
    extreme = native.sum if 0 in shape_of(sizes) else native.max if order > 0 else native.min
    scale = usable_scale(extreme(native.stop_gradient(sizes), axes, True))
    unit = power_of_two(scale)  # A compiler multiplies by the reciprocal, which must be normal.
    total = native.sum(safe_power(sizes / unit * (unit / scale), order), axes, keepdims)
    return safe_power(total, 1 / order) * drop_axes(scale, axes, keepdims)


@define(
    case("complex_with_zero", axis=1),
    case("complex", ord=1.5, axis=0),
    case("complex", ord=math.inf, axis=1),
    namespace="xp.linalg",
    reference=lambda x, **options: np.linalg.norm(x, **options),
    args={"ord": "Any number, or an infinity."},
)
def vector_norm(
    x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """A norm of the entries along one axis, several, or all. Its gradient at zero is zero."""
    x = inexact(x)
    axes = None if axis is None else normalize_axes(axis, len(x.shape))
    if axes == ():
        x, axes, keepdims = native.expand_dims(x, 0), (0,), False
    if ord is None or ord == 2:
        return in_precision_of(_euclidean_norm(at_least_single(x), axes, keepdims), x)
    if not isinstance(ord, numbers.Real) or math.isnan(ord):
        raise InvalidValueError(f"ord = {show(ord)} is no vector norm. Pass a number, or inf.")
    x = native.abs(x)
    if math.isinf(ord):
        extreme = reductions.min if ord < 0 else reductions.max
        return _with_kink(extreme(x, axis=axes, keepdims=keepdims))
    if ord == 0:
        return native.sum(native.cast(as_bool(x), dtype_of(x)), axes, keepdims)
    if ord == 1:
        return _with_kink(native.sum(x, axes, keepdims))
    return in_precision_of(_power_norm(at_least_single(x), axes, keepdims, float(ord)), x)


@define(
    case("complex"),
    *(case("tall", ord=order) for order in (2, "nuc", -1, math.inf)),
    namespace="xp.linalg",
    reference=lambda x, ord="fro": np.linalg.norm(x, ord, (-2, -1)),
    args={"ord": 'One of "fro", "nuc", 1, 2 and ``inf``, or the negative of such a number.'},
)
def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """A norm of each matrix. Its gradient at zero is zero."""
    x = inexact(x)
    if len(x.shape) < 2:
        matrix_shape("matrix_norm", x)
    axes = len(x.shape) - 2, len(x.shape) - 1
    if ord is None or ord == "fro":
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise InvalidValueError(
            f"ord = {show(ord)} is no matrix norm. Choices: 'fro', 'nuc', 1, -1, 2, -2, inf, -inf."
        )
    if ord in ("nuc", 2, -2):
        sizes = svdvals(x)
    else:
        sizes = native.sum(native.abs(x), axes[ord not in (1, -1)], False)
    reduce = (
        reductions.sum if ord == "nuc" else reductions.max if float(ord) > 0 else reductions.min
    )
    y = _with_kink(reduce(sizes, axis=-1, keepdims=keepdims))
    return native.expand_dims(y, axes[1]) if keepdims else y
