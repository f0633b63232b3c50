"""Extends the frameworks' own linear algebra to what the contract asks."""

from __future__ import annotations

import math
from collections.abc import Callable

from sciconfig._backends.contract.primitives import Binary, Tensor

_BAD_MATRIX = ("singular", "not invertible", "positive")


def with_vectors(product: Binary, expand_dims: Callable[[Tensor, int], Tensor]) -> Binary:
    """``product``, extended to operands with one axis."""

    def matmul(x: Tensor, y: Tensor) -> Tensor:
        if len(y.shape) == 1:
            return matmul(x, expand_dims(y, 1))[..., 0]
        if len(x.shape) == 1:
            return product(expand_dims(x, 0), y)[..., 0, :]
        return product(x, y)

    return matmul


def or_nan(function: Callable[..., Tensor], stack: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """``function``, giving NaN for each matrix of a stack at which it would raise.

    Its operands are stacks of one length, and its result is shaped like the last.
    """

    def lenient(*xs: Tensor) -> Tensor:
        try:
            return function(*xs)
        except (ValueError, RuntimeError, OSError) as error:
            if not any(word in str(error).lower() for word in _BAD_MATRIX):
                raise
        if len(xs[0].shape) == 2:
            return xs[-1] * math.nan
        return stack([lenient(*each) for each in zip(*xs)])

    return lenient
