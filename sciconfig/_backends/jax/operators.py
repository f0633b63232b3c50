"""Has a tracer's operators copy a NumPy operand, which JAX would read only after the trace."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np

from sciconfig._backends.shared.stand_ins import Function, StandIns
from sciconfig._util.arrays import shared_copy

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor".split()
_OTHERS = "eq ne lt le gt ge getitem".split()


def _copied(operand: Any) -> Any:
    if type(operand) is tuple:
        return tuple(map(_copied, operand))
    return shared_copy(operand) if isinstance(operand, np.ndarray) else operand


def _copying(operator: Function) -> Function:
    return functools.wraps(operator)(lambda x, operand: operator(x, _copied(operand)))


copying = StandIns(
    (jax.core.Tracer, f"__{name}__", _copying)
    for name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHERS)
)
