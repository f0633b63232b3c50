"""Matrix factorisations. Their signs are fixed, so that every backend gives the same factors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import Pullback, conjugate
from sciconfig._ops.elementwise import choose
from sciconfig._ops.linalg import adjoint, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.operands import Operand, constant, inexact, is_complex
from sciconfig._ops.row import given
from sciconfig._ops.spectra import as_row, identity, inverse_gaps
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.guards import (
    BadMatrixError,
    any_of,
    is_clear,
    known,
    lengths_of,
    marked,
    of_nothing,
    unless,
)
from sciconfig._ops.standard.making import matrices
from sciconfig._ops.standard.products import diagonal
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

_LINALG = "xp.linalg"
#: The first entry of a vector with this share of the largest square is made positive. The largest
#: itself would be left to rounding wherever two are equal, as in a symmetric problem.
_SHARE = 0.437


def is_spoilt(x: Tensor) -> Tensor:
    """For each matrix, whether it holds NaN or an infinity."""
    x = native.stop_gradient(x)
    is_finite = native.isfinite(native.abs(x) if is_complex(x) else x)
    return any_of(native.logical_not(is_finite), (-2, -1), True)


def unless_failed(y: Tensor, inputs: Sequence[Tensor], message: str) -> Tensor:
    """``y``, unless finite inputs gave a matrix that is not."""

    def error() -> Exception | None:
        return None if any(known(any_of(is_spoilt(x))) for x in inputs) else BadMatrixError(message)

    return unless(is_spoilt(y), y, error)


def of_finite(function: Callable[[Tensor], Sequence[Tensor]], x: Tensor) -> Sequence[Tensor]:
    """NaN for each matrix that is not finite. At one, the frameworks raise, hang or guess."""
    is_bad = is_spoilt(x)
    if is_clear(is_bad):
        return function(x)
    ys = function(native.where(is_bad, constant(np.eye(*lengths_of(x)[-2:]), x), x))
    return [marked(y, is_bad[(..., *[0] * (len(x.shape) - len(y.shape)))]) for y in ys]


def _hermitian(op: str, data: Any) -> Tensor:
    x = inexact(data)
    matrices(op, x, square=True)
    return x * 0.5 + adjoint(x) * 0.5


def _unit(z: Tensor) -> Tensor:
    """The number of magnitude one in the direction of ``z``, and one for zero."""
    if not is_complex(z):
        return choose(z < 0, -1, native.ones_like(native.stop_gradient(z)))
    z = choose(native.abs(native.stop_gradient(z)) > 0, z, 1)
    return z * native.to_complex(1 / native.sqrt(squared_magnitude(z)))


def phases_of(vectors: Tensor) -> Tensor:
    """For each column, the factor that makes its first large entry positive."""
    squares, axis = squared_magnitude(native.stop_gradient(vectors)), len(vectors.shape) - 2
    is_large = squares >= native.max(squares, axis, True) * _SHARE
    is_first = native.cumsum(native.cast(is_large, "float32"), axis) < 2
    chosen = choose(native.logical_and(is_large, is_first), vectors, 0)
    return conjugate(_unit(native.sum(chosen, axis, True)))


def phases_in_numpy(vectors: Any) -> Any:
    squares = abs(vectors) ** 2
    first = np.argmax(squares >= squares.max(-2, keepdims=True) * _SHARE, -2)[..., None, :]
    pivots = np.take_along_axis(vectors, first, -2)
    return abs(pivots) / pivots


def _completed(q: Tensor) -> Tensor:
    """Orthonormal columns, with further ones that make the matrix square."""
    rows, columns = lengths_of(q)[-2:]
    if rows == columns:
        return q
    rest = native.stop_gradient(native.qr(native.stop_gradient(q), True)[0][..., columns:])
    # Projecting changes no value, and makes them follow q in the derivatives.
    rest = native.qr(rest - native.matmul(q, native.matmul(adjoint(q), rest)), False)[0]
    return native.concat([q, rest * phases_of(rest)], len(q.shape) - 1)


def _upper_half(x: Tensor) -> Tensor:
    """The Hermitian matrix with the upper triangle of ``x``."""
    n = x.shape[-1]
    half = x * constant(np.triu(np.ones((n, n))) - np.eye(n) / 2, x)
    return half + adjoint(half)


def _pull_cholesky(g: Tensor, factor: Tensor, x: Tensor) -> Tensor:
    upper, inner = adjoint(factor), _upper_half(native.matmul(adjoint(g), factor)) * 0.5
    return native.solve_triangular(
        upper, adjoint(native.solve_triangular(upper, inner, False)), False
    )


def _symmetrised(x: Any) -> Any:
    return (x + x.conj().swapaxes(-1, -2)) / 2


@xp_op(
    given("definite"),
    given("complex_square"),
    under=_LINALG,
    reference=lambda x: np.linalg.cholesky(_symmetrised(x)),
    derivative=Pullback(_pull_cholesky),
    args={"upper": "Whether to give the conjugate transpose of ``L``."},
)
def cholesky(x: Operand, /, *, upper: bool = False) -> Tensor:
    """The lower triangular ``L`` with ``L @ L.mH == x``, for a positive definite ``x``."""
    x = _hermitian("cholesky", x)
    if 0 in lengths_of(x):
        return x
    message = "cholesky got a matrix that is not positive definite. Add a little to its diagonal."
    factor = unless_failed(native.cholesky(x), [x], message)
    return adjoint(factor) if upper else factor


class Eigh(NamedTuple):
    """What ``eigh`` gives."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def _pull_eigh(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    values, vectors = ys
    core = native.matmul(adjoint(vectors), gs[1]) * inverse_gaps(values, x)
    core = core + identity(values.shape[-1], x) * as_row(gs[0], x)
    return native.matmul(vectors, native.matmul(core, adjoint(vectors)))


def _eigh_in_numpy(x: Any) -> Any:
    values, vectors = np.linalg.eigh(_symmetrised(x))
    return values, vectors * phases_in_numpy(vectors)


@xp_op(
    given("definite"),
    given("complex_square"),
    under=_LINALG,
    reference=_eigh_in_numpy,
    derivative=Pullback(_pull_eigh, several_results=True),
    returns="The named tuple ``(eigenvalues, eigenvectors)``. The vectors are the columns.",
)
def eigh(x: Operand, /) -> Eigh:
    """The eigenvalues of a Hermitian matrix in ascending order, and its eigenvectors."""

    def decomposed(x: Tensor) -> Sequence[Tensor]:
        values, vectors = native.eigh(x)
        return values, vectors * phases_of(vectors)

    x = _hermitian("eigh", x)
    return Eigh(*(of_nothing(np.linalg.eigh, x) or of_finite(decomposed, x)))


def _pull_eigvalsh(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    vectors = native.eigh(x)[1]
    return native.matmul(vectors * as_row(g, x), adjoint(vectors))


@xp_op(
    given("definite"),
    given("complex_square"),
    under=_LINALG,
    reference=lambda x: np.linalg.eigvalsh(_symmetrised(x)),
    derivative=Pullback(_pull_eigvalsh),
)
def eigvalsh(x: Operand, /) -> Tensor:
    """The eigenvalues of a Hermitian matrix, in ascending order."""
    x = _hermitian("eigvalsh", x)
    return (of_nothing(np.linalg.eigvalsh, x) or of_finite(lambda x: [native.eigvalsh(x)], x))[0]


class QR(NamedTuple):
    """What ``qr`` gives."""

    Q: Tensor
    R: Tensor


def _pull_qr(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor, is_complete: bool) -> Tensor:
    q, r = ys
    inner = _upper_half(native.matmul(gs[1], adjoint(r)) - native.matmul(adjoint(q), gs[0]))
    return adjoint(native.solve_triangular(r, adjoint(gs[0] + native.matmul(q, inner)), False))


def _qr_in_numpy(x: Any, mode: Any = "reduced") -> Any:
    q, r = np.linalg.qr(x, mode)
    phases, ends = phases_in_numpy(q), np.diagonal(r, 0, -2, -1)
    phases[..., 0, : ends.shape[-1]] = ends / abs(ends)
    return q * phases, r * phases.conj().swapaxes(-1, -2)


@xp_op(
    given("cube"),
    given("tall", mode="complete"),
    given("complex"),
    under=_LINALG,
    reference=_qr_in_numpy,
    derivative=Pullback(_pull_qr, several_results=True),
    returns="The named tuple ``(Q, R)``.",
    args={"mode": 'With "complete", ``Q`` is square.'},
)
def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Orthonormal columns times an upper triangular matrix, whose diagonal is not negative."""
    if mode not in ("reduced", "complete"):
        raise InvalidValueError(f"mode = {show(mode)} is not known. Choices: reduced, complete.")
    x = inexact(x)
    (rows, columns), last = matrices("qr", x), len(x.shape) - 1

    def decomposed(x: Tensor) -> Sequence[Tensor]:
        q, r = native.qr(x[..., :rows] if columns > rows else x, False)
        phases = as_row(_unit(diagonal(r)), x)
        q, r = q * phases, r * adjoint(phases)
        if columns > rows:
            return q, native.concat([r, native.matmul(adjoint(q), x[..., rows:])], last)
        if mode == "reduced" or rows == columns:
            return q, r
        return _completed(q), native.concat([r, native.zeros_like(x)[..., columns:, :]], last - 1)

    return QR(*(of_nothing(lambda x: np.linalg.qr(x, mode), x) or of_finite(decomposed, x)))


class SVD(NamedTuple):
    """What ``svd`` gives."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def _svd_in_numpy(x: Any, full_matrices: bool = True) -> Any:
    u, s, vh = np.linalg.svd(x, full_matrices)
    left, right = phases_in_numpy(u), phases_in_numpy(vh.conj().swapaxes(-1, -2))
    right[..., : s.shape[-1]] = left[..., : s.shape[-1]]
    return u * left, s, vh * right.conj().swapaxes(-1, -2)


@xp_op(
    given("cube", full_matrices=False),
    given("matrix"),
    given("complex"),
    under=_LINALG,
    reference=_svd_in_numpy,
    returns="The named tuple ``(U, S, Vh)``.",
    args={"full_matrices": "Whether ``U`` and ``Vh`` are square."},
)
def svd(x: Operand, /, *, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, with the largest value first."""

    def decomposed(x: Tensor) -> Sequence[Tensor]:
        u, s, vh = native.svd(x)
        phases = phases_of(u)
        u, v = u * phases, adjoint(vh) * phases
        return (_completed(u), s, adjoint(_completed(v))) if full_matrices else (u, s, adjoint(v))

    x = inexact(x)
    matrices("svd", x)
    return SVD(
        *(of_nothing(lambda x: np.linalg.svd(x, full_matrices), x) or of_finite(decomposed, x))
    )


def _svdvals_in_numpy(x: Any) -> Any:
    return np.linalg.svd(x, compute_uv=False)


@xp_op(
    given("cube"),
    given("complex"),
    under=_LINALG,
    row="singular_values",
    reference=_svdvals_in_numpy,
)
def svdvals(x: Operand, /) -> Tensor:
    """The singular values, largest first."""
    x = inexact(x)
    matrices("svdvals", x)
    found = of_nothing(_svdvals_in_numpy, x) or of_finite(lambda x: [native.singular_values(x)], x)
    return found[0]
