"""Checks of axes and shapes, and helpers for tensors whose lengths a graph may not know yet."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, Union

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.native import native, transforms
from sciconfig._ops.operands import default_dtype, dtype_of, tensor
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError

Axes = Union[SupportsIndex, Sequence[SupportsIndex]]
#: In a graph, a length may be a tensor.
Lengths = Union[SupportsIndex, Sequence[Any]]


def as_ints(value: Any, what: str) -> tuple[int, ...]:
    """An int, or a sequence of them, as a tuple."""
    try:
        if isinstance(value, (list, tuple, range)) or len(getattr(value, "shape", ())):
            return tuple(map(operator.index, value))
        return (operator.index(value),)
    except TypeError:
        raise InvalidValueError(
            f"{what} = {show(value)} is not an int or a list of ints."
        ) from None


def normalize_axes(value: Any, rank: int) -> tuple[int, ...]:
    """One axis or several, checked and counted from the front."""
    given = as_ints(value, "axis")
    found = tuple([axis % rank for axis in given if -rank <= axis < rank])
    if len(found) < len(given):
        choices = f"Use {-rank} to {rank - 1}." if rank else "A scalar has no axes."
        raise InvalidValueError(f"axis = {show(value)} is out of range for rank {rank}. {choices}")
    if len(set(found)) < len(found):
        raise InvalidValueError(f"axis = {show(value)} names an axis twice. Name each once.")
    return found


def normalize_axis(value: Any, rank: int) -> int:
    if type(value) is int and -rank <= value < rank:
        return value % rank
    found = normalize_axes(value, rank)
    if len(found) != 1:
        raise InvalidValueError(f"axis = {show(value)} is not one axis. Pass an int.")
    return found[0]


def as_count(value: Any, what: str) -> int:
    """An argument that must be an int from zero up."""
    if type(value) is int and value >= 0:
        return value
    found = as_ints(value, what)
    if len(found) != 1 or found[0] < 0:
        raise InvalidValueError(f"{what} = {show(value)} is not a count. Pass an int from 0 up.")
    return found[0]


def as_shape(shape: Any, allow_negative: bool = False) -> Any:
    """A shape as a tuple of ints. Tensors in it, as in a graph, are left to the framework."""
    if type(shape) is tuple and all([type(n) is int and n >= 0 for n in shape]):  # noqa: C419
        return shape
    if isinstance(shape, Iterable) and not hasattr(shape, "dtype"):  # TensorFlow's is no tuple.
        shape = tuple(shape)
        if operands.holds_tensors(shape):
            return shape
    elif native.is_tensor(shape) and (
        runtime.backend().is_symbolic or transforms().is_traced(shape)
    ):
        return shape
    lengths = as_ints(shape, "shape")
    return lengths if allow_negative else tuple([as_count(n, "A length") for n in lengths])


def shape_of(x: Tensor) -> tuple[Any, ...]:
    return tuple(native.shape(x))


def size_of(lengths: Sequence[Any]) -> int | None:
    return None if None in lengths else int(math.prod(lengths))


def axis_length(op: str, x: Tensor, axis: int) -> int:
    """The length of an axis, which must be known."""
    return static_length(op, native.shape(x), axis)


def static_length(op: str, shape: Sequence[int | None], axis: int) -> int:
    found = shape[axis]
    if found is None:
        raise UnsupportedError(
            f"{op} needs the length of axis {axis}, which shape {list(shape)} leaves open. "
            "Give the placeholder that length, or use jit."
        )
    return found


def matrix_shape(op: str, x: Tensor, square: bool = False) -> tuple[int, int]:
    """The number of rows and of columns of a matrix, or of a stack of them."""
    shape = shape_of(x)
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        wanted = "(..., n, n)" if square else "(..., m, n)"
        raise InvalidValueError(f"{op} cannot take shape {list(shape)}. Pass {wanted}.")
    return axis_length(op, x, -2), axis_length(op, x, -1)


def lengths_differ(first: int | None, second: int | None) -> bool:
    """Whether both are known, and not equal."""
    return first != second and None not in (first, second)


def shape_error(op: str, x: Any, y: Any, rule: str) -> InvalidValueError:
    return InvalidValueError(f"{op} cannot take shapes {list(x.shape)} and {list(y.shape)}. {rule}")


def reshape_dynamic(x: Tensor, shape: Sequence[int | None]) -> Tensor:
    """``reshape``, where one length may be None."""
    return native.reshape(x, tuple([-1 if n is None else n for n in shape]))


def ravel(x: Tensor) -> Tensor:
    return x if len(x.shape) == 1 else reshape_dynamic(x, [size_of(shape_of(x))])


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    """``x`` with one axis in another place. Both count from the front."""
    if source == destination:
        return x
    order = [i for i in range(len(x.shape)) if i != source]
    order.insert(destination, source)
    return native.transpose(x, tuple(order))


def slice_axis(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


def full_along(x: Tensor, axis: int, count: int, value: Any) -> Tensor:
    """A block of one value, shaped like ``x`` but for the length of one axis."""
    shape, value = (
        (*shape_of(x)[:axis], count, *shape_of(x)[axis + 1 :]),
        tensor(value, dtype_of(x), x),
    )
    if None not in shape:
        return native.broadcast_to(value, shape)
    frame = native.sum(native.zeros_like(x), axis, True)
    return frame + native.broadcast_to(value, tuple([n or 1 for n in shape]))


def index_range(n: int, like: Tensor) -> Tensor:
    """The indices up to ``n``, on the device of ``like``."""
    return native.index_range(n, like)


def diagonal_mask(rows: int, columns: int, like: Tensor, holds: Any = None) -> Tensor:
    """True on the diagonal, or where ``holds(row, column)``. It is made on the device."""
    row, column = native.expand_dims(index_range(rows, like), 1), index_range(columns, like)
    return (holds or native.equal)(row, column)


def take_static(x: Tensor, indices: Any, axis: int) -> Tensor:
    """The entries at a row of indices that are on the host, and in range."""
    return native.take(x, native.constant_like(indices, default_dtype("i"), x), axis)
