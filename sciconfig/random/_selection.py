"""The draws that choose among given entries, or put them in a random order."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.indexing import take_along_last
from sciconfig._ops.native import native
from sciconfig._ops.operands import Operand, as_index, constant, tensor
from sciconfig._ops.shapes import full_along, move_axis, normalize_axis, ravel, shape_of
from sciconfig._ops.sorting import argsort
from sciconfig._ops.value_checks import any_true, raise_or_mark
from sciconfig.errors import InvalidValueError
from sciconfig.random import _samplers
from sciconfig.random._arguments import (
    ShapeLike,
    count_or_tensor,
    default_integer,
    draw_shape,
    key_for_draw,
    probability_dtype,
    real_parameter,
)
from sciconfig.random._discrete import integers_between
from sciconfig.random._generate import Shape, counters, generate
from sciconfig.random._integers import signed_order
from sciconfig.random._threefry import random_bits


def _random_order(key: Tensor, shape: Shape, axis: int) -> Tensor:
    """Indices that shuffle each line along an axis, with that axis last.

    They sort random words, and do so again until equal words are unlikely to have left a trace.
    """
    order = None
    for _ in range(math.ceil(3 * math.log(max(2, math.prod(shape))) / math.log(2**32 - 1))):
        keys = generate(_samplers.keys, key, (2,), "int32")
        key, bits = keys[0], generate(random_bits, keys[1], shape, "int32")
        step = argsort(move_axis(signed_order(bits), axis, len(shape) - 1))
        order = step if order is None else take_along_last(order, step)
    return order


def permutation(key: Tensor, x: Operand, axis: int = 0, independent: bool = False) -> Tensor:
    """A tensor in a random order, or the integers below ``x`` in one.

    Args:
        key: A key that is used for no other draw.
        x: A tensor, or a Python int.
        axis: The axis to shuffle.
        independent: Whether each line along that axis has an order of its own.

    Returns:
        A tensor like ``x``, with a derivative by it. Integers have the dtype of ``randint``.

    Raises:
        InvalidValueError: If the key, ``x`` or the axis makes no sense.

    Example:
        >>> sc.to_numpy(sc.random.permutation(sc.random.key(1), 5)).tolist()
        [3, 2, 0, 1, 4]
    """
    key = key_for_draw("permutation", key)
    x = count_or_tensor("permutation", x, key)
    shape = (x,) if type(x) is int else shape_of(x)
    along, last = normalize_axis(axis, len(shape)), len(shape) - 1
    if type(x) is int:
        return tensor(_random_order(key, shape, 0), default_integer())
    if 0 in shape:
        return native.copy(x)
    if not independent:
        return native.take(x, _random_order(key, (shape[along],), 0), along)
    order = _random_order(key, shape, along)
    return move_axis(take_along_last(move_axis(x, along, last), order), last, along)


def _weights(op: str, name: str, value: Any, key: Tensor) -> tuple[Tensor, str]:
    """Probabilities or logits as a tensor, and the dtype of their draw."""
    dtype = probability_dtype(value)
    x = real_parameter(op, name, value, _samplers.working_dtype(dtype))
    return native.stop_gradient(tensor(x, None, key)), dtype


def _is_invalid(is_possible: Tensor, is_number: Tensor, axis: int, needed: int) -> Tensor:
    possible = native.sum(native.cast(is_possible, "int32"), axis, False)
    has_others = any_true(native.logical_not(is_number), axis)
    return native.logical_or(has_others, possible < constant(needed, possible))


def _largest(scores: Tensor, count: int) -> Tensor:
    return argsort(-scores)[..., :count]


def categorical(
    key: Tensor,
    logits: Operand,
    axis: int = -1,
    shape: ShapeLike | None = None,
    replace: bool = True,
) -> Tensor:
    """Indices along an axis of ``logits``, with the probabilities ``softmax(logits)``.

    Args:
        key: A key that is used for no other draw.
        logits: Logarithms of weights. An entry of ``-inf`` is never drawn.
        axis: The axis of the categories. The others are a batch.
        shape: The shape of the result, which ends with that of the batch. None is the batch's.
        replace: Whether the draws from one distribution may repeat a category.

    Returns:
        Integers with the dtype of ``randint``, on the key's device.

    Raises:
        InvalidValueError: If the key, the axis or the shape makes no sense, if a logit is NaN or
            ``inf``, or if too few are finite.

    Example:
        >>> int(sc.to_numpy(sc.random.categorical(sc.random.key(0), [-xp.inf, 0.0])))
        1
    """
    key = key_for_draw("categorical", key)
    x, dtype = _weights("categorical", "logits", logits, key)
    own = draw_shape("categorical", None, x)
    along = normalize_axis(axis, len(own))
    batch = own[:along] + own[along + 1 :]
    lengths = batch if shape is None else draw_shape("categorical", shape)
    front, back = lengths[: len(lengths) - len(batch)], lengths[len(lengths) - len(batch) :]
    if len(lengths) < len(batch) or any(
        a != b and (a != 1 or not replace) for a, b in zip(batch, back)
    ):
        raise InvalidValueError(
            f"random.categorical got shape = {list(lengths)} for logits whose batch has shape "
            f"{list(batch)}. Pass a shape that ends with that."
        )
    if 0 in lengths:
        return integers_between(key, lengths, 0, 1, default_integer())
    needed = 1 if replace else math.prod(front)

    def error() -> Exception:
        return InvalidValueError(
            f"random.categorical needs {needed} or more finite logits along axis {axis} of shape "
            f"{list(own)}, and none that is NaN or inf. Use -inf for what cannot be drawn."
        )

    if own[along] < needed:
        raise error()
    is_invalid = _is_invalid(native.isfinite(x), x < constant(math.inf, x), along, needed)
    x = select(native.expand_dims(is_invalid, along), 0, x)
    x = x - native.max(x, along, True)  # Large logits would round the noise away.
    if replace:
        whole = draw_shape("categorical", (*front, *back[:along], own[along], *back[along:]))
        drawn = native.argmax(generate(_samplers.gumbel, key, whole, dtype) + x, len(front) + along)
    else:
        scores = move_axis(generate(_samplers.gumbel, key, own, dtype) + x, along, len(batch))
        drawn = native.reshape(move_axis(_largest(scores, needed), len(batch), 0), lengths)
    return raise_or_mark(is_invalid, tensor(drawn, default_integer()), error)


def _by_weight(fractions: Tensor, weights: Tensor) -> Tensor:
    """Where each of a row of fractions falls in the running sum of the weights.

    It descends a tree of pairwise sums. The frameworks' own running sums differ in their rounding,
    and a long one in float32 drifts.
    """
    levels = []
    while (count := shape_of(weights)[0]) > 1:
        if count % 2:
            weights = native.concat([weights, full_along(weights, 0, 1, 0)], 0)
        levels.append((weights[0::2], weights[1::2]))
        weights = levels[-1][0] + levels[-1][1]
    # The minimum keeps a compiler from fusing the product with a later difference.
    rest = native.minimum(weights * (constant(1, fractions) - fractions), weights)
    places = as_index(native.zeros_like(fractions))
    for level in reversed(levels):
        left, right = (native.take(sums, places, 0) for sums in level)
        goes_right = native.logical_and(rest > left, right > constant(0, right))
        rest = native.where(goes_right, rest - left, rest)
        places = places + places + indicator(goes_right, places)
    return places


def _weighted(
    key: Tensor, p: Any, count: int, draws: int, replace: bool
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A row of indices, and a function that marks a result if the weights are invalid."""
    weights, dtype = _weights("choice", "p", p, key)
    needed = 1 if replace else draws

    def error() -> Exception:
        return InvalidValueError(
            f"random.choice got p of shape {list(shape_of(weights))}. Pass a row of {count} finite "
            f"weights from 0 up, of which {needed} or more are positive."
        )

    if shape_of(weights) != (count,):
        raise error()
    is_positive = weights > constant(0, weights)
    is_number = native.logical_and(weights >= constant(0, weights), native.isfinite(weights))
    is_invalid = _is_invalid(is_positive, is_number, 0, needed)
    if replace:
        weights = select(is_invalid, 1, weights)
        # A power of two changes no draw, and keeps the sum finite.
        is_huge = native.max(weights, 0, False) > constant(2.0**90, weights)
        weights = native.where(is_huge, weights * 2.0**-40, weights)
        places = _by_weight(generate(_samplers.fractions, key, (draws,), dtype), weights)
    else:
        logits = select(is_positive, native.log(select(is_positive, weights, 1)), -math.inf)
        places = _largest(generate(_samplers.gumbel, key, (count,), dtype) + logits, draws)
    return places, lambda y: raise_or_mark(is_invalid, y, error)


def choice(
    key: Tensor,
    a: Operand,
    shape: ShapeLike = (),
    replace: bool = True,
    p: Operand = None,
    axis: int = 0,
) -> Tensor:
    """Entries of a tensor, or integers below ``a``, chosen at random.

    Args:
        key: A key that is used for no other draw.
        a: A tensor, or a Python int.
        shape: The shape of the draw.
        replace: Whether an entry may be chosen more than once.
        p: A weight for each entry. They need not add up to 1. None makes them equal.
        axis: The axis of ``a`` to choose along.

    Returns:
        A tensor with ``shape`` in place of that axis, and a derivative by ``a``. Integers have the
        dtype of ``randint``.

    Raises:
        InvalidValueError: If an argument makes no sense, or there are too few entries to choose.

    Example:
        >>> sc.to_numpy(sc.random.choice(sc.random.key(0), [4, 5, 6], (2,), p=[0, 1, 0])).tolist()
        [5, 5]
    """
    key, lengths = key_for_draw("choice", key), draw_shape("choice", shape)
    a = count_or_tensor("choice", a, key)
    own = (a,) if type(a) is int else shape_of(a)
    along, draws, mark = normalize_axis(axis, len(own)), math.prod(lengths), None
    count = own[along]
    if draws > count and not (replace and count):
        raise InvalidValueError(
            f"random.choice cannot choose {draws} of {count} entries with replace = {replace}. "
            "Choose fewer, or pass more entries."
        )
    if not draws:
        places = counters(0, key)
    elif p is not None:
        places, mark = _weighted(key, p, count, draws, replace)
    elif replace:
        places = ravel(integers_between(key, lengths, 0, count, default_integer()))
    else:
        places = _random_order(key, (count,), 0)[:draws]
    if type(a) is int:
        y = tensor(places, default_integer())
    else:
        y = native.take(a, as_index(places), along)
    y = native.reshape(y, (*own[:along], *lengths, *own[along + 1 :]))
    return y if mark is None else mark(y)
