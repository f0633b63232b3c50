"""Products, solves and norms."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Binary, Tensor
from sciconfig._ops import operands
from sciconfig._ops.derivatives import Pullback, conjugate, unbroadcast
from sciconfig._ops.operands import (
    Axes,
    Operand,
    dtype_of,
    inexact,
    native,
    promote,
    tensor_types,
)
from sciconfig._ops.row import backend_op, given
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def misfit(op: str, x: Any, y: Any, rule: str) -> InvalidValueError:
    return InvalidValueError(f"{op} cannot take shapes {list(x.shape)} and {list(y.shape)}. {rule}")


def differ(first: int | None, second: int | None) -> bool:
    return first != second and None not in (first, second)


def can_multiply(x: Tensor, y: Tensor) -> bool:
    left, right = native.shape(x), native.shape(y)
    return bool(left and right) and not differ(left[-1], right[-2:][0])


def adjoint(x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    rank = len(x.shape)
    return conjugate(native.transpose(x, (*range(rank - 2), rank - 1, rank - 2)))


def _pull_product(g: Tensor, x: Tensor, y: Tensor, by_left: bool) -> Tensor:
    left, right = x, y
    if len(y.shape) == 1:
        right, g = native.expand_dims(y, 1), native.expand_dims(g, len(g.shape))
    if len(x.shape) == 1:
        left, g = native.expand_dims(x, 0), native.expand_dims(g, len(g.shape) - 1)
    if by_left:
        return native.reshape(unbroadcast(native.matmul(g, adjoint(right)), left), tuple(x.shape))
    return native.reshape(unbroadcast(native.matmul(adjoint(left), g), right), tuple(y.shape))


@backend_op(
    kind="bilinear",
    derivative=Pullback(
        lambda g, _, x, y: _pull_product(g, x, y, True),
        lambda g, _, x, y: _pull_product(g, x, y, False),
    ),
    cases=[
        given(pair)
        for pair in ("matrix tall", "matrix row", "row tall", "row floor", "cube matrix")
    ],
)
def matmul(x: Operand, y: Operand) -> Tensor:
    """The matrix product, with NumPy's rules for vectors and stacks of matrices."""
    if type(x) in tensor_types and type(y) in tensor_types:
        try:
            return native.matmul(x, y)
        except Exception:
            if x.dtype == y.dtype and can_multiply(x, y):
                raise
    x, y = promote((x, y))
    if not can_multiply(x, y):
        raise misfit("matmul", x, y, "The first needs a column for each row of the second.")
    return native.matmul(x, y)


@backend_op(kind="bilinear")
def sparse_dense_matmul(x: Operand, y: Operand) -> Tensor:
    """A sparse matrix times a matrix or a vector. The result is dense.

    Args:
        x: A matrix from ``sparse_tensor``.
        y: A dense matrix or vector.
    """
    if not native.is_sparse(x):
        raise InvalidValueError(
            f"sparse_dense_matmul got {show(x)} first. Pass a sparse_tensor, or use matmul."
        )
    if native.is_sparse(y):
        y = native.to_dense(y)
    y = inexact(y) if native.is_tensor(y) else operands.tensor(y, dtype_of(x), x)
    left, right = native.shape(x), native.shape(y)
    if len(left) != 2 or len(right) not in (1, 2) or differ(left[1], right[0]):
        raise misfit("sparse_dense_matmul", x, y, "Pass (n, k) with (k, m) or (k,).")
    if len(right) == 1:
        return native.sparse_matmul(x, native.expand_dims(y, 1))[:, 0]
    return native.sparse_matmul(x, y)


def equal_stacks(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two stacks of matrices, broadcast to one leading shape."""
    if tuple(native.shape(a))[:-2] == tuple(native.shape(b))[:-2]:
        return a, b
    # Adding zeros broadcasts also where a graph does not know the lengths yet.
    ends = [native.sum(native.zeros_like(x), (-2, -1), True) for x in (a, b)]
    return a + ends[1], b + ends[0]


def solved(op: str, solver: Binary, a: Tensor, b: Tensor) -> Tensor:
    """Extend a solver of equal stacks of matrices to vectors, and to stacks that broadcast."""
    left, right = tuple(native.shape(a)), tuple(native.shape(b))
    if len(left) < 2 or not right or differ(*left[-2:]) or differ(left[-1], right[-2:][0]):
        raise misfit(op, a, b, "Pass (..., n, n) with (..., n, k) or (n,).")
    if len(right) == 1:
        return native.squeeze(solved(op, solver, a, native.expand_dims(b, 1)), (len(left) - 1,))
    return solver(*equal_stacks(a, b))


def solution_rule(name: str) -> Pullback:
    def by_right_side(g: Tensor, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return getattr(native, name)(adjoint(a), g)

    return Pullback(
        lambda g, x, a, b: -native.matmul(by_right_side(g, x, a, b), adjoint(x)), by_right_side
    )


@backend_op(
    dtypes="inexact",
    reference=lambda a, b: np.linalg.solve(a[None] if b.ndim > 2 else a, b),
    derivative=solution_rule("solve"),
    cases=[given("invertible row"), given("invertible cube")],
)
def solve(a: Operand, b: Operand) -> Tensor:
    """``x`` such that ``a @ x == b``. ``b`` is a vector only if it has one axis."""
    return solved("solve", native.solve, *map(inexact, promote((a, b))))


def safe_power(x: Tensor, exponent: float) -> Tensor:
    """``x ** exponent`` for ``x >= 0``, with a slope of zero where the true one is not finite."""
    zero = x <= 0
    x = native.where(zero, native.ones_like(x), x)
    result = native.sqrt(x) if exponent == 0.5 else native.pow(*promote((x, exponent)))
    return native.where(zero, operands.constant(0 if exponent > 0 else math.inf, x), result)


def squared_magnitude(x: Tensor) -> Tensor:
    """It is smooth at zero, which the square of ``abs`` is not."""
    if operands.is_complex(x):
        return native.square(native.real(x)) + native.square(native.imag(x))
    return native.square(x)


def vector_norm(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Tensor:
    if ord is None or ord == 2:
        return safe_power(native.sum(squared_magnitude(x), axis, keepdims), 0.5)
    if not isinstance(ord, numbers.Real) or math.isnan(ord):
        raise InvalidValueError(f"ord = {show(ord)} is no vector norm. Pass a number, or inf.")
    x = native.abs(x)
    if math.isinf(ord):
        return (native.min if ord < 0 else native.max)(x, axis, keepdims)
    if ord == 0:
        return native.sum(native.cast(x > 0, dtype_of(x)), axis, keepdims)
    if ord == 1:
        return native.sum(x, axis, keepdims)
    return safe_power(native.sum(safe_power(x, float(ord)), axis, keepdims), 1 / float(ord))


def matrix_norm(x: Tensor, ord: Any, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    if ord is None or ord == "fro":
        return vector_norm(x, None, axes, keepdims)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise InvalidValueError(
            f"ord = {show(ord)} is no matrix norm. Choices: 'fro', 'nuc', 1, -1, 2, -2, inf, -inf."
        )
    extreme = native.sum if ord == "nuc" else native.max if ord > 0 else native.min
    if ord not in ("nuc", 2, -2):
        return extreme(native.sum(native.abs(x), axes[abs(ord) != 1], True), axes, keepdims)
    order = (*(i for i in range(len(x.shape)) if i not in axes), *axes)
    result = extreme(native.singular_values(native.transpose(x, order)), -1, False)
    for axis in sorted(axes) if keepdims else ():
        result = native.expand_dims(result, axis)
    return result


@backend_op(
    dtypes="inexact",
    reference="linalg.norm",
    cases=[
        *(given("matrix", ord=p, axis=1) for p in (None, 1, 3, math.inf, -math.inf)),
        *(given("matrix", ord=p) for p in (None, "fro", 1, math.inf)),
        given("cube", axis=(0, 2), keepdims=True),
    ],
)
def norm(
    tensor: Operand,
    ord: float | str | None = None,
    axis: Axes | None = None,
    keepdims: bool = False,
) -> Tensor:
    """A vector or matrix norm, as ``numpy.linalg.norm``. Its gradient at zero is zero.

    Args:
        tensor: The vectors or matrices.
        ord: A number or an infinity; for matrices also "fro" or "nuc".
        axis: One axis for a vector norm, two for a matrix norm.
        keepdims: Whether each reduced axis stays, with length one.
    """
    x = inexact(tensor)
    if ord is None and axis is None:
        return vector_norm(x, None, None, keepdims)
    rank = len(x.shape)
    axes = tuple(range(rank)) if axis is None else operands.axes(axis, rank)
    if len(axes) not in (1, 2):
        raise InvalidValueError(f"norm cannot take {len(axes)} axes at once. Give axis one or two.")
    return (vector_norm if len(axes) == 1 else matrix_norm)(x, ord, axes, keepdims)
