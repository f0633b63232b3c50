"""Functions that make tensors."""

from __future__ import annotations

import operator
from typing import Any, Literal

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands, ranges
from sciconfig._ops.derivatives import LinearRule
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    constant,
    dtype_of,
    promote,
    require_dtype,
    resolve_dtype,
    tensor,
    tensor_types,
)
from sciconfig._ops.shapes import (
    Lengths,
    as_count,
    as_shape,
    axis_length,
    diagonal_mask,
    index_range,
    matrix_shape,
    ravel,
)
from sciconfig._ops.value_checks import require_concrete
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

#: A device of the framework, a ``sciconfig.Device``, or None.
DeviceLike = Any
_KEEP_COMPLEX = (*operands.PARTS, "bool")
#: DLPack's codes for a CPU, and for host memory that CUDA or ROCm has pinned.
_HOST_MEMORY = (1, 3, 11)
_REALS = {int, float, np.float64}

OpDef(
    "copy",
    "linear",
    derivative=LinearRule(lambda g, x: g),
    default=lambda x: native.concat([native.expand_dims(x, 0)], 0)[0],
)


def to_device(x: Tensor, device: DeviceLike) -> Tensor:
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


def cast(data: Any, dtype: Dtype, like: Tensor = None) -> Tensor:
    """Any data as a tensor of a dtype that the user has asked for."""
    if type(data) not in tensor_types:
        runtime.load_for(data)
    name = operands.dtype_name(dtype)
    if type(data) in tensor_types and dtype_of(data) == name:
        return data
    return tensor(data, require_dtype(name), like)


def convert(op: str, data: Any, dtype: Dtype, like: Tensor = None) -> Tensor:
    """As ``cast``, but None keeps the dtype, and the imaginary part may not be dropped."""
    if dtype is None:
        return tensor(data, None, like)
    runtime.load_for(data)
    if operands.holds_complex(data) and (name := operands.dtype_name(dtype)) not in _KEEP_COMPLEX:
        raise InvalidValueError(f"{op} to {name} would drop the imaginary part. Take real() first.")
    if op != "astype" and isinstance(data, (np.ndarray, np.generic)):
        operands.check_fits(np.asarray(data), operands.dtype_name(dtype))
    return cast(data, dtype, like)


@define(
    case("matrix"), kind="linear", args={"obj": "A tensor, an array, a number or nested lists."}
)
def asarray(
    obj: Operand, /, *, dtype: Dtype = None, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """Any data as a tensor. Python's floats take the default float, and arrays keep their dtype."""
    may_share = dtype is None and not copy
    x = to_device(operands.shared(obj) if may_share else convert("asarray", obj, dtype), device)
    if copy is False and x is not obj:
        raise InvalidValueError(
            f"copy = False, but {show(obj)} is no tensor of that dtype and device yet. "
            "Pass copy=None."
        )
    return native.copy(x) if copy else x


@define(
    case("matrix", "complex128"),
    primitive="cast",
    kind="linear",
    reference=lambda x, dtype: x.astype(dtype),
    args={"copy": "Whether to give a new tensor even if ``x`` has the dtype."},
)
def astype(x: Operand, dtype: Dtype, /, *, copy: bool = True, device: DeviceLike = None) -> Tensor:
    """``x`` in another dtype. Complex to real is refused."""
    runtime.load_for(x)
    y = to_device(convert("astype", x, operands.dtype_name(dtype)), device)
    return native.copy(y) if copy and y is x else y


@define(args={"x": "Any library's array that has ``__dlpack__``."})
def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Another library's array as a tensor. One that is on a GPU stays there."""
    runtime.load_for(x)
    if not native.is_tensor(x):
        if not hasattr(x, "__dlpack__"):
            raise InvalidValueError(f"{show(x)} has no __dlpack__. Use asarray.")
        is_on_host = not hasattr(x, "__dlpack_device__") or x.__dlpack_device__()[0] in _HOST_MEMORY
        if hasattr(x, "resolve_neg"):  # PyTorch exports a lazily negated view without its sign.
            x = x.resolve_neg()
        fits_numpy = is_on_host and "bfloat16" not in str(getattr(x, "dtype", ""))
        x = np.from_dlpack(x) if fits_numpy else native.from_dlpack(x)
    return asarray(x, device=device, copy=copy)


def _whole_range(values: range, dtype: Dtype) -> Tensor:
    name, ends = resolve_dtype(dtype, "i"), [*values[:1], *values[-1:]]
    if dtype is not None:
        operands.check_fits(np.array(ends, object), name)
    if max(map(abs, [*ends, values.step])) >= 2**30 or not values:  # int32 might overflow.
        # NumPy's own count is a quotient of floats, which may drop the last value.
        array = np.arange(len(values), dtype=np.int64) * values.step + values.start
        return tensor(array, None if dtype is None else name)
    if len(values) <= 1024 and native.takes_host_data():
        return native.constant(np.arange(values.start, values.stop, values.step), name)
    steps = index_range(len(values), native.zeros((), "bool"))
    steps = steps if values.step == 1 else steps * values.step
    return tensor(steps + values.start if values.start else steps, name)


@define(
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
    device: DeviceLike = None,
) -> Tensor:
    """Evenly spaced values, up to but without ``stop``."""
    ends: list[Any] = [0, start, step] if stop is None else [start, stop, step]
    for i, end in enumerate(ends):
        if not isinstance(end, (int, float, np.generic)):
            ends[i] = require_concrete("arange", tensor(end)).item()
    if not ends[2]:
        raise InvalidValueError("step = 0 never reaches the end. Pass another step.")
    if all(isinstance(end, (int, np.integer)) for end in ends):
        for end in ends:  # Beyond int64, NumPy would turn to floats.
            operands.check_fits(np.array(int(end), object), "int64")
        return to_device(_whole_range(range(*ends), dtype), device)
    start, stop, step = map(float, ends)
    return to_device(ranges.arange(start, stop, step, resolve_dtype(dtype, "f")), device)


@define(
    case("low high", 4),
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
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """``num`` evenly spaced values. The ends may be tensors with no axes."""
    num = as_count(num, "num")
    if type(start) in _REALS and type(stop) in _REALS:
        name = resolve_dtype(dtype, "f")
        if operands.is_inexact(name):
            return to_device(ranges.linspace(start, stop, num, bool(endpoint), name), device)
    like = operands.first_tensor([x for x in (start, stop) if not isinstance(x, np.generic)])
    name = resolve_dtype(dtype, "c" if operands.holds_complex([start, stop]) else "f")
    if like is None:
        spaced: Any = np.linspace(start, stop, num, endpoint)
        ends = [int(x) for x in (start, stop) if isinstance(x, (int, np.integer))]
        if operands.kind_of(name) in "iu" and len(ends) == 2 and max(map(abs, ends)) > 2**53:
            steps = max(num - endpoint, 1)  # Floats would round these.
            spaced = [ends[0] + (ends[1] - ends[0]) * i // steps for i in range(num)]
        return to_device(convert("linspace", spaced, name), device)
    first, last = map(operands.inexact, promote((start, stop)))
    falling, rising = (
        ranges.linspace(end, 1 - end, num, bool(endpoint), dtype_of(first), first) for end in (1, 0)
    )
    values = first * falling + last * rising
    return to_device(convert("linspace", values, dtype), device)


@define()
def zeros(shape: Lengths, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """Zeros, in the default float unless told otherwise."""
    return to_device(native.zeros(as_shape(shape), resolve_dtype(dtype, "f")), device)


@define()
def ones(shape: Lengths, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """Ones, in the default float unless told otherwise."""
    return to_device(native.ones(as_shape(shape), resolve_dtype(dtype, "f")), device)


@define()
def empty(shape: Lengths, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """The same as ``zeros``, so that a run repeats."""
    return zeros(shape, dtype=dtype, device=device)


@define()
def full(
    shape: Lengths, fill_value: Operand, *, dtype: Dtype = None, device: DeviceLike = None
) -> Tensor:
    """One value everywhere, in that value's dtype unless told otherwise."""
    value = to_device(convert("full", fill_value, dtype), device)
    return native.copy(native.broadcast_to(value, as_shape(shape)))


@define(case("matrix"))
def zeros_like(x: Operand, /, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """Zeros with this shape, and this dtype unless told otherwise."""
    x = x if type(x) in tensor_types else tensor(x)
    y = native.zeros_like(x)
    return to_device(y if dtype is None else cast(y, dtype), device)


@define(case("matrix"))
def ones_like(x: Operand, /, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """Ones with this shape, and this dtype unless told otherwise."""
    x = x if type(x) in tensor_types else tensor(x)
    y = native.ones_like(x)
    return to_device(y if dtype is None else cast(y, dtype), device)


@define()
def empty_like(x: Operand, /, *, dtype: Dtype = None, device: DeviceLike = None) -> Tensor:
    """The same as ``zeros_like``, so that a run repeats."""
    return zeros_like(x, dtype=dtype, device=device)


@define(case("matrix low"), kind="linear")
def full_like(
    x: Operand, /, fill_value: Operand, *, dtype: Dtype = None, device: DeviceLike = None
) -> Tensor:
    """One value everywhere, with this shape, and this dtype unless told otherwise."""
    x = tensor(x, None, operands.first_tensor([x, fill_value]))
    frame = zeros_like(x, dtype=dtype, device=device)
    value = convert("full_like", fill_value, dtype_of(frame), frame)
    return native.where(ones_like(frame, dtype="bool"), value, frame)


@define(args={"n_rows": "The number of rows.", "n_cols": "The number of columns, if it differs."})
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Dtype = None,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on diagonal ``k``."""
    rows = as_count(n_rows, "n_rows")
    columns = rows if n_cols is None else as_count(n_cols, "n_cols")
    name, k = resolve_dtype(dtype, "f"), min(max(operator.index(k), -rows), columns)
    like = to_device(native.zeros((), "bool"), device)
    return tensor(diagonal_mask(rows, columns, like, lambda i, j: native.equal(i + k, j)), name)


@define(
    case("row floor"),
    case("row pair low", indexing="ij"),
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
    lines = [ravel(tensor(x, None, like)) for x in arrays]
    places = list(range(len(lines)))
    if indexing == "xy":
        places[:2] = places[:2][::-1]
    shape = tuple([axis_length("meshgrid", lines[i], 0) for i in places])
    outlines = [tuple([n if i == at else 1 for i, n in enumerate(shape)]) for at in places]
    pairs = zip(lines, outlines)
    return tuple([native.copy(native.broadcast_to(native.reshape(*pair), shape)) for pair in pairs])


def _triangle(op: str, x: Tensor, k: int, keeps: Any) -> Tensor:
    lengths = matrix_shape(op, x)
    rows, columns = (index_range(n, x) for n in lengths)
    k = min(max(operator.index(k), -(2**30)), 2**30)  # The sum must not wrap.
    return native.where(keeps(columns, native.expand_dims(rows + k, 1)), x, constant(0, x))


@define(case("cube", k=-1), kind="linear")
def tril(x: Operand, /, *, k: int = 0) -> Tensor:
    """Each matrix, with zeros above diagonal ``k``."""
    return _triangle("tril", tensor(x), k, operator.le)


@define(case("complex", k=1), kind="linear")
def triu(x: Operand, /, *, k: int = 0) -> Tensor:
    """Each matrix, with zeros below diagonal ``k``."""
    return _triangle("triu", tensor(x), k, operator.ge)
