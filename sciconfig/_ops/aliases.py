"""``sciconfig.backend``: the ops of ``xp`` under DeepXDE's names and keywords.

An alias only maps its arguments. What the op does with them is defined once, in its family.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import (
    arithmetic,
    creation,
    cumulative,
    indexing,
    linear_systems,
    manipulation,
    norms,
    operands,
    reductions,
)
from sciconfig._ops.dispatch import unary_function
from sciconfig._ops.opdef import EXPORTS, CaseSpec, Function, case, define
from sciconfig._ops.operands import Dtype, Operand
from sciconfig._ops.shapes import Axes, Lengths, normalize_axes
from sciconfig._runtime.state import runtime
from sciconfig.errors import InvalidValueError

_F = TypeVar("_F", bound=Function)


def _alias(
    path: str, *cases: CaseSpec, name: str | None = None, reference: Any = None, **args: str
) -> Callable[[_F], _F]:
    """Export the decorated function as an alias of ``path``. Its docstring says what it adds."""
    target = EXPORTS[path]

    def export(function: _F) -> _F:
        function.__name__, function.__module__ = name or function.__name__, __name__
        function.__doc__ = f"``{path}``. {function.__doc__ or target.summary}"
        return define(
            *cases,
            namespace="backend",
            primitive=target.op.name,
            reference=reference or target.reference,
            args={**target.args, **args},
            returns=target.returns,
        )(function)

    return export


for _path in (
    *(f"xp.{name}" for name in "sin cos sinh cosh tanh exp log sqrt square abs".split()),
    *(f"xp.nn.{name}" for name in "relu elu selu gelu silu sigmoid softplus".split()),
):
    # A function of its own over the same op, which saves a call at each layer of a network.
    _function = unary_function(EXPORTS[_path].op, is_positional_only=False)
    _alias(_path, EXPORTS[_path].cases[0])(_function)


def _alias_binary(name: str, *cases: CaseSpec) -> None:
    target = EXPORTS[f"xp.{name}"].function

    @_alias(f"xp.{name}", *cases, name=name)
    def function(x: Operand, y: Operand) -> Tensor:
        return target(x, y)


_alias_binary("maximum", case("matrix row"))
_alias_binary("minimum", case("matrix row"))
_alias_binary(
    "pow",
    case("positive row"),
    case("positive", 0.1),
    case("positive", -2),
    case("with_zeros", 5),
    case("with_zeros whole"),
)
_alias_binary(
    "matmul", *map(case, ("matrix tall", "matrix row", "row tall", "row floor", "cube matrix"))
)


def _dim_or_axis(op: str, dim: Any, axis: Any) -> Any:
    if dim is not None and axis is not None:
        raise InvalidValueError(f"{op} got both dim and axis. They mean the same: pass one.")
    return axis if dim is None else dim


def _alias_reduction(name: str, *cases: CaseSpec) -> None:
    path, target = f"xp.{name}", getattr(reductions, name)
    cases = (
        case("matrix"),
        case("matrix", axis=-1),
        case("cube", axis=(0, 2), keepdims=True),
        *cases,
    )

    @_alias(path, *cases, name=name)
    def along_axes(
        input_tensor: Operand,
        dim: Axes | None = None,
        keepdims: bool = False,
        *,
        axis: Axes | None = None,
    ) -> Tensor:
        """``dim`` is the same as ``axis``."""
        axis = dim if axis is None else _dim_or_axis(name, dim, axis)
        return target(input_tensor, axis=axis, keepdims=keepdims)

    @_alias(path, case("matrix"), name=f"reduce_{name}")
    def all_axes(input_tensor: Operand) -> Tensor:
        """It reduces all axes."""
        return target(input_tensor)


for _name in ("mean", "sum", "min", "max"):
    _alias_reduction(_name)
_alias_reduction("prod", case("with_zeros", axis=1))


@_alias("xp.cumulative_sum", case("matrix", axis=1), case("matrix"))
def cumsum(
    input_tensor: Operand, dim: SupportsIndex | None = None, *, axis: SupportsIndex | None = None
) -> Tensor:
    """With no axis, it runs along all entries as one flat row."""
    axis = _dim_or_axis("cumsum", dim, axis)
    x = manipulation.reshape(input_tensor, (-1,)) if axis is None else input_tensor
    return cumulative.cumulative_sum(x, axis=axis)


@_alias("xp.asarray")
def as_tensor(data: Operand, dtype: Dtype = None) -> Tensor:
    """It copies an array, and a real dtype takes the real part of complex data."""
    runtime.load_for(data)
    return operands.owned(data, None if dtype is None else operands.resolve_dtype(dtype, "f"))


@_alias("xp.asarray", np_array="A numeric NumPy array.")
def from_numpy(np_array: Operand) -> Tensor:
    """The tensor has the array's dtype, and may share its memory."""
    return creation.asarray(np_array)


@_alias("xp.astype")
def cast(x: Operand, dtype: Dtype) -> Tensor:
    """It makes no copy, and a real dtype takes the real part of complex data."""
    return creation.cast(x, dtype)


@_alias("xp.zeros")
def zeros(shape: Lengths, dtype: Dtype = None) -> Tensor:
    return creation.zeros(shape, dtype=dtype)


@_alias("xp.ones")
def ones(shape: Lengths, dtype: Dtype = None) -> Tensor:
    return creation.ones(shape, dtype=dtype)


@_alias("xp.eye", N="The number of rows.", M="The number of columns, by default ``N``.")
def eye(N: int, M: int | None = None, k: int = 0, dtype: Dtype = None) -> Tensor:
    return creation.eye(N, M, k=k, dtype=dtype)


@_alias("xp.zeros_like")
def zeros_like(input_tensor: Operand) -> Tensor:
    """Zeros with this shape and dtype."""
    return creation.zeros_like(input_tensor)


@_alias("xp.ones_like")
def ones_like(input_tensor: Operand) -> Tensor:
    """Ones with this shape and dtype."""
    return creation.ones_like(input_tensor)


@_alias("xp.reshape", case("cube", [-1, 4]))
def reshape(tensor: Operand, shape: Lengths) -> Tensor:
    return manipulation.reshape(tensor, shape)


@_alias("xp.permute_dims", case("cube"), case("cube", axes=(1, -1, 0)))
def transpose(tensor: Operand, axes: Axes | None = None) -> Tensor:
    """By default, it reverses the order of the axes."""
    return manipulation.permute_dims(tensor, axes)


@_alias("xp.broadcast_to", case("column", shape=(2, 3, 2)))
def broadcast_to(tensor: Operand, shape: Lengths) -> Tensor:
    return manipulation.broadcast_to(tensor, shape)


@_alias("xp.concat", case("[matrix narrow]", axis=-1))
def concat(values: Iterable[Operand], axis: SupportsIndex = 0) -> Tensor:
    return manipulation.concat(values, axis=axis)


@_alias("xp.stack", case("[matrix other]", axis=1))
def stack(values: Iterable[Operand], axis: SupportsIndex = 0) -> Tensor:
    return manipulation.stack(values, axis=axis)


@_alias("xp.expand_dims", case("matrix", axis=-1), case("matrix", axis=(0, 2)))
def expand_dims(tensor: Operand, axis: Axes) -> Tensor:
    return manipulation.expand_dims(tensor, axis)


@_alias("xp.squeeze", case("padded"), case("padded", axis=1))
def squeeze(tensor: Operand, axis: Axes | None = None) -> Tensor:
    return manipulation.squeeze(tensor, axis)


@_alias("xp.flip", case("matrix", axis=0), case("cube", axis=[0, -1]))
def reverse(tensor: Operand, axis: Axes | None = None) -> Tensor:
    return manipulation.flip(tensor, axis=axis)


@_alias(
    "xp.roll",
    case("matrix", shift=1, axis=-1),
    case("cube", shift=(1, -4), axis=(0, 1)),
    case("matrix", shift=2),
)
def roll(tensor: Operand, shift: Axes, axis: Axes | None = None) -> Tensor:
    return manipulation.roll(tensor, shift, axis=axis)


_atan2 = EXPORTS["xp.atan2"].function


@_alias("xp.atan2", case("matrix row"))
def atan2(y: Operand, x: Operand) -> Tensor:
    """The angle of the point ``(x, y)``."""
    return _atan2(y, x)


@_alias("xp.where", case("mask matrix row"))
def where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """``x`` where the condition holds, else ``y``."""
    return indexing.where(condition, x, y)


@_alias("xp.clip", case("matrix", -0.7, 0.9), case("matrix floor ceiling"))
def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return arithmetic.clip(x, min, max)


@_alias(
    "xp.linalg.solve",
    case("invertible row"),
    case("invertible cube"),
    reference=lambda a, b: np.linalg.solve(a[None] if b.ndim > 2 else a, b),
)
def solve(a: Operand, b: Operand) -> Tensor:
    """``x`` such that ``a @ x == b``. ``b`` is a vector only if it has one axis."""
    return linear_systems.solve(a, b)


@_alias(
    "xp.linalg.vector_norm",
    *(case("matrix", ord=p, axis=1) for p in (None, 1, 3, math.inf, -math.inf)),
    *(case("matrix", ord=p) for p in (None, "fro", 1, math.inf)),
    case("cube", axis=(0, 2), keepdims=True),
    ord='A number or an infinity; for matrices also "fro" or "nuc".',
    axis="One axis for a vector norm, two for a matrix norm.",
)
def norm(
    tensor: Operand,
    ord: float | str | None = None,
    axis: Axes | None = None,
    keepdims: bool = False,
) -> Tensor:
    """With two axes it is ``matrix_norm``, as in ``numpy.linalg.norm``."""
    x = operands.tensor(tensor)
    order: Any = ord
    if ord is None and axis is None:
        return norms.vector_norm(x, keepdims=keepdims)
    axes = normalize_axes(range(len(x.shape)) if axis is None else axis, len(x.shape))
    if len(axes) not in (1, 2):
        raise InvalidValueError(f"norm cannot take {len(axes)} axes at once. Give axis one or two.")
    if len(axes) == 1 or ord is None:
        return norms.vector_norm(x, axis=axes, keepdims=keepdims, ord=order)
    y = norms.matrix_norm(manipulation.moveaxis(x, axes, (-2, -1)), ord=order)
    return manipulation.expand_dims(y, axes) if keepdims else y
