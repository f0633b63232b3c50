"""Integers that an op turns into floats unasked. One that this would round is kept or refused.

In float32, two timestamps a second apart are the same number.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    EXACT_INTEGERS,
    PARTS,
    Operand,
    constant,
    conversion_checks,
    dtype_of,
    flat_items,
    holds_tensors,
    kind_of,
    promote,
    tensor,
)
from sciconfig._ops.value_checks import any_true, eager_value, raise_or_mark
from sciconfig.errors import InvalidValueError


def _lost_on_host(data: Any, dtype: str) -> Any:
    def lost(number: Any) -> float:
        if not isinstance(number, (int, np.integer)) or abs(int(number)) <= EXACT_INTEGERS:
            return 0.0
        with np.errstate(over="ignore"):
            rounded = float(np.array(float(number), dtype))
        return float(int(number) - int(rounded)) if math.isfinite(rounded) else -rounded

    return np.vectorize(lost, [float])(np.array(data, object))


def rounding_error(data: Operand, y: Tensor) -> Tensor | None:
    """What the integers in ``data`` have lost in ``y``, or None if surely nothing."""
    if y is data or type(data) is float or kind_of(dtype_of(y)) not in "fc":
        return None
    real = "float64" if dtype_of(y) in ("float64", "complex128") else "float32"
    if type(data) is int and abs(data) <= EXACT_INTEGERS:
        return None
    if not native.is_tensor(data) and not holds_tensors(data):
        is_array = isinstance(data, np.ndarray)
        if (data.dtype.kind if is_array else "i") not in "iu" or not any(
            isinstance(n, (int, np.integer)) and abs(int(n)) > EXACT_INTEGERS
            for n in ((data.min(initial=0), data.max(initial=0)) if is_array else flat_items(data))
        ):
            return None
        lost = _lost_on_host(data, real)
        return tensor(lost, real, y) if lost.any() else None
    x = tensor(data)
    name = dtype_of(x)
    if name[-2:] not in ("64", "32" if real == "float32" else "") or kind_of(name) not in "iu":
        return None
    values = eager_value(x)
    if values is not None and not np.any(abs(values.astype(float)) > EXACT_INTEGERS):
        return None
    # The largest integers round to a float that their own dtype cannot hold.
    rounded = native.cast(x, real)
    top = float(np.iinfo(name).max + 1) * (1 - float(np.finfo(real).epsneg))
    held = select(rounded > top, top, rounded)
    signed = name.lstrip("u")
    gap = native.cast(native.subtract(x, native.cast(held, name)), signed)
    return native.cast(gap - native.cast(rounded - held, signed), real)


def refuse_rounding(data: Operand, y: Tensor, result: Tensor = None) -> Tensor:
    """``y``, which was made of ``data``, or a ``result`` of it, unless an integer was rounded."""
    lost, name = rounding_error(data, y), PARTS.get(dtype_of(y), dtype_of(y))
    if lost is None:
        return y if result is None else result
    is_lost = native.abs(lost) > 0

    def error() -> InvalidValueError:
        given = native.to_numpy(tensor(data)) if holds_tensors(data) else np.array(data, object)
        changed = np.ravel(given)[np.flatnonzero(_lost_on_host(given, dtype_of(lost)))[0]]
        return InvalidValueError(
            f"The integer {changed} would be rounded to {name} here. Subtract an offset first, or "
            "use float64. To round it, write float(n) or as_real(x)."
        )

    if not holds_tensors(data) and not native.is_tensor(data):
        raise error()
    if result is None:
        return raise_or_mark(is_lost, y, error)
    return raise_or_mark(any_true(is_lost), result, error)


conversion_checks.append(refuse_rounding)


def comparable(x1: Operand, x2: Operand) -> list[Tensor]:
    """Tensors of one dtype that compare as the operands do. What was lost decides a tie."""
    ys = promote((x1, x2), may_round=True)
    lost = [rounding_error(x, y) for x, y in zip((x1, x2), ys)]
    if all(each is None for each in lost):
        return ys
    is_tie = native.equal(*ys)
    return [
        native.where(is_tie, constant(0, y) if error is None else tensor(error, dtype_of(y)), y)
        for error, y in zip(lost, ys)
    ]
