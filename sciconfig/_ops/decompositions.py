"""Matrix decompositions. Their signs and order are fixed, so every backend gives the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import VjpRule, conjugate
from sciconfig._ops.elementwise import select, squared_magnitude
from sciconfig._ops.indexing import take_along_last
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    as_index,
    complex_of,
    constant,
    dtype_of,
    inexact,
    is_complex,
    tensor,
)
from sciconfig._ops.products import adjoint, as_row, diagonal, identity
from sciconfig._ops.shapes import matrix_shape, shape_of
from sciconfig._ops.value_checks import call_on_finite, check_result, results_if_empty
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


def _phases(vectors: Tensor) -> Tensor:
    """For each column, the factor that makes its first large entry positive."""
    squares, axis = squared_magnitude(native.stop_gradient(vectors)), len(vectors.shape) - 2
    is_large = squares >= native.max(squares, axis, True) * _PIVOT_FRACTION
    is_first = native.cumsum(native.cast(is_large, "float32"), axis) < 2
    chosen = select(native.logical_and(is_large, is_first), vectors, 0)
    return conjugate(_unit_phase(native.sum(chosen, axis, True)))


def _phases_reference(vectors: Any) -> Any:
    squares = abs(vectors) ** 2
    first = np.argmax(squares >= squares.max(-2, keepdims=True) * _PIVOT_FRACTION, -2)[..., None, :]
    pivots = np.take_along_axis(vectors, first, -2)
    return abs(pivots) / pivots


def _inverse_gaps(values: Tensor, like: Tensor) -> Tensor:
    """``1 / (values[j] - values[i])`` off the diagonal, and zero on it."""
    eye, row = identity(values.shape[-1], values), as_row(values, values)
    return tensor((1 - eye) / (row - adjoint(row) + eye), dtype_of(like))


def _complete_basis(q: Tensor) -> Tensor:
    """Orthonormal columns, with further ones that make the matrix square."""
    rows, columns = shape_of(q)[-2:]
    if rows == columns:
        return q
    rest = native.stop_gradient(native.qr(native.stop_gradient(q), True)[0][..., columns:])
    # Projecting changes no value, and makes them follow q in the derivatives.
    rest = native.qr(rest - native.matmul(q, native.matmul(adjoint(q), rest)), False)[0]
    return native.concat([q, rest * _phases(rest)], len(q.shape) - 1)


def _upper_half(x: Tensor) -> Tensor:
    """The Hermitian matrix with the upper triangle of ``x``."""
    n = x.shape[-1]
    half = x * constant(np.triu(np.ones((n, n))) - np.eye(n) / 2, x)
    return half + adjoint(half)


def _cholesky_vjp(g: Tensor, factor: Tensor, x: Tensor) -> Tensor:
    upper, inner = adjoint(factor), _upper_half(native.matmul(adjoint(g), factor)) * 0.5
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


def _eigh_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = ys
    core = native.matmul(adjoint(vectors), gs[1]) * _inverse_gaps(values, x)
    core = core + identity(values.shape[-1], x) * as_row(gs[0], x)
    return native.matmul(vectors, native.matmul(core, adjoint(vectors)))


def _eigh_reference(x: Any) -> Any:
    values, vectors = np.linalg.eigh(_symmetrize(x))
    return values, vectors * _phases_reference(vectors)


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=_eigh_reference,
    derivative=VjpRule(_eigh_vjp, several_results=True),
    returns="The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.",
)
def eigh(x: Operand, /) -> Eigh:
    """The eigenvalues of a Hermitian matrix in ascending order, and its eigenvectors."""

    def decompose(x: Tensor) -> Sequence[Tensor]:
        values, vectors = native.eigh(x)
        return values, vectors * _phases(vectors)

    x = _hermitian("eigh", x)
    return Eigh(*(results_if_empty(np.linalg.eigh, x) or call_on_finite(decompose, x)))


def _eigvalsh_vjp(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    vectors = native.eigh(x)[1]
    return native.matmul(vectors * as_row(g, x), adjoint(vectors))


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: np.linalg.eigvalsh(_symmetrize(x)),
    derivative=VjpRule(_eigvalsh_vjp),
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
    inner = _upper_half(native.matmul(gs[1], adjoint(r)) - native.matmul(adjoint(q), gs[0]))
    return adjoint(native.solve_triangular(r, adjoint(gs[0] + native.matmul(q, inner)), False))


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
        q, r = native.qr(x[..., :rows] if columns > rows else x, False)
        phases = as_row(_unit_phase(diagonal(r)), x)
        q, r = q * phases, r * adjoint(phases)
        if columns > rows:
            return q, native.concat([r, native.matmul(adjoint(q), x[..., rows:])], last)
        if mode == "reduced" or rows == columns:
            return q, r
        return _complete_basis(q), native.concat(
            [r, native.zeros_like(x)[..., columns:, :]], last - 1
        )

    return QR(
        *(results_if_empty(lambda x: np.linalg.qr(x, mode), x) or call_on_finite(decompose, x))
    )


def _svd_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    (gu, gs_, gvh), (u, s, vh), matmul = gs, ys, native.matmul
    row, eye = as_row(s, x), identity(s.shape[-1], x)
    left, right = matmul(adjoint(u), gu), matmul(vh, adjoint(gvh))
    turn_left, turn_right = left - adjoint(left), right - adjoint(right)
    core = (turn_left * row + adjoint(row) * turn_right) * _inverse_gaps(s * s, x)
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


def _singular_values_vjp(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    u, _, vh = native.svd(x)
    return native.matmul(u * as_row(g, x), vh)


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
    derivative=VjpRule(_svd_vjp, several_results=True),  # The primitive is the reduced form.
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
    derivative=VjpRule(_singular_values_vjp),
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


def _from_eigenbasis(core: Tensor, vectors: Tensor) -> Tensor:
    return native.try_solve(adjoint(vectors), native.matmul(core, adjoint(vectors)))


def _eig_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    """It holds for a function that does not depend on the vectors' scales, as ``eig`` makes it."""
    values, vectors = ys
    eye, row = identity(values.shape[-1], x), as_row(values, x)
    gaps = native.conj(row) - adjoint(row)
    core = native.divide(native.matmul(adjoint(vectors), gs[1]) * (1 - eye), gaps + eye)
    return _from_eigenbasis(core + eye * as_row(gs[0], x), vectors)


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
    derivative=VjpRule(_eig_vjp, several_results=True),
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


def _eigvals_vjp(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    return _from_eigenbasis(identity(x.shape[-1], x) * as_row(g, x), native.eig(x)[1])


@define(
    case("rotation"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: _eig_reference(x)[0],
    derivative=VjpRule(_eigvals_vjp),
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
