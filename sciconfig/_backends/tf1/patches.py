"""What sciconfig replaces in TensorFlow's graph mode alone."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import tensorflow.compat.v1 as tf

from sciconfig._backends.shared.patching import Function
from sciconfig.errors import InvalidValueError

#: Their own code compares tensors by identity on purpose.
_LIBRARIES = ("tensorflow", "tf_keras", "keras", "horovod", "numpy")
_OPERANDS = (int, float, complex, np.ndarray, np.generic, tf.Tensor, tf.Variable)
_OPERATORS = "and or xor add sub mul truediv matmul".split()


class Identity:
    """What ``==`` or ``!=`` gives. It serves ``if`` and ``in``, and refuses to be a mask."""

    def __init__(self, answer: bool) -> None:
        self._answer = answer

    def __bool__(self) -> bool:
        return self._answer

    def __repr__(self) -> str:
        return repr(self._answer)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InvalidValueError(
            f"On TensorFlow 1, == and != compare a tensor's identity, and gave {self} here for the "
            "whole tensor. Use xp.equal or xp.not_equal."
        )

    __array__ = __array_ufunc__ = __invert__ = __int__ = __float__ = __getitem__ = _refuse


for _name in (*_OPERATORS, *(f"r{name}" for name in _OPERATORS)):
    setattr(Identity, f"__{_name}__", Identity._refuse)


def _not_as_mask(compare: Function) -> Function:
    @functools.wraps(compare)
    def operator(x: Any, other: Any) -> Any:
        answer = compare(x, other)
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if type(answer) is not bool or caller.startswith(_LIBRARIES):
            return answer
        return Identity(answer) if isinstance(other, _OPERANDS) else answer

    return operator


def install() -> None:
    """For the rest of the process, since ``(x == 0) | mask`` would be ``mask`` in silence."""
    tf.register_tensor_conversion_function(Identity, Identity._refuse)
    for owner in (tf.Tensor, tf.Variable):
        for name in ("__eq__", "__ne__"):
            setattr(owner, name, _not_as_mask(getattr(owner, name)))


@functools.cache
def seed_new_graphs(seed: Callable[[], int | None]) -> None:
    """A seed belongs to one graph, and with deterministic ops on, a graph with none cannot draw."""
    initialise = tf.Graph.__init__

    @functools.wraps(initialise)
    def seeded(graph: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(graph, *arguments, **keywords)
        graph.seed = seed()  # The graph of a function goes on to take its outer graph's.

    tf.Graph.__init__ = seeded
