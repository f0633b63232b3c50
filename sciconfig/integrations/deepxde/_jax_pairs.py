"""Tells an equation written for DeepXDE's JAX pairs from one written for tensors.

On JAX, DeepXDE passes the outputs and each derivative as ``(tensor, function)``. No object can be
both that and a tensor, since ``y[0]`` means something for each. So an equation gets pairs first,
and if it fails, gets tensors for whichever of the two kinds it has not taken apart.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

OUTPUTS, DERIVATIVES = "outputs", "derivatives"
#: The kinds that come as pairs, in the order of trial.
_STYLES: tuple[set[str], ...] = ({OUTPUTS, DERIVATIVES}, {OUTPUTS}, {DERIVATIVES}, set())
#: These look into any tuple that they are given for a tensor.
_LIBRARIES = ("jax", "flax", "numpy", "sciconfig")


class Retry(Exception):
    """An equation will get tensors where it had pairs, so the run must start again."""


class Pair(tuple):  # type: ignore[type-arg]
    """DeepXDE's pair, which reports when a script takes it apart."""

    on_open: Callable[[], None]
    #: Or an array's operators would take it apart, from the script's own frame.
    __array_ufunc__ = None

    def _opened(self) -> None:
        if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            self.on_open()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, int):
            self._refuse()
        self._opened()
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        self._opened()
        return super().__iter__()

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(
            "This is one of DeepXDE's (tensor, function) pairs, since the equation takes others "
            "like it apart. Use its [0] too, or treat them all as tensors."
        )

    # A tuple would be joined or repeated.
    __add__ = __radd__ = __mul__ = __rmul__ = _refuse


def _tensors(result: Any) -> Any:
    if isinstance(result, Pair):
        return result[0]
    return type(result)(map(_tensors, result)) if type(result) in (list, tuple) else result


class Equation:
    """A script's function of ``(x, y, ...)``, and what has been learnt of its style."""

    #: The one that is running now.
    running: Equation | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._styles = list(_STYLES)
        self._opened: set[str] = set()

    def takes_pairs(self, kind: str) -> bool:
        return kind in self._styles[0]

    def present(self, kind: str, tensor: Any, function: Any) -> Any:
        if not self.takes_pairs(kind):
            return tensor
        pair = Pair((tensor, function))
        pair.on_open = functools.partial(self._opened.add, kind)
        return pair

    def bound(self, network: Callable[[Any], Any]) -> Callable[..., Any]:
        """The function, with its own signature, for DeepXDE to call in either style."""

        @functools.wraps(self._function)
        def call(x: Any, y: Any, *others: Any, **keywords: Any) -> Any:
            y = self.present(OUTPUTS, y[0] if isinstance(y, tuple) else y, network)
            before, Equation.running = Equation.running, self
            try:
                return _tensors(self._function(x, y, *others, **keywords))
            except Exception:
                left = [style for style in self._styles[1:] if self._opened <= style]
                if not left:
                    raise
                self._styles = left
                raise Retry from None
            finally:
                Equation.running = before

        return call
