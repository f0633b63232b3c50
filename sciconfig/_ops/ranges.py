"""Evenly spaced floats. A long row is computed on the device, from a range of integers.

Arithmetic in float32 would miss NumPy's values by a few roundings, so ``x <= 0.3`` would choose
other points. It is done in fixed point instead, which needs no float64 and which no compiler
rearranges.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import PARTS, constant, is_inexact, tensor
from sciconfig._ops.shapes import index_range

#: Up to this length, a constant is no larger than the ops that would compute it.
_SHORT = 64


def _is_computed(n: int, dtype: str, largest: float) -> bool:
    """``largest`` bounds the magnitudes. The unit of the fixed point must be a normal float32."""
    is_usual = n > _SHORT and is_inexact(dtype) and 2.0**-60 < largest < 2.0**120
    return is_usual and not native.takes_host_data() and native.holds("int64")


def _counts(n: int, like: Tensor) -> Tensor:
    return index_range(n, native.zeros((), "bool") if like is None else like)


def _multiples(counts: Tensor, step: float, first: float, largest: float, dtype: str) -> Tensor:
    """``counts * step + first``."""
    if PARTS.get(dtype, dtype) == "float64":
        y = native.cast(counts, "float64")
        return y * constant(step, y) + constant(first, y)
    unit = 2.0 ** (math.frexp(largest)[1] - 61)
    stride, start = (constant(round(each / unit), counts) for each in (step, first))
    y = native.cast(counts * stride + start, "float32")
    return y * constant(unit, y)


def _on_host(first: float, step: float, n: int, last: float) -> Any:
    values = np.arange(n, dtype=float) * step + first
    values[-1], values[0] = last, first
    return values


def _spaced(first: float, step: float, n: int, last: float, dtype: str, like: Tensor) -> Tensor:
    largest = max(abs(first), abs(last))
    if not _is_computed(n, dtype, largest):
        return native.table(_on_host, (first, step, n, last), dtype, like)
    # Counted from the value nearest zero, no sum cancels, and a zero stays exact.
    nearest = round(min(max(-first / step, 0), n - 1))
    counts, origin = _counts(n, like) - nearest, nearest * step + first
    y = _multiples(counts, step, origin, largest, dtype)
    for place, value in {nearest: origin, n - 1: last, 0: first}.items():
        y = select(native.equal(counts, constant(place - nearest, counts)), value, y)
    return tensor(y, dtype)


def linspace(
    start: float, stop: float, num: int, endpoint: bool, dtype: str, like: Tensor = None
) -> Tensor:
    """As NumPy's, on the device of ``like`` unless that is None."""
    start, stop = float(start), float(stop)
    step = (stop - start) / max(num - endpoint, 1)
    if num < 2 or not 0 < abs(step) < math.inf:
        return native.table(np.linspace, (start, stop, num, endpoint), dtype, like)
    return _spaced(start, step, num, stop if endpoint else (num - 1) * step + start, dtype, like)


def arange(start: float, stop: float, step: float, dtype: str) -> Tensor:
    """As NumPy's, whose distance is the one between its first two values."""
    count, distance = (stop - start) / step, (start + step) - start
    if not (_SHORT < count < math.inf and distance):
        return native.table(np.arange, (start, stop, step), dtype, None)
    n = math.ceil(count)
    return _spaced(start, distance, n, (n - 1) * distance + start, dtype, None)


def frequencies(name: str, n: int, d: float, dtype: str, like: Tensor = None) -> Tensor:
    """NumPy's ``fftfreq`` or ``rfftfreq``."""
    if not (d and _is_computed(n, dtype, abs(0.5 / d))):
        return native.table(getattr(np.fft, name), (n, d), dtype, like)
    counts = _counts(n if name == "fftfreq" else n // 2 + 1, like)
    if name == "fftfreq":
        counts = native.where(counts < (n + 1) // 2, counts, counts - n)
    return tensor(_multiples(counts, 1 / (n * d), 0.0, abs(0.5 / d), dtype), dtype)
