"""Ops that combine the entries along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.operands import dtype_of, guarded, inexact, native, tensor_types
from sciconfig._ops.operands import tensor as _tensor
from sciconfig.errors import InvalidValueError


class AxisReduction(Protocol):
    def __call__(
        self, input_tensor: Any, dim: Any = None, keepdims: bool = False, *, axis: Any = None
    ) -> Tensor: ...


class FullReduction(Protocol):
    def __call__(self, input_tensor: Any) -> Tensor: ...


def _summable(data: Any) -> Tensor:
    """Booleans and short integers are widened, so that a total can count and cannot wrap."""
    x = _tensor(data)
    short = dtype_of(x) in ("bool", "uint8", "int8", "int16", "int32")
    return _tensor(x, dtype_of(_tensor(0))) if short else x


def _either(op: str, dim: Any, axis: Any) -> Any:
    if dim is not None and axis is not None:
        raise InvalidValueError(f"{op} got both dim and axis. They mean the same: pass one.")
    return axis if dim is None else dim


def _reductions(
    name: str, result: str, prepare: Callable[[Any], Tensor]
) -> tuple[AxisReduction, FullReduction]:
    careful = guarded(name, prepare)
    quick = careful if name in native.integer_traps else getattr(native, name)

    def along(
        input_tensor: Any, dim: Any = None, keepdims: bool = False, *, axis: Any = None
    ) -> Tensor:
        if axis is not None:
            dim = _either(name, dim, axis)
        if type(input_tensor) in tensor_types and type(dim) is int:
            try:
                return quick(input_tensor, dim, keepdims)
            except Exception:
                pass  # It may be the dtype or the axis. Any other error comes again below.
        x = prepare(input_tensor)
        axes = None if dim is None else operands.axes(dim, len(x.shape))
        return x if axes == () else careful(x, axes, keepdims)

    def whole(input_tensor: Any) -> Tensor:
        if type(input_tensor) in tensor_types:
            try:
                return quick(input_tensor, None, False)
            except Exception:
                pass
        return careful(input_tensor, None, False)

    along.__name__ = along.__qualname__ = name
    along.__doc__ = (
        f"The {result} along one axis, several, or all. ``axis`` is the same as ``dim``."
    )
    whole.__name__ = whole.__qualname__ = f"reduce_{name}"
    whole.__doc__ = f"The {result} of all entries."
    return along, whole


mean, reduce_mean = _reductions("mean", "mean", inexact)
sum, reduce_sum = _reductions("sum", "sum", _summable)
prod, reduce_prod = _reductions("prod", "product", _summable)
min, reduce_min = _reductions("min", "minimum", _tensor)
max, reduce_max = _reductions("max", "maximum", _tensor)


def cumsum(input_tensor: Any, dim: Any = None, *, axis: Any = None) -> Tensor:
    """The running sum along an axis. With no axis, along all entries as one flat row."""
    x, axis = _summable(input_tensor), _either("cumsum", dim, axis)
    if axis is None:
        return native.cumsum(native.reshape(x, (-1,)), 0)
    return native.cumsum(x, operands.one_axis(axis, len(x.shape)))
