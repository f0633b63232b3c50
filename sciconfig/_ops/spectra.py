"""The singular value decomposition, which the matrix norms need too."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Pullback
from sciconfig._ops.linalg import adjoint
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of, is_complex, tensor
from sciconfig._ops.row import Row


def identity(n: int, like: Tensor) -> Tensor:
    return constant(np.eye(n, dtype=np.float32), like)


def as_row(values: Tensor, like: Tensor) -> Tensor:
    """Values that scale the columns of the matrices ``like``."""
    return tensor(native.expand_dims(values, len(values.shape) - 1), dtype_of(like))


def inverse_gaps(values: Tensor, like: Tensor) -> Tensor:
    """``1 / (values[j] - values[i])`` off the diagonal, and zero on it."""
    eye, row = identity(values.shape[-1], values), as_row(values, values)
    return tensor((1 - eye) / (row - adjoint(row) + eye), dtype_of(like))


def _pull_svd(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    (gu, gs_, gvh), (u, s, vh), matmul = gs, ys, native.matmul
    row, eye = as_row(s, x), identity(s.shape[-1], x)
    left, right = matmul(adjoint(u), gu), matmul(vh, adjoint(gvh))
    turn_left, turn_right = left - adjoint(left), right - adjoint(right)
    core = (turn_left * row + adjoint(row) * turn_right) * inverse_gaps(s * s, x)
    core = core + eye * as_row(gs_, x)
    if is_complex(x):
        core = core + eye * turn_left * as_row(0.5 / s, x)
    found = matmul(u, matmul(core, vh))
    rows, columns = x.shape[-2:]
    if rows > columns:
        return found + matmul((gu - matmul(u, left)) * as_row(1 / s, x), vh)
    if rows < columns:
        return found + matmul(u * as_row(1 / s, x), gvh - matmul(adjoint(right), vh))
    return found


def _pull_singular_values(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    u, _, vh = native.svd(x)
    return native.matmul(u * as_row(g, x), vh)


#: The reduced one, as ``(u, s, vh)``.
Row("svd", derivative=Pullback(_pull_svd, several_results=True))
Row("singular_values", derivative=Pullback(_pull_singular_values))
