"""A user's problem as the solvers see it: a function of one real vector and a list of tensors."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import sciconfig as sc
from sciconfig import xp
from sciconfig.errors import InvalidValueError

Tensor = Any
#: ``f(vector, constants)``, or for an ODE ``f(vector, t, constants)``, gives a vector.
Function = Callable[..., Tensor]


def _is_complex(dtype: Any) -> bool:
    return bool(xp.isdtype(dtype, "complex floating"))


def as_inexact(leaf: Any) -> Tensor:
    x = xp.asarray(leaf)
    return x if xp.isdtype(x.dtype, ("real floating", "complex floating")) else sc.as_real(x)


class Packing:
    """Puts trees like one model into a real vector. A complex entry takes two places."""

    def __init__(self, model: Any, name: str) -> None:
        self._name, self._model = name, sc.tree_map(as_inexact, model)
        leaves = sc.tree_leaves(self._model)
        self._likes = [(tuple(x.shape), x.dtype, _is_complex(x.dtype)) for x in leaves]
        #: How many places each leaf takes.
        self.sizes = sizes = [
            math.prod(shape) * (1 + is_complex) for shape, _, is_complex in self._likes
        ]
        self._ends = [0, *itertools.accumulate(sizes)]
        if not sum(sizes):
            raise InvalidValueError(f"{name} is empty. Pass at least one number.")
        is_wide = any(xp.finfo(x.dtype).bits > 32 for x in leaves)
        self.dtype = xp.float64 if is_wide else xp.float32
        #: The precision of the narrowest leaf.
        self.eps = max(float(xp.finfo(x.dtype).eps) for x in leaves)
        #: The model itself.
        self.vector = self.pack(self._model, name)

    def pack(self, tree: Any, what: str) -> Tensor:
        likes, parts, supply = iter(self._likes), [], list[Any]()

        def add(leaf: Any) -> None:
            shape, dtype, is_complex = next(likes)
            x = leaf if hasattr(leaf, "dtype") else xp.asarray(leaf, dtype=dtype)
            if tuple(x.shape) != shape or (
                x.dtype != dtype and not is_complex and _is_complex(x.dtype)
            ):
                raise InvalidValueError(
                    f"{what} has {x.dtype} of shape {list(x.shape)}, where {self._name} has "
                    f"{dtype} of shape {list(shape)}. Make them agree."
                )
            x = xp.asarray(x, dtype=dtype)
            for part in (xp.real(x), xp.imag(x)) if is_complex else (x,):
                part = part if len(shape) == 1 else xp.reshape(part, (-1,))
                parts.append(part if part.dtype == self.dtype else xp.astype(part, self.dtype))

        try:
            sc.tree_map(lambda _, leaf: supply.append(leaf), self._model, tree)
        except InvalidValueError as error:
            raise InvalidValueError(
                f"{what} is not a tree like {self._name}. A list counts as a tree, so pass "
                f"{self._name} as a tensor if it is a vector. {error}"
            ) from None
        for leaf in supply:
            add(leaf)
        return parts[0] if len(parts) == 1 else xp.concat(parts)

    def unpack(self, vector: Tensor) -> Any:
        """A stack of vectors gives a tree of stacks."""
        spans = zip(self._ends, self._ends[1:], self._likes)

        def leaf(_: Any) -> Tensor:
            start, end, (shape, dtype, is_complex) = next(spans)
            x = vector if len(self._likes) == 1 else vector[..., start:end]
            x = x if x.dtype == dtype else xp.astype(x, dtype)
            if is_complex:
                half = (end - start) // 2
                x = x[..., :half] + xp.multiply(x[..., half:], 1j)
            return x if len(shape) == 1 else xp.reshape(x, (*vector.shape[:-1], *shape))

        return sc.tree_map(leaf, self._model)

    def convert(
        self, f: Any, name: str, args: Sequence[Any] = (), *example: Tensor
    ) -> tuple[Function, list[Tensor]]:
        """``f(tree, *example, *args)`` on vectors, and the constants to differentiate by."""
        if not callable(f):
            raise InvalidValueError(f"{name} = {f!r} is not a function. Pass the function itself.")
        if self.eps > 1e-6:
            raise InvalidValueError(f"{self._name} has floats of 16 bits. Use float32 or float64.")
        leaves = [
            xp.asarray(x) if hasattr(x, "__array_interface__") else x for x in sc.tree_leaves(args)
        ]

        def flat(vector: Tensor, *rest: Tensor) -> Tensor:
            supply = iter(leaves)
            given = sc.tree_map(lambda _: next(supply), args)
            return self.pack(f(self.unpack(vector), *rest, *given), f"The result of {name}")

        converted, constants = sc.closure_convert(flat, self.vector, *example)
        return lambda *given: converted(*given[:-1], *given[-1]), constants


def tolerance(name: str, value: Any, may_be_zero: bool = True) -> float:
    if isinstance(value, numbers.Real) and 0 <= float(value) < math.inf and (value or may_be_zero):
        return float(value)
    least = "of at least" if may_be_zero else "above"
    raise InvalidValueError(f"{name} = {value!r} is no tolerance. Pass a Python number {least} 0.")


def limit(name: str, value: Any) -> int:
    if isinstance(value, numbers.Integral) and int(value) >= 1:
        return min(int(value), 2**31 - 1)
    raise InvalidValueError(f"{name} = {value!r} is not a count. Pass an int from 1 up.")


def counter(value: int = 0) -> Tensor:
    return xp.asarray(value, dtype=xp.int32)


def largest(x: Tensor) -> Tensor:
    return xp.max(xp.abs(x))


def unit_of(x: Tensor) -> Tensor:
    """A constant to divide by, so that squares stay in range. It is 1 for zeros."""
    size = largest(sc.stop_gradient(x))
    return xp.where(size > 0, size, 1)


def read(report: Any) -> list[float]:
    """The numbers for a message."""
    return [float(sc.to_numpy(sc.stop_gradient(x))) for x in report]
