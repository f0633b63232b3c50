"""Pools and ``resize``, with channels last."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import windows
from sciconfig._ops.convolutions import convolve
from sciconfig._ops.manipulation import repeat
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    PARTS,
    Operand,
    checked_operand,
    constant,
    default_dtype,
    dtype_of,
    tensor,
)
from sciconfig._ops.shapes import (
    Axes,
    full_along,
    index_range,
    reshape_dynamic,
    shape_of,
    slice_axis,
)
from sciconfig._ops.windows import Padding, per_axis
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

_POOL_ARGS = {
    **windows.ARGS,
    "pool_size": "The length of the window: an int, or one for each axis of space.",
    "strides": "The step of the window, given like ``pool_size``. By default it is that.",
}
_RESULT = "A tensor of shape ``(batch, *space, channels)``."


def _pool_operand(
    op: str, data: Operand, pool_size: Axes, strides: Axes | None, padding: Padding
) -> tuple[Tensor, Geometry]:
    x = checked_operand(op, data, "f")
    lengths = windows.space_of(op, x)
    rank = len(lengths)
    window = per_axis(pool_size, rank, "pool_size")
    steps = window if strides is None else per_axis(strides, rank, "strides")
    geometry = Geometry(lengths, window, steps, (1,) * rank, ((0, 0),) * rank)
    x, geometry = windows.apply_padding(op, x, geometry, padding)
    if any(max(pair) >= k for pair, k in zip(geometry.pads, window)):
        raise InvalidValueError(
            f"padding = {show(padding)} would leave a window of pool_size = {show(pool_size)} "
            "with no entry of x. Pad by less than the window's length."
        )
    return x, geometry


def _ones(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return native.broadcast_to(constant(1, like), shape)


def _runs(x: Tensor, axis: int, start: int, count: int, length: int) -> Tensor:
    """With two axes in place of one: ``count`` runs of entries, one after the other."""
    shape = shape_of(x)
    x = x if shape[axis] == count * length else slice_axis(x, axis, start, start + count * length)
    return reshape_dynamic(x, (*shape[:axis], count, length, *shape[axis + 1 :]))


def _window_means(x: Tensor, geometry: Geometry) -> Tensor:
    if geometry.window != geometry.strides:
        kernel = _ones((*geometry.window, 1, x.shape[-1]), x) * (1 / math.prod(geometry.window))
        return convolve(x, kernel, geometry._replace(groups=x.shape[-1]))
    for axis, (n, k) in enumerate(zip(geometry.counts, geometry.window), 1):
        x = native.mean(_runs(x, axis, 0, n, k), axis + 1, False)
    return x


def _pool_reference(reduce: Any) -> Any:
    """In one dimension, with a stride of one and no padding."""
    return lambda x, k, _: reduce(np.lib.stride_tricks.sliding_window_view(x, k, 1), -1)


@define(
    case("cube", 2, 1),
    namespace="xp.nn",
    kind="linear",
    default=_window_means,
    reference=_pool_reference(np.mean),
    args=_POOL_ARGS,
    returns=_RESULT,
)
def average_pool(
    x: Operand, pool_size: Axes, strides: Axes | None = None, padding: Padding = "valid"
) -> Tensor:
    """The mean in each window. Padding does not count, unless it is circular."""
    x, geometry = _pool_operand("average_pool", x, pool_size, strides, padding)
    if 0 in shape_of(x):
        return windows.zeros_from([x], geometry.counts, x.shape[-1])

    def means(x: Tensor) -> Tensor:
        return native.average_pool(windows.fill(x, geometry.pads), windows.unpadded(geometry))

    return means(x) / means(_ones((1, *geometry.lengths, 1), x)) if geometry.is_padded else means(x)


def _every(x: Tensor, axis: int, start: int, count: int, step: int) -> Tensor:
    """A slice with a step. Paddle's own has no second derivative."""
    if step == 1:
        return slice_axis(x, axis, start, start + count)
    if x.shape[axis] < count * step:
        x = native.concat([x, full_along(x, axis, count * step - x.shape[axis], 0)], axis)
    first = min(start, x.shape[axis] - count * step)
    return _runs(x, axis, first, count, step)[(*[slice(None)] * (axis + 1), start - first)]


OpDef("unpair", default=lambda x, axis: [x[(*[slice(None)] * axis, i)] for i in (0, 1)])


def _first_larger(x: Tensor, axis: int, gap: int, count: int, step: int) -> Tensor:
    """The larger of ``count`` pairs of entries that are ``gap`` apart. NaN beats any number."""
    if (gap, step) == (1, 2):
        first, second = native.unpair(_runs(x, axis, 0, count, 2), axis + 1)
    else:
        first, second = (_every(x, axis, start, count, step) for start in (0, gap))
    a, b = native.stop_gradient(first), native.stop_gradient(second)
    return native.where(native.logical_or(a >= b, native.isnan(a)), first, second)


def _window_maxima(x: Tensor, geometry: Geometry) -> Tensor:
    """By doubling, and from the last axis on, so that of equal entries the first is taken."""
    for axis in range(len(geometry.window), 0, -1):
        k, stride, reach = geometry.window[axis - 1], geometry.strides[axis - 1], 1
        while k > 2 and not (k % 2 or stride % 2):
            x, k, stride = _first_larger(x, axis, 1, x.shape[axis] // 2, 2), k // 2, stride // 2
        while 2 * reach < k:
            x, reach = _first_larger(x, axis, reach, x.shape[axis] - reach, 1), 2 * reach
        x = _first_larger(x, axis, k - reach, geometry.counts[axis - 1], stride)
    return x


@define(
    case("cube", 2, 1),
    namespace="xp.nn",
    default=_window_maxima,
    reference=_pool_reference(np.max),
    args=_POOL_ARGS,
    returns=_RESULT,
)
def max_pool(
    x: Operand, pool_size: Axes, strides: Axes | None = None, padding: Padding = "valid"
) -> Tensor:
    """The largest entry in each window. Of equal ones, the first gets the gradient."""
    x, geometry = _pool_operand("max_pool", x, pool_size, strides, padding)
    if 0 in shape_of(x):
        return windows.zeros_from([x], geometry.counts, x.shape[-1])
    return native.max_pool(windows.fill(x, geometry.pads, -math.inf), windows.unpadded(geometry))


def _centres(x: Tensor, n: int, m: int, is_shifted: bool) -> tuple[Tensor, Tensor, int]:
    """Where the centres of ``m`` cells lie among ``n``, as quotients, remainders and the divisor.

    In floats, as the frameworks have it, a centre on the border of two cells may fall into either.
    """
    p, q, index = n // math.gcd(n, m), m // math.gcd(n, m), default_dtype("i")
    start = p + q * is_shifted
    if 2 * m * p + q > np.iinfo(index).max:  # JAX may have no wider integers.
        cells, rest = np.divmod(np.arange(m, dtype=np.int64) * (2 * p) + start, 2 * q)
        return tensor(cells, index, x), tensor(rest, index, x), 2 * q
    steps = index_range(m, x)
    scaled = steps * constant(2 * p, steps) + constant(start, steps)
    cells = native.floor_divide(scaled, constant(2 * q, steps))
    return cells, scaled - cells * constant(2 * q, steps), 2 * q


def _resize_axis(x: Tensor, axis: int, m: int, method: str) -> Tensor:
    n = x.shape[axis]
    if method == "nearest" and m % n == 0:
        return repeat(x, m // n, axis=axis)
    cells, remainders, divisor = _centres(x, n, m, method == "linear")
    if method == "nearest":
        return native.take(x, cells, axis)
    real = "float64" if PARTS.get(dtype_of(x), dtype_of(x)) == "float64" else "float32"
    weights = tensor(tensor(remainders, real) / divisor, dtype_of(x))
    weights = native.reshape(weights, (m, *[1] * (len(x.shape) - 1 - axis)))
    x = native.concat([slice_axis(x, axis, 0, 1), x, slice_axis(x, axis, n - 1, n)], axis)
    left, right = (native.take(x, at, axis) for at in (cells, cells + constant(1, cells)))
    return left * (1 - weights) + right * weights


def _resize_axes(x: Tensor, size: tuple[int, ...], method: str) -> Tensor:
    # What shrinks goes first, so that nothing in between is larger than both ends.
    for axis, m in sorted(enumerate(size, 1), key=lambda pair: pair[1] / x.shape[pair[0]]):
        x = x if m == x.shape[axis] else _resize_axis(x, axis, m, method)
    return x


def _resize_reference(x: Any, m: int) -> Any:
    places = (np.arange(m) + 0.5) * x.shape[1] / m - 0.5
    return np.apply_along_axis(lambda row: np.interp(places, np.arange(len(row)), row), 1, x)


@define(
    case("cube", 4),
    namespace="xp.nn",
    kind="linear",
    default=_resize_axes,
    reference=_resize_reference,
    args={
        **windows.ARGS,
        "size": "The new lengths: an int, or one for each axis of space.",
        "method": '"linear", or "nearest", which keeps any dtype.',
    },
    returns="A tensor of shape ``(batch, *size, channels)``.",
)
def resize(x: Operand, size: Axes, method: Literal["linear", "nearest"] = "linear") -> Tensor:
    """Interpolate to another grid, with half-pixel centres and no antialiasing."""
    if method not in ("linear", "nearest"):
        raise InvalidValueError(f"method = {show(method)} is not known. Choices: linear, nearest.")
    x = checked_operand("resize", x, "fc" if method == "linear" else "biufc")
    lengths = windows.space_of("resize", x)
    wanted = per_axis(size, len(lengths), "size")
    if 0 in lengths:
        raise InvalidValueError(
            f"resize has nothing to interpolate in shape {list(shape_of(x))}. "
            f"Pass {windows.LAYOUT}."
        )
    if 0 in shape_of(x):
        zeros = windows.zeros_from([checked_operand("resize", x, "fc")], wanted, x.shape[-1])
        return tensor(zeros, dtype_of(x))
    return native.copy(x) if wanted == lengths else native.resize(x, wanted, method)
