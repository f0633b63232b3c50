"""Refuses reads of Paddle's tensors in a derivative. Every version needs it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.paddle import _compat
from sciconfig._backends.shared.patching import Function, Patch, Patches
from sciconfig._backends.shared.read_guard import ReadGuard, report_read

#: For the ufunc behind each of NumPy's operators, the method of a tensor on its right.
_REFLECTED = {
    getattr(np, ufunc): f"__{method}__"
    for ufunc, method in (
        pair.split(":")
        for pair in """
            add:radd subtract:rsub multiply:rmul true_divide:rtruediv floor_divide:rfloordiv
            remainder:rmod power:rpow matmul:rmatmul bitwise_and:rand bitwise_or:ror
            bitwise_xor:rxor left_shift:rlshift right_shift:rrshift less:gt less_equal:ge
            greater:lt greater_equal:le equal:eq not_equal:ne
        """.split()
    )
}


def read_guard(depends_on_inputs: Callable[[Tensor], bool], patches: Collection[Patch]) -> Patches:
    """A context with the guard and these other patches in place."""

    def is_differentiated(x: Tensor) -> bool:
        return (x.is_floating_point() or x.is_complex()) and depends_on_inputs(x)

    def dispatch(x: Tensor, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        """Paddle takes no ufunc, which also has NumPy leave ``array * x`` to the tensor."""
        left = operands[0]
        if ufunc in _REFLECTED and method == "__call__" and not options and left is not x:
            is_scalar = type(left) is np.ndarray and not left.ndim
            return getattr(x, _REFLECTED[ufunc])(left[()] if is_scalar else left)
        if any(isinstance(each, paddle.Tensor) and is_differentiated(each) for each in operands):
            report_read(f"NumPy's or SciPy's {ufunc.__name__}")
        return NotImplemented

    def for_ufuncs(own: Function | None) -> Function:
        return own or dispatch

    reads = ReadGuard(paddle.Tensor, "paddle", is_differentiated, None, [_compat.TO_TENSOR])
    return reads.patches([*patches, (paddle.Tensor, "__array_ufunc__", for_ufuncs)])
