"""The fewest derivatives from which the wanted ones can be carried through any function.

A derivative operator is a polynomial in the coordinates' symbols. The chain rule for it needs the
operators that are its derivatives as a polynomial, and no others. So the Laplacian needs the
gradient and itself, and never the Hessian: its sum stays collapsed all the way.
"""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction
from itertools import combinations

from sciconfig._transforms.nested import Index, NoOnePass, Operator

_Polynomial = dict[Index, Fraction]

#: Past these, planning a pass takes longer than nesting does.
MOST_OPERATORS, MOST_PRODUCTS, HIGHEST_ORDER = 1500, 20_000, 8


def _subtract(target: _Polynomial, factor: Fraction, other: _Polynomial) -> None:
    for index, weight in other.items():
        target[index] = target.get(index, Fraction(0)) - factor * weight
        if not target[index]:
            del target[index]


def _lowered(polynomial: _Polynomial) -> Iterable[_Polynomial]:
    """Its derivative by each symbol, without the constant."""
    found: dict[int, _Polynomial] = defaultdict(dict)
    for index, weight in polynomial.items():
        for coordinate, count in Counter(index).items() if len(index) > 1 else ():
            at = index.index(coordinate)
            found[coordinate][index[:at] + index[at + 1 :]] = weight * count
    return found.values()


def _closure(operators: Iterable[Operator]) -> dict[Index, _Polynomial]:
    """A basis in which each member has one term, its pivot, that no other member has."""
    members: dict[Index, _Polynomial] = {}
    pending = [{index: Fraction(w) for index, w in each if index and w} for each in operators]
    while pending:
        new = pending.pop()
        for index in [index for index in new if index in members]:
            _subtract(new, new[index], members[index])
        if not new:
            continue
        pivot = max(sorted(new), key=lambda index: (len(index), abs(new[index])))
        if len(members) == MOST_OPERATORS or len(pivot) > HIGHEST_ORDER:
            raise NoOnePass("the wanted set is too large to carry")
        new = {index: weight / new[pivot] for index, weight in new.items()}
        for member in members.values():
            if pivot in member:
                _subtract(member, member[pivot], new)
        members[pivot] = new
        pending += _lowered(new)
    return members


def _splits(index: Index) -> Counter[tuple[Index, Index]]:
    """Leibniz's rule: how often each pair of derivatives, neither the value, occurs in it."""
    places = range(len(index))
    return Counter(
        (tuple(index[i] for i in first), tuple(index[i] for i in places if i not in first))
        for size in places[1:]
        for first in combinations(places, size)
    )


class Basis:
    """Numbers the operators that are carried. A jet holds a term for each."""

    def __init__(self, wanted: tuple[Operator, ...]) -> None:
        members = _closure(wanted)
        pivots = sorted(members, key=lambda index: (len(index), index))
        number = {pivot: i for i, pivot in enumerate(pivots)}
        self.orders = [len(pivot) for pivot in pivots]
        #: For each operator, the weight of each coordinate's first derivative in it.
        self.first_order = [
            {index[0]: float(w) for index, w in members[pivot].items() if len(index) == 1}
            for pivot in pivots
        ]
        #: For each operator c, the ``(a, b, weight)`` with which ``c(u v)`` holds ``a(u) b(v)``.
        self.products = [
            [
                (number[a], number[b], float(weight * count))
                for index, weight in members[pivot].items()
                for (a, b), count in _splits(index).items()
                if a in number and b in number
            ]
            for pivot in pivots
        ]
        if sum(map(len, self.products)) > MOST_PRODUCTS:
            raise NoOnePass("the wanted set is too large to carry")
        #: Each wanted operator as the weight of the value, and those of the carried operators.
        self.wanted = [
            (
                math.fsum(w for i, w in each if not i),
                {number[i]: w for i, w in each if i in number and w},
            )
            for each in wanted
        ]
        self.results = frozenset(c for _, weights in self.wanted for c in weights)
        self._behind: dict[frozenset[int], frozenset[int]] = {}

    def behind(self, needed: frozenset[int]) -> frozenset[int]:
        """What a nonlinear op needs of its operands, to give these operators of its result."""
        if needed not in self._behind:
            self._behind[needed] = needed | {a for c in needed for a, _, _ in self.products[c]}
        return self._behind[needed]


basis_for = functools.lru_cache(maxsize=64)(Basis)
