"""Derivatives by the coordinates of points, for a function that treats each row on its own.

Since rows are independent, one pass with the same direction in every row serves all points.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Optional, Union

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import check_callable, name_of, positions, within
from sciconfig._transforms.directions import Field, along, only, units
from sciconfig._transforms.gradients import Tensors, filled
from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError

Dims = Optional[Union[int, Sequence[int]]]
#: ``method(f, x, dims)``, where ``f`` gives ``(N, m)``.
Method = Callable[["_Checked", Any, list[int]], Any]

_MODES = ("reverse", "forward")


def _picked(x: Any, dims: list[int]) -> Any:
    """The entries ``dims`` of the last axis."""
    if dims == list(range(dims[0], dims[-1] + 1)):
        return x if len(dims) == ops.shape(x)[-1] else x[..., dims[0] : dims[-1] + 1]
    return ops.stack([x[..., i] for i in dims], -1)


def _gradients(f: Field, x: Any) -> Tensors:
    """The gradient ``(N, d)`` of each output."""
    (y,), _, pullback = active.transforms().vjp(lambda xs: ([f(xs[0])], []), [x])
    return [filled(pullback([unit]), [x])[0] for unit in units(y, range(ops.shape(y)[1]))]


def _hessian_rows(f: Field, x: Any, dims: list[int]) -> list[Tensors]:
    """For each output and each of ``dims``, that row ``(N, d)`` of the Hessian."""
    gradients, _, pullback = active.transforms().vjp_by_output(
        lambda xs: (_gradients(f, xs[0]), []), [x]
    )
    directions, count = units(x, dims), len(gradients)
    return [
        [filled(pullback(only(k, unit, count)), [x])[0] for unit in directions]
        for k in range(count)
    ]


def reverse_jacobian(f: Field, x: Any, dims: list[int]) -> Any:
    return _picked(ops.stack(_gradients(f, x), 1), dims)


def forward_jacobian(f: Field, x: Any, dims: list[int]) -> Any:
    return ops.stack(along(f, x, dims), 2)


def reverse_hessian(f: Field, x: Any, dims: list[int]) -> Any:
    return _picked(ops.stack([ops.stack(rows, 1) for rows in _hessian_rows(f, x, dims)], 1), dims)


def forward_hessian(f: Field, x: Any, dims: list[int]) -> Any:
    return ops.stack(along(lambda x: forward_jacobian(f, x, dims), x, dims), 3)


def reverse_laplacian(f: Field, x: Any, dims: list[int]) -> Any:
    sums = [
        functools.reduce(operator.add, [row[:, i : i + 1] for i, row in zip(dims, rows)])
        for rows in _hessian_rows(f, x, dims)
    ]
    return sums[0] if len(sums) == 1 else ops.concat(sums, 1)


def forward_laplacian(f: _Checked, x: Any, dims: list[int]) -> Any:
    from sciconfig._transforms.onepass import method  # Importing it loads the backend.

    return method.laplacian(f, x, dims, name_of(f.f))


class _Checked:
    """``f`` with its result checked, and flattened to ``(N, m)`` if it has further axes."""

    def __init__(self, f: Field, transform: str) -> None:
        self.f, self.transform = f, transform
        self.trailing: list[int] = []

    def __call__(self, x: Any) -> Any:
        operands = active.operands()
        with active.transforms().nestable():
            value = self.f(x)
        y = operands.inexact(value) if operands.is_data(value) else None
        rows, shape = ops.shape(x)[0], [] if y is None else ops.shape(y)
        if (
            len(shape) < 2
            or not all(shape[1:])
            or (None not in (rows, shape[0]) and rows != shape[0])
        ):
            raise InvalidValueError(
                f"{self.transform} needs a function that maps points (N, d) to (N, m), but "
                f"{name_of(self.f)} gave {show(value) if y is None else f'shape {shape}'} for "
                f"points of shape {ops.shape(x)}. Return one row for each point: slice with "
                "x[:, 0:1], reduce with keepdims=True, and join outputs with concat."
            )
        self.trailing = shape[1:]
        return y if len(shape) == 2 else ops.reshape(y, (-1, math.prod(self.trailing)))


def _empty(name: str, y: Any, dims: list[int]) -> Any:
    """The result for no points, as on a rank whose share is empty. Not every rule takes them."""
    y = ops.stop_gradient(y)
    for _ in range({"laplacian": 0, "jacobian": 1, "hessian": 2}[name]):
        y = ops.stack([y] * len(dims), -1)
    return y


def _pointwise(name: str, f: Field, dims: Dims, mode: str | None, **methods: Method) -> Field:
    check_callable(f, name)
    if mode is not None and mode not in _MODES:
        raise InvalidValueError(
            f"mode = {show(mode)} is not a mode of {name}. {suggest(mode, _MODES)}"
            f"Choices: {', '.join(_MODES)}."
        )
    chosen = None if dims is None else positions(dims, "dims")
    if chosen == ():
        raise InvalidValueError(f"dims = {show(dims)} is empty. Name a coordinate, or pass None.")

    def derivative(x: Any) -> Any:
        x = active.operands().inexact(x)
        shape = ops.shape(x)
        if len(shape) != 2 or not shape[1]:
            raise InvalidValueError(
                f"{name} takes points of shape (N, d), but got shape {shape}. Give each point a "
                "row, also in one dimension: reshape(x, (-1, 1))."
            )
        coordinates = within(chosen or range(shape[1]), shape[1], "dims", "coordinates")
        checked = _Checked(f, name)
        method = methods[mode or runtime.current["autodiff"] or "reverse"]
        result = (
            method(checked, x, coordinates)
            if shape[0] != 0
            else _empty(name, checked(x), coordinates)
        )
        if len(checked.trailing) == 1:
            return result
        return ops.reshape(result, (-1, *checked.trailing, *ops.shape(result)[2:]))

    derivative.__name__ = f"{name}({name_of(f)})"
    return derivative


def jacobian(f: Field, dims: Dims = None, mode: str | None = None) -> Field:
    """The first derivatives ``(N, m, d)`` of ``f``, which maps points ``(N, d)`` to ``(N, m)``.

    ``dims`` picks coordinates. ``mode`` is "reverse" or "forward", and defaults to the
    ``autodiff`` setting at the time of the call.
    """
    return _pointwise("jacobian", f, dims, mode, reverse=reverse_jacobian, forward=forward_jacobian)


def hessian(f: Field, dims: Dims = None, mode: str | None = None) -> Field:
    """The second derivatives ``(N, m, d, d)`` of ``f``. See ``jacobian``."""
    return _pointwise("hessian", f, dims, mode, reverse=reverse_hessian, forward=forward_hessian)


def laplacian(f: Field, dims: Dims = None, mode: str | None = None) -> Field:
    """The sum ``(N, m)`` of the unmixed second derivatives of ``f``. See ``jacobian``.

    In forward mode it takes one pass for all coordinates, which is much the faster.
    """
    return _pointwise(
        "laplacian", f, dims, mode, reverse=reverse_laplacian, forward=forward_laplacian
    )
