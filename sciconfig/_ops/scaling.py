"""Keeps intermediate results within the range of a dtype."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import indicator, select, squared_magnitude
from sciconfig._ops.native import native, transforms
from sciconfig._ops.opdef import OpDef
from sciconfig._ops.operands import constant, dtype_of, is_complex, tensor
from sciconfig._ops.shapes import full_along, reshape_dynamic, shape_of, slice_axis
from sciconfig._ops.value_checks import concrete_value, is_all_false, is_assuming
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing

_HALVES = ("float16", "bfloat16")

#: Two to the power of whole floats, up to ``largest_exponent``. It has no derivative.
OpDef("two_to", default=lambda exponents: native.pow(constant(2, exponents), exponents))
#: ``general(x)``. A compiler with a cheap branch gives ``plain(x)`` instead if ``is_safe(x)``.
OpDef("shortcut", default=lambda x, is_safe, plain, general: general(x))
#: The sum of all the products of two tensors of one shape. Its error does not grow with their size.
OpDef("long_dot", default=lambda x, y: native.sum(native.multiply(x, y), None, False))


def at_least_single(x: Tensor) -> Tensor:
    """``x``, in float32 if it has only 16 bits."""
    return native.cast(x, "float32") if dtype_of(x) in _HALVES else x


def largest_exponent(x: Tensor) -> int:
    """Up to this, a power of two and its reciprocal are both normal numbers in the dtype."""
    return {"float16": 14, "float64": 1022, "complex128": 1022}.get(dtype_of(x), 126)


def can_read(x: Tensor) -> bool:
    """Whether to try a plain form first. That holds inside ``jit`` too, if it runs op by op."""
    if is_assuming():
        return True
    if runtime.backend().is_symbolic or transforms().is_traced(x):
        return False
    return not tracing.state.depth or native.is_on_host(x)


def _is_within(sizes: Tensor, least: float, most: float) -> bool:
    if is_assuming():
        return is_all_false(~((sizes >= least) & (sizes <= most)))
    values = concrete_value(sizes) if can_read(sizes) else None
    return values is not None and bool(((values >= least) & (values <= most)).all())


def is_moderate(sizes: Tensor, share: float = 1.0) -> bool:
    """Whether it is certain that all exponents lie within this share of the dtype's range."""
    limit = 2.0 ** (largest_exponent(sizes) * share)
    return _is_within(sizes, 1 / limit, limit)


def is_finite(sizes: Tensor) -> bool:
    """Whether it is certain that no size is infinite, nearly so, or NaN."""
    return _is_within(sizes, 0, 2.0 ** largest_exponent(sizes))


def power_of_two(sizes: Tensor, slack: int = 0) -> Tensor:
    """A constant near each size, by which a division is exact. It is one for zero, inf and NaN.

    Its exponent is nearer to zero by up to ``slack``.
    """
    sizes, limit = native.stop_gradient(sizes), largest_exponent(sizes)
    exponents = native.floor(_exponents(usable_scale(sizes)))
    exponents = exponents - clipped(exponents, slack) if slack else exponents
    return native.two_to(clipped(exponents, limit))


def _exponents(sizes: Tensor) -> Tensor:
    return native.log(sizes) / math.log(2)  # An exact one costs more on some backends.


def clipped(exponents: Tensor, limit: int) -> Tensor:
    """The exponents, held within the limit on both sides."""
    return select(exponents > limit, limit, select(exponents < -limit, -limit, exponents))


def usable_scale(sizes: Tensor) -> Tensor:
    """The sizes, with one for zero, inf and NaN."""
    return select(native.logical_and(sizes > 0, native.isfinite(sizes)), sizes, 1)


def largest_magnitude(x: Tensor, axes: Any) -> Tensor:
    """Along the axes, which stay, as a constant."""
    sizes = native.abs(native.stop_gradient(x))
    return (native.sum if 0 in shape_of(x) else native.max)(sizes, axes, True)


def scale_of(x: Tensor, axes: Any) -> Tensor:
    """A power of two near the largest magnitude along the axes, which stay."""
    return power_of_two(largest_magnitude(x, axes))


def scale_for_root(x: Tensor, axes: Any) -> Tensor:
    """For the root of a sum of squares. Its product with a cotangent must stay in range too."""
    return power_of_two(largest_magnitude(x, axes), 16)


def scaled_squares(x: Tensor, axes: Any, keepdims: bool) -> tuple[Tensor, Tensor | None]:
    """The sum of the squared magnitudes of ``x / scale``, and the scale, which is None for one."""
    if can_read(x):
        with np.errstate(over="ignore", under="ignore"):
            if (axes is None or len(axes) == len(x.shape)) and not (keepdims or is_complex(x)):
                total = native.long_dot(x, x)
            else:
                total = native.sum(squared_magnitude(x), axes, keepdims)
        # The derivatives of its root must stay in range too.
        if is_moderate(total, 0.25 if native.is_tracked(x) else 0.5):
            return total, None
    scale = scale_for_root(x, axes)
    parts = (native.real(x), native.imag(x)) if is_complex(x) else (x,)
    first, *rest = (native.square(part * (1 / scale)) for part in parts)
    return native.sum(sum(rest, first), axes, keepdims), drop_axes(scale, axes, keepdims)


def _log_sizes(x: Tensor) -> Tensor:
    return _exponents(usable_scale(native.abs(native.stop_gradient(x))))


def _times_two_to(x: Tensor, exponents: Tensor) -> Tensor:
    """In two steps, since the power itself may be out of range."""
    exponents = clipped(exponents, 2 * largest_exponent(x))
    half = native.trunc(exponents * 0.5)
    for each in (half, exponents - half):
        x = native.multiply(x, tensor(native.two_to(each), dtype_of(x)))
    return x


def _balanced_product(x: Tensor, axis: int, is_running: bool) -> Tensor:
    """Powers of two move between neighbours until every stretch of them has a product in range."""
    sizes = _log_sizes(x)
    if not is_running:  # The zeros take up an excess, or their gradients would meet an infinity.
        is_zero = native.abs(native.stop_gradient(x)) <= 0
        excess = native.relu(native.sum(sizes, axis, True) - largest_exponent(x))
        count = native.sum(indicator(is_zero, sizes), axis, True)
        sizes = native.where(is_zero, -excess / select(count > 0, count, 1), sizes)
    # Without large factors nothing comes back from underflow, and a scale would harm the gradient.
    has_large = native.sum(native.relu(sizes), axis, True) > 16
    totals = native.cumsum(select(has_large, sizes, 0), axis)
    # Half of a moderate exponent stays, which leaves the derivatives room on both sides.
    exponents = native.trunc(totals - clipped(totals * 0.5, largest_exponent(x) // 2 - 2))
    earlier = native.concat([full_along(sizes, axis, 1, 0), exponents], axis)
    x = _times_two_to(x, slice_axis(earlier, axis, None, -1) - exponents)
    if is_running:
        return _times_two_to(native.cumprod(x, axis), exponents)
    while (shape := shape_of(x))[axis] > 1:  # A framework's own order is not by neighbours.
        x = native.concat([x, full_along(x, axis, 1, 1)], axis) if shape[axis] % 2 else x
        pairs = (*shape[:axis], (shape[axis] + 1) // 2, 2, *shape[axis + 1 :])
        x = native.prod(reshape_dynamic(x, pairs), axis + 1, False)
    return _times_two_to(x, slice_axis(earlier, axis, -1, None))


def product_in_range(x: Tensor, axis: int, is_running: bool) -> Tensor:
    """A product along an axis that stays, or a running one.

    Factors of ``1e30`` and ``1e-30`` have a product, but in most orders it overflows on the way.
    """

    def plain(x: Tensor) -> Tensor:
        return native.cumprod(x, axis) if is_running else native.prod(x, axis, True)

    def fits_in_any_order(x: Tensor) -> Tensor:
        reach = native.sum(native.abs(_log_sizes(x)), axis, False)
        return native.max(reach, None, False) < largest_exponent(x)

    if can_read(x) and not is_assuming():  # A product out of range is not rare enough.
        with np.errstate(all="ignore"):
            y = plain(x)
        if is_moderate(native.abs(native.stop_gradient(y)), 0.5):
            return y
    general = partial(_balanced_product, axis=axis, is_running=is_running)
    return native.shortcut(x, fits_in_any_order, plain, general)


def drop_axes(y: Tensor, axes: Any, keepdims: bool) -> Tensor:
    """A reduction that kept its axes, without them unless ``keepdims``."""
    return y if keepdims else native.sum(y, axes, False)


def in_precision_of(y: Tensor, x: Tensor) -> Tensor:
    """Undo ``at_least_single``."""
    return tensor(y, dtype_of(x)) if dtype_of(x) in _HALVES else y
