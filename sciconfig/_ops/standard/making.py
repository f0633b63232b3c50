"""Functions that make tensors."""

from __future__ import annotations

import operator
from typing import Any, Literal

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import Adjoint
from sciconfig._ops.native import native
from sciconfig._ops.operands import Dtype, Lengths, Operand, constant, dtype_of, tensor
from sciconfig._ops.row import Row, given
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import deciding_a_shape, flat, length, lengths_of
from sciconfig._ops.standard.promotion import asked, default_dtype, promoted
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

#: A device of the framework, a ``sciconfig.Device``, or None.
Place = Any

Row(
    "copy",
    "linear",
    derivative=Adjoint(lambda g, x: g),
    default=lambda x: native.concat([native.expand_dims(x, 0)], 0)[0],
)


def placed(x: Tensor, device: Place) -> Tensor:
    if device is None:
        return x
    target = device.native() if hasattr(device, "native") else device
    try:
        return native.to_device(x, target)
    except Exception as error:
        choices = ", ".join(map(str, native.devices()))
        raise InvalidValueError(
            f"device = {show(device)} cannot be used: {error}. Choices: {choices}."
        ) from error


def count(value: Any, what: str) -> int:
    """An argument that must be an int from zero up."""
    found = operands.integers(value, what)
    if len(found) != 1 or found[0] < 0:
        raise InvalidValueError(f"{what} = {show(value)} is not a count. Pass an int from 0 up.")
    return found[0]


def shape_of(shape: Any) -> tuple[int, ...]:
    return tuple([count(n, "A length") for n in operands.integers(shape, "shape")])


def converted(op: str, data: Any, dtype: Dtype, like: Tensor = None) -> Tensor:
    """Any data as a tensor, in a dtype that may have been asked for by name."""
    if dtype is None:
        return tensor(data, None, like)
    name = asked(dtype, "f")
    if name not in (*operands.PARTS, "bool") and operands.holds_complex(data):
        raise InvalidValueError(f"{op} to {name} would drop the imaginary part. Take real() first.")
    return tensor(data, name, like)


@xp_op(
    given("matrix"), kind="linear", args={"obj": "A tensor, an array, a number or nested lists."}
)
def asarray(
    obj: Operand, /, *, dtype: Dtype = None, device: Place = None, copy: bool | None = None
) -> Tensor:
    """Any data as a tensor. Python's floats take the default float, and arrays keep their dtype."""
    may_share = dtype is None and not copy
    x = placed(operands.shared(obj) if may_share else converted("asarray", obj, dtype), device)
    if copy is False and x is not obj:
        raise InvalidValueError(
            f"copy = False, but {show(obj)} is no tensor of that dtype and device yet. "
            "Pass copy=None."
        )
    return native.copy(x) if copy else x


@xp_op(
    given("matrix", "complex128"),
    kind="linear",
    reference=lambda x, dtype: x.astype(dtype),
    args={"copy": "Whether to give a new tensor even if ``x`` has the dtype."},
)
def astype(x: Operand, dtype: Dtype, /, *, copy: bool = True, device: Place = None) -> Tensor:
    """``x`` in another dtype. Complex to real is refused."""
    y = placed(converted("astype", x, operands.dtype_name(dtype)), device)
    return native.copy(y) if copy and y is x else y


@xp_op(args={"x": "Any library's array that has ``__dlpack__``."})
def from_dlpack(x: Any, /, *, device: Place = None, copy: bool | None = None) -> Tensor:
    """Another library's array as a tensor. It passes through the host's memory."""
    if not native.is_tensor(x):
        if not hasattr(x, "__dlpack__"):
            raise InvalidValueError(f"{show(x)} has no __dlpack__. Use asarray.")
        x = np.from_dlpack(x)
    return asarray(x, device=device, copy=copy)


@xp_op(
    args={
        "start": "The first value, or ``stop`` if that is not given.",
        "stop": "The end, which is left out.",
        "step": "The distance between values.",
    }
)
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Dtype = None,
    device: Place = None,
) -> Tensor:
    """Evenly spaced values, up to but without ``stop``."""
    ends: list[Any] = [0, start, step] if stop is None else [start, stop, step]
    for i, end in enumerate(ends):
        if not isinstance(end, (int, float, np.generic)):
            ends[i] = deciding_a_shape("arange", tensor(end)).item()
    if not ends[2]:
        raise InvalidValueError("step = 0 never reaches the end. Pass another step.")
    values = np.arange(*ends)
    name = asked(dtype, values.dtype.kind)
    if dtype is not None:
        operands.check_fits(values, name)
    return placed(tensor(values, None if dtype is None and name[0] == "i" else name), device)


@xp_op(
    given("low high", 4),
    kind="linear",
    args={
        "start": "The first value.",
        "stop": "The last value.",
        "num": "How many values.",
        "endpoint": "Whether ``stop`` is among them.",
    },
)
def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: int,
    *,
    dtype: Dtype = None,
    device: Place = None,
    endpoint: bool = True,
) -> Tensor:
    """``num`` evenly spaced values. The ends may be tensors with no axes."""
    num = count(num, "num")
    name = asked(dtype, "c" if operands.holds_complex([start, stop]) else "f")
    like = operands.first_tensor([x for x in (start, stop) if not isinstance(x, np.generic)])
    if like is None:
        return placed(converted("linspace", np.linspace(start, stop, num, endpoint), name), device)
    first, last = map(operands.inexact, promoted((start, stop)))
    share = np.linspace(0, 1, num, endpoint)
    values = first * constant(1 - share, first) + last * constant(share, first)
    return placed(converted("linspace", values, dtype), device)


@xp_op()
def zeros(shape: Lengths, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """Zeros, in the default float unless told otherwise."""
    return placed(native.zeros(shape_of(shape), asked(dtype, "f")), device)


@xp_op()
def ones(shape: Lengths, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """Ones, in the default float unless told otherwise."""
    return placed(native.ones(shape_of(shape), asked(dtype, "f")), device)


@xp_op()
def empty(shape: Lengths, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """The same as ``zeros``, so that a run repeats."""
    return zeros(shape, dtype=dtype, device=device)


@xp_op()
def full(
    shape: Lengths, fill_value: Operand, *, dtype: Dtype = None, device: Place = None
) -> Tensor:
    """One value everywhere, in that value's dtype unless told otherwise."""
    value = placed(converted("full", fill_value, dtype), device)
    return native.copy(native.broadcast_to(value, shape_of(shape)))


@xp_op(given("matrix"))
def zeros_like(x: Operand, /, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """Zeros with this shape, and this dtype unless told otherwise."""
    y = native.zeros_like(tensor(x))
    return placed(y if dtype is None else tensor(y, asked(dtype, "f")), device)


@xp_op(given("matrix"))
def ones_like(x: Operand, /, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """Ones with this shape, and this dtype unless told otherwise."""
    y = native.ones_like(tensor(x))
    return placed(y if dtype is None else tensor(y, asked(dtype, "f")), device)


@xp_op()
def empty_like(x: Operand, /, *, dtype: Dtype = None, device: Place = None) -> Tensor:
    """The same as ``zeros_like``, so that a run repeats."""
    return zeros_like(x, dtype=dtype, device=device)


@xp_op(given("matrix low"), kind="linear")
def full_like(
    x: Operand, /, fill_value: Operand, *, dtype: Dtype = None, device: Place = None
) -> Tensor:
    """One value everywhere, with this shape, and this dtype unless told otherwise."""
    x = tensor(x, None, operands.first_tensor([fill_value]))
    frame = zeros_like(x, dtype=dtype, device=device)
    value = converted("full_like", fill_value, dtype_of(frame), frame)
    return native.where(ones_like(frame, dtype="bool"), value, frame)


@xp_op(args={"n_rows": "The number of rows.", "n_cols": "The number of columns, if it differs."})
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Dtype = None,
    device: Place = None,
) -> Tensor:
    """A matrix with ones on diagonal ``k``."""
    rows = count(n_rows, "n_rows")
    ones = np.eye(rows, rows if n_cols is None else count(n_cols, "n_cols"), k, np.float32)
    return placed(tensor(ones, asked(dtype, "f")), device)


@xp_op(
    given("row floor"),
    given("row pair low", indexing="ij"),
    kind="linear",
    returns="A tuple of tensors of one shape.",
    args={
        "*arrays": "The coordinates along each axis.",
        "indexing": '"xy" swaps the first two axes.',
    },
)
def meshgrid(*arrays: Operand, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid."""
    if indexing not in ("xy", "ij"):
        raise InvalidValueError(f"indexing = {show(indexing)} is not known. Choices: 'xy', 'ij'.")
    like = operands.first_tensor(arrays)
    lines = [flat(tensor(x, None, like)) for x in arrays]
    places = list(range(len(lines)))
    if indexing == "xy":
        places[:2] = places[:2][::-1]
    shape = tuple([length("meshgrid", lines[i], 0) for i in places])
    outlines = [tuple([n if i == at else 1 for i, n in enumerate(shape)]) for at in places]
    pairs = zip(lines, outlines)
    return tuple([native.copy(native.broadcast_to(native.reshape(*pair), shape)) for pair in pairs])


def matrices(op: str, x: Tensor, square: bool = False) -> tuple[int, int]:
    """The number of rows and of columns of a matrix, or of a stack of them."""
    shape = lengths_of(x)
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        wanted = "(..., n, n)" if square else "(..., m, n)"
        raise InvalidValueError(f"{op} cannot take shape {list(shape)}. Pass {wanted}.")
    return length(op, x, -2), length(op, x, -1)


def counting(n: int, like: Tensor) -> Tensor:
    """The indices up to ``n``, on the device of ``like``."""
    return native.constant_like(np.arange(n), default_dtype("i"), like)


def _triangle(op: str, x: Tensor, k: int, keeps: Any) -> Tensor:
    rows, columns = (counting(n, x) for n in matrices(op, x))
    return native.where(
        keeps(columns, native.expand_dims(rows + operator.index(k), 1)), x, constant(0, x)
    )


@xp_op(given("cube", k=-1), kind="linear")
def tril(x: Operand, /, *, k: int = 0) -> Tensor:
    """Each matrix, with zeros above diagonal ``k``."""
    return _triangle("tril", tensor(x), k, operator.le)


@xp_op(given("complex", k=1), kind="linear")
def triu(x: Operand, /, *, k: int = 0) -> Tensor:
    """Each matrix, with zeros below diagonal ``k``."""
    return _triangle("triu", tensor(x), k, operator.ge)
