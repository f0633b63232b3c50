"""The shapes, dtypes and devices of a call. This is the hot path of a cache hit."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from sciconfig._cgen.launch import support
from sciconfig._transforms import active
from sciconfig._util.trees import flatten

#: What the values of a type are. A tensor is _HERE if it cannot be on another device.
_PLAIN, _FLOAT, _OBJECT, _HERE, _PLACED = range(5)

# Plain dicts that fill on a KeyError: a subclass with __missing__ is slower at every look-up.
_roles: dict[type, int] = {}
_dtype_names: dict[Any, str] = {}


def _role(value: Any) -> int:
    role = _roles.get(type(value))
    if role is not None:
        return role
    import numpy as np

    if isinstance(value, (np.ndarray, np.number, np.bool_)):
        role = _HERE
    elif active.operands().native.is_tensor(value):
        role = _HERE if support().device is None else _PLACED
    elif value is None or isinstance(value, (float, int, str)):
        role = _FLOAT if isinstance(value, float) else _PLAIN
    else:
        role = _OBJECT
    return _roles.setdefault(type(value), role)


def _inside(value: Any) -> list[Any]:
    leaves, structure = flatten(value)
    return [] if structure is None else leaves


def kinds(values: Iterable[Any], real: str, device: Any, found: list[Any]) -> list[Any]:
    """Add to ``found`` the dtype and device of each tensor, also inside containers.

    A Python float counts as a tensor of the default float ``real``, since ``jit`` makes it one,
    and a key that was verified outside must be found again inside.
    """
    for value in values:
        try:
            role = _roles[type(value)]
        except KeyError:
            role = _role(value)
        if role >= _HERE:
            try:
                found.append(_dtype_names[value.dtype])
            except KeyError:
                name = _dtype_names[value.dtype] = active.operands().dtype_of(value)
                found.append(name)
            if role == _PLACED and (where := device(value)) is not None:
                found.append(where)
        elif role == _FLOAT:
            found.append(real)
        elif role:
            kinds(_inside(value), real, device, found)
    return found


def is_tensor(leaf: Any) -> bool:
    """Whether a leaf is a tensor or a NumPy array."""
    return _role(leaf) >= _HERE


def tensors(tree: Any) -> list[Any]:
    return list(filter(is_tensor, flatten(tree)[0]))


def _gather_shapes(values: Iterable[Any], found: list[Any]) -> list[Any]:
    for value in values:
        role = _roles[type(value)]
        if role >= _HERE:
            found.append(tuple(value.shape))
        elif role == _OBJECT:
            _gather_shapes(_inside(value), found)
    return found


def shapes(values: Iterable[Any]) -> list[Any]:
    """The shape of each tensor, after ``kinds`` has seen the values.

    Scalars are left out where there is anything else, since under ``jit`` floats become scalars.
    """
    found = _gather_shapes(values, [])
    return found if all(found) else [shape for shape in found if shape] or found[:1]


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
