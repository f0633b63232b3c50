"""Turns what users pass to an op into tensors, dtype names and axes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, SupportsIndex, Union

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native as native
from sciconfig._ops.row import Row
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError

#: The tensor types met so far. A look-up here is all that an op adds to the native call, and
#: every other operand passes through ``tensor``.
tensor_types: set[type] = set()

#: A tensor, a variable, a NumPy array, a number, or nested lists of these.
Operand = Any
Axes = Union[SupportsIndex, Sequence[SupportsIndex]]
#: In a graph, a length may be a tensor.
Lengths = Union[SupportsIndex, Sequence[Any]]
#: A dtype of the framework or of NumPy, or the name of one.
Dtype = Any

FLOATS = ("float16", "bfloat16", "float32", "float64")
_ARRAYS = (np.ndarray, np.generic)
_names: dict[Any, str] = {}


def dtype_of(x: Tensor) -> str:
    """The name of a tensor's dtype."""
    dtype = x.dtype
    try:
        return _names[dtype]
    except KeyError:
        return _names.setdefault(dtype, native.dtype_name(dtype) or str(dtype))


def is_inexact(name: str) -> bool:
    return name in FLOATS or name.startswith(("float", "complex"))


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is given as a name, or as NumPy's or the framework's own."""
    if isinstance(dtype, str) and dtype in native.dtypes:
        return dtype
    name = native.dtype_name(dtype)
    if name is not None:
        return name
    if str(dtype) == "bfloat16":
        raise UnsupportedError("dtype = 'bfloat16' does not exist on this backend. Use float32.")
    try:
        found = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        found = None
    if found is None or found.kind not in "biufc":
        raise InvalidValueError(
            f"dtype = {show(dtype)} is not a numeric type. Choices: {', '.join(native.dtypes)}."
        )
    return str(found.name)


def is_data(leaf: Any) -> bool:
    """Whether a leaf of a tree is a dense tensor, a numeric array or a float."""
    if isinstance(leaf, _ARRAYS):
        return leaf.dtype.kind in "biufc" or leaf.dtype.name == "bfloat16"
    if isinstance(leaf, (int, str)):
        return False
    return isinstance(leaf, float) or (native.is_tensor(leaf) and not native.is_sparse(leaf))


def _items(data: Any) -> Iterator[Any]:
    if isinstance(data, (list, tuple)):
        for item in data:
            yield from _items(item)
    else:
        yield data


def tensor(data: Any, dtype: str | None = None) -> Tensor:
    """Any data as a tensor. Python floats take the default float, and arrays keep their dtype."""
    if type(data) not in tensor_types:
        if not native.is_tensor(data):
            return _from_host(data, dtype)
        wrapper, data = data, native.unwrap(data)
        if data is wrapper and not native.is_sparse(data):
            tensor_types.add(type(data))
    return data if dtype is None or dtype_of(data) == dtype else native.cast(data, dtype)


def _from_host(data: Any, dtype: str | None) -> Tensor:
    plain = isinstance(data, float) and not isinstance(data, np.generic)
    if isinstance(data, (list, tuple, range)):
        samples = {type(item): item for item in _items(data)}.values()
        if any(native.is_tensor(item) and not isinstance(item, _ARRAYS) for item in samples):
            rows = promote(data) if dtype is None else [tensor(row, dtype) for row in data]
            return native.stack(rows, 0)
        plain = not samples or not all(isinstance(item, _ARRAYS) for item in samples)
    try:
        array = np.asarray(data)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InvalidValueError(
            f"{show(data)} cannot be made a tensor. Pass a tensor, a numeric array, a number, or "
            "nested lists of numbers that are equal in length."
        )
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if dtype is None and plain and array.dtype.kind == "f":
        dtype = native.default_float()
    return native.constant(array, dtype)


def inexact(data: Any) -> Tensor:
    """Any data as a tensor of floats. Integers and booleans take the default float."""
    x = data if type(data) in tensor_types else tensor(data)
    if is_inexact(dtype_of(x)):
        return x
    return tensor(x if native.is_tensor(data) else data, native.default_float())


def summable(data: Any) -> Tensor:
    """Booleans and short integers are widened, so that a total can count and cannot wrap."""
    x = tensor(data)
    short = dtype_of(x) in ("bool", "uint8", "int8", "int16", "int32")
    return tensor(x, dtype_of(tensor(0))) if short else x


#: For each dtype rule of a row, what it does to an operand.
CONVERSIONS: dict[str, Callable[[Any], Tensor]] = {
    "inexact": inexact,
    "kept": tensor,
    "summable": summable,
}


class Caller:
    """Calls a row's primitive under its dtype rule, for as little as the native call costs.

    Reading a dtype takes as long as a small op. So ``quick`` hands a tensor straight to a
    primitive that raises for integers, and only a failure leads to ``needs_conversion``.
    """

    def __init__(self, row: Row) -> None:
        self.name, self.convert = row.name, CONVERSIONS[row.dtypes]
        self._floats: set[Any] = set()

    @cached_property
    def primitive(self) -> Callable[..., Tensor]:
        function: Callable[..., Tensor] = getattr(native, self.name)
        return function

    @cached_property
    def quick(self) -> Callable[..., Tensor]:
        is_trap = self.convert is not tensor and self.name in native.integer_traps
        return self.careful if is_trap else self.primitive

    def careful(self, x: Any, *rest: Any) -> Tensor:
        if type(x) not in tensor_types or x.dtype not in self._floats:
            x = self.convert(x)
            if is_inexact(dtype_of(x)):
                self._floats.add(x.dtype)
        return self.primitive(x, *rest)

    def needs_conversion(self, x: Tensor) -> bool:
        return self.convert(x) is not x


def _wider(first: str, second: str) -> str:
    if first == second:
        return first
    if is_inexact(first) != is_inexact(second) and not native.host_arrays:
        return first if is_inexact(first) else second
    pair = ["float32" if name == "bfloat16" else name for name in (first, second)]
    return np.promote_types(*pair).name


def promote(values: Sequence[Any]) -> list[Tensor]:
    """Tensors of one dtype. Floats decide it: tensors first, then arrays, then Python's own."""
    if tensor_types.issuperset(map(type, values)) and len({x.dtype for x in values}) == 1:
        return list(values)
    for decides in (native.is_tensor, lambda x: isinstance(x, _ARRAYS)):
        names = [dtype_of(tensor(x)) for x in values if decides(x)]
        if any(map(is_inexact, names)):
            break
    else:
        # A Python int beside an integer tensor takes its type, as in NumPy.
        strong = [x for x in values if type(x) is not int]
        names = [dtype_of(tensor(x)) for x in strong or values]
        if "bool" in names or any(map(is_inexact, names)):
            names = [dtype_of(tensor(x)) for x in values]
            names = [name for name in names if is_inexact(name)] or names
    common = names[0]
    for name in names[1:]:
        common = _wider(common, name)
    if any(isinstance(x, (complex, *_ARRAYS)) and np.iscomplexobj(x) for x in values):
        common = _wider(common, "complex64")
    return [tensor(x, common) for x in values]


def integers(value: Any, what: str) -> tuple[int, ...]:
    """An int, or a sequence of them, as a tuple."""
    try:
        if isinstance(value, (list, tuple, range)) or len(getattr(value, "shape", ())):
            return tuple(map(operator.index, value))
        return (operator.index(value),)
    except TypeError:
        raise InvalidValueError(
            f"{what} = {show(value)} is not an int or a list of ints."
        ) from None


def axes(value: Any, rank: int) -> tuple[int, ...]:
    """One axis or several, checked and counted from the front."""
    given = integers(value, "axis")
    if not all(-rank <= axis < rank for axis in given):
        choices = f"Use {-rank} to {rank - 1}." if rank else "A scalar has no axes."
        raise InvalidValueError(f"axis = {show(value)} is out of range for rank {rank}. {choices}")
    found = tuple(axis % rank for axis in given)
    if len(set(found)) < len(found):
        raise InvalidValueError(f"axis = {show(value)} names an axis twice. Name each once.")
    return found


def one_axis(value: Any, rank: int) -> int:
    if type(value) is int and -rank <= value < rank:
        return value % rank
    found = axes(value, rank)
    if len(found) != 1:
        raise InvalidValueError(f"axis = {show(value)} is not one axis. Pass an int.")
    return found[0]


def lengths(shape: Any) -> Any:
    """A shape as a tuple. One that holds tensors, as in a graph, is left to the framework."""
    if type(shape) is tuple:
        return shape
    if isinstance(shape, (int, *_ARRAYS)):
        return integers(shape, "shape")
    return shape if native.is_tensor(shape) else tuple(shape)


class DtypeNames(dict[Any, str]):
    """Maps dtypes to names. A tensor's ``dtype`` is found too, where it hashes differently."""

    def __missing__(self, dtype: Any) -> str:
        name = native.dtype_name(dtype)
        if name is None:
            raise KeyError(dtype)
        return name
