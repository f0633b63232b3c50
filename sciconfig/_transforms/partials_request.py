"""Reads the items that ``partials`` is asked for."""

from __future__ import annotations

import cmath
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Union

from sciconfig._settings.parsers import as_integer
from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.nested import Index, Operator
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

#: A dict's keys are tuples too. As Any, they let a checker take any dict that was made beforehand.
Item = Union[tuple[int, ...], Mapping[Any, complex]]

_RIGHT_CALL = "A right call is partials(f, (), (0,), (0, 0, 1), {(0, 0): 1, (1, 1): 1})."


def _refusal(item: Any, reason: str) -> InvalidValueError:
    return InvalidValueError(f"partials was asked for {show(item)}, {reason}. {_RIGHT_CALL}")


def _index(key: Any, item: Any) -> Index:
    if type(key) is tuple and {int}.issuperset(map(type, key)):
        return key
    is_tuple = isinstance(key, tuple) and not any(isinstance(i, str) for i in key)
    found = [as_integer(i) for i in key] if is_tuple else [None]
    if None in found:
        what = "which is no" if key is item else f"whose key {show(key)} is no"
        raise _refusal(item, f"{what} tuple of coordinates{' and no dict' * (key is item)}")
    return tuple(found)  # type: ignore[arg-type]


def _terms(item: Any) -> list[tuple[Index, complex]]:
    if not isinstance(item, Mapping):
        return [(_index(item, item), 1.0)]
    if not item:
        raise _refusal(item, "an empty sum")
    for weight in item.values():
        if not isinstance(weight, numbers.Complex) or not cmath.isfinite(weight):
            raise _refusal(
                item,
                f"whose weight {show(weight)} is no finite number. For a factor that is a tensor, "
                "ask for that derivative alone and multiply the result",
            )
    return [(_index(key, item), complex(weight)) for key, weight in item.items()]


class PartialsRequest:
    """The items as real operators. One with complex weights is two, which ``items`` joins."""

    def __init__(self, wanted: Sequence[Item]) -> None:
        if not wanted:
            raise InvalidValueError(f"partials was asked for nothing. {_RIGHT_CALL}")
        self._given = [(item, _terms(item)) for item in wanted]
        self._is_complex = [any(w.imag for _, w in terms) for _, terms in self._given]

    def operators(self, width: int) -> tuple[Operator, ...]:
        found = []
        for (item, terms), is_complex in zip(self._given, self._is_complex):
            weights: dict[Index, complex] = {}
            for index, weight in terms:
                if index and not -width <= min(index) <= max(index) < width:
                    raise _refusal(item, f"but the points have the coordinates 0 to {width - 1}")
                key = tuple(sorted([i % width for i in index]))
                weights[key] = weights.get(key, 0) + weight
            found.append(tuple([(index, w.real) for index, w in weights.items()]))
            if is_complex:
                found.append(tuple([(index, w.imag) for index, w in weights.items()]))
        return tuple(found)

    def items(self, results: Sequence[Any]) -> tuple[Any, ...]:
        supply = iter(results)
        return tuple(
            [
                as_complex(next(supply), next(supply)) if on else next(supply)
                for on in self._is_complex
            ]
        )


def as_complex(real: Any, imaginary: Any) -> Any:
    """``real + 1j * imaginary``, where either may be complex already."""
    is_wide = active.operands().dtype_of(real) in ("float64", "complex128")
    dtype = "complex128" if is_wide else "complex64"
    return ops.cast(real, dtype) + ops.cast(imaginary, dtype) * 1j
