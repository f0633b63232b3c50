"""Bad input that shows only in a tensor's values, and lengths that a graph may not know.

Where values can be read, bad input raises. Inside ``jit`` some backends could read them and others
not, so there none raises, and the result is marked.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native, transforms
from sciconfig._ops.operands import constant, dtype_of, kind_of, tensor
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig.errors import InvalidValueError, UnsupportedError


class OutOfRangeError(InvalidValueError, IndexError):
    """An index names no entry."""


class BadMatrixError(InvalidValueError, np.linalg.LinAlgError):
    """A matrix is singular, or not positive definite."""


def known(x: Tensor) -> Any:
    """The values as an array, or None where they cannot be read."""
    if transforms().is_traced(x):
        return None
    try:
        return np.asarray(native.to_numpy(native.stop_gradient(x)))
    except Exception:  # As in a framework's own batching or loop, or on PyTorch's meta device.
        return None


def deciding_a_shape(op: str, x: Tensor) -> Any:
    """The values of a tensor on which the shape of a result depends."""
    values = None if tracing.state.depth else known(x)
    if values is None:
        raise InvalidValueError(
            f"{op} gives a shape that depends on values, which are not known inside jit or a "
            "graph. Call it outside and pass the result in, or keep the shape and use where."
        )
    return values


def any_of(flags: Tensor, axes: Any = None, keepdims: bool = False) -> Tensor:
    return native.sum(native.cast(flags, "float32"), axes, keepdims) > 0


def marked(y: Tensor, is_bad: Tensor) -> Tensor:
    """``y``, with NaN where it is bad, in its derivatives too. Integers take an extreme value."""
    name = dtype_of(y)
    kind = kind_of(name)
    if kind in "fc":
        spoilt = y * native.where(is_bad, constant(math.nan, y), constant(1, y))
        return spoilt if kind == "f" else native.where(is_bad, spoilt, y)
    mark = False if kind == "b" else np.iinfo(name).min if kind == "i" else np.iinfo(name).max
    return native.where(is_bad, constant(mark, y), y)


def is_clear(flags: Tensor) -> bool:
    """Whether it is certain that no flag is set. A graph may be run with other values later."""
    if tracing.state.depth or runtime.backend().is_symbolic:
        return False
    found = known(flags)
    return found is not None and not found.any()


def unless(is_bad: Tensor, y: Tensor, error: Callable[[], Exception | None]) -> Tensor:
    """``y``, if no flag is set. ``error`` gives None where marking is all that is due."""
    if is_clear(is_bad):
        return y
    problem = error() if not tracing.state.depth and np.any(known(is_bad)) else None
    if problem is not None:
        raise problem
    return marked(y, is_bad)


def of_nothing(function: Callable[[Any], Any], x: Tensor) -> list[Tensor]:
    """The results of a NumPy function if ``x`` has no entries, at which frameworks may crash."""
    if 0 not in lengths_of(x):
        return []
    found = function(np.zeros(lengths_of(x), dtype_of(x)))
    return [tensor(np.array(y), None, x) for y in (found if isinstance(found, tuple) else [found])]


def lengths_of(x: Tensor) -> tuple[Any, ...]:
    return tuple(native.shape(x))


def length(op: str, x: Tensor, axis: int) -> int:
    """The length of an axis, which must be known."""
    return known_length(op, native.shape(x), axis)


def known_length(op: str, shape: Sequence[int | None], axis: int) -> int:
    found = shape[axis]
    if found is None:
        raise UnsupportedError(
            f"{op} needs the length of axis {axis}, which shape {list(shape)} leaves open. "
            "Give the placeholder that length, or use jit."
        )
    return found


def reshaped(x: Tensor, shape: Sequence[int | None]) -> Tensor:
    """``reshape``, where one length may be None."""
    return native.reshape(x, tuple([-1 if n is None else n for n in shape]))


def size_of(lengths: Sequence[Any]) -> int | None:
    return None if None in lengths else int(math.prod(lengths))


def flat(x: Tensor) -> Tensor:
    return x if len(x.shape) == 1 else reshaped(x, [size_of(lengths_of(x))])


def moved(x: Tensor, source: int, destination: int) -> Tensor:
    """``x`` with one axis in another place. Both count from the front."""
    if source == destination:
        return x
    order = [i for i in range(len(x.shape)) if i != source]
    order.insert(destination, source)
    return native.transpose(x, tuple(order))


def part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


def filled_along(x: Tensor, axis: int, count: int, value: Any) -> Tensor:
    """A block of one value, shaped like ``x`` but for the length of one axis."""
    shape, value = (
        (*lengths_of(x)[:axis], count, *lengths_of(x)[axis + 1 :]),
        tensor(value, dtype_of(x), x),
    )
    if None not in shape:
        return native.broadcast_to(value, shape)
    frame = native.sum(native.zeros_like(x), axis, True)
    return frame + native.broadcast_to(value, tuple([n or 1 for n in shape]))
