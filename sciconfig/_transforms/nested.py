"""Derivatives of any order by nesting, from one run of the function."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.gradients import Tensors, filled, pushforward, transposed

#: Sorted coordinates, as ``(0, 0, 1)``. The empty one is the value.
Index = tuple[int, ...]
#: A weighted sum of derivatives.
Operator = tuple[tuple[Index, float], ...]
Field = Callable[[Any], Any]
Pullback = Callable[[Tensors], Any]
#: ``step(pullback, y, xs, coordinates)`` gives the derivative of ``y`` along each coordinate.
Step = Callable[[Pullback, Any, Tensors, list[int]], Tensors]


class NoOnePass(Exception):
    """Derivatives must be nested. Its text says why."""


class MixesRows(Exception):
    """The derivative of one row reaches another. Its text names the op, if that is known."""


def _impulse(width: int) -> Any:
    """Each unit vector is a slice of it, so a GPU keeps one table for all of them."""
    import numpy as np  # Not at the top, since naming a transform must not load NumPy.

    return np.eye(1, 2 * width, width)[0]


def units(like: Any, columns: Sequence[int]) -> Tensors:
    """For each column, a matrix shaped like ``like`` with ones there and zeros elsewhere."""
    width, ones = ops.shape(like)[1], ops.ones_like(like)
    if width == 1:
        return [ones]
    operands = active.operands()
    impulse = operands.native.table(_impulse, (width,), operands.dtype_of(like), like)
    return [ones * impulse[width - column : 2 * width - column] for column in columns]


def only(position: int, value: Any, count: int) -> Tensors:
    """Cotangents for ``count`` outputs, of which all but one are zero."""
    return [value if i == position else None for i in range(count)]


def along(f: Field, x: Any, dims: list[int]) -> Tensors:
    """The derivative ``(N, m)`` along each of ``dims``, in forward mode."""
    directions = [[unit] for unit in units(x, dims)]
    return [t for (t,) in pushforward(lambda xs: [f(xs[0])], [x], directions)[1]]


def by_outputs(pullback: Pullback, y: Any, xs: Tensors, coordinates: list[int]) -> Tensors:
    """Reverse mode for points: a pass for each column of ``y``."""
    gradients = [filled(pullback([unit]), xs)[0] for unit in units(y, range(ops.shape(y)[1]))]
    columns = [[g[:, i : i + 1] for g in gradients] for i in coordinates]
    return [each[0] if len(each) == 1 else ops.concat(each, 1) for each in columns]


def by_coordinates(pullback: Pullback, y: Any, xs: Tensors, coordinates: list[int]) -> Tensors:
    """Forward mode for points, as the transpose of the pullback."""
    jvp_fn = transposed(pullback, [y], xs)
    return [jvp_fn([unit])[0] for unit in units(xs[0], coordinates)]


def by_entries(pullback: Pullback, y: Any, xs: Tensors, coordinates: list[int]) -> Tensors:
    """For an elementwise function, whose coordinates are its operands."""
    gradients = filled(pullback([ops.ones_like(y)]), xs)
    return [gradients[i] for i in coordinates]


def tower(
    f: Callable[[Tensors], tuple[Tensors, Tensors]],
    xs: Tensors,
    wanted: Iterable[Index],
    step: Step,
) -> Any:
    """A dict that holds each wanted derivative of the one output of ``f``.

    If ``f`` gives no output, it has an answer of its own, and that is returned as it is.
    """
    below = {index[:k] for index in wanted for k in range(len(index) + 1)} | {()}
    levels = [sorted(i for i in below if len(i) == k) for k in range(max(map(len, below)) + 1)]
    top, lower = _level(f, levels, step, xs)
    return dict(zip((i for each in levels for i in each), [*lower, *top])) if top else lower


def _level(f: Any, levels: list[list[Index]], step: Step, xs: Tensors) -> tuple[Tensors, Tensors]:
    """The derivatives of the last level, and then all the lower ones."""
    if len(levels) == 1:
        return f(xs)  # type: ignore[no-any-return]
    backend, higher = active.transforms(), []
    vjp = backend.vjp_by_output if len(levels[-2]) > 1 else backend.vjp
    ys, lower, pullback = vjp(functools.partial(_level, f, levels[:-1], step), xs)
    for place, (index, y) in enumerate(zip(levels[-2], ys)):
        coordinates = [each[-1] for each in levels[-1] if each[:-1] == index]
        if coordinates:
            vjp_fn = functools.partial(_vjp_of_one, pullback, place, len(ys))
            higher += step(vjp_fn, y, xs, coordinates)
    return higher, [*lower, *ys]


def _vjp_of_one(pullback: Pullback, place: int, count: int, cotangents: Tensors) -> Any:
    return pullback(only(place, cotangents[0], count))


def over_jvp(f: Field, x: Any, wanted: Iterable[Index]) -> dict[Index, Any]:
    """As ``tower``, by the backend's own forward mode. It calls ``f`` for each derivative."""

    def derivative(index: Index, x: Any) -> Any:
        if not index:
            return f(x)
        return along(functools.partial(derivative, index[:-1]), x, [index[-1]])[0]

    return {index: derivative(index, x) for index in wanted}


def indices_of(wanted: Sequence[Operator]) -> list[Index]:
    return sorted({index for each in wanted for index, _ in each})


def combined(derivatives: Mapping[Index, Any], wanted: Sequence[Operator]) -> Tensors:
    """Each wanted sum, from the derivatives that it holds."""
    return [
        functools.reduce(
            operator.add, [derivatives[i] if w == 1 else derivatives[i] * w for i, w in each]
        )
        for each in wanted
    ]
