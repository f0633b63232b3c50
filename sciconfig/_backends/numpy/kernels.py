"""How a C function is called on NumPy's arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Tensor


def can_call(xs: Sequence[Tensor]) -> bool:
    """Not on autograd's boxes, which a rule opens."""
    return all(type(x) is np.ndarray and x.dtype.isnative for x in xs)


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    xs = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in xs]
    ys = [np.empty(shape, dtype) for shape, dtype in results]
    function.run([x.ctypes.data for x in (*xs, *ys)], numbers)
    return ys
