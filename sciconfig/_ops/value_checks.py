"""Bad input that shows only in a tensor's values.

Where values can be read, bad input raises. Inside ``jit`` some backends could read them and others
not, so there none raises, and the result is marked.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native, transforms
from sciconfig._ops.operands import constant, dtype_of, is_complex, kind_of, tensor
from sciconfig._ops.shapes import diagonal_mask, shape_of
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig.errors import InvalidValueError


class OutOfRangeError(InvalidValueError, IndexError):
    """An index names no entry."""


class BadMatrixError(InvalidValueError, np.linalg.LinAlgError):
    """A matrix is singular, or not positive definite."""


def concrete_value(x: Tensor) -> Any:
    """The values as an array, or None where they cannot be read, or a step would wait."""
    if transforms().is_traced(x) or (tracing.state.depth and not native.is_on_host(x)):
        return None
    try:
        return np.asarray(native.to_numpy(native.stop_gradient(x)))
    except Exception:  # As in a framework's own batching or loop, or on PyTorch's meta device.
        return None


def require_concrete(op: str, x: Tensor) -> Any:
    """The values of a tensor on which the shape of a result depends."""
    values = None if tracing.state.depth else concrete_value(x)
    if values is None:
        raise InvalidValueError(
            f"{op} gives a shape that depends on values, which are not known inside jit or a "
            "graph. Call it outside and pass the result in, or keep the shape and use where."
        )
    return values


def any_true(flags: Tensor, axes: Any = None, keepdims: bool = False) -> Tensor:
    return native.sum(native.cast(flags, "float32"), axes, keepdims) > 0


def mark_invalid(y: Tensor, is_invalid: Tensor) -> Tensor:
    """``y``, with NaN where it is bad, in its derivatives too. Integers take an extreme value."""
    name = dtype_of(y)
    kind = kind_of(name)
    if kind in "fc":
        marked = y * native.where(is_invalid, constant(math.nan, y), constant(1, y))
        return marked if kind == "f" else native.where(is_invalid, marked, y)
    mark = False if kind == "b" else np.iinfo(name).min if kind == "i" else np.iinfo(name).max
    return native.where(is_invalid, constant(mark, y), y)


def _is_eager() -> bool:
    """Whether the values at hand are the only ones. A graph may be run with others later."""
    return not (tracing.state.depth or runtime.backend().is_symbolic)


def is_assuming() -> bool:
    """Whether ``is_all_false`` holds for any flags, since they are checked after the op has run."""
    return tracing.state.assumed is not None


def eager_value(x: Tensor) -> Any:
    """The values as an array, or None unless they are the only ones that ``x`` will have."""
    return concrete_value(x) if _is_eager() else None


def is_all_false(flags: Tensor) -> bool:
    """Whether it is certain that no flag is set."""
    if tracing.state.assumed is not None:
        tracing.state.assumed.append(flags)
        return True
    found = eager_value(flags)
    return found is not None and not found.any()


def raise_or_mark(is_invalid: Tensor, y: Tensor, error: Callable[[], Exception | None]) -> Tensor:
    """``y``, if no flag is set. ``error`` gives None where marking is all that is due."""
    if is_all_false(is_invalid):
        return y
    problem = error() if not tracing.state.depth and np.any(concrete_value(is_invalid)) else None
    if problem is not None:
        raise problem
    return mark_invalid(y, is_invalid)


def results_if_empty(function: Callable[[Any], Any], x: Tensor) -> list[Tensor]:
    """The results of a NumPy function if ``x`` has no entries, at which frameworks may crash."""
    if 0 not in shape_of(x):
        return []
    found = function(np.zeros(shape_of(x), dtype_of(x)))
    return [tensor(np.array(y), None, x) for y in (found if isinstance(found, tuple) else [found])]


def is_nonfinite(x: Tensor) -> Tensor:
    """For each matrix, whether it holds NaN or an infinity."""
    x = native.stop_gradient(x)
    is_finite = native.isfinite(native.abs(x) if is_complex(x) else x)
    return any_true(native.logical_not(is_finite), (-2, -1), True)


def check_result(y: Tensor, inputs: Sequence[Tensor], message: str) -> Tensor:
    """``y``, unless finite inputs gave a matrix that is not."""
    values = (
        concrete_value(native.sum(native.stop_gradient(y), None, False)) if _is_eager() else None
    )
    if values is not None and np.isfinite(values):  # One sum costs less than a test of each entry.
        return y

    def error() -> Exception | None:
        return (
            None
            if any(concrete_value(any_true(is_nonfinite(x))) for x in inputs)
            else BadMatrixError(message)
        )

    return raise_or_mark(is_nonfinite(y), y, error)


def call_on_finite(function: Callable[[Tensor], Sequence[Tensor]], x: Tensor) -> Sequence[Tensor]:
    """NaN for each matrix that is not finite. At one, the frameworks raise, hang or guess."""
    is_invalid = is_nonfinite(x)
    if not is_assuming() and is_all_false(is_invalid):
        return function(x)
    rows, columns = shape_of(x)[-2:]
    ys = function(native.where(is_invalid, tensor(diagonal_mask(rows, columns, x), dtype_of(x)), x))
    return [mark_invalid(y, is_invalid[(..., *[0] * (len(x.shape) - len(y.shape)))]) for y in ys]
