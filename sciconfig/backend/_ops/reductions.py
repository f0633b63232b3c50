"""Ops that combine the entries along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from sciconfig.backend._ops import operands
from sciconfig.backend._ops.operands import dtype_of, inexact, is_inexact, known, native
from sciconfig.backend._ops.operands import tensor as _tensor
from sciconfig.backend._ops.primitives import Tensor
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


def _reductions(
    name: str, result: str, prepare: Callable[[Any], Tensor]
) -> tuple[AxisReduction, FullReduction]:
    primitive = getattr(native, name)
    floats: set[Any] = set()

    def ready(data: Any) -> Tensor:
        x = prepare(data)
        if is_inexact(dtype_of(x)):
            floats.add(x.dtype)
        return x

    def along(
        input_tensor: Any, dim: Any = None, keepdims: bool = False, *, axis: Any = None
    ) -> Tensor:
        x = input_tensor
        if type(x) not in known or x.dtype not in floats:
            x = ready(x)
        if axis is not None:
            if dim is not None:
                raise InvalidValueError(
                    f"{name} got both dim and axis. They mean the same: pass one."
                )
            dim = axis
        if type(dim) is int:
            try:
                return primitive(x, dim, keepdims)
            except Exception:
                operands.axes(dim, len(x.shape))
                raise
        if dim is not None:
            dim = operands.axes(dim, len(x.shape))
        return x if dim == () else primitive(x, dim, keepdims)

    def whole(input_tensor: Any) -> Tensor:
        x = input_tensor
        return primitive(x if type(x) in known and x.dtype in floats else ready(x), None, False)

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
    x = _summable(input_tensor)
    if dim is not None and axis is not None:
        raise InvalidValueError("cumsum got both dim and axis. They mean the same: pass one.")
    if dim is None and axis is None:
        return native.cumsum(native.reshape(x, (-1,)), 0)
    return native.cumsum(x, operands.one_axis(axis if dim is None else dim, len(x.shape)))
