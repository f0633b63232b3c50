"""Penalties on weights, in the form that each framework's layers and optimisers take."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor, Unary
from sciconfig._ops import operands
from sciconfig._ops.native import native
from sciconfig._ops.opdef import define
from sciconfig._ops.operands import dtype_of, inexact, promote
from sciconfig._util.messages import show
from sciconfig._util.trees import flatten
from sciconfig.errors import InvalidValueError

_PENALTY = "A function from weights to a tensor with no axes."


def _regularizer(l1: Any, l2: Any) -> Any:
    terms: list[tuple[float, Unary]] = [
        (factor, measure) for factor, measure in ((l1, native.abs), (l2, native.square)) if factor
    ]

    def penalty(weights: Any) -> Tensor:
        leaves = [inexact(leaf) for leaf in flatten(weights)[0]]
        # The cast is for NumPy 1, where a float32 scalar times a Python float is float64.
        parts = [
            operands.tensor(native.sum(f(w), None, False) * factor, dtype_of(w))
            for w in leaves
            for factor, f in terms
        ]
        if not parts:
            return operands.constant(0, leaves[0]) if leaves else inexact(0)
        first, *rest = promote(parts)
        return sum(rest, first)

    return native.regularizer(l1, l2, penalty)


def _factor(name: str, value: Any) -> float:
    if not isinstance(value, (int, float, np.number)) or not 0 <= float(value) < math.inf:
        raise InvalidValueError(f"{name} = {show(value)} is not a factor. Pass a number from 0 up.")
    return float(value)


@define(namespace="backend", returns=_PENALTY)
def l1_regularization(l1: float) -> Any:
    """A function of a tensor, or a tree of them, that gives ``l1 * sum(abs(w))``."""
    return _regularizer(_factor("l1", l1), None)


@define(namespace="backend", returns=_PENALTY)
def l2_regularization(l2: float) -> Any:
    """A function of a tensor, or a tree of them, that gives ``l2 * sum(w ** 2)``."""
    return _regularizer(None, _factor("l2", l2))


@define(namespace="backend", returns=_PENALTY)
def l1_l2_regularization(l1: float, l2: float) -> Any:
    """The sum of the two penalties."""
    return _regularizer(_factor("l1", l1), _factor("l2", l2))
