"""A tree as a list of leaves, and as one flat tensor."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.messages import show
from sciconfig._util.trees import flatten, paths, unflatten
from sciconfig.errors import InvalidValueError

Tree = TypeVar("Tree")

#: Up to two to this power, a float type holds every integer.
_EXACT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "complex64": 24}


def tree_leaves(tree: Any) -> list[Any]:
    """The leaves of a tree, in the order in which ``tree_map`` visits them.

    Args:
        tree: Nested lists, tuples, dicts and dataclasses that hold tensors, and on JAX whatever
            is registered there. Dicts keep their own order, and None holds no leaf.

    Returns:
        A list of the leaves themselves.

    Raises:
        InvalidValueError: If the tree contains itself.

    Example:
        >>> sc.tree_leaves({"w": [1, 2], "b": None, "step": 3})
        [1, 2, 3]
    """
    return flatten(tree)[0]


def ravel(tree: Tree) -> tuple[Any, Callable[[Any], Tree]]:
    """All the numbers of a tree as one vector, as SciPy's optimisers and solvers take them.

    Args:
        tree: A tree of tensors, arrays and numbers. A Python number counts as a float.

    Returns:
        The vector, in the widest dtype of the leaves, and a function that makes such a tree from
        a tensor or an array of that length. Both can be differentiated and compiled.

    Raises:
        InvalidValueError: If a leaf is not numeric, or a vector has another length.

    Example:
        >>> vector, unravel = sc.ravel({"w": xp.ones((2, 2)), "b": xp.zeros(2)})
        >>> sc.to_numpy(unravel(vector + 1)["b"]).tolist()
        [1.0, 1.0]
    """
    active.load_for(tree)
    leaves, structure = flatten(tree)
    places, beside = paths(structure), DevicePlacer(leaves)
    parts = [_part(x, path, beside) for x, path in zip(leaves, places)]
    names = [_dtype_name(x) for x in parts]
    shapes = [tuple(x.shape) for x in parts]
    ends = [0, *itertools.accumulate(map(math.prod, shapes))]
    common = _common_dtype(names)
    for x, name, path in zip(parts, names, places):
        _refuse_rounding(x, name, common, path)

    def unravel(vector: Any) -> Tree:
        if not hasattr(vector, "shape"):
            vector = beside.tensor(vector, common)
        if tuple(vector.shape) != (ends[-1],):
            raise InvalidValueError(
                f"This tree has {ends[-1]} numbers, and the vector has shape "
                f"{list(vector.shape)}. Pass one like the vector that ravel gave."
            )
        spans = zip(ends, ends[1:], shapes, names)
        found = [
            _shaped(vector[start:end], shape, name, beside) for start, end, shape, name in spans
        ]
        return cast(Tree, unflatten(structure, found))

    flat = [_shaped(x, (math.prod(x.shape),), common, beside) for x in parts or [np.zeros(0)]]
    vector = np.concatenate(flat) if all(map(_stays_on_host, flat)) else ops.concat(flat, 0)
    if not runtime.load().is_symbolic:  # So that unravel keeps no tensor of the tree alive.
        beside = DevicePlacer(ops.reshape(active.operands().constant(0, vector), [1]))
    return vector, unravel


def _stays_on_host(x: Any) -> bool:
    """An optimiser calls again and again, and each new tensor would add to a graph."""
    return runtime.load().is_symbolic and not active.operands().native.is_tensor(x)


def _part(leaf: Any, path: str, beside: DevicePlacer) -> Any:
    operands = active.operands()
    if type(leaf) in (int, float, complex):
        real = operands.native.default_float()
        name = operands.complex_of(real) if type(leaf) is complex else real
        return _shaped(np.asarray(leaf), (), name, beside)
    if not operands.is_data(leaf):
        raise InvalidValueError(
            f"ravel got {show(leaf)} as tree{path}, where a dense tensor, an array or a number is "
            "needed. Keep it out of the tree."
        )
    return leaf if _stays_on_host(leaf) else beside.tensor(leaf)


def _dtype_name(x: Any) -> str:
    return str(x.dtype.name if _stays_on_host(x) else active.operands().dtype_of(x))


def _common_dtype(names: list[str]) -> str:
    operands = active.operands()
    deciding = set(filter(operands.is_inexact, names)) or set(names)
    if len(deciding) < 2:
        return str(next(iter(deciding), operands.native.default_float()))
    return np.result_type(*("float32" if name == "bfloat16" else name for name in deciding)).name


def _refuse_rounding(x: Any, name: str, common: str, path: str) -> None:
    operands = active.operands()
    if operands.kind_of(name) not in "iu" or not operands.is_inexact(common):
        return
    bits = _EXACT_BITS.get(common, 53)
    if active.is_traced(x) or abs(ops.to_numpy(x).astype(float)).max(initial=0) >= 2**bits:
        raise InvalidValueError(
            f"ravel would put the {name} of tree{path} in a vector of {common}, which may round "
            "them. Keep the integers out of the tree, or make them floats."
        )


def _shaped(x: Any, shape: tuple[int, ...], name: str, beside: DevicePlacer) -> Any:
    if not _stays_on_host(x):
        if isinstance(x, np.ndarray):
            x = x.copy()  # SciPy goes on to overwrite its vector, which a tensor may share.
        return ops.reshape(beside.tensor(x, name), shape)
    return (x if name.startswith("complex") else x.real).astype(name).reshape(shape)
