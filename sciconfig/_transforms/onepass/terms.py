"""Arithmetic that skips work: None is zero, and a term is only as large as it needs to be.

A term is None, a Python number, or a tensor that broadcasts to the value that it belongs to.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import dtype_of, native, tensor
from sciconfig._transforms.onepass import recorder

Term = Any


def is_number(term: Term) -> bool:
    return type(term) in (int, float)


def constant(operand: Any, like: Tensor) -> Term:
    """An operand of any type that the framework took, as a term beside ``like``."""
    if isinstance(operand, (int, float, np.integer, np.floating)):
        return float(operand)
    return tensor(operand, dtype_of(like))


def times(a: Term, b: Term) -> Term:
    if a is None or b is None:
        return None
    if is_number(a):
        a, b = b, a
    if is_number(a) or not is_number(b):
        return a * b
    return a if b == 1 else a * b


def plus(a: Term, b: Term) -> Term:
    return b if a is None else a if b is None else a + b


def total(terms: Iterable[Term]) -> Term:
    result = None
    for term in terms:
        result = plus(result, term)
    return result


def squared(term: Term) -> Term:
    return times(term, term) if term is None or is_number(term) else native.square(term)


def sum_of_squares(terms: Iterable[Term]) -> Term:
    parts = [term for term in terms if term is not None]
    fused = recorder.fused("sum_of_squares")
    if fused and not any(map(is_number, parts)) and len({(shape(x), x.dtype) for x in parts}) == 1:
        return fused(parts)
    return total(map(squared, parts))


def shape(term: Term) -> tuple[int | None, ...]:
    return () if is_number(term) else tuple(native.shape(term))


def spread(term: Term, like: Tensor) -> Tensor:
    """The term as a tensor with the whole shape of ``like``."""
    if term is None:
        return native.zeros_like(like)
    wanted = shape(like)
    if is_number(term) or None in wanted:
        # Two lengths that a graph does not know yet may still differ.
        return native.zeros_like(like) + term
    return term if shape(term) == wanted else native.broadcast_to(term, wanted)
