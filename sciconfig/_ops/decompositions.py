"""Matrix decompositions. Their signs and order are fixed, so every backend gives the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import decomposition_rules as rules
from sciconfig._ops.derivatives import FactorsRule, VjpRule, conjugate
from sciconfig._ops.elementwise import select, squared_magnitude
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
from sciconfig._ops.products import adjoint, precise_matmul
from sciconfig._ops.scaling import scale_of
from sciconfig._ops.shapes import matrix_shape, shape_of
from sciconfig._ops.value_checks import (
    call_on_finite,
    check_result,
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


def _complete_basis(q: Tensor) -> Tensor:
    """Orthonormal columns, with further ones that make the matrix square."""
    rows, columns = shape_of(q)[-2:]
    if rows == columns:
        return q
    rest = native.stop_gradient(native.qr(native.stop_gradient(q), True)[0][..., columns:])
    # Projecting changes no value, and makes them follow q in the derivatives.
    rest = native.qr(rest - precise_matmul(q, precise_matmul(adjoint(q), rest)), False)[0]
    return native.concat([q, rest * _phases(rest)], len(q.shape) - 1)


def _symmetrize(x: Any) -> Any:
    return (x + x.conj().swapaxes(-1, -2)) / 2


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=lambda x: np.linalg.cholesky(_symmetrize(x)),
    derivative=VjpRule(rules.cholesky_vjp),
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


def _eigh_reference(x: Any) -> Any:
    values, vectors = np.linalg.eigh(_symmetrize(x))
    return values, vectors * _phases_reference(vectors)


@define(
    case("definite"),
    case("complex_square"),
    namespace=_LINALG,
    reference=_eigh_reference,
    derivative=FactorsRule(rules.eigh_values_vjp, rules.eigh_vectors_vjp),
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
    derivative=VjpRule(lambda g, _, x: rules.eigh_values_vjp(g, native.eigh(x), x)),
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
    derivative=VjpRule(rules.qr_vjp, several_results=True),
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
        phases = _unit_phase(rules.diagonal_row(r))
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
    derivative=FactorsRule(
        rules.left_vectors_vjp, rules.singular_values_vjp, rules.right_vectors_vjp
    ),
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
    derivative=VjpRule(lambda g, _, x: rules.singular_values_vjp(g, native.svd(x), x)),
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
    derivative=FactorsRule(rules.eig_values_vjp, rules.eig_vectors_vjp),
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
    derivative=VjpRule(lambda g, _, x: rules.eig_values_vjp(g, native.eig(x), x)),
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
