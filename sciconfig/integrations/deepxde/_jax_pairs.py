"""Tells an equation written for DeepXDE's JAX pairs from one written for tensors.

On JAX, DeepXDE passes the outputs and each derivative as ``(tensor, function)``. No object can be
both that and a tensor, since ``y[0]`` means something for each. So an equation gets pairs at first,
and the first use of one settles its kind: taken apart, it is a pair, and otherwise a tensor.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

OUTPUTS, DERIVATIVES = "outputs", "derivatives"
#: These look into any tuple that they are given for a tensor.
_LIBRARIES = ("jax", "flax", "numpy", "sciconfig")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
#: What a library asks of an object that it is given for an array.
_PROTOCOLS = ("__jax_array__", "__array__", "aval")


class Restart(BaseException):
    """A pair has just proved to be a tensor, in a place where it cannot stand for one."""


def _is_in_library(depth: int) -> bool:
    return sys._getframe(depth).f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


class Pair(tuple):  # type: ignore[type-arg]
    """DeepXDE's pair, which tells its equation how it is used."""

    equation: Equation
    kind: str
    #: Or an array's operators would take it apart, from the script's own frame.
    __array_ufunc__ = None

    def tensor(self) -> Any:
        """Its tensor, for a use that only a tensor has."""
        if self.equation.settle(self.kind, False):
            raise TypeError(
                "This is one of DeepXDE's (tensor, function) pairs, since the equation takes "
                "others like it apart. Use its [0] too, or treat them all as tensors."
            )
        return super().__getitem__(0)

    def _open(self) -> None:
        if not self.equation.settle(self.kind, not _is_in_library(3)):
            raise Restart

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, int):
            return self.tensor()[key]
        self._open()
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        self._open()
        return super().__iter__()

    def __len__(self) -> int:
        self._open()
        return 2

    def __repr__(self) -> str:
        """``jax.lax`` asks nothing of an argument, except its text for the refusal."""
        if _is_in_library(2) and not self.equation.settle(self.kind, False):
            raise Restart
        return super().__repr__()

    def __getattr__(self, name: str) -> Any:
        is_protocol = name in _PROTOCOLS
        if self.equation.is_paired.get(self.kind) or (name.startswith("_") and not is_protocol):
            raise AttributeError(f"A (tensor, function) pair has no {name!r}. Use its [0].")
        tensor = self.tensor()
        if is_protocol:
            raise Restart
        return getattr(tensor, name)


def _on_tensors(function: Callable[..., Any], step: int = 1) -> Callable[..., Any]:
    return lambda *xs: function(*[x.tensor() if isinstance(x, Pair) else x for x in xs[::step]])


for _name in (*_ARITHMETIC, "neg", "pos", "abs", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Pair, f"__{_name}__", _on_tensors(getattr(operator, _name)))
for _name in _ARITHMETIC:
    setattr(Pair, f"__r{_name}__", _on_tensors(getattr(operator, _name), -1))


def parts(pair: tuple[Any, ...]) -> tuple[Any, ...]:
    """The tensor and the function, with no effect on what is known of the equation."""
    return tuple(tuple.__iter__(pair))


def _tensors(result: Any) -> Any:
    if isinstance(result, Pair):
        return parts(result)[0]
    return type(result)(map(_tensors, result)) if type(result) in (list, tuple) else result


class Equation:
    """A script's function of ``(x, y, ...)``, and what has been learnt of its style."""

    #: The one that is running now.
    running: Equation | None = None
    #: How many kinds have proved to be tensors, in all equations.
    switches = 0

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        #: For each kind that has been used, whether it was taken apart.
        self.is_paired: dict[str, bool] = {}

    def settle(self, kind: str, is_paired: bool) -> bool:
        """Note a use. The first one decides, and this gives its decision."""
        Equation.switches += not (is_paired or kind in self.is_paired)
        return self.is_paired.setdefault(kind, is_paired)

    def takes_pairs(self, kind: str) -> bool:
        return self.is_paired.get(kind, True)

    def present(self, kind: str, tensor: Any, function: Any) -> Any:
        if not self.takes_pairs(kind):
            return tensor
        pair = Pair((tensor, function))
        pair.equation, pair.kind = self, kind
        return pair

    def bound(self, network: Callable[[Any], Any]) -> Callable[..., Any]:
        """The function, with its own signature, for DeepXDE to call in either style."""

        @functools.wraps(self.function)
        def call(x: Any, y: Any, *others: Any, **keywords: Any) -> Any:
            y = self.present(OUTPUTS, parts(y)[0] if isinstance(y, tuple) else y, network)
            before, Equation.running = Equation.running, self
            try:
                return _tensors(self.function(x, y, *others, **keywords))
            finally:
                Equation.running = before

        return call
