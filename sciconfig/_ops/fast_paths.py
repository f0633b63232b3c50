"""Lets a backend run the usual calls of a composed op in one step.

A fast path has the op's own arguments, and gives what the composed form would, or else None. So
the composed form alone converts operands and words the errors.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sciconfig._runtime.state import runtime

#: The ops of ``xp`` for which a backend is asked. Each has the number of tensors that lead its
#: arguments, if the rest only say what to compute, so that it can be compiled for each choice.
OPERANDS: dict[str, int | None] = {
    **dict.fromkeys(
        """
        arange eye full full_like astype meshgrid clip pow sinh cosh broadcast_to broadcast_arrays
        unstack cumulative_sum
        """.split()
    ),
    **dict.fromkeys(
        """
        tril triu positive reciprocal sign imag moveaxis roll repeat tile pad prod var std
        cumulative_prod any all count_nonzero diff argmax argmin argsort sort top_k
        linalg.diagonal linalg.trace linalg.cholesky linalg.eigh linalg.eigvalsh linalg.qr
        linalg.svd linalg.svdvals linalg.eig linalg.eigvals linalg.inv linalg.slogdet linalg.det
        linalg.pinv linalg.matrix_rank linalg.matrix_power linalg.vector_norm linalg.matrix_norm
        fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft fft.fftn fft.ifftn fft.rfftn
        fft.irfftn fft.fftshift fft.ifftshift special.logsumexp special.softmax
        special.log_softmax nn.softmax nn.silu
        """.split(),
        1,
    ),
    **dict.fromkeys(
        """
        floor_divide logaddexp bitwise_left_shift bitwise_right_shift take take_along_axis
        segment_sum searchsorted isin vecdot tensordot linalg.cross linalg.outer linalg.solve
        linalg.solve_triangular linalg.lstsq
        """.split(),
        2,
    ),
    **dict.fromkeys(("scatter", "scatter_add", "interp"), 3),
}


def with_fast_path(path: str, composed: Callable[..., Any]) -> Callable[..., Any]:
    """The public function of the op at a dotted path under ``sciconfig``."""
    name = path.removeprefix("xp.")
    if name not in OPERANDS:
        return composed
    first: Callable[..., Any]

    def bind(*args: Any, **kwargs: Any) -> Any:
        nonlocal first
        runtime.load_for(args, kwargs)
        find = getattr(runtime.load().module("ops"), "fast_path", None)
        first = (find and find(name, composed, OPERANDS[name])) or composed
        return first(*args, **kwargs)

    first = bind

    @functools.wraps(composed)
    def op(*args: Any, **kwargs: Any) -> Any:
        y = first(*args, **kwargs)
        return composed(*args, **kwargs) if y is None else y

    return op
