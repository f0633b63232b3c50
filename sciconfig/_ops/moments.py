"""The variance and the standard deviation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.elementwise import safe_power, select, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    as_index,
    constant,
    dtype_of,
    tensor,
)
from sciconfig._ops.reductions import REDUCED, axes_or_none, mean, sum, widen
from sciconfig._ops.scaling import (
    at_least_single,
    can_read,
    drop_axes,
    in_precision_of,
    is_finite,
    is_moderate,
    scale_for_root,
)
from sciconfig._ops.shapes import (
    Axes,
    shape_of,
    size_of,
)

#: Large deviations are multiplied by this, so that the sum of their squares fits if the mean does.
_HEADROOM = 2.0**-20


def _from_first(x: Tensor, axes: Any) -> Tensor:
    at = [slice(0, 1) if axes is None or i in axes else slice(None) for i in range(len(x.shape))]
    return x - native.stop_gradient(x)[tuple(at)]


def _as_floats(x: Tensor, axes: Any) -> Tensor:
    """Floats with the same spread. Integers lose their offset before they are rounded."""
    if operands.is_inexact(dtype_of(x)):
        return at_least_single(x)
    x = widen("var", x, None)
    one, real = constant(1, x), native.default_float()
    # The halves of integers have a difference that cannot wrap.
    parts = native.bitwise_right_shift(x, one), native.bitwise_and(x, one)
    high, low = (tensor(_from_first(as_index(part), axes), real) for part in parts)
    return high * 2 + low


def _count(x: Tensor, result: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """How many entries of ``x`` make up each of a reduction's result."""
    shape, axes = shape_of(x), axes_or_none(x, axis)
    n = size_of(shape if axes is None else [shape[i] for i in axes])
    if n is not None:
        return constant(n, result)
    return sum(tensor(native.ones_like(x), dtype_of(result)), axis=axis, keepdims=keepdims)


def _degrees_of_freedom(count: Tensor, correction: Any) -> Tensor:
    left = count - tensor(correction, dtype_of(count), count)
    return select(left > 0, left, math.nan)


def _deviations(x: Tensor, axes: Any) -> Tensor:
    """From the mean. The first entry is taken off before, so a large offset costs no digits."""
    x = _from_first(x, axes)
    return x - mean(x, axis=axes, keepdims=True)


def _times(x: Tensor, factor: Tensor) -> Tensor:
    return native.multiply(x, tensor(factor, dtype_of(x)))


def _scaled_variance(
    x: Tensor, axis: Any, correction: Any, keepdims: bool, takes_root: bool
) -> tuple[Tensor, Tensor | None]:
    """The variance of ``x * factor``, and the factor, which is None for one."""
    axes = axes_or_none(x, axis)
    x = _as_floats(x, axes)
    if axes == ():
        x, axes, keepdims = native.expand_dims(x, 0), (0,), False

    def mean_square(deviations: Tensor) -> Tensor:
        found = mean(squared_magnitude(deviations), axis=axes, keepdims=keepdims)
        if type(correction) in (int, float) and not correction:
            return found
        count = _count(x, found, axes, keepdims)
        return found * (count / _degrees_of_freedom(count, correction))

    if can_read(x):
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            found = mean_square(_deviations(x, axes))
        # The derivatives of a root must stay in range too.
        if is_moderate(found, 0.25) if takes_root else is_finite(found):
            return found, None
    if takes_root:
        factor = 1 / scale_for_root(x, axes)
        return mean_square(_deviations(_times(x, factor), axes)), drop_axes(factor, axes, keepdims)
    # The derivatives meet the factor's square, so it only makes room for the sum. A compiler
    # finds large entries faster by such a sum than by a maximum.
    size = native.sum(squared_magnitude(native.stop_gradient(x) * _HEADROOM**4), axes, True)
    factor = select(size > _HEADROOM**4, _HEADROOM, native.ones_like(size))
    return mean_square(_times(_deviations(x, axes), factor)), drop_axes(factor, axes, keepdims)


def _with_ddof(function: Any) -> Any:
    return lambda x, correction=0, **options: function(x, ddof=correction, **options)


@define(
    case("cube", axis=(0, 1), correction=1),
    case("complex"),
    returns=REDUCED,
    reference=_with_ddof(np.var),
)
def var(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The variance along one axis, several, or all."""
    x = tensor(x)
    y, factor = _scaled_variance(x, axis, correction, keepdims, False)
    return in_precision_of(y if factor is None else y / (factor * factor), x)


@define(case("matrix", axis=1), returns=REDUCED, reference=_with_ddof(np.std))
def std(
    x: Operand, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """The standard deviation. Where all entries are equal, its gradient is zero."""
    x = tensor(x)
    y, factor = _scaled_variance(x, axis, correction, keepdims, True)
    return in_precision_of(
        native.sqrt(y) if factor is None else safe_power(y, 0.5) * (1 / factor), x
    )
