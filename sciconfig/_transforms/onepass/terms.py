"""The coefficients that are carried, each only as large as it needs to be.

A term is a Python number, a tensor that broadcasts to the value that it belongs to, or one of the
two classes here. A jet maps the number of an operator to its term, and leaves out the zeros.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import dtype_of, native, tensor

Term = Any
Jet = dict[int, Term]
_NUMBERS = float, int, complex


class Pattern:
    """A term of the points, or of some of their columns: a weight for each, known on the host."""

    def __init__(self, weights: np.ndarray[Any, Any], like: Tensor) -> None:
        self.weights, self.like = weights, like

    @cached_property
    def tensor(self) -> Tensor:
        like, weights, (places,) = self.like, self.weights, self.weights.nonzero()
        if native.is_on_host(like) or len(places) != 1:
            return native.table(np.array, (tuple(weights.tolist()),), dtype_of(like), like)
        # There is one of these for each column, which may be more than a GPU keeps of tables.
        is_chosen = native.index_range(len(weights), like) == places.item()
        return native.cast(is_chosen, dtype_of(like)) * weights[places].item()


class Scaled:
    """``scale * part``, put off: a dense layer can scale its weights by a small part instead."""

    def __init__(self, scale: Tensor, part: Term) -> None:
        self.scale, self.part = scale, part

    @cached_property
    def tensor(self) -> Tensor:
        return times(self.scale, self.part)


def is_number(term: Term) -> bool:
    return type(term) in _NUMBERS


def solid(term: Term) -> Term:
    """The term as a number or a tensor."""
    return term.tensor if type(term) is Pattern or type(term) is Scaled else term


def constant(operand: Any, like: Tensor) -> Term:
    """An operand of any type that the framework took, as a term beside ``like``."""
    if isinstance(operand, (int, float, np.integer, np.floating)):
        return float(operand)
    if isinstance(operand, (complex, np.complexfloating)):
        return complex(operand)
    return tensor(operand, dtype_of(like), like)


def times(a: Term, b: Term) -> Term:
    if type(a) in _NUMBERS:
        a, b = b, a
    if type(b) not in _NUMBERS:
        return solid(a) * solid(b)
    if b == 1:
        return a
    if type(a) is Pattern and type(b) is not complex:
        return Pattern(a.weights * b, a.like)
    return Scaled(a.scale, times(a.part, b)) if type(a) is Scaled else solid(a) * b


def add_to(jet: Jet, operator: int, term: Term, weight: float = 1.0) -> None:
    """Add ``weight * term`` to what the jet holds for an operator."""
    if operator not in jet:
        jet[operator] = term if weight == 1 else times(term, weight)
    elif weight == -1:
        jet[operator] = solid(jet[operator]) - solid(term)
    else:
        jet[operator] = solid(jet[operator]) + solid(times(term, weight))


def shape(term: Term) -> tuple[int | None, ...]:
    return () if type(term) in _NUMBERS else tuple(native.shape(term))


def is_small(term: Term, like: Tensor) -> bool:
    """Whether a solid term is the same for every row of ``like``."""
    return len(shape(term)) < len(like.shape) or shape(term)[:1] == (1,) != shape(like)[:1]


def spread(term: Term, like: Tensor) -> Tensor:
    """The term as a tensor with the whole shape of ``like``."""
    term, wanted = solid(term), shape(like)
    if is_number(term) or None in wanted:
        # Two lengths that a graph does not know yet may still differ.
        return native.zeros_like(like) + term
    return term if shape(term) == wanted else native.broadcast_to(term, wanted)
