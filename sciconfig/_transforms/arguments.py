"""Checks and leaf handling that the transforms share."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._transforms.wrapping import transformed as transformed
from sciconfig._util.messages import show
from sciconfig._util.trees import Structure, flatten, unflatten
from sciconfig.errors import ConfigError, InvalidValueError

_ABOUT_TYPES = re.compile(r"(?is)^(?=.*\b(double|float64)\b)(?=.*\bfloat(32)?\b)")

#: A tree without its tensors: the structure, and (position, type, value) for each other leaf.
Frame = tuple[Structure, tuple[tuple[int, type, Any], ...]]


def check_callable(f: object, transform: str) -> None:
    if not callable(f):
        raise InvalidValueError(
            f"{transform} got {show(f)}, which is not a function. Pass the function itself, not "
            "its result."
        )


def name_of(f: object) -> str:
    # Not for an object that is no function, whose __getattr__ may raise anything.
    return str(getattr(f, "__name__", type(f).__name__)) if callable(f) else type(f).__name__


def positions(value: Any, what: str) -> tuple[int, ...]:
    """An int, or a sequence of distinct ints, as a tuple."""
    try:
        given = tuple(value) if hasattr(value, "__iter__") else (value,)
        if any(isinstance(item, bool) for item in given):
            raise TypeError
        return tuple(map(operator.index, given))
    except TypeError:
        raise InvalidValueError(
            f"{what} = {show(value)} is not an int or a list of ints."
        ) from None


def within(chosen: Sequence[int], count: int, what: str, things: str) -> list[int]:
    """Positions among ``count`` things, counted from the front."""
    if not all(-count <= i < count for i in chosen):
        raise InvalidValueError(
            f"{what} = {list(chosen)} is out of range for {count} {things}. They count from zero."
        )
    found = [i % count for i in chosen]
    if len(set(found)) < len(found):
        raise InvalidValueError(f"{what} = {list(chosen)} repeats a position. Name each once.")
    return found


def explain_float_types(error: Exception, leaves: Sequence[Any], f: object) -> None:
    """Raise with the hint, if a framework's error is about the float type of a NumPy argument."""
    if isinstance(error, ConfigError) or not _ABOUT_TYPES.search(str(error)):
        return
    import numpy as np

    wanted = active.operands().native.default_float()
    for x in leaves:
        if isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.dtype.name != wanted:
            raise InvalidValueError(
                f"{name_of(f)} was given a NumPy array of {x.dtype.name}, which keeps its type, "
                f"where the default float is {wanted}. Convert it with as_real. The framework "
                f"said: {str(error).strip().splitlines()[0]}"
            ) from error


def split(tree: Any, beside: Any = ()) -> tuple[list[Any], Frame]:
    """A tree's tensors, arrays and floats, as tensors, and all the rest of it."""
    operands = active.operands()
    tensors, frame = split_leaves(*flatten(tree), beside=beside)
    return list(map(operands.owned, tensors)) if operands.native.host_arrays else tensors, frame


def split_leaves(
    leaves: list[Any],
    structure: Structure,
    convert: Callable[[DevicePlacer, Any], Any] = DevicePlacer.tensor,
    beside: Any = (),
) -> tuple[list[Any], Frame]:
    """``split`` for a flattened tree. If all leaves are tensors, it returns that same list."""
    operands = active.operands()
    tensor_types = operands.tensor_types
    if tensor_types.issuperset(map(type, leaves)):
        return leaves, (structure, ())
    tensors, others, place = [], [], DevicePlacer(leaves, beside)
    for i, leaf in enumerate(leaves):
        if type(leaf) in tensor_types:
            tensors.append(leaf)
        elif operands.is_data(leaf):
            tensors.append(convert(place, leaf))
        else:
            others.append((i, type(leaf), leaf))
    return tensors, (structure, tuple(others))


def join(tensors: Sequence[Any], frame: Frame) -> Any:
    """Undo ``split``."""
    structure, others = frame
    if structure is None and not others:
        return tensors[0]
    if others:
        tensors = list(tensors)
        for i, _, value in others:
            tensors.insert(i, value)
    return unflatten(structure, tensors)
