"""The gradient of a tensor with respect to the points, kept as sparse as it is.

There is a separate part for each direction, which every framework runs at least as fast as one
stacked tensor. Elementwise ops touch no part: they change a scale that all the parts share.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import native
from sciconfig._transforms.onepass import recorder
from sciconfig._transforms.onepass.terms import (
    Term,
    is_number,
    plus,
    shape,
    spread,
    squared,
    sum_of_squares,
    times,
    total,
)


class Parts:
    """A term for each direction."""

    def __init__(self, parts: Sequence[Term]) -> None:
        self._parts = parts

    @property
    def parts(self) -> Sequence[Term]:
        return self._parts

    @cached_property
    def squares(self) -> Term:
        """The sum over the directions of each part's square."""
        return sum_of_squares(self.parts)


class Rows(Parts):
    """Parts that are the same at every point, as the rows of one small matrix."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix, self.width = matrix, shape(matrix)[-1]

    @cached_property
    def parts(self) -> Sequence[Term]:
        return _unstack(self.matrix)

    def dense(self, scale: Term, weights: Tensor) -> Rows:
        """``(scale * row) @ weights`` for each row, where the scale is the same at every point."""
        return Rows(native.matmul(times(self.matrix, scale), weights))

    @cached_property
    def squares(self) -> Term:
        return native.sum(native.square(self.matrix), 0, False)


class Units(Rows):
    """The gradient of the points themselves, or of some of their columns: known on the host."""

    def __init__(self, pattern: np.ndarray[Any, Any], dtype: str) -> None:
        self.pattern, self.dtype = pattern, dtype
        self.width = pattern.shape[-1]

    @cached_property
    def matrix(self) -> Tensor:
        return native.constant(self.pattern, self.dtype)

    @cached_property
    def parts(self) -> Sequence[Term]:
        return [self.matrix[k] if row.any() else None for k, row in enumerate(self.pattern)]

    def columns(self, key: int | slice) -> Parts:
        picked = self.pattern[:, key]
        if picked.size == len(picked):
            return Parts([1.0 if row.any() else None for row in picked])
        return Units(picked, self.dtype)

    def dense(self, scale: Term, weights: Tensor) -> Rows:
        if is_number(scale) and np.array_equal(self.pattern, np.eye(self.pattern.shape[-1])):
            return Rows(times(weights, scale))
        return super().dense(scale, weights)


def _unstack(stacked: Tensor) -> Sequence[Tensor]:
    # The gradient of each single index would be as large as the whole stack.
    unstack = getattr(recorder.module(), "unstack", list)
    return list(unstack(stacked))


class Gradient:
    """``scale`` times each part of ``base``."""

    def __init__(self, base: Parts, scale: Term = 1.0) -> None:
        self.base = base
        self.scale = scale

    @cached_property
    def parts(self) -> Sequence[Term]:
        return [times(self.scale, part) for part in self.base.parts]

    def scaled(self, factor: Term) -> Gradient:
        return Gradient(self.base, times(self.scale, factor))

    def __add__(self, other: Gradient) -> Gradient:
        if self.base is other.base:
            return Gradient(self.base, self.scale + other.scale)
        return Gradient(Parts([plus(a, b) for a, b in zip(self.parts, other.parts)]))

    def dot(self, other: Gradient) -> Term:
        """The sum over the directions of the two gradients' product."""
        if self.base is other.base:
            scale = squared(self.scale) if self is other else times(self.scale, other.scale)
            return times(self.base.squares, scale)
        products = total(map(times, self.base.parts, other.base.parts))
        return None if products is None else times(times(products, self.scale), other.scale)

    def columns(self, key: int | slice, value: Tensor) -> Gradient:
        """The gradient of ``value[:, key]``."""

        def pick(term: Term) -> Term:
            return term if term is None or is_number(term) else spread(term, value)[:, key]

        if isinstance(self.base, Units) and self.base.width == shape(value)[-1]:
            return Gradient(self.base.columns(key), pick(self.scale))
        return Gradient(Parts([pick(part) for part in self.base.parts]), pick(self.scale))

    def dense(self, weights: Tensor, value: Tensor) -> Gradient:
        """The gradient of ``value @ weights``."""
        base, scale = self.base, self.scale
        if isinstance(base, Rows) and base.width == shape(value)[-1]:
            if len(shape(scale)) < 2 or shape(scale)[:-1] == (1,):
                return Gradient(base.dense(scale, weights))
            # Each row can scale the weights instead of the value, if those are the smaller.
            if (shape(value)[0] or math.inf) >= (shape(weights)[1] or 0):
                return Gradient(Parts(_folded(spread(scale, value), base.matrix, weights)))
        return Gradient(Parts([through(part, weights, value) for part in self.parts]))


def _folded(scale: Tensor, rows: Tensor, weights: Tensor) -> Sequence[Tensor]:
    """``(scale * row) @ weights`` for each row."""
    split = recorder.fused("split")
    if split is None:
        folded = _unstack(native.expand_dims(rows, 2) * weights)
        return [native.matmul(scale, each) for each in folded]
    folded = native.expand_dims(native.transpose(rows, (1, 0)), 2) * native.expand_dims(weights, 1)
    wide = native.matmul(scale, native.reshape(folded, (shape(weights)[0], -1)))
    return list(split(wide, shape(rows)[0]))


def through(term: Term, weights: Tensor, value: Tensor) -> Term:
    """A term of ``value``, times the weights."""
    return None if term is None else native.matmul(spread(term, value), weights)
