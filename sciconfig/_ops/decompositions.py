"""Matrix decompositions. Their signs and order are fixed, so every backend gives the same.

The vectors of a repeated value have no derivative. Their formula divides rounding error by
rounding error there, so it is marked as NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import FactorsRule, VjpRule, conjugate
from sciconfig._ops.dtypes import finfo
from sciconfig._ops.elementwise import indicator, select, squared_magnitude
from sciconfig._ops.indexing import take_along_last
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    as_index,
    complex_of,
    dtype_of,
    inexact,
    is_complex,
    tensor,
)
from sciconfig._ops.products import adjoint, as_row, precise_matmul
from sciconfig._ops.scaling import scale_of
from sciconfig._ops.shapes import matrix_shape, shape_of
from sciconfig._ops.value_checks import (
    any_true,
    call_on_finite,
    check_result,
    raise_or_mark,
    results_if_empty,
)
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

_LINALG = "xp.linalg"
#: The first entry of a vector with this share of the largest square is made positive. The largest
#: itself would be left to rounding wherever two are equal, as in a symmetric problem.
_PIVOT_FRACTION = 0.437
#: By the real part alone, the order of a conjugate pair would be left to rounding.
_TILT = 1 / 256


def _hermitian(op: str, data: Any) -> Tensor:
    x = inexact(data)
    matrix_shape(op, x, square=True)
    return x * 0.5 + adjoint(x) * 0.5


def _unit_phase(z: Tensor) -> Tensor:
    """The number of magnitude one in the direction of ``z``, and one for zero."""
    if not is_complex(z):
        return select(z < 0, -1, native.ones_like(native.stop_gradient(z)))
    z = select(native.abs(native.stop_gradient(z)) > 0, z, 1)
    return z * native.to_complex(1 / native.sqrt(squared_magnitude(z)))


def first_large(vectors: Tensor) -> Tensor:
    """For each column, a mask of its first entry that is about as large as any."""
    squares, axis = squared_magnitude(native.stop_gradient(vectors)), len(vectors.shape) - 2
    is_large = squares >= native.max(squares, axis, True) * _PIVOT_FRACTION
    return native.logical_and(is_large, native.cumsum(native.cast(is_large, "float32"), axis) < 2)


def _phases(vectors: Tensor) -> Tensor:
    """For each column, the factor that makes its first large entry positive."""
    chosen = select(first_large(vectors), vectors, 0)
    return conjugate(_unit_phase(native.sum(chosen, len(vectors.shape) - 2, True)))


def _phases_reference(vectors: Any) -> Any:
    squares = abs(vectors) ** 2
    first = np.argmax(squares >= squares.max(-2, keepdims=True) * _PIVOT_FRACTION, -2)[..., None, :]
    pivots = np.take_along_axis(vectors, first, -2)
    return abs(pivots) / pivots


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


def _diagonal_row(x: Tensor) -> Tensor:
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


def _complete_basis(q: Tensor) -> Tensor:
    """Orthonormal columns, with further ones that make the matrix square."""
    rows, columns = shape_of(q)[-2:]
    if rows == columns:
        return q
    rest = native.stop_gradient(native.qr(native.stop_gradient(q), True)[0][..., columns:])
    # Projecting changes no value, and makes them follow q in the derivatives.
    rest = native.qr(rest - precise_matmul(q, precise_matmul(adjoint(q), rest)), False)[0]
    return native.concat([q, rest * _phases(rest)], len(q.shape) - 1)


def _upper_half(x: Tensor) -> Tensor:
    """The Hermitian matrix with the upper triangle of ``x``."""
    offsets = _offsets(x)
    half = x * ((indicator(offsets > 0, x) + indicator(offsets >= 0, x)) * 0.5)
    return half + adjoint(half)


def _cholesky_vjp(g: Tensor, factor: Tensor, x: Tensor) -> Tensor:
    upper, inner = adjoint(factor), _upper_half(precise_matmul(adjoint(g), factor)) * 0.5
    return native.solve_triangular(
        upper, adjoint(native.solve_triangular(upper, inner, False)), False
    )


def _symmetrize(x: Any) -> Any:
    return (x + x.conj().swapaxes(-1, -2)) / 2


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: np.linalg.cholesky(_symmetrize(x)),
    derivative=VjpRule(_cholesky_vjp),
    args={"upper": "Whether to give the conjugate transpose of ``L``."},
)
def cholesky(x: Operand, /, *, upper: bool = False) -> Tensor:
    """The lower triangular ``L`` with ``L @ L.mH == x``, for a positive definite ``x``."""
    x = _hermitian("cholesky", x)
    if 0 in shape_of(x):
        return x
    message = "cholesky got a matrix that is not positive definite. Add a little to its diagonal."
    factor = check_result(native.cholesky(x), [x], message)
    return adjoint(factor) if upper else factor


class Eigh(NamedTuple):
    """What ``eigh`` gives."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def _eigh_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = factors
    shared = _share_evenly(g, values, _noise(values))
    return precise_matmul(vectors * as_row(shared, x), adjoint(vectors))


def _eigh_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = factors
    weights = tensor(_inverse_gaps(values, _noise(values)), dtype_of(x))
    core = precise_matmul(adjoint(vectors), g) * weights
    return precise_matmul(vectors, precise_matmul(core, adjoint(vectors)))


def _eigh_reference(x: Any) -> Any:
    values, vectors = np.linalg.eigh(_symmetrize(x))
    return values, vectors * _phases_reference(vectors)


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=_eigh_reference,
    derivative=FactorsRule(_eigh_values_vjp, _eigh_vectors_vjp),
    always_uses_rule=True,
    returns="The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.",
)
def eigh(x: Operand, /) -> Eigh:
    """The eigenvalues of a Hermitian matrix in ascending order, and its eigenvectors."""

    def decompose(x: Tensor) -> Sequence[Tensor]:
        values, vectors = native.eigh(x)
        return values, vectors * _phases(vectors)

    x = _hermitian("eigh", x)
    return Eigh(*(results_if_empty(np.linalg.eigh, x) or call_on_finite(decompose, x)))


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: np.linalg.eigvalsh(_symmetrize(x)),
    derivative=VjpRule(lambda g, _, x: _eigh_values_vjp(g, native.eigh(x), x)),
    always_uses_rule=True,
)
def eigvalsh(x: Operand, /) -> Tensor:
    """The eigenvalues of a Hermitian matrix, in ascending order."""
    x = _hermitian("eigvalsh", x)
    return (
        results_if_empty(np.linalg.eigvalsh, x) or call_on_finite(lambda x: [native.eigvalsh(x)], x)
    )[0]


class QR(NamedTuple):
    """What ``qr`` gives."""

    Q: Tensor
    R: Tensor


def _qr_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor, is_complete: bool) -> Tensor:
    q, r = ys
    inner = _upper_half(precise_matmul(gs[1], adjoint(r)) - precise_matmul(adjoint(q), gs[0]))
    # A column that depends on those before it gives q no direction.
    is_dependent = _sizes(_diagonal_row(r)) <= native.max(_sizes(r), -2, True) * resolution(r)
    regular = select(native.logical_and(is_dependent, on_diagonal(r)), 1, r)
    found = native.solve_triangular(regular, adjoint(gs[0] + precise_matmul(q, inner)), False)
    return _nan_where(any_true(is_dependent, -1, True), adjoint(found))


def _qr_reference(x: Any, mode: Any = "reduced") -> Any:
    q, r = np.linalg.qr(x, mode)
    phases, ends = _phases_reference(q), np.diagonal(r, 0, -2, -1)
    phases[..., 0, : ends.shape[-1]] = ends / abs(ends)
    return q * phases, r * phases.conj().swapaxes(-1, -2)


@define(
    case("cube"),
    case("tall", mode="complete"),
    case("complex"),
    namespace=_LINALG,
    reference=_qr_reference,
    derivative=VjpRule(_qr_vjp, several_results=True),
    always_uses_rule=True,
    returns="The named tuple ``(Q, R)``.",
    args={"mode": 'With "complete", ``Q`` is square.'},
)
def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Orthonormal columns times an upper triangular matrix, whose diagonal is not negative."""
    if mode not in ("reduced", "complete"):
        raise InvalidValueError(f"mode = {show(mode)} is not known. Choices: reduced, complete.")
    x = inexact(x)
    (rows, columns), last = matrix_shape("qr", x), len(x.shape) - 1

    def decompose(x: Tensor) -> Sequence[Tensor]:
        scale = tensor(scale_of(x, (last - 1, last)), dtype_of(x))  # Some square the entries.
        q, r = native.qr(native.divide(x[..., :rows] if columns > rows else x, scale), False)
        r = native.multiply(r, scale)
        phases = _unit_phase(_diagonal_row(r))
        q, r = q * phases, r * adjoint(phases)
        if columns > rows:
            return q, native.concat([r, precise_matmul(adjoint(q), x[..., rows:])], last)
        if mode == "reduced" or rows == columns:
            return q, r
        return _complete_basis(q), native.concat(
            [r, native.zeros_like(x)[..., columns:, :]], last - 1
        )

    return QR(
        *(results_if_empty(lambda x: np.linalg.qr(x, mode), x) or call_on_finite(decompose, x))
    )


def _singular_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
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


def _left_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    u, s, vh = factors
    return _singular_vectors_vjp(g, u, s, vh, is_complex(x))


def _right_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    u, s, vh = factors
    return adjoint(_singular_vectors_vjp(adjoint(g), adjoint(vh), s, adjoint(u), False))


class SVD(NamedTuple):
    """What ``svd`` gives."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def _svd_reference(x: Any, full_matrices: bool = True) -> Any:
    u, s, vh = np.linalg.svd(x, full_matrices)
    left, right = _phases_reference(u), _phases_reference(vh.conj().swapaxes(-1, -2))
    right[..., : s.shape[-1]] = left[..., : s.shape[-1]]
    return u * left, s, vh * right.conj().swapaxes(-1, -2)


@define(
    case("cube", full_matrices=False),
    case("matrix"),
    case("complex"),
    namespace=_LINALG,
    reference=_svd_reference,
    # The primitive is the reduced form.
    derivative=FactorsRule(_left_vectors_vjp, _singular_values_vjp, _right_vectors_vjp),
    always_uses_rule=True,
    returns="The named tuple ``(U, S, Vh)``.",
    args={"full_matrices": "Whether ``U`` and ``Vh`` are square."},
)
def svd(x: Operand, /, *, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, with the largest value first."""

    def decompose(x: Tensor) -> Sequence[Tensor]:
        u, s, vh = native.svd(x)
        phases = _phases(u)
        u, v = u * phases, adjoint(vh) * phases
        return (
            (_complete_basis(u), s, adjoint(_complete_basis(v)))
            if full_matrices
            else (u, s, adjoint(v))
        )

    x = inexact(x)
    matrix_shape("svd", x)
    return SVD(
        *(
            results_if_empty(lambda x: np.linalg.svd(x, full_matrices), x)
            or call_on_finite(decompose, x)
        )
    )


def _svdvals_reference(x: Any) -> Any:
    return np.linalg.svd(x, compute_uv=False)


@define(
    case("cube"),
    case("complex"),
    namespace=_LINALG,
    primitive="singular_values",
    reference=_svdvals_reference,
    derivative=VjpRule(lambda g, _, x: _singular_values_vjp(g, native.svd(x), x)),
    always_uses_rule=True,
)
def svdvals(x: Operand, /) -> Tensor:
    """The singular values, largest first."""
    x = inexact(x)
    matrix_shape("svdvals", x)
    found = results_if_empty(_svdvals_reference, x) or call_on_finite(
        lambda x: [native.singular_values(x)], x
    )
    return found[0]


class Eig(NamedTuple):
    """What ``eig`` gives."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def _complex_square(op: str, data: Any) -> Tensor:
    x = inexact(data)
    matrix_shape(op, x, square=True)
    return tensor(x, complex_of(dtype_of(x)))


def _eigenvalue_order(values: Tensor) -> Tensor:
    values = native.stop_gradient(values)
    return as_index(native.argsort(native.real(values) + native.imag(values) * _TILT))


def _left_vectors_and_noise(factors: Sequence[Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of the vectors, and for each pair of values how far rounding may move them.

    That grows as two vectors near each other. Unlike a norm, it ignores the rows' units.
    """
    values, vectors = factors
    left = native.try_solve(vectors, indicator(on_diagonal(x), x))
    moves = _diagonal_row(precise_matmul(_sizes(left), precise_matmul(_sizes(x), _sizes(vectors))))
    return left, (moves + adjoint(moves)) * resolution(x) + _noise(values)


def _eig_values_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    (values, vectors), (left, noise) = factors, _left_vectors_and_noise(factors, x)
    # A repeated value that lacks a vector moves as a root of the perturbation does.
    lacks_vector = native.max(_sizes(left), -1, True) > resolution(x) ** -0.5
    is_defective = native.logical_and(lacks_vector, _is_repeated(_gaps(values), noise))
    shared = as_row(_share_evenly(g, values, _noise(values)), x)
    found = precise_matmul(adjoint(left) * shared, adjoint(vectors))
    return _nan_where(any_true(is_defective, (-2, -1), True), found)


def _eig_vectors_vjp(g: Tensor, factors: Sequence[Tensor], x: Tensor) -> Tensor:
    """It holds for a function that does not depend on the vectors' scales, as ``eig`` makes it."""
    (values, vectors), (left, noise) = factors, _left_vectors_and_noise(factors, x)
    core = precise_matmul(adjoint(vectors), g) * _inverse_gaps(native.conj(values), noise)
    return precise_matmul(adjoint(left), precise_matmul(core, adjoint(vectors)))


def _eig_reference(x: Any) -> Any:
    values, vectors = np.linalg.eig(x + 0j)
    order = np.argsort(values.real + values.imag * _TILT)
    vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    return np.take_along_axis(values, order, -1), vectors * _phases_reference(vectors)


@define(
    case("rotation"),
    case("complex_square"),
    namespace=_LINALG,
    reference=_eig_reference,
    derivative=FactorsRule(_eig_values_vjp, _eig_vectors_vjp),
    always_uses_rule=True,
    returns="The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.",
)
def eig(x: Operand, /) -> Eig:
    """The eigenvalues as ``eigvals`` gives them, and eigenvectors of length one."""

    def decompose(x: Tensor) -> Sequence[Tensor]:
        values, vectors = native.eig(x)
        order = _eigenvalue_order(values)
        vectors = take_along_last(vectors, native.expand_dims(order, len(order.shape) - 1))
        scales = native.to_complex(
            1 / native.sqrt(native.sum(squared_magnitude(vectors), -2, True))
        )
        return take_along_last(values, order), vectors * (_phases(vectors) * scales)

    x = _complex_square("eig", x)
    return Eig(*(results_if_empty(np.linalg.eig, x) or call_on_finite(decompose, x)))


@define(
    case("rotation"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: _eig_reference(x)[0],
    derivative=VjpRule(lambda g, _, x: _eig_values_vjp(g, native.eig(x), x)),
    default=lambda x: native.eig(x)[0],
    always_uses_rule=True,
)
def eigvals(x: Operand, /) -> Tensor:
    """The eigenvalues of each matrix: complex, in ascending order of ``real + imag / 256``."""

    def decompose(x: Tensor) -> Sequence[Tensor]:
        values = native.eigvals(x)
        return [take_along_last(values, _eigenvalue_order(values))]

    x = _complex_square("eigvals", x)
    return (results_if_empty(np.linalg.eigvals, x) or call_on_finite(decompose, x))[0]
