"""Host data that a transform is given goes to the device of the tensors that it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from sciconfig._transforms import active
from sciconfig._util.trees import flatten


def _tensors_in(tree: Any, is_tensor: Callable[[Any], bool]) -> Iterator[Any]:
    """Lazily, since the first is usually enough."""
    for item in tree if type(tree) in (list, tuple) else flatten(tree)[0]:
        if is_tensor(item):
            yield item
        elif item is not tree:
            yield from _tensors_in(item, is_tensor)


class Beside:
    """Converts data that comes with these trees. It looks into them once, and only if it must."""

    def __init__(self, *trees: Any) -> None:
        self._trees, self._found = trees, None

    def _like(self, data: Any) -> Any:
        operands = active.operands()
        if operands.native.is_tensor(data):
            return None
        for x in _tensors_in(self._trees, operands.native.is_tensor):
            self._found = operands.tensor(x)
            if getattr(x, "ndim", 1):
                break
        self._trees = ()
        # PyTorch mixes a scalar on the CPU with any device, so it says nothing about arrays.
        is_weak = getattr(data, "ndim", 0) and not getattr(self._found, "ndim", 1)
        return None if is_weak else self._found

    def tensor(self, data: Any, dtype: str | None = None) -> Any:
        return active.operands().tensor(data, dtype, self._like(data))

    def inexact(self, data: Any) -> Any:
        return active.operands().inexact(data, self._like(data))
