"""Host data that a transform is given goes to the device of the tensors that it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from sciconfig._transforms import active
from sciconfig._util.trees import flatten
from sciconfig.errors import InvalidValueError


def _tensors_in(tree: Any, is_tensor: Callable[[Any], bool]) -> Iterator[Any]:
    """Lazily, since the first is usually enough."""
    for item in tree if type(tree) in (list, tuple) else flatten(tree)[0]:
        if is_tensor(item):
            yield item
        elif item is not tree:
            yield from _tensors_in(item, is_tensor)


class DevicePlacer:
    """Copies data that comes with these trees. It looks into them once, and only if it must."""

    def __init__(self, *trees: Any) -> None:
        self._trees, self._found, self._is_firm = trees, None, False

    def _look(self) -> None:
        """PyTorch mixes the CPU's scalars and indices with any device, so those say little."""
        operands, trees, self._trees = active.operands(), self._trees, ()
        with suppress(RecursionError, InvalidValueError):  # An argument that is only passed on.
            for x in map(operands.tensor, _tensors_in(trees, operands.native.is_tensor)):
                self._found = x
                if getattr(x, "ndim", 1) and operands.is_inexact(operands.dtype_of(x)):
                    self._is_firm = True
                    return

    def _like(self, data: Any) -> Any:
        if active.operands().native.is_tensor(data):
            return None
        if self._trees:
            self._look()
        return self._found if self._is_firm or not getattr(data, "ndim", 0) else None

    def tensor(self, data: Any, dtype: str | None = None) -> Any:
        return active.operands().owned(data, dtype, self._like(data))

    def inexact(self, data: Any) -> Any:
        x = active.operands().inexact(data, self._like(data))
        return active.operands().owned(x) if x is data else x
