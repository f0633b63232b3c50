"""The shapes, dtypes and devices of a call. This is the hot path of a cache hit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from sciconfig._core.trees import flatten
from sciconfig._transforms import active
from sciconfig.kernels._support import support

_NODE, _FLOAT = object(), object()
_NAMES: dict[Any, str] = {}


def _describer(example: Any) -> Any:
    """How to describe the values of one type: a function for tensors, None for what is not data."""
    import numpy as np

    if isinstance(example, (list, tuple, dict)):
        return _NODE
    if isinstance(example, float) and not isinstance(example, np.generic):
        return _FLOAT
    operands, device = active.operands(), support().device
    on_host = isinstance(example, (np.ndarray, np.number, np.bool_))
    if not on_host and not operands.native.is_tensor(example):
        return None

    def describe(x: Any) -> Hashable:
        try:
            name = _NAMES[x.dtype]
        except KeyError:
            name = _NAMES[x.dtype] = operands.dtype_of(x)
        where = None if on_host or device is None else device(x)
        return name if where is None else (name, where)

    return describe


_describers: dict[type, Any] = {}


def kinds(values: Iterable[Any], real: str) -> tuple[Hashable, ...]:
    """The dtype and device of each tensor, also inside lists, tuples and dicts.

    A Python float counts as a tensor of the default float ``real``, since ``jit`` makes it one,
    and a key that was verified outside must be found again inside.
    """
    found = []
    for value in values:
        try:
            describe = _describers[type(value)]
        except KeyError:
            describe = _describers[type(value)] = _describer(value)
        if describe is _FLOAT:
            found.append(real)
        elif describe is _NODE:
            found += kinds(value.values() if isinstance(value, dict) else value, real)
        elif describe is not None:
            found.append(describe(value))
    return tuple(found)


def is_tensor(leaf: Any) -> bool:
    """Whether a leaf is a tensor or a NumPy array."""
    if type(leaf) not in _describers:
        _describers[type(leaf)] = _describer(leaf)
    return callable(_describers[type(leaf)])


def tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in flatten(tree)[0] if is_tensor(leaf)]


def _gather_shapes(values: Iterable[Any], add: Callable[[Any], None]) -> None:
    for value in values:
        describe = _describers[type(value)]
        if describe is _NODE:
            _gather_shapes(value.values() if isinstance(value, dict) else value, add)
        elif describe is not None and describe is not _FLOAT:
            add(tuple(value.shape))


def shapes(values: Iterable[Any]) -> tuple[Any, ...]:
    """The shape of each tensor, after ``kinds`` has seen the values.

    Scalars are left out where there is anything else, since under ``jit`` floats become scalars.
    """
    found: list[Any] = []
    _gather_shapes(values, found.append)
    return tuple(filter(None, found)) or tuple(found[:1])


def hashable(shape: Any) -> Hashable:
    """What ``shape_fn`` gave, with the lists, dicts and native shapes inside it made tuples."""
    if isinstance(shape, dict):
        return tuple([(key, hashable(item)) for key, item in shape.items()])
    if isinstance(shape, (list, tuple)):
        return tuple(map(hashable, shape))
    hash(shape)
    return shape  # type: ignore[no-any-return]


def is_unknown(shape: Any, values: Any) -> bool:
    """Whether a shape holds a length that only the run of a graph will tell."""

    def has_none(item: Any) -> bool:
        return any(map(has_none, item)) if isinstance(item, (list, tuple)) else item is None

    return has_none(tuple(shape)) and any(has_none(tuple(x.shape)) for x in tensors(values))
