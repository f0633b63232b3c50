"""A user's problem as the solvers see it: a function of real tensors, and its constants."""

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
#: ``f(packed, constants)``, or for an ODE ``f(packed, t, constants)``, gives a packed tree.
Function = Callable[..., Tensor]


def _is_complex(dtype: Any) -> bool:
    return bool(xp.isdtype(dtype, "complex floating"))


def _as(x: Tensor, dtype: Any) -> Tensor:
    return x if x.dtype == dtype else xp.astype(x, dtype)


def as_inexact(leaf: Any) -> Tensor:
    x = xp.asarray(leaf)
    return x if xp.isdtype(x.dtype, ("real floating", "complex floating")) else sc.as_real(x)


def flat(parts: Sequence[Tensor]) -> Tensor:
    vectors = [x if len(x.shape) == 1 else xp.reshape(x, (-1,)) for x in parts]
    return vectors[0] if len(vectors) == 1 else xp.concat(vectors)


class Parts:
    """Turns trees like one model into lists of real tensors. A complex leaf gives two of them."""

    def __init__(self, model: Any, name: str) -> None:
        self._name, self._model = name, sc.tree_map(as_inexact, model)
        leaves = sc.tree_leaves(self._model)
        self._likes = [(tuple(x.shape), x.dtype, _is_complex(x.dtype)) for x in leaves]
        self._shapes = [shape for shape, _, is_two in self._likes for _ in range(1 + is_two)]
        self.sizes = list(map(math.prod, self._shapes))
        if not sum(self.sizes):
            raise InvalidValueError(f"{name} is empty. Pass at least one number.")
        is_wide = any(xp.finfo(x.dtype).bits > 32 for x in leaves)
        self.dtype = xp.float64 if is_wide else xp.float32
        #: The precision of the narrowest leaf.
        self.eps = max(float(xp.finfo(x.dtype).eps) for x in leaves)
        self.packed = self.pack(self._model, name)

    def pack(self, tree: Any, what: str) -> Any:
        leaves, parts = list[Any](), list[Tensor]()
        try:
            sc.tree_map(lambda _, x: leaves.append(x), self._model, tree, names=(self._name, what))
        except InvalidValueError as error:
            hint = f"A list counts as a tree, so pass {self._name} as a tensor if it is a vector."
            raise InvalidValueError(f"{error} {hint}") from None
        for leaf, (shape, dtype, is_complex) in zip(leaves, self._likes):
            x = leaf if hasattr(leaf, "dtype") else xp.asarray(leaf, dtype=dtype)
            # In a graph of TensorFlow, a sparse product may not know its length.
            if len(x.shape) == len(shape) and None in tuple(x.shape):
                x = xp.reshape(x, [n if m is None else m for m, n in zip(x.shape, shape)])
            loses_a_part = x.dtype != dtype and not is_complex and _is_complex(x.dtype)
            if tuple(x.shape) != shape or loses_a_part:
                raise InvalidValueError(
                    f"{what} has {x.dtype} of shape {list(x.shape)}, where {self._name} has "
                    f"{dtype} of shape {list(shape)}. Make them agree."
                )
            x = xp.asarray(x, dtype=dtype)
            parts += [xp.real(x), xp.imag(x)] if is_complex else [x]
        return [_as(x, self.dtype) for x in parts]

    def unpack(self, packed: Any) -> Any:
        likes, parts = iter(self._likes), iter(packed)

        def leaf(_: Any) -> Tensor:
            _, dtype, is_complex = next(likes)
            x = _as(next(parts), dtype)
            return x + xp.multiply(_as(next(parts), dtype), 1j) if is_complex else x

        return sc.tree_map(leaf, self._model)

    def convert(
        self, f: Any, name: str, args: Sequence[Any] = (), *example: Tensor
    ) -> tuple[Function, list[Tensor]]:
        """``f(tree, *example, *args)`` on packed trees, and the constants to differentiate by."""
        if not callable(f):
            raise InvalidValueError(f"{name} = {f!r} is not a function. Pass the function itself.")
        if self.eps > 1e-6:
            raise InvalidValueError(f"{self._name} has floats of 16 bits. Use float32 or float64.")
        leaves = [
            xp.asarray(x) if hasattr(x, "__array_interface__") else x for x in sc.tree_leaves(args)
        ]

        def on_packed(packed: Any, *rest: Tensor) -> Any:
            supply = iter(leaves)
            given = sc.tree_map(lambda _: next(supply), args)
            return self.pack(f(self.unpack(packed), *rest, *given), f"The result of {name}")

        converted, constants = sc.closure_convert(on_packed, self.packed, *example)
        return lambda *given: converted(*given[:-1], *given[-1]), constants


class Vector(Parts):
    """Puts those parts into one vector. A stack of vectors unpacks to a tree of stacks."""

    def pack(self, tree: Any, what: str) -> Tensor:
        return flat(super().pack(tree, what))

    def unpack(self, packed: Tensor) -> Any:
        parts = []
        for end, size, shape in zip(itertools.accumulate(self.sizes), self.sizes, self._shapes):
            x = packed if len(self.sizes) == 1 else packed[..., end - size : end]
            parts.append(x if len(shape) == 1 else xp.reshape(x, (*packed.shape[:-1], *shape)))
        return super().unpack(parts)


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
    # A compiler multiplies by the reciprocal, which must not underflow.
    return xp.where(size > 0, xp.minimum(size, 1 / float(xp.finfo(x.dtype).smallest_normal)), 1)


def read(report: Any) -> list[float]:
    """The numbers for a message."""
    return [float(sc.to_numpy(sc.stop_gradient(x))) for x in report]
