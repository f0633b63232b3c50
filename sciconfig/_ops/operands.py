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
from sciconfig._util.messages import show, warn_once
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
#: The float type of each complex one's parts.
PARTS = {"complex64": "float32", "complex128": "float64"}
_KINDS = {
    "b": "booleans",
    "i": "integers",
    "u": "integers",
    "f": "real floats",
    "c": "complex numbers",
}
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


def kind_of(name: str) -> str:
    """NumPy's letter for a dtype's kind."""
    return "f" if name == "bfloat16" else name[0]


def is_complex(x: Tensor) -> bool:
    return dtype_of(x) in PARTS


def complex_of(name: str) -> str:
    """The complex type whose parts can hold this float type."""
    return "complex128" if name in ("float64", "complex128") else "complex64"


def check_kind(op: str, name: str, takes: str) -> None:
    """Raise unless the kind of this dtype is among the letters of ``takes``."""
    if kind_of(name) not in takes:
        choices = " or ".join(dict.fromkeys(_KINDS[kind] for kind in takes))
        raise InvalidValueError(f"{op} cannot take a tensor of {name}. Pass {choices}.")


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


def tensor(data: Any, dtype: str | None = None, like: Tensor = None) -> Tensor:
    """Any data as a tensor. Python floats take the default float, and arrays keep their dtype.

    Data from the host is copied, to the device of ``like``.
    """
    if type(data) not in tensor_types:
        if not native.is_tensor(data):
            return _from_host(data, dtype, like)
        wrapper, data = data, native.unwrap(data)
        if data is wrapper and not native.is_sparse(data):
            tensor_types.add(type(data))
    return data if dtype is None or dtype_of(data) == dtype else _cast(data, dtype)


def owned(data: Any, dtype: str | None = None, like: Tensor = None) -> Tensor:
    """``tensor``, with a copy of a NumPy array even where that is the backend's own tensor."""
    x = tensor(data, dtype, like)
    return x.copy("K") if x is data and isinstance(x, np.ndarray) else x


def shared(data: Any) -> Tensor:
    """``tensor``, which shares the memory of an array if the framework can."""
    return tensor(data) if native.is_tensor(data) else _from_host(data, None, None, shares=True)


def _cast(x: Tensor, dtype: str) -> Tensor:
    if is_complex(x) == (dtype in PARTS) or dtype == "bool":
        return native.cast(x, dtype)
    if dtype in PARTS:
        if dtype not in native.further_dtypes and dtype not in native.dtypes:
            warn_once(
                "complex cast",
                f"This backend declares no {dtype}, so a derivative through the cast may be lost. "
                "Compute with the real and imaginary parts, or use a built-in backend.",
            )
        return native.to_complex(tensor(x, PARTS[dtype]))
    return tensor(native.real(x), dtype)


def constant(value: Any, like: Tensor) -> Tensor:
    """A number or an array, in the dtype of ``like`` and on its device."""
    return native.constant_like(np.asarray(value), dtype_of(like), like)


def first_tensor(values: Sequence[Any]) -> Tensor:
    """The operand that decides where constants go, or None if all are on the host."""
    return next((tensor(x) for x in values if native.is_tensor(x)), None)


def holds_tensors(data: Any) -> bool:
    """Whether nested lists hold a tensor that NumPy could not take in."""
    samples = {type(item): item for item in _items(data)}.values()
    return any(native.is_tensor(item) and not isinstance(item, _ARRAYS) for item in samples)


def holds_complex(data: Any) -> bool:
    """Whether any data, or any item of nested lists, is complex."""
    return any(
        is_complex(tensor(x)) if native.is_tensor(x) else np.iscomplexobj(x)
        for x in _items(data)
        if type(x) not in (int, float)
    )


def check_fits(array: Any, dtype: str) -> None:
    """Raise unless an integer dtype can hold all the integers of this array."""
    if kind_of(dtype) in "iu" and array.dtype.kind in "iu" and array.size:
        limits = np.iinfo(dtype)
        for value in (int(array.min()), int(array.max())):
            if not limits.min <= value <= limits.max:
                raise InvalidValueError(
                    f"{value} does not fit {dtype}, which holds {limits.min} to {limits.max}. "
                    "Use a wider dtype, or floats."
                )


def _from_host(data: Any, dtype: str | None, like: Tensor, shares: bool = False) -> Tensor:
    plain = not isinstance(data, _ARRAYS) and isinstance(data, (int, float, complex))
    if isinstance(data, (list, tuple, range)):
        kinds = {type(item) for item in _items(data)}
        if not kinds <= {bool, int, float, complex} and holds_tensors(data):
            like = first_tensor(list(_items(data)))
            rows = promote(data, like) if dtype is None else [tensor(x, dtype, like) for x in data]
            return native.stack(rows, 0)
        plain = not kinds or not all(issubclass(kind, _ARRAYS) for kind in kinds)
    try:
        is_huge = type(data) is int and dtype is not None and is_inexact(dtype)
        array = np.asarray(float(data) if is_huge else data)
    except (TypeError, ValueError, OverflowError):
        array = np.asarray(None)
    kind = array.dtype.kind
    if kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InvalidValueError(
            f"{show(data)} cannot be made a tensor. Pass a tensor, a numeric array, a number, or "
            "nested lists of numbers that are equal in length. Integers must fit 64 bits."
        )
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if dtype is None:
        if plain and kind in "fc":
            dtype = native.default_float() if kind == "f" else complex_of(native.default_float())
    elif kind == "c" and dtype not in (*PARTS, "bool"):
        array = array.real
    elif plain and kind in "iu":
        check_fits(array, dtype)
    if not (plain or shares) and dtype in (None, array.dtype.name):
        # PyTorch would share its memory, and so would JAX and TensorFlow if it is aligned.
        array = array.copy("K")
    return (
        native.constant(array, dtype) if like is None else native.constant_like(array, dtype, like)
    )


def inexact(data: Any, like: Tensor = None) -> Tensor:
    """Any data as a tensor of floats. Integers and booleans take the default float."""
    x = data if type(data) in tensor_types else tensor(data, None, like)
    if is_inexact(dtype_of(x)):
        return x
    return tensor(x if native.is_tensor(data) else data, native.default_float(), like)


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
    primitive that raises for a dtype that it cannot take, and only a failure leads to ``careful``.
    """

    def __init__(self, row: Row) -> None:
        self.name, self.takes, self.convert = row.name, row.takes, CONVERSIONS[row.dtypes]
        #: The framework's dtypes that have turned out to need no conversion.
        self.ready: set[Any] = set()

    @cached_property
    def primitive(self) -> Callable[..., Tensor]:
        function: Callable[..., Tensor] = getattr(native, self.name)
        return function

    @cached_property
    def usual(self) -> Callable[..., Tensor]:
        """The primitive, without a look at the dtype if it fails for those that need another."""
        return getattr(self.primitive, "usual", self.primitive)

    @cached_property
    def quick(self) -> Callable[..., Tensor]:
        if self.name not in native.integer_traps:
            return self.usual
        return self.primitive if self.convert is tensor else self.careful

    def prepared(self, data: Any) -> Tensor:
        x = self.convert(data)
        name = dtype_of(x)
        check_kind(self.name, name, self.takes)
        if self.convert is tensor or is_inexact(name):
            self.ready.add(x.dtype)
        return x

    def careful(self, x: Any, *rest: Any) -> Tensor:
        if type(x) not in tensor_types or x.dtype not in self.ready:
            x = self.prepared(x)
        return self.primitive(x, *rest)


def _wider(first: str, second: str) -> str:
    if first == second:
        return first
    if is_inexact(first) != is_inexact(second) and not native.host_arrays:
        return first if is_inexact(first) else second
    pair = ["float32" if name == "bfloat16" else name for name in (first, second)]
    return np.promote_types(*pair).name


def promote(values: Sequence[Any], like: Tensor = None) -> list[Tensor]:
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
    if holds_complex([*values]):
        common = _wider(common, "complex64")
    like = first_tensor([*values, like])
    return [tensor(x, common, like) for x in values]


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
