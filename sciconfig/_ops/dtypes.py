"""Functions that tell about dtypes and devices."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Union

import numpy as np

from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES
from sciconfig._ops.native import native
from sciconfig._ops.opdef import define
from sciconfig._ops.operands import (
    PARTS,
    Dtype,
    Operand,
    common_dtype,
    default_dtype,
    dtype_name,
    dtype_of,
    kind_of,
    promote_types,
    tensor,
)
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

#: A dtype, the name of a kind of them, or a tuple of these.
Kinds = Union[Dtype, str, tuple[Any, ...]]

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_EITHER = "A dtype, or a tensor that has it."


def native_dtype(name: str) -> Dtype:
    """The framework's dtype. For one that it lacks, NumPy's, which is refused when used."""
    own = {**native.further_dtypes, **native.dtypes}
    return own[name] if name in own else np.dtype(name)


class DtypeNames(dict[Any, str]):
    """Maps dtypes to names. A tensor's ``dtype`` is found too, where it hashes differently."""

    def __missing__(self, dtype: Any) -> str:
        name = native.dtype_name(dtype)
        if name is None:
            raise KeyError(dtype)
        return name


def _is_data(value: Any) -> bool:
    return native.is_tensor(value) or isinstance(
        value, (np.ndarray, np.generic, int, float, complex)
    )


def _name(value: Any) -> str:
    runtime.load_for(value)
    return dtype_of(tensor(value)) if _is_data(value) else dtype_name(value)


class FloatInfo(NamedTuple):
    """The limits of a float type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: Dtype


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: Dtype


def _of_kind(op: str, value: Any, kinds: str, other: str) -> str:
    name = _name(value)
    if kind_of(name) not in kinds:
        raise InvalidValueError(f"{op} cannot describe {name}. For {other}.")
    return PARTS.get(name, name)


@define(returns="A named tuple of Python numbers, and the dtype.", args={"type": _EITHER})
def finfo(type: Dtype, /) -> FloatInfo:
    """The limits of a float type, or of a complex one's parts."""
    name = _of_kind("finfo", type, "fc", "integers, use iinfo")
    if name == "bfloat16":
        largest = math.ldexp(255, 120)
        return FloatInfo(16, 2.0**-7, largest, -largest, 2.0**-126, native_dtype(name))
    info = np.finfo(name)
    limits = float(info.eps), float(info.max), float(info.min), float(info.tiny)
    return FloatInfo(info.bits, *limits, native_dtype(name))


@define(returns="A named tuple of Python ints, and the dtype.", args={"type": _EITHER})
def iinfo(type: Dtype, /) -> IntegerInfo:
    """The limits of an integer type."""
    name = _of_kind("iinfo", type, "iu", "floats, use finfo")
    info = np.iinfo(name)
    return IntegerInfo(info.bits, int(info.max), int(info.min), native_dtype(name))


@define(returns="True or False.", args={"from_": _EITHER, "to": "A dtype."})
def can_cast(from_: Dtype, to: Dtype, /) -> bool:
    """Whether the standard's promotion leads from one dtype to the other."""
    source, target = _name(from_), dtype_name(to)
    families = ("b", "iu", "fc")
    are_related = any(kind_of(source) in each and kind_of(target) in each for each in families)
    return are_related and promote_types(source, target) == target


@define(
    returns="True or False.",
    args={"kind": f"A dtype, one of {', '.join(map(repr, _KINDS))}, or a tuple."},
)
def isdtype(dtype: Dtype, kind: Kinds) -> bool:
    """Whether a dtype is of a kind."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])  # noqa: C419
    if not isinstance(kind, str) or kind in (*DTYPES, *FURTHER_DTYPES, "bfloat16"):
        return dtype_name(dtype) == dtype_name(kind)
    if kind not in _KINDS:
        raise InvalidValueError(f"kind = {show(kind)} is not known. Choices: {', '.join(_KINDS)}.")
    return kind_of(dtype_name(dtype)) in _KINDS[kind]


@define(returns="A dtype of the framework.", args={"*arrays_and_dtypes": "Operands and dtypes."})
def result_type(*arrays_and_dtypes: Operand) -> Dtype:
    """The dtype that an operation on these would give."""
    if not arrays_and_dtypes:
        raise InvalidValueError("result_type got nothing. Pass at least one tensor or dtype.")
    runtime.load_for(arrays_and_dtypes)
    names = [dtype_name(x) for x in arrays_and_dtypes if not _is_data(x)]
    return native_dtype(common_dtype([x for x in arrays_and_dtypes if _is_data(x)], names))


class NamespaceInfo:
    """What the backend in use offers, under the settings in force."""

    def capabilities(self) -> dict[str, Any]:
        """Which optional parts of the standard hold on every backend.

        Returns:
            The standard's three entries. Shapes may depend on values outside ``jit`` only.
        """
        return {"boolean indexing": False, "data-dependent shapes": True, "max dimensions": 6}

    def default_device(self) -> Any:
        """Where new tensors go.

        Returns:
            The framework's own object or name for that device.
        """
        return native.devices()[0]

    def devices(self) -> tuple[Any, ...]:
        """The devices that tensors can be on. Asking may start them.

        Returns:
            The framework's own objects or names.
        """
        return tuple(native.devices())

    def default_dtypes(self, *, device: Any = None) -> dict[str, Dtype]:
        """The dtypes that Python's numbers take.

        Args:
            device: It has no effect.

        Returns:
            One for each of "real floating", "complex floating", "integral" and "indexing".
        """
        kinds = {"real floating": "f", "complex floating": "c", "integral": "i", "indexing": "i"}
        return {title: native_dtype(default_dtype(kind)) for title, kind in kinds.items()}

    def dtypes(self, *, device: Any = None, kind: Kinds = None) -> dict[str, Dtype]:
        """The standard's dtypes that a tensor can have.

        Args:
            device: It has no effect.
            kind: Keeps only those of this kind, as in ``isdtype``.

        Returns:
            The framework's dtypes, by name.
        """
        names = [n for n in (*DTYPES, *FURTHER_DTYPES) if n != "float16" and native.holds(n)]
        return {name: native_dtype(name) for name in names if kind is None or isdtype(name, kind)}


@define(returns="An object with the standard's five methods.")
def __array_namespace_info__() -> NamespaceInfo:
    """The dtypes, devices and capabilities of the backend in use."""
    return NamespaceInfo()
