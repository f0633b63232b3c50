"""The standard's rules for dtypes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    check_kind,
    complex_of,
    constant,
    dtype_name,
    dtype_of,
    first_tensor,
    holds_tensors,
    inexact,
    is_inexact,
    kind_of,
    tensor,
    tensor_types,
)
from sciconfig._runtime.state import runtime
from sciconfig.errors import UnsupportedError

_LEVELS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_NUMBERS = {bool: "b", int: "i", float: "f", complex: "c"}
_NARROWER = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


def default_dtype(kind: str) -> str:
    """The dtype that Python's numbers of a kind take, which is given as NumPy's letter."""
    if kind in "iu":
        return "int64" if native.holds("int64") else "int32"
    real = native.default_float()
    return {"b": "bool", "f": real, "c": complex_of(real)}[kind]


def held(name: str) -> str:
    """The name, if the backend can hold that dtype."""
    if native.holds(name):
        return name
    if name in native.dtypes or name in native.further_dtypes:
        cure = f"Call set_default_float('float64'), or use {_NARROWER.get(name)}."
        why = f" unless float64 is the default. {cure}"
    else:
        why = ". Choose a dtype from xp.__array_namespace_info__().dtypes()."
    raise UnsupportedError(f"{runtime.backend().name} cannot hold {name}{why}")


def asked(dtype: Any, otherwise: str) -> str:
    """The name of a dtype that the caller asked for, or of the default of a kind."""
    return default_dtype(otherwise) if dtype is None else held(dtype_name(dtype))


def as_index(x: Tensor) -> Tensor:
    return tensor(x, default_dtype("i"))


def _level(name: str) -> int:
    return _LEVELS[kind_of(name)]


@cache
def wider(first: str, second: str) -> str:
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
            (arrays if x.dtype.kind in "fc" else strong).append(name or x.dtype.name)
        else:
            kinds.append(kind_of(dtype_of(tensor(x))))
    common = reduce(wider, strong) if strong else "bool"
    for name in [
        *([reduce(wider, arrays)] if arrays else ()),
        *map(default_dtype, sorted(kinds)[::-1]),
    ]:
        if _level(name) > _level(common):
            common = complex_of(common) if _level(common) == 2 else name
    return common


def _usual_pair(x: Any, y: Any) -> list[Tensor] | None:
    """The short way, for two tensors, or for floats beside a real number."""
    if type(x) in tensor_types and type(y) in tensor_types:
        if x.dtype == y.dtype:
            return [x, y]
        name = held(wider(dtype_of(x), dtype_of(y)))
        return [tensor(x, name), tensor(y, name)]
    data, number = (x, y) if type(x) in tensor_types else (y, x)
    if type(data) in tensor_types and type(number) in (int, float) and is_inexact(dtype_of(data)):
        other = constant(float(number), data)
        return [x, other] if data is x else [other, y]
    return None


def promoted(values: Sequence[Any], like: Tensor = None) -> list[Tensor]:
    """Tensors of one dtype, on one device."""
    if len(values) == 2 and (pair := _usual_pair(*values)):
        return pair
    if tensor_types.issuperset(map(type, values)) and len({x.dtype for x in values}) == 1:
        return list(values)
    name, like = held(common_dtype(values)), first_tensor([*values, like])
    return [tensor(x, name, like) for x in values]


def operand(op: str, data: Any, takes: str) -> Tensor:
    """A tensor of one of these kinds. Where that is only floats, integers become floats."""
    x = tensor(data) if "i" in takes else inexact(data)
    check_kind(op, dtype_of(x), takes)
    return x
