"""The distributions of integers, booleans and signs."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.native import native
from sciconfig._ops.operands import Dtype, Operand, constant, dtype_of, kind_of, tensor
from sciconfig._ops.shapes import shape_of
from sciconfig._ops.value_checks import raise_or_mark
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError
from sciconfig.random import _integers, _samplers
from sciconfig.random._arguments import (
    ShapeLike,
    default_real,
    draw_dtype,
    draw_shape,
    is_on_host,
    key_for_draw,
    probability_dtype,
    real_parameter,
)
from sciconfig.random._generate import Shape, counters, generate, in_ops
from sciconfig.random._keys import wrap


@functools.cache
def _limits(dtype: str) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _bad_bounds(minval: Any, maxval: Any, dtype: str) -> InvalidValueError:
    least, most = _limits(dtype)
    return InvalidValueError(
        f"random.randint got minval = {show(minval)} and maxval = {show(maxval)}. For {dtype}, "
        f"pass integers with {least} <= minval < maxval <= {most + 1}."
    )


def integers_between(key: Tensor, shape: Shape, minval: int, maxval: int, dtype: str) -> Tensor:
    """``randint``, for checked arguments."""
    bits, span = 64 if "64" in dtype else 32, maxval - minval
    sampler = _samplers.integers if span > 2 ** (bits // 2) else _samplers.narrow_integers
    drawn = generate(sampler, key, shape, f"int{bits}", wrap(minval, bits), wrap(span, bits))
    return tensor(drawn, dtype)


def _bound(value: Any, less: int, dtype: str, key: Tensor) -> tuple[Tensor, Tensor] | None:
    """``value - less`` in the signed working dtype, and whether ``dtype`` holds it.

    None if that is known to be false.
    """
    bits, (least, most) = 64 if "64" in dtype else 32, _limits(dtype)
    operands.refuse_foreign(value)
    if is_on_host(value):
        items = np.asarray(value, object)
        if not all(isinstance(x, (int, np.integer)) for x in items.flat):
            return None
        numbers = [int(x) - less for x in items.flat]
        if not all(least <= x <= most for x in numbers):
            return None
        array = np.array([wrap(x, bits) for x in numbers], f"int{bits}").reshape(items.shape)
        return tensor(array, f"int{bits}", key), tensor(True, None, key)
    x = tensor(value)
    if kind_of(dtype_of(x)) not in "iu":
        return None
    own = _limits(dtype_of(x))
    fits = native.logical_and(
        native.greater_equal(x, constant(max(least, own[0]) + less, x)),
        native.less_equal(x, constant(min(most + less, own[1]), x)),
    )
    x = tensor(x, f"int{bits}")
    return native.subtract(x, constant(less, x)), fits


def _randint_in_ops(key: Tensor, shape: Any, minval: Any, maxval: Any, dtype: str) -> Tensor:
    first, last = _bound(minval, 0, dtype, key), _bound(maxval, 1, dtype, key)
    if first is None or last is None:
        raise _bad_bounds(minval, maxval, dtype)
    lengths, low, high = draw_shape("randint", shape, first[0], last[0]), first[0], last[0]
    if 0 in lengths:
        return integers_between(key, lengths, 0, 1, dtype)
    is_reversed = _integers.is_below(high, low) if kind_of(dtype) == "u" else high < low
    is_invalid = native.logical_or(
        is_reversed, native.logical_not(native.logical_and(first[1], last[1]))
    )
    span = native.add(native.subtract(high, low), constant(1, low))
    if shape_of(span):
        low, span = (native.reshape(native.broadcast_to(x, lengths), (-1,)) for x in (low, span))
        drawn = _integers.in_range(key, counters(math.prod(lengths), key), low, span, True)
    else:
        drawn = in_ops(_samplers.integers, key, lengths, dtype_of(low), low, span)
    drawn = tensor(native.reshape(drawn, lengths), dtype)
    return raise_or_mark(is_invalid, drawn, lambda: _bad_bounds(minval, maxval, dtype))


def randint(
    key: Tensor, shape: ShapeLike, minval: Operand, maxval: Operand, dtype: Dtype = None
) -> Tensor:
    """Integers that are spread evenly from ``minval`` below ``maxval``, also over a wide range.

    Args:
        key: A key that is used for no other draw.
        shape: The shape of the result.
        minval: The least value: integers that broadcast to ``shape``.
        maxval: One more than the greatest value, likewise.
        dtype: An integer type. None is int64 if the default float is float64, and else int32.

    Returns:
        A tensor on the key's device, equal on every backend.

    Raises:
        InvalidValueError: If the key, the shape, the dtype or the bounds make no sense.

    Example:
        >>> sc.to_numpy(sc.random.randint(sc.random.key(0), (4,), 0, 10, "int32")).tolist()
        [9, 0, 2, 3]
    """
    key, name = key_for_draw("randint", key), draw_dtype("randint", dtype, "iu")
    if type(minval) is not int or type(maxval) is not int:
        return _randint_in_ops(key, shape, minval, maxval, name)
    least, most = _limits(name)
    if not least <= minval < maxval <= most + 1:
        raise _bad_bounds(minval, maxval, name)
    return integers_between(key, draw_shape("randint", shape), minval, maxval, name)


def _bad_probability(p: Any) -> InvalidValueError:
    return InvalidValueError(f"random.bernoulli got p = {show(p)}. Pass probabilities from 0 to 1.")


def bernoulli(key: Tensor, p: Operand = 0.5, shape: ShapeLike | None = None) -> Tensor:
    """Booleans that are true with probability ``p``.

    Args:
        key: A key that is used for no other draw.
        p: Probabilities from 0 to 1, which broadcast to ``shape``.
        shape: The shape of the result. None is that of ``p``.

    Returns:
        A tensor on the key's device, equal on every backend.

    Raises:
        InvalidValueError: If the key, the probabilities or the shape make no sense.

    Example:
        >>> sc.to_numpy(sc.random.bernoulli(sc.random.key(0), [0.0, 1.0])).tolist()
        [False, True]
    """
    key = key_for_draw("bernoulli", key)
    if type(p) in (int, float) and 0 <= p <= 1:
        lengths = () if shape is None else draw_shape("bernoulli", shape)
        return generate(_samplers.bernoulli, key, lengths, default_real(), p)
    dtype = probability_dtype(p)
    chances = real_parameter("bernoulli", "p", p, _samplers.working_dtype(dtype))
    if is_on_host(p) and not np.all((chances >= 0) & (chances <= 1)):
        raise _bad_probability(p)
    chances = tensor(chances, None, key)
    y = generate(_samplers.fractions, key, draw_shape("bernoulli", shape, chances), dtype) < chances
    if tracing.state.depth or is_on_host(p):  # No boolean could mark an entry as invalid.
        return y
    is_valid = native.logical_and(chances >= constant(0, chances), chances <= constant(1, chances))
    raise_or_mark(native.logical_not(is_valid), y, lambda: _bad_probability(p))
    return y


def rademacher(key: Tensor, shape: ShapeLike = (), dtype: Dtype = None) -> Tensor:
    """-1 or 1, with equal probability.

    Args:
        key: A key that is used for no other draw.
        shape: The shape of the result.
        dtype: A float or a signed integer type. None is the default float.

    Returns:
        A tensor on the key's device, equal on every backend.

    Raises:
        InvalidValueError: If the key, the shape or the dtype makes no sense.

    Example:
        >>> sc.to_numpy(abs(sc.random.rademacher(sc.random.key(0), (2,)))).tolist()
        [1.0, 1.0]
    """
    key, name = key_for_draw("rademacher", key), draw_dtype("rademacher", dtype, "if")
    drawn = generate(_samplers.signs, key, draw_shape("rademacher", shape), default_real())
    return tensor(drawn, name)
