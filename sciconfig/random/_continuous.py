"""The distributions of floats."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import ElementwiseRule
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import PARTS, Dtype, Operand, constant, dtype_of, tensor
from sciconfig._ops.value_checks import is_all_false, raise_or_mark
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError
from sciconfig.random import _normal, _samplers
from sciconfig.random._arguments import (
    ShapeLike,
    draw_dtype,
    draw_shape,
    is_on_host,
    key_for_draw,
    real_parameter,
)
from sciconfig.random._generate import Shape, generate, multiply_add
from sciconfig.random._normal import TAIL
from sciconfig.random._samplers import clip, working_dtype

#: The number of values that a 16-bit uniform draw has.
_STEPS = {"float16": 1024.0, "bfloat16": 128.0}
_NUMBERS = (int, float)


def _bad_range(minval: Any, maxval: Any, dtype: str) -> InvalidValueError:
    return InvalidValueError(
        f"random.uniform got minval = {show(minval)} and maxval = {show(maxval)}. Pass minval <= "
        f"maxval, with a distance that is finite in {dtype}."
    )


def _check_range(minval: Any, maxval: Any, dtype: str) -> tuple[Any, Any, bool]:
    """For bounds on the host: the lower, the span, and whether a product and a sum round once."""
    low = real_parameter("uniform", "minval", minval, dtype)
    high = real_parameter("uniform", "maxval", maxval, dtype)
    draw_shape("uniform", None, low, high)
    with np.errstate(over="ignore", invalid="ignore"):
        span = high - low
    if not np.all(np.isfinite(span) & (span >= 0)):
        raise _bad_range(minval, maxval, dtype)
    return low, span, bool(np.all((low == 0) | (np.frexp(span)[0] == 0.5)))


@functools.lru_cache(maxsize=256)
def _uniform_sampler(minval: float, maxval: float, dtype: str) -> tuple[Any, ...]:
    low, span, is_plain = _check_range(minval, maxval, dtype)
    if (low, span) == (0, 1):
        return (_samplers.fractions,)
    return _samplers.plain_uniform if is_plain else _samplers.uniform, float(low), float(span)


def _perturbation(x: Tensor) -> Tensor:
    """Zero, with the derivative of ``x``."""
    return x - native.stop_gradient(x)


def _round_to(x: Tensor, dtype: str) -> Tensor:
    return tensor(tensor(x, dtype), dtype_of(x))


def _uniform_in_ops(key: Tensor, shape: Any, dtype: str, minval: Any, maxval: Any) -> Tensor:
    work, is_known, is_plain = working_dtype(dtype), is_on_host(minval, maxval), False
    if is_known:
        is_plain = _check_range(minval, maxval, work)[2]
    low, high = (
        _round_to(tensor(real_parameter("uniform", name, value, work), None, key), dtype)
        for name, value in (("minval", minval), ("maxval", maxval))
    )
    x = generate(_samplers.fractions, key, draw_shape("uniform", shape, low, high), dtype)
    span, is_invalid = _round_to(high - low, dtype), None
    if not is_known or dtype in _STEPS:
        is_valid = native.logical_and(span >= constant(0, span), native.isfinite(span))
        is_invalid = native.logical_not(is_valid)
        low, span = select(is_valid, low, 0), select(is_valid, span, 0)
    if dtype in _STEPS:
        product = native.floor(x * _STEPS[dtype]) * (1 / _STEPS[dtype]) * span
        y = (_round_to(product, dtype) if dtype == "bfloat16" else product) + low
    elif is_plain:
        y = x * span + low
    else:
        y = multiply_add(x, native.stop_gradient(span), native.stop_gradient(low))
        if not is_known and (native.is_tracked(low) or native.is_tracked(span)):
            y = y + (x * _perturbation(span) + _perturbation(low))
    if is_invalid is not None:
        y = raise_or_mark(is_invalid, y, lambda: _bad_range(minval, maxval, dtype))
    return tensor(y, dtype)


def uniform(
    key: Tensor,
    shape: ShapeLike = (),
    dtype: Dtype = None,
    minval: Operand = 0.0,
    maxval: Operand = 1.0,
) -> Tensor:
    """Floats that are spread evenly from ``minval`` below ``maxval``.

    Args:
        key: A key that is used for no other draw.
        shape: The shape of the result.
        dtype: A float type. None is the default float.
        minval: The lower bound. It broadcasts to ``shape``, and has a derivative.
        maxval: The upper bound, likewise. Rounding can reach it, unless ``minval`` is zero.

    Returns:
        A tensor on the key's device, with the same bits on every backend.

    Raises:
        InvalidValueError: If the key, the shape, the dtype or the bounds make no sense.

    Example:
        >>> sc.to_numpy(sc.random.uniform(sc.random.key(7), (2,), "float32")).tolist()
        [0.6740899085998535, 0.9746168851852417]
    """
    key, name = key_for_draw("uniform", key), draw_dtype("uniform", dtype)
    if type(minval) in _NUMBERS and type(maxval) in _NUMBERS and name not in _STEPS:
        sampler, *numbers = _uniform_sampler(minval, maxval, name)
        return generate(sampler, key, draw_shape("uniform", shape), name, *numbers)
    return _uniform_in_ops(key, shape, name, minval, maxval)


def normal(key: Tensor, shape: ShapeLike = (), dtype: Dtype = None) -> Tensor:
    """Floats of the normal distribution with mean 0 and variance 1.

    Args:
        key: A key that is used for no other draw.
        shape: The shape of the result.
        dtype: A float type, or a complex one, whose parts have variance 1/2. None is the default
            float.

    Returns:
        A tensor on the key's device.

    Raises:
        InvalidValueError: If the key, the shape or the dtype makes no sense.

    Example:
        >>> round(float(sc.to_numpy(sc.random.normal(sc.random.key(0), (), "float32"))), 5)
        1.62264
    """
    key, name = key_for_draw("normal", key), draw_dtype("normal", dtype, "fc")
    lengths = draw_shape("normal", shape)
    if name not in PARTS:
        return tensor(generate(_samplers.normal, key, lengths, name), name)
    keys = generate(_samplers.keys, key, (2,), "int32")
    real, imag = (generate(_samplers.normal, keys[i], lengths, PARTS[name]) for i in (0, 1))
    real, imag = (native.to_complex(x * constant(math.sqrt(0.5), x)) for x in (real, imag))
    return real + imag * constant(1j, imag)


def exponential(key: Tensor, shape: ShapeLike = (), dtype: Dtype = None) -> Tensor:
    """Floats of the exponential distribution with mean 1.

    Args:
        key: A key that is used for no other draw.
        shape: The shape of the result.
        dtype: A float type. None is the default float.

    Returns:
        A tensor on the key's device.

    Raises:
        InvalidValueError: If the key, the shape or the dtype makes no sense.

    Example:
        >>> round(float(sc.to_numpy(sc.random.exponential(sc.random.key(7), (), "float32"))), 5)
        1.12113
    """
    key, name = key_for_draw("exponential", key), draw_dtype("exponential", dtype)
    return tensor(
        generate(_samplers.exponential, key, draw_shape("exponential", shape), name), name
    )


def _bad_interval(lower: Any, upper: Any) -> InvalidValueError:
    return InvalidValueError(
        f"random.truncated_normal got lower = {show(lower)} and upper = {show(upper)}. Pass lower "
        "< upper."
    )


@functools.lru_cache(maxsize=256)
def _central_numbers(lower: float, upper: float, dtype: str) -> list[float] | None:
    """The parameters of the sampler, or None for bounds that lie in a tail."""
    low = real_parameter("truncated_normal", "lower", lower, dtype)[()]
    high = real_parameter("truncated_normal", "upper", upper, dtype)[()]
    if not low < high:
        raise _bad_interval(lower, upper)
    real = type(low)
    a, b = (real(math.erf(x / real(math.sqrt(2)))) for x in (low, high))
    numbers = a, b - a, np.nextafter(low, high), np.nextafter(high, low)
    return None if low > TAIL or high < -TAIL else list(map(float, numbers))


def _central(fractions: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    far, root = constant(10, lower), constant(math.sqrt(2), lower)  # TensorFlow's erf(inf) is NaN.
    a, b = (native.erf(clip(x, -far, far) / root) for x in (lower, upper))
    rule = ElementwiseRule(_normal.erfinv_derivative)
    erfinv = rule.attach("erfinv", "elementwise", _normal.erfinv)
    return _samplers.quantiles(_samplers.inside_one(fractions * (b - a) + a), erfinv)


def _truncated_in_ops(fractions: Tensor, lower: Tensor, upper: Tensor, is_central: bool) -> Tensor:
    y = _central(fractions, lower, upper)
    is_left = upper < constant(-TAIL, upper)
    is_tail = native.logical_or(is_left, lower > constant(TAIL, lower))
    if not (is_central or is_all_false(is_tail)):
        near = select(is_tail, native.where(is_left, -upper, lower), TAIL)
        end = select(is_tail, native.where(is_left, -lower, upper), 2 * TAIL)
        end = native.where(end < near * 8.0, end, near * 8.0)  # No mass is left so far out.
        tail = _normal.in_tail(fractions, near, end)
        y = native.where(is_tail, native.where(is_left, -tail, tail), y)
    lower, upper = native.stop_gradient(lower), native.stop_gradient(upper)
    inside = clip(y, native.nextafter(lower, upper), native.nextafter(upper, lower))
    return native.stop_gradient(inside) + _perturbation(y)


def _truncated(key: Tensor, lower: Any, upper: Any, shape: Any, dtype: str) -> Tensor:
    op, work = "truncated_normal", working_dtype(dtype)
    if type(lower) in _NUMBERS and type(upper) in _NUMBERS:
        numbers = _central_numbers(lower, upper, work)
        if numbers is not None:
            lengths: Shape = () if shape is None else draw_shape(op, shape)
            return generate(_samplers.truncated_normal, key, lengths, dtype, *numbers)
    low, high = real_parameter(op, "lower", lower, work), real_parameter(op, "upper", upper, work)
    fractions = generate(_samplers.fractions, key, draw_shape(op, shape, low, high), dtype)
    is_known = is_on_host(lower, upper)
    if is_known and not np.all(low < high):
        raise _bad_interval(lower, upper)
    is_central = is_known and bool(np.all((low <= TAIL) & (high >= -TAIL)))
    low, high = tensor(low, None, key), tensor(high, None, key)
    is_valid = low < high
    y = _truncated_in_ops(
        fractions, select(is_valid, low, 0), select(is_valid, high, 1), is_central
    )
    if is_known:
        return y
    return raise_or_mark(native.logical_not(is_valid), y, lambda: _bad_interval(lower, upper))


def truncated_normal(
    key: Tensor, lower: Operand, upper: Operand, shape: ShapeLike | None = None, dtype: Dtype = None
) -> Tensor:
    """Floats of the standard normal distribution, given that they lie between two bounds.

    Args:
        key: A key that is used for no other draw.
        lower: The lower bound, which may be infinite. It broadcasts, and has a derivative.
        upper: The upper bound, likewise. Both may lie far out in one tail.
        shape: The shape of the result. None is that of the bounds.
        dtype: A float type. None is the default float.

    Returns:
        A tensor on the key's device.

    Raises:
        InvalidValueError: If the key, the shape, the dtype or the bounds make no sense.

    Example:
        >>> x = sc.to_numpy(sc.random.truncated_normal(sc.random.key(0), -2, 2, (1000,)))
        >>> bool(abs(x).max() < 2)
        True
    """
    key, name = key_for_draw("truncated_normal", key), draw_dtype("truncated_normal", dtype)
    return tensor(_truncated(key, lower, upper, shape, name), name)
