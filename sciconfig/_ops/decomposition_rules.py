"""The derivatives of the matrix decompositions.

The vectors of a repeated value have no derivative. Their formula divides rounding error by
rounding error there, so it is marked as NaN. A cotangent of zero does not lift the mark: the
vectors of ``v * log(values) @ v.T`` get one at the identity, and yet carry most of its gradient.
"""

from __future__ import annotations

from collections.abc import Sequence

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.dtypes import finfo
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.native import native
from sciconfig._ops.operands import (
    dtype_of,
    is_complex,
    tensor,
)
from sciconfig._ops.products import adjoint, as_row, precise_matmul
from sciconfig._ops.value_checks import (
    any_true,
    raise_or_mark,
)


def resolution(x: Tensor) -> float:
    """The share of a matrix's size below which a number may be rounding error.

    A quotient by a larger one keeps about a quarter of its digits.
    """
    return float(finfo(x).eps ** 0.75)


def _sizes(x: Tensor) -> Tensor:
    return native.abs(native.stop_gradient(x))


def _gaps(values: Tensor) -> Tensor:
    """``values[j] - values[i]`` in row ``i`` and column ``j``."""
    rank = len(values.shape)
    return native.expand_dims(values, rank - 1) - native.expand_dims(values, rank)


def _offsets(x: Tensor) -> Tensor:
    """For each entry of square matrices, how far it lies above the diagonal."""
    return _gaps(native.cumsum(native.ones_like(_sizes(x[..., 0, :])), len(x.shape) - 2))


def on_diagonal(x: Tensor) -> Tensor:
    """A mask of the diagonal of each square matrix."""
    return native.abs(_offsets(x)) < 1


def diagonal_row(x: Tensor) -> Tensor:
    return native.sum(select(on_diagonal(x), x, 0), -2, True)


def _nan_where(flags: Tensor, y: Tensor) -> Tensor:
    return raise_or_mark(flags, y, lambda: None)


def _noise(values: Tensor) -> Tensor:
    """How far rounding may have moved the values of each Hermitian matrix, or singular values."""
    return native.max(_sizes(values), -1, True)[..., None] * resolution(values)


def _is_repeated(gaps: Tensor, noise: Tensor) -> Tensor:
    return native.logical_and(_sizes(gaps) <= noise, native.logical_not(on_diagonal(gaps)))


def _inverse_gaps(values: Tensor, noise: Tensor) -> Tensor:
    """``1 / (values[j] - values[i])``, with zero on the diagonal and NaN for a repeated value."""
    gaps = _gaps(values)
    is_apart = _sizes(gaps) > noise
    inverse = native.divide(indicator(is_apart, gaps), select(is_apart, gaps, 1))
    return _nan_where(_is_repeated(gaps, noise), inverse)


def _share_evenly(g: Tensor, values: Tensor, noise: Tensor) -> Tensor:
    """Equal values share their cotangents, so that no choice of vectors shows in the gradient.

    Small values must agree in their own digits too. They are exact in a diagonal matrix, and a
    function such as the logarithm tells them apart.
    """
    distances = _sizes(_gaps(values))
    own_digits = _sizes(values)[..., None] * finfo(values).eps ** 0.5
    is_equal = native.logical_and(distances <= noise, distances <= own_digits)
    total = native.sum(select(is_equal, as_row(g, g), 0), -1, False)
    return native.divide(total, native.sum(indicator(is_equal, g), -1, False))


def _upper_half(x: Tensor) -> Tensor:
    """The Hermitian matrix with the upper triangle of ``x``."""
    offsets = _offsets(x)
    half = x * ((indicator(offsets > 0, x) + indicator(offsets >= 0, x)) * 0.5)
    return half + adjoint(half)


def cholesky_vjp(g: Tensor, factor: Tensor, x: Tensor) -> Tensor:
    upper, inner = adjoint(factor), _upper_half(precise_matmul(adjoint(g), factor)) * 0.5
    return native.solve_triangular(
        upper, adjoint(native.solve_triangular(upper, inner, False)), False
    )


def eigh_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = factors
    shared = _share_evenly(g, values, _noise(values))
    return precise_matmul(vectors * as_row(shared, x), adjoint(vectors))


def eigh_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = factors
    weights = tensor(_inverse_gaps(values, _noise(values)), dtype_of(x))
    core = precise_matmul(adjoint(vectors), g) * weights
    return precise_matmul(vectors, precise_matmul(core, adjoint(vectors)))


def qr_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor, is_complete: bool) -> Tensor:
    q, r = ys
    inner = _upper_half(precise_matmul(gs[1], adjoint(r)) - precise_matmul(adjoint(q), gs[0]))
    # A column that depends on those before it gives q no direction.
    is_dependent = _sizes(diagonal_row(r)) <= native.max(_sizes(r), -2, True) * resolution(r)
    regular = select(native.logical_and(is_dependent, on_diagonal(r)), 1, r)
    found = native.solve_triangular(regular, adjoint(gs[0] + precise_matmul(q, inner)), False)
    return _nan_where(any_true(is_dependent, -1, True), adjoint(found))


def singular_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    u, s, vh = factors
    return precise_matmul(u * as_row(_share_evenly(g, s, _noise(s)), x), vh)


def _singular_vectors_vjp(g: Tensor, u: Tensor, s: Tensor, vh: Tensor, has_phase: bool) -> Tensor:
    """For ``u``. Of the two sides, one ``has_phase``: it follows a complex matrix that turns."""
    row, noise, inside = as_row(s, s), _noise(s), precise_matmul(adjoint(u), g)
    is_zero = row <= noise
    sums = row + adjoint(row)
    weights = _inverse_gaps(s, noise) * (row / select(sums > 0, sums, 1))
    inverse = tensor(_nan_where(is_zero, 1 / select(is_zero, 1, row)), dtype_of(u))
    turn = inside - adjoint(inside)
    core = turn * tensor(weights, dtype_of(u))
    if has_phase:
        core = core + select(on_diagonal(turn), turn * inverse * 0.5, 0)
    found = precise_matmul(u, core)
    if u.shape[-2] > u.shape[-1]:
        found = found + (g - precise_matmul(u, inside)) * inverse
    return precise_matmul(found, vh)


def left_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    u, s, vh = factors
    return _singular_vectors_vjp(g, u, s, vh, is_complex(x))


def right_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    u, s, vh = factors
    return adjoint(_singular_vectors_vjp(adjoint(g), adjoint(vh), s, adjoint(u), False))


def _left_vectors_and_noise(factors: Sequence[Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of the vectors, and for each pair of values how far rounding may move them.

    That grows as two vectors near each other. Unlike a norm, it ignores the rows' units.
    """
    values, vectors = factors
    left = native.try_solve(vectors, indicator(on_diagonal(x), x))
    moves = diagonal_row(precise_matmul(_sizes(left), precise_matmul(_sizes(x), _sizes(vectors))))
    return left, (moves + adjoint(moves)) * resolution(x) + _noise(values)


def eig_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    (values, vectors), (left, noise) = factors, _left_vectors_and_noise(factors, x)
    # A repeated value that lacks a vector moves as a root of the perturbation does.
    lacks_vector = native.max(_sizes(left), -1, True) > resolution(x) ** -0.5
    is_defective = native.logical_and(lacks_vector, _is_repeated(_gaps(values), noise))
    shared = as_row(_share_evenly(g, values, _noise(values)), x)
    found = precise_matmul(adjoint(left) * shared, adjoint(vectors))
    return _nan_where(any_true(is_defective, (-2, -1), True), found)


def eig_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    """It holds for a function that does not depend on the vectors' scales, as ``eig`` makes it."""
    (values, vectors), (left, noise) = factors, _left_vectors_and_noise(factors, x)
    core = precise_matmul(adjoint(vectors), g) * _inverse_gaps(native.conj(values), noise)
    return precise_matmul(adjoint(left), precise_matmul(core, adjoint(vectors)))
