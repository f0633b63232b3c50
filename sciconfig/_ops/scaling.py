"""Keeps intermediate results within the range of a dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of, is_complex, tensor
from sciconfig._ops.shapes import full_along, reshape_dynamic, shape_of, slice_axis
from sciconfig._ops.value_checks import can_read, eager_value, is_all_false, is_assuming

_HALVES = ("float16", "bfloat16")


def at_least_single(x: Tensor) -> Tensor:
    """``x``, in float32 if it has only 16 bits."""
    return native.cast(x, "float32") if dtype_of(x) in _HALVES else x


def largest_exponent(x: Tensor) -> int:
    """Up to this, a power of two and its reciprocal are both normal numbers in the dtype."""
    return {"float16": 14, "float64": 1022, "complex128": 1022}.get(dtype_of(x), 126)


def is_moderate(sizes: Tensor, share: float = 1.0) -> bool:
    """Whether it is certain that all exponents lie within this share of the dtype's range."""
    values, limit = eager_value(sizes), 2.0 ** (largest_exponent(sizes) * share)
    if is_assuming():
        return is_all_false(~((sizes >= 1 / limit) & (sizes <= limit)))
    return values is not None and bool(((values >= 1 / limit) & (values <= limit)).all())


def power_of_two(sizes: Tensor) -> Tensor:
    """A constant near each size, by which a division is exact. It is one for zero, inf and NaN."""
    sizes, limit = native.stop_gradient(sizes), largest_exponent(sizes)
    exponents = native.floor(_exponents(usable_scale(sizes)))
    return native.pow(constant(2, sizes), clipped(exponents, limit))


def _exponents(sizes: Tensor) -> Tensor:
    return native.log(sizes) / math.log(2)  # An exact one costs more on some backends.


def clipped(exponents: Tensor, limit: int) -> Tensor:
    """The exponents, held within the limit on both sides."""
    return select(exponents > limit, limit, select(exponents < -limit, -limit, exponents))


def usable_scale(sizes: Tensor) -> Tensor:
    """The sizes, with one for zero, inf and NaN."""
    return select(native.logical_and(sizes > 0, native.isfinite(sizes)), sizes, 1)


def scale_of(x: Tensor, axes: Any) -> Tensor:
    """A power of two near the largest magnitude along the axes, which stay."""
    sizes = native.abs(native.stop_gradient(x))
    return power_of_two((native.sum if 0 in shape_of(x) else native.max)(sizes, axes, True))


def scaled_squares(x: Tensor, axes: Any, keepdims: bool) -> tuple[Tensor, Tensor | None]:
    """The sum of the squared magnitudes of ``x / scale``, and the scale, which is None for one."""
    if can_read(x):
        with np.errstate(over="ignore", under="ignore"):
            total = native.sum(squared_magnitude(x), axes, keepdims)
        if is_moderate(total, 0.25):  # The derivatives of its root must stay in range too.
            return total, None
    scale = scale_of(x, axes)
    parts = (native.real(x), native.imag(x)) if is_complex(x) else (x,)
    first, *rest = (native.square(part / scale) for part in parts)
    return native.sum(sum(rest, first), axes, keepdims), drop_axes(scale, axes, keepdims)


def product_in_range(x: Tensor, axis: int, is_running: bool) -> Tensor:
    """A product along an axis that stays, or a running one.

    Factors of ``1e30`` and ``1e-30`` in turn have a product, but a tree of them overflows. So
    powers of two move between neighbours until every stretch of them has a product in range.
    """
    if can_read(x):
        with np.errstate(all="ignore"):
            y = native.cumprod(x, axis) if is_running else native.prod(x, axis, True)
        if is_moderate(native.abs(native.stop_gradient(y)), 0.5):
            return y
    limit = largest_exponent(x) // 2
    sizes = _exponents(usable_scale(native.abs(native.stop_gradient(x))))
    exponents = clipped(native.trunc(native.cumsum(sizes, axis) * 0.5), limit)
    earlier = native.concat([full_along(sizes, axis, 1, 0), exponents], axis)

    def times_two_to(y: Tensor, exponents: Tensor) -> Tensor:
        return native.multiply(y, tensor(native.pow(constant(2, sizes), exponents), dtype_of(y)))

    x = times_two_to(x, slice_axis(earlier, axis, None, -1) - exponents)
    if is_running:
        return times_two_to(native.cumprod(x, axis), exponents)
    while (shape := shape_of(x))[axis] > 1:  # A framework's own order is not by neighbours.
        x = native.concat([x, full_along(x, axis, 1, 1)], axis) if shape[axis] % 2 else x
        pairs = (*shape[:axis], (shape[axis] + 1) // 2, 2, *shape[axis + 1 :])
        x = native.prod(reshape_dynamic(x, pairs), axis + 1, False)
    return times_two_to(x, slice_axis(earlier, axis, -1, None))


def drop_axes(y: Tensor, axes: Any, keepdims: bool) -> Tensor:
    """A reduction that kept its axes, without them unless ``keepdims``."""
    return y if keepdims else native.sum(y, axes, False)


def in_precision_of(y: Tensor, x: Tensor) -> Tensor:
    """Undo ``at_least_single``."""
    return tensor(y, dtype_of(x)) if dtype_of(x) in _HALVES else y
