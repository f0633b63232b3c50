"""Trees whose structure, shapes and dtypes must stay as they first were, as a loop's carry must."""

from __future__ import annotations

from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.gradients import Tensors
from sciconfig._transforms.placement import DevicePlacer
from sciconfig._util.messages import show
from sciconfig._util.trees import Structure, always, flatten, leaves_at, paths
from sciconfig.errors import InvalidValueError


def tensor_of(leaf: Any, what: str, place: DevicePlacer, dtype: str | None = None) -> Any:
    operands = active.operands()
    if not operands.is_data(leaf) and not isinstance(leaf, (int, complex)):
        raise InvalidValueError(
            f"{what} is {show(leaf)}, where a tensor is needed. Close over anything else."
        )
    return place.tensor(leaf, dtype)


def tensors_of(tree: Any, what: str, beside: Any) -> tuple[Tensors, Structure]:
    """The leaves as tensors, and the structure. A dataclass of numbers is a branch here."""
    leaves, structure = flatten(tree, always)
    place, named = DevicePlacer(leaves, beside), zip(leaves, paths(structure))
    return [tensor_of(x, what + path, place) for x, path in named], structure


def leading_length(xs: Tensors, structure: Structure, what: str, length: int | None = None) -> Any:
    """The length that all first axes share. It is None where a graph does not know it yet."""
    for x, path in zip(xs, paths(structure)):
        shape = ops.shape(x)
        if not shape or (None not in (length, shape[0]) and shape[0] != length):
            needed = "" if length is None else f" of length {length}"
            raise InvalidValueError(
                f"{what}{path} has shape {shape}, where a first axis{needed} is needed. Close "
                "over what does not vary."
            )
        length = shape[0] if length is None else length
    return length


class TreeLayout:
    """It learns from the first tree that it takes, and holds the later ones to that."""

    def __init__(self, what: str, when: str, beside: Any) -> None:
        self.what, self.when, self._beside = what, when, beside
        self.structure: Structure = None
        self._likes: list[tuple[Any, Any]] | None = None

    @classmethod
    def of(cls, start: Any, what: str, beside: Any = ()) -> tuple[Tensors, TreeLayout]:
        layout = cls(what, "at the start", (start, beside))
        return layout.take(start), layout

    def take(self, tree: Any) -> Tensors:
        """The leaves of ``tree``, as tensors."""
        if self._likes is None:
            xs, self.structure = tensors_of(tree, self.what, self._beside)
            self._likes = [(x.shape, x.dtype) for x in xs]
            return xs
        leaves, structure = flatten(tree, always)
        if structure != self.structure:
            leaves = leaves_at(self.structure, tree, self.what)
        tensor_types = active.operands().tensor_types
        for i, (x, (shape, dtype)) in enumerate(zip(leaves, self._likes)):
            if type(x) not in tensor_types or x.dtype != dtype or x.shape != shape:
                leaves[i] = self._checked(i, x, shape, dtype)
        return leaves

    def _checked(self, i: int, leaf: Any, shape: Any, dtype: Any) -> Any:
        operands = active.operands()
        what, name = self.what + paths(self.structure)[i], operands.dtype_name(dtype)
        # A Python number takes the type that its place has, as it would beside a tensor.
        is_weak = (
            name != "bool"
            if type(leaf) is int
            else type(leaf) is float and operands.is_inexact(name)
        )
        x = tensor_of(leaf, what, DevicePlacer(self._beside), name if is_weak else None)
        found, wanted = ops.shape(x), list(shape)
        if operands.native.widens_scalars and not found and operands.dtype_of(x)[0] == name[0]:
            x = operands.tensor(x, name)
        fits = len(found) == len(wanted) and all(
            a == b or None in (a, b) for a, b in zip(found, wanted)
        )
        if not fits or operands.dtype_of(x) != name:
            raise InvalidValueError(
                f"{what} is {operands.dtype_of(x)} of shape {found}, but {name} of shape {wanted} "
                f"{self.when}. Give it one shape and dtype throughout."
            )
        return x
