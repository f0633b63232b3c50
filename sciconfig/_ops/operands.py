"""Turns what users pass to an op into tensors, and promotes them to one dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sciconfig._backends import registry
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native as native
from sciconfig._runtime.state import runtime
from sciconfig._util.masked import refuse_masked
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError

#: The tensor types met so far. A look-up here tells an op that it may take its fast path.
#: Every other operand passes through ``tensor``.
tensor_types: set[type] = set()

#: Each sees data and the floats that an op made of it unasked. They are made of ops themselves.
conversion_checks: list[Callable[[Any, Tensor], Tensor]] = []

#: A tensor, a variable, a NumPy array, a number, or nested lists of these.
Operand = Any
#: A dtype of the framework or of NumPy, or the name of one.
Dtype = Any

FLOATS = ("float16", "bfloat16", "float32", "float64")
#: The float type of each complex one's parts.
PARTS = {"complex64": "float32", "complex128": "float64"}
#: Up to this, float32 holds every integer.
EXACT_INTEGERS = 2**24
#: The ops that may round a large integer, since that changes their result by no larger a share.
KEEP_RELATIVE_ERROR = frozenset(
    "multiply divide reciprocal sqrt log log2 log10 log1p lgamma mean".split()
)
_KINDS = {
    "b": "booleans",
    "i": "integers",
    "u": "integers",
    "f": "real floats",
    "c": "complex numbers",
}
_ARRAYS = (np.ndarray, np.generic)
_LEVELS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_NUMBERS = {bool: "b", int: "i", float: "f", complex: "c"}
_NARROWER = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}
_names: dict[Any, str] = {}
#: The types that have turned out to be no other framework's tensors.
_accepted_types: set[type] = set()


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
    """Whether a leaf is a dense tensor, a numeric array or a float. A foreign tensor raises."""
    if isinstance(leaf, _ARRAYS):
        return leaf.dtype.kind in "biufc" or leaf.dtype.name == "bfloat16"
    if isinstance(leaf, (int, str)):
        return False
    refuse_foreign(leaf)
    return isinstance(leaf, float) or (native.is_tensor(leaf) and not native.is_sparse(leaf))


def is_foreign(value: Any) -> bool:
    """Whether it is a tensor of another framework than the backend's."""
    if type(value) in _accepted_types:
        return False
    owner = registry.owner_of(value)
    if owner is None or owner.framework == runtime.load().framework:
        _accepted_types.add(type(value))
    return type(value) not in _accepted_types


def refuse_foreign(value: Any) -> None:
    """NumPy could convert such a tensor, but its derivative and its device would be lost."""
    if is_foreign(value) and (owner := registry.owner_of(value)):
        backend = runtime.chosen_backend()
        raise InvalidValueError(
            f"Got a {owner.name} tensor, but the backend is {backend.value} (from "
            f"{backend.where}). To compute on {owner.name}, call "
            f"sciconfig.set_backend({owner.name!r}) first, or run with DDE_BACKEND={owner.name}. "
            "To convert the tensor, use xp.asarray(sciconfig.to_numpy(x))."
        )


def flat_items(data: Any) -> Iterator[Any]:
    if isinstance(data, (list, tuple)):
        for item in data:
            yield from flat_items(item)
    else:
        yield data


def tensor(data: Any, dtype: str | None = None, like: Tensor = None) -> Tensor:
    """Any data as a tensor. Python floats take the default float, and arrays keep their dtype.

    Data from the host is copied, to the device of ``like``.
    """
    if type(data) not in tensor_types:
        runtime.load_for(data)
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
    runtime.load_for(data)
    return tensor(data) if native.is_tensor(data) else _from_host(data, None, None, shares=True)


def _cast(x: Tensor, dtype: str) -> Tensor:
    if is_complex(x) == (dtype in PARTS) or dtype == "bool":
        return native.cast(x, dtype)
    if dtype in PARTS:
        return native.to_complex(tensor(x, PARTS[require_dtype(dtype)]))
    return tensor(native.real(x), dtype)


def constant(value: Any, like: Tensor) -> Tensor:
    """A number or an array, in the dtype of ``like`` and on its device."""
    return native.constant_like(np.asarray(value), dtype_of(like), like)


def first_tensor(values: Sequence[Any]) -> Tensor:
    """The operand that decides where constants go, or None if all are on the host."""
    runtime.load_for(values)
    return next((tensor(x) for x in values if native.is_tensor(x)), None)


def holds_tensors(data: Any) -> bool:
    """Whether nested lists hold a tensor that NumPy could not take in."""
    samples = {type(item): item for item in flat_items(data)}.values()
    return any(native.is_tensor(item) and not isinstance(item, _ARRAYS) for item in samples)


def holds_complex(data: Any) -> bool:
    """Whether any data, or any item of nested lists, is complex."""
    return any(
        is_complex(tensor(x)) if native.is_tensor(x) else np.iscomplexobj(x)
        for x in flat_items(data)
        if type(x) not in (int, float)
    )


def check_fits(array: Any, dtype: str) -> None:
    """Raise unless an integer dtype can hold the whole part of each entry of this array."""
    if kind_of(dtype) in "iu" and array.dtype.kind in "iuOf" and array.size:
        limits, number = np.iinfo(dtype), float if array.dtype.kind == "f" else int
        for value in (number(array.min()), number(array.max())):
            if not limits.min - 1 < value < limits.max + 1:
                raise InvalidValueError(
                    f"{value} does not fit {dtype}, which holds {limits.min} to {limits.max}. "
                    "Use a wider dtype, or floats."
                )


def _from_host(data: Any, dtype: str | None, like: Tensor, shares: bool = False) -> Tensor:
    plain = not isinstance(data, _ARRAYS) and isinstance(data, (int, float, complex))
    refuse_foreign(data)
    refuse_masked(data, "A conversion to a tensor")
    has_integers = False
    if isinstance(data, (list, tuple, range)):
        kinds = {type(item) for item in flat_items(data)}
        has_integers = int in kinds
        if not kinds <= {bool, int, float, complex} and holds_tensors(data):
            like = first_tensor(list(flat_items(data)))
            rows = promote(data, like) if dtype is None else [tensor(x, dtype, like) for x in data]
            return native.stack(rows, 0)
        if not kinds <= {bool, int, float, complex}:
            for item in {type(item): item for item in flat_items(data)}.values():
                refuse_foreign(item)
            for item in flat_items(data):
                refuse_masked(item, "A conversion to a tensor")
        plain = not kinds or not all(issubclass(kind, _ARRAYS) for kind in kinds)
    try:
        is_huge = type(data) is int and dtype is not None and is_inexact(dtype)
        array = np.asarray(float(data) if is_huge else data)
    except InvalidValueError:  # It says why it is no array.
        raise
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
            if has_integers:
                return _implicit(data, dtype, like, False)
    elif kind == "c" and dtype not in (*PARTS, "bool"):
        array = array.real
    elif plain and kind in "iuf":
        check_fits(array, dtype)
    if not (plain or shares) and dtype in (None, array.dtype.name):
        # PyTorch would share its memory, and so would JAX and TensorFlow if it is aligned.
        array = array.copy("K")
    return (
        native.constant(array, dtype) if like is None else native.constant_like(array, dtype, like)
    )


def _implicit(data: Any, dtype: str, like: Tensor, may_round: bool) -> Tensor:
    """``tensor``, in a dtype that the user has not asked for."""
    y = tensor(data, dtype, like)
    if may_round or y is data or type(data) is float or not is_inexact(dtype):
        return y
    for check in conversion_checks:
        y = check(data, y)
    return y


def inexact(data: Any, like: Tensor = None, may_round: bool = False) -> Tensor:
    """Any data as a tensor of floats. Integers and booleans take the default float."""
    x = data if type(data) in tensor_types else tensor(data, None, like)
    if is_inexact(dtype_of(x)):
        return x
    data = x if native.is_tensor(data) else data
    return _implicit(data, native.default_float(), like, may_round)


def default_dtype(kind: str) -> str:
    """The dtype that Python's numbers of a kind take, which is given as NumPy's letter."""
    if kind in "iu":
        return "int64" if native.holds("int64") else "int32"
    real = native.default_float()
    return real if kind == "f" else complex_of(real) if kind == "c" else "bool"


def require_dtype(name: str) -> str:
    """The name, if the backend can hold that dtype."""
    if native.holds(name):
        return name
    if name in native.dtypes or name in native.further_dtypes:
        hint = f"Call set_default_float('float64'), or use {_NARROWER.get(name)}."
        why = f" unless float64 is the default. {hint}"
    else:
        why = ". Choose a dtype from xp.__array_namespace_info__().dtypes()."
    raise UnsupportedError(f"{runtime.backend().name} cannot hold {name}{why}")


def resolve_dtype(dtype: Any, otherwise: str) -> str:
    """The name of a dtype that the caller asked for, or of the default of a kind."""
    return default_dtype(otherwise) if dtype is None else require_dtype(dtype_name(dtype))


def as_index(x: Tensor) -> Tensor:
    return tensor(x, default_dtype("i"))


def checked_operand(op: str, data: Any, takes: str) -> Tensor:
    """A tensor of one of these kinds. Where that is only floats, integers become floats."""
    x = tensor(data) if takes.strip("fc") else inexact(data, None, op in KEEP_RELATIVE_ERROR)
    check_kind(op, dtype_of(x), takes)
    return x


def _level(name: str) -> int:
    return _LEVELS[kind_of(name)]


@functools.cache
def promote_types(first: str, second: str) -> str:
    """The dtype of a result. Beside integers or booleans, a float type stays as it is."""
    if first == second or (_level(first) > 1) != (_level(second) > 1):
        return max(first, second, key=_level)
    pair = ["float32" if name == "bfloat16" else name for name in (first, second)]
    return np.promote_types(*pair).name


def common_dtype(values: Sequence[Any], names: Sequence[str] = ()) -> str:
    """Tensors and the ``names`` decide it. Float arrays yield to them, and numbers to both."""
    arrays: list[str] = []
    strong, kinds = list(names), []
    for x in values:
        if type(x) in tensor_types or native.is_tensor(x) or holds_tensors(x):
            strong.append(dtype_of(tensor(x)))
        elif type(x) in _NUMBERS:
            kinds.append(_NUMBERS[type(x)])
        elif isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in "biufc":
            name = x.dtype.name if native.holds(x.dtype.name) else _NARROWER.get(x.dtype.name)
            if x.dtype.kind in "iu" or not any(map(native.is_tensor, values)):
                native.check_range(np.asarray(x))
            (arrays if x.dtype.kind in "fc" else strong).append(name or x.dtype.name)
        else:
            kinds.append(kind_of(dtype_of(tensor(x))))
    common = functools.reduce(promote_types, strong) if strong else "bool"
    for name in [
        *([functools.reduce(promote_types, arrays)] if arrays else ()),
        *map(default_dtype, sorted(kinds)[::-1]),
    ]:
        if _level(name) > _level(common):
            common = complex_of(common) if _level(common) == 2 else name
    return common


def _promote_pair(x: Any, y: Any, may_round: bool) -> list[Tensor] | None:
    """The fast path, for two tensors, or for floats beside a real number."""
    if type(x) in tensor_types and type(y) in tensor_types:
        if x.dtype == y.dtype:
            return [x, y]
        name = require_dtype(promote_types(dtype_of(x), dtype_of(y)))
        return [_implicit(x, name, None, may_round), _implicit(y, name, None, may_round)]
    data, number = (x, y) if type(x) in tensor_types else (y, x)
    is_exact = type(number) is float or (type(number) is int and abs(number) <= EXACT_INTEGERS)
    if type(data) in tensor_types and is_exact and is_inexact(dtype_of(data)):
        other = constant(float(number), data)
        return [x, other] if data is x else [other, y]
    return None


def promote(values: Sequence[Any], like: Tensor = None, may_round: bool = False) -> list[Tensor]:
    """Tensors of one dtype, on one device. It is the one promotion rule of all ops."""
    if len(values) == 2 and (pair := _promote_pair(values[0], values[1], may_round)):
        return pair
    if tensor_types.issuperset(map(type, values)) and len({x.dtype for x in values}) == 1:
        return list(values)
    like = first_tensor([*values, like])
    name = require_dtype(common_dtype(values))
    return [_implicit(x, name, like, may_round) for x in values]
