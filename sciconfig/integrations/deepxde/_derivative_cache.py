"""Follows one run's calls of ``dde.grad``, to know which derivative of the network each one is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from itertools import product
from numbers import Integral
from typing import Any

from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._gradients import GradRequest

#: The coordinates that a derivative is taken by, in ascending order. () is the value.
Index = tuple[int, ...]
#: One of the network's outputs, and one of its derivatives.
Column = tuple[int, Index]


def _changes(tensor: Any) -> Any:
    """How often PyTorch or Paddle has changed a tensor in place."""
    return getattr(tensor, "_version", None) or getattr(tensor, "inplace_version", 0)


def _choices(index: Any, count: int) -> list[int]:
    if index is None:
        return list(range(count))
    return [int(index)] if isinstance(index, Integral) and 0 <= int(index) < count else []


class DerivativeCache:
    """Answers from ``served`` what it can, and notes what the run wanted."""

    def __init__(self, x: Any, y: Any, served: Mapping[Index, Any] | None = None) -> None:
        self.x, self._served = x, served or {}
        self.wanted: set[Index] = set()
        #: The columns that DeepXDE's own way takes a backward pass through.
        self.passes: set[Column] = set()
        self._obstacle: str | None = None
        #: By id, which holding the tensor keeps.
        self._known: dict[int, tuple[Any, Any, tuple[Column, ...]]] = {}
        self._answers: dict[tuple[Column, ...], Any] = {}
        shapes = [getattr(tensor, "shape", None) for tensor in (x, y)]
        if all(
            shape is not None and getattr(shape, "rank", 2) == 2 == len(shape) for shape in shapes
        ):
            self._note(y, tuple((component, ()) for component in range(y.shape[1] or 0)))

    def _note(self, tensor: Any, columns: tuple[Column, ...]) -> None:
        self._known.setdefault(id(tensor), (tensor, _changes(tensor), columns))

    def refuse(self, reason: str | None) -> None:
        self._obstacle = self._obstacle or reason

    @property
    def obstacle(self) -> str | None:
        """Why one pass cannot serve a run like this one."""
        if any(_changes(tensor) != count for tensor, count, _ in self._known.values()):
            self.refuse("an output or a derivative is changed in place")
        return self._obstacle

    def _columns(self, request: GradRequest) -> tuple[Column, ...]:
        """What is asked for. It is empty unless that is a derivative of the network by x."""
        if id(request.ys) not in self._known or request.xs is not self.x:
            return ()
        tensor, count, columns = self._known[id(request.ys)]
        components = _choices(request.component, len(columns))
        steps = [_choices(coordinate, self.x.shape[1] or 0) for coordinate in request.coordinates]
        # DeepXDE refuses to leave open anything but the last coordinate.
        is_open = len(components) != 1 or any(len(step) != 1 for step in steps[:-1])
        is_open |= request.component is None and len(steps[-1]) > 1 and len(steps) == 1
        if is_open or _changes(tensor) != count:
            return ()
        component, index = columns[components[0]]
        self.passes.add((component, index))
        self.passes.update((component, tuple(sorted((*index, *step)))) for step in steps[:-1])
        return tuple((component, tuple(sorted((*index, *more)))) for more in product(*steps))

    def _cut(self, columns: tuple[Column, ...]) -> Any:
        if columns not in self._answers:
            whole = [(self._served[index], i) for i, index in columns]
            parts = [x if x.shape[1] == 1 else x[:, i : i + 1] for x, i in whole]
            self._answers[columns] = parts[0] if len(parts) == 1 else bkd.concat(parts, 1)
        return self._answers[columns]

    def answer(self, request: GradRequest, otherwise: Callable[[], Any]) -> Any:
        columns = self._columns(request)
        if not columns:
            self.refuse("a derivative is taken of something other than the network's output")
            return otherwise()
        indices = {index for _, index in columns}
        self.wanted |= indices
        is_served = indices <= self._served.keys()
        if self._served and not is_served:
            self.refuse("a derivative is asked for that the first run did not need")
        tensor = self._cut(columns) if is_served else otherwise()
        self._note(tensor, columns)
        return tensor

    def __call__(self, request: GradRequest) -> Any:
        return self.answer(request, functools.partial(request.original, request.ys))
