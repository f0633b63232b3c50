"""How a C function is called on NumPy's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from autograd.tracer import getval, isbox

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.numpy import rules

under_rule = rules.under_rule
_PLAIN = (np.ndarray, np.float32, np.float64)


def can_call(xs: Sequence[Tensor]) -> bool:
    return all(type(x) in _PLAIN and x.dtype.isnative for x in map(getval, xs))


def _array(x: Tensor) -> Any:
    return np.asarray(getval(x))


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    xs = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in map(_array, xs)]
    ys = [np.empty(shape, dtype) for shape, dtype in results]
    function.run([x.ctypes.data for x in (*xs, *ys)], numbers)
    return ys


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    return (ops if any(map(isbox, xs)) else kernel)(*xs)
