"""``kernels = "verify"`` for a generated kernel: it must give what the ops give."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of
from sciconfig._transforms import active
from sciconfig._util.tolerances import TOLERANCES
from sciconfig.errors import KernelMismatchError

_verified: set[Hashable] = set()
_MOST_KEPT = 256


def _compare(name: str, key: Hashable, results: int, arrays: Sequence[Any]) -> list[Any]:
    """The kernel's arrays come before those of the ops, and gradients after the ``results``."""
    half, tolerance = len(arrays) // 2, TOLERANCES[arrays[0].dtype.name]
    sizes = [np.abs(each[np.isfinite(each)]).max(initial=0) for each in arrays[half:]]
    for i, (found, expected) in enumerate(zip(arrays[:half], arrays[half:])):
        # A result that is zero on paper is the rounding of the others.
        peers = sizes[:results] if i < results else sizes[results:]
        bound = tolerance.call * sizes[i] + tolerance.rounding * max(peers)
        gap = np.abs(found - expected, where=np.isfinite(expected), out=np.zeros_like(found)).max()
        if not gap <= bound:
            what = f"result {i}" if i < results else f"the gradient of operand {i - results}"
            raise KernelMismatchError(
                f"The generated kernel for {name} differs from the ops in {what} by {gap:.3g}, "
                f"where {bound:.3g} is allowed. Run with kernels = 'off', and report this with the "
                "output of `sciconfig doctor`."
            )
    if len(_verified) >= _MOST_KEPT:
        _verified.clear()
    _verified.add(key)
    return [np.ones((), arrays[0].dtype)]


def checked(
    name: str,
    key: Hashable,
    both: Callable[[Sequence[Tensor]], tuple[list[Tensor], list[Tensor]]],
    xs: Sequence[Tensor],
    results: int,
) -> list[Tensor]:
    """``xs``, or else an error. ``both(xs)`` gives what the kernel and what the ops compute."""
    if key in _verified:
        return list(xs)
    found, expected = both([native.stop_gradient(x) for x in xs])
    compare, tensors = functools.partial(_compare, name, key, results), [*found, *expected]
    if not any(map(active.is_traced, tensors)):
        with np.errstate(all="ignore"):
            compare([native.to_numpy(x) for x in tensors])
        return list(xs)
    # A compiled function compares at each run. It would leave out a call whose result is unused.
    (one,) = active.loops().callback(compare, [((), dtype_of(xs[0]))], tensors)
    return [xs[0] * one, *xs[1:]]
