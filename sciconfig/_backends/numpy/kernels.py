"""How a C function is called on NumPy's arrays."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from autograd.tracer import getval, isbox

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.numpy import _compat, rules

under_rule = rules.under_rule
_PLAIN = (np.ndarray, np.float32, np.float64)


def can_call(xs: Sequence[Tensor]) -> bool:
    return all(type(x) in _PLAIN and x.dtype.isnative for x in map(getval, xs))


def _address(x: Any) -> int:
    """``x.ctypes`` takes ten times as long to make."""
    if x.flags.writeable and x.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(x))
    return int(x.ctypes.data)


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    arrays = map(np.asarray, map(getval, xs))
    xs = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in arrays]
    ys = [np.empty(shape, dtype) for shape, dtype in results]
    function.run(list(map(_address, (*xs, *ys))), numbers)
    return ys


def blas_library() -> Any:
    return ctypes.CDLL(_compat.linalg_path())  # Its lookups reach the libraries that it links to.


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    return (ops if any(map(isbox, xs)) else kernel)(*xs)
