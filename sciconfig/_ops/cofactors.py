"""The derivative of a determinant of more than three rows, which holds at singular matrices too.

``det(x) * inv(x)`` fails there, and its own derivatives lose all their digits nearby. So three rows
and three columns are set aside, such that the rest is as far from singular as can be. Only that
rest is inverted. Its Schur complement has three rows, and cofactors that are polynomials.
"""

from __future__ import annotations

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.decomposition_rules import on_diagonal, resolution
from sciconfig._ops.decompositions import first_large
from sciconfig._ops.derivatives import conjugate
from sciconfig._ops.elementwise import indicator, select, squared_magnitude, undefined_from
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of, tensor
from sciconfig._ops.products import adjoint, cross, precise_matmul
from sciconfig._ops.value_checks import raise_or_mark

#: Only the logarithm of zero is below it. An infinity here would trip ``check_nans``.
_LOG_OF_ZERO = -1e30


def _pivots(vectors: Tensor) -> Tensor:
    """As three columns of an identity, the rows that elimination picks from three vectors."""
    picked = []
    for k in range(3):
        column = vectors[..., k : k + 1]
        is_pivot = first_large(column)
        row = native.sum(select(is_pivot, vectors, 0), -2, True)
        vectors = vectors - column * native.divide(row, row[..., k : k + 1])
        picked.append(indicator(is_pivot, vectors))
    return native.concat(picked, len(vectors.shape) - 1)


def _from_complement(x: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The conjugated cofactors, whether the rest is singular, and the largest multiplier."""
    matmul, axis, eye = precise_matmul, len(x.shape) - 2, indicator(on_diagonal(x), x)
    other_rows, other_columns = (1 - native.sum(each, -1, True) for each in (rows, columns))
    rest = x * (other_rows * adjoint(other_columns)) + matmul(rows, adjoint(columns))
    is_singular = native.slogdet(native.stop_gradient(rest))[1][..., None, None] < _LOG_OF_ZERO
    rest = native.where(is_singular, eye, rest)
    # A product with the inverse would be as inexact as the rest is ill-conditioned.
    right = columns - native.try_solve(rest, matmul(x, columns) * other_rows)
    left = rows - native.try_solve(adjoint(rest), matmul(adjoint(x), rows) * other_columns)
    inverse = native.try_solve(adjoint(rest), eye * other_columns)
    complement = conjugate(matmul(adjoint(rows), matmul(x, right)))
    minors = cross(native.roll(complement, -1, axis), native.roll(complement, -2, axis))
    volume = native.sum((minors * complement)[..., :1, :], -1, True)
    sign, size = native.slogdet(rest)
    factor = conjugate(sign) * tensor(native.exp(size), dtype_of(x))
    found = inverse * volume + matmul(left, matmul(minors, adjoint(right)))
    multipliers = native.abs(native.stop_gradient(native.concat([left, right], axis)))
    return found * factor[..., None, None], is_singular, native.max(multipliers, (-2, -1), True)


def det_vjp(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    u, s, vh = map(native.stop_gradient, native.svd(native.stop_gradient(x)))
    rows, columns = _pivots(u[..., -3:]), _pivots(adjoint(vh)[..., -3:])
    found, is_singular, growth = _from_complement(x, rows, columns)
    found = select(is_singular, 0, found)
    # If the rank is four short, the multipliers are quotients of rounding errors. The third
    # derivative is lost then, and the second too where they happen to be large.
    is_four_short = (s[..., -4] <= s[..., 0] * resolution(s))[..., None, None]
    change = squared_magnitude(native.sum(x - native.stop_gradient(x), (-2, -1), True))
    for order, is_lost in (2, is_four_short), (1, growth > resolution(s) ** (-1 / 3)):
        unknown = select(is_lost, undefined_from(order, is_lost, change), 0)
        found = found + tensor(unknown, dtype_of(x))
    # Rows of very different sizes can hide the best choice from the singular vectors.
    is_misled = native.logical_and(is_singular, native.abs(y)[..., None, None] > 0)
    return raise_or_mark(is_misled, found, lambda: None) * g[..., None, None]
