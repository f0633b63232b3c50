"""Linear systems, inverses, determinants and norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import linalg, operands
from sciconfig._ops.derivatives import Pullback, conjugate
from sciconfig._ops.elementwise import choose
from sciconfig._ops.linalg import adjoint, differ, misfit, solution_rule, solved
from sciconfig._ops.native import native
from sciconfig._ops.operands import Axes, Operand, constant, dtype_of, inexact, is_complex, tensor
from sciconfig._ops.row import Row, given
from sciconfig._ops.spectra import as_row, identity
from sciconfig._ops.standard import statistics
from sciconfig._ops.standard.declaring import xp_op
from sciconfig._ops.standard.dtypes import finfo
from sciconfig._ops.standard.factors import of_finite, svdvals, unless_failed
from sciconfig._ops.standard.guards import (
    BadMatrixError,
    any_of,
    lengths_of,
    of_nothing,
    unless,
)
from sciconfig._ops.standard.making import matrices
from sciconfig._ops.standard.promotion import operand, promoted

_LINALG = "xp.linalg"
_SINGULAR = "{} got a singular matrix. Add a little to its diagonal, or use lstsq or pinv."
_SYSTEM = {"a": "A matrix, or a stack of them.", "b": "The right side: one vector, or matrices."}

#: ``solve``, which gives NaN or infinities for a singular matrix, and never raises.
Row("try_solve", derivative=solution_rule("try_solve"))


def _system(a: Any, b: Any) -> list[Tensor]:
    return [inexact(x) for x in promoted((a, b))]


def _solution(op: str, a: Tensor, b: Tensor) -> Tensor:
    if 0 in lengths_of(b):
        return b
    return unless_failed(native.try_solve(a, b), [a, b], _SINGULAR.format(op))


@xp_op(
    given("definite tall"),
    given("complex_square row"),
    under=_LINALG,
    reference=lambda a, b: np.linalg.solve(a, b[None] if a.ndim > 2 else b),
    args={"x1": _SYSTEM["a"], "x2": _SYSTEM["b"]},
)
def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """``x`` such that ``x1 @ x == x2``. ``x2`` is a vector only if it has one axis."""
    return solved("solve", lambda a, b: _solution("solve", a, b), *_system(x1, x2))


def _identities(x: Tensor) -> Tensor:
    return native.zeros_like(x) + identity(x.shape[-1], x)


@xp_op(given("definite"), given("complex_square"), under=_LINALG, reference="linalg.inv")
def inv(x: Operand, /) -> Tensor:
    """The inverse of each matrix."""
    x = inexact(x)
    matrices("inv", x, square=True)
    return _solution("inv", x, _identities(x))


def _triangle(n: int, lower: bool) -> Any:
    return np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T


def _by_right_side(g: Tensor, x: Tensor, a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return native.solve_triangular(adjoint(a), g, not lower)


def _by_triangle(g: Tensor, x: Tensor, a: Tensor, b: Tensor, lower: bool) -> Tensor:
    whole = -native.matmul(_by_right_side(g, x, a, b, lower), adjoint(x))
    return whole * constant(_triangle(a.shape[-1], lower), a)


@xp_op(
    given("definite tall", lower=True),
    given("complex_square row", lower=False),
    under=_LINALG,
    reference=lambda a, b, lower: np.linalg.solve(
        a * _triangle(3, lower), b[None] if a.ndim > 2 else b
    ),
    derivative=Pullback(_by_triangle, _by_right_side),
    args={**_SYSTEM, "lower": "Whether to read the lower triangle of ``a``, and not the upper."},
)
def solve_triangular(a: Operand, b: Operand, lower: bool = False) -> Tensor:
    """``x`` such that ``a @ x == b``, for a triangular ``a``."""

    def solution(a: Tensor, b: Tensor) -> Tensor:
        if 0 in lengths_of(b):
            return b
        on_diagonal = tensor(np.eye(a.shape[-1], dtype=bool), None, a)
        is_zero = native.logical_and(on_diagonal, native.equal(a, constant(0, a)))
        x = native.solve_triangular(choose(is_zero, 1, a), b, bool(lower))
        error = BadMatrixError(_SINGULAR.format("solve_triangular"))
        return unless(any_of(is_zero, (-2, -1), True), x, lambda: error)

    return solved("solve_triangular", solution, *_system(a, b))


class Slogdet(NamedTuple):
    """What ``slogdet`` gives."""

    sign: Tensor
    logabsdet: Tensor


def _pull_slogdet(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    factor = tensor(gs[1], dtype_of(x))
    if is_complex(x):
        turn = gs[0] * conjugate(ys[0])
        factor = factor + (turn - conjugate(turn)) * 0.5
    return native.try_solve(adjoint(x), _identities(x)) * factor[..., None, None]


def _slogdet(x: Tensor) -> Sequence[Tensor]:
    return of_nothing(np.linalg.slogdet, x) or of_finite(native.slogdet, x)


@xp_op(
    given("invertible"),
    given("complex_square"),
    under=_LINALG,
    reference="linalg.slogdet",
    derivative=Pullback(_pull_slogdet, several_results=True),
    returns="The named tuple ``(sign, logabsdet)``.",
)
def slogdet(x: Operand, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude."""
    x = inexact(x)
    matrices("slogdet", x, square=True)
    return Slogdet(*_slogdet(x))


def _expanded(x: Tensor, columns: Sequence[int]) -> Tensor:
    """The determinant of these columns of the last rows."""
    terms = [x[..., x.shape[-1] - len(columns), j] for j in columns]
    if len(columns) == 1:
        return terms[0]
    first, *rest = (
        native.multiply(term, _expanded(x, [c for c in columns if c != j]))
        for term, j in zip(terms, columns)
    )
    for i, term in enumerate(rest):
        first = first + term if i % 2 else first - term
    return first


@xp_op(
    given("singular"),
    given("complex_square"),
    given("larger"),
    given("complex_larger"),
    under=_LINALG,
    reference="linalg.det",
)
def det(x: Operand, /) -> Tensor:
    """The determinant. Up to three rows, its derivatives hold for singular matrices too."""
    x = inexact(x)
    n = matrices("det", x, square=True)[0]
    if 0 < n <= 3:
        return _expanded(x, range(n))
    sign, size = _slogdet(x)
    return native.multiply(sign, tensor(native.exp(size), dtype_of(x)))


def _share(op: str, x: Tensor, rtol: Any) -> Tensor:
    """The share of the largest singular value up to which one counts as zero."""
    usual, name = max(matrices(op, x)) * finfo(x).eps, dtype_of(x)
    share = tensor(usual if rtol is None else rtol, operands.PARTS.get(name, name), x)
    return native.stop_gradient(share)


def _counts(values: Tensor, share: Tensor) -> Tensor:
    return values > share[..., None] * values[..., :1]


def _inverse_factors(x: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    u, s, vh = native.svd(x)
    counts = _counts(s, share)
    return adjoint(vh) * as_row(choose(counts, 1 / choose(counts, s, 1), 0), x), adjoint(u)


def _pull_pinv(g: Tensor, p: Tensor, x: Tensor, _: Any = None) -> Tensor:
    """By Golub and Pereyra. The way through ``svd`` is not finite where two values are equal."""
    matmul, ph, gh = native.matmul, adjoint(p), adjoint(g)
    left, right = matmul(gh, matmul(p, ph)), matmul(ph, matmul(p, gh))
    beyond = left - matmul(x, matmul(p, left)) + right - matmul(right, matmul(p, x))
    return beyond - matmul(ph, matmul(g, ph))


@xp_op(
    given("cube"),
    given("complex"),
    given("identity"),
    under=_LINALG,
    reference="linalg.pinv",
    derivative=Pullback(_pull_pinv, None),
    default=lambda x, rtol: native.matmul(*_inverse_factors(x, rtol)),
    always_ruled=True,
)
def pinv(x: Operand, /, *, rtol: Operand = None) -> Tensor:
    """The pseudo-inverse of each matrix."""
    x = inexact(x)
    share = _share("pinv", x, rtol)
    return (of_nothing(np.linalg.pinv, x) or of_finite(lambda x: [native.pinv(x, share)], x))[0]


def _least_squares(a: Tensor, b: Tensor, rtol: Tensor) -> Tensor:
    # Forming the pseudo-inverse first would cost an ill-conditioned fit most of its digits.
    back, forth = _inverse_factors(a, rtol)
    return native.matmul(back, native.matmul(forth, b))


@xp_op(
    given("tall row"),
    given("complex narrow"),
    under=_LINALG,
    reference=lambda a, b: np.linalg.lstsq(a, b, rcond=None)[0],
    derivative=Pullback(
        lambda g, _, a, b, rtol: _pull_pinv(native.matmul(g, adjoint(b)), native.pinv(a, rtol), a),
        lambda g, _, a, b, rtol: native.matmul(adjoint(native.pinv(a, rtol)), g),
        None,
    ),
    default=_least_squares,
    always_ruled=True,
    args={**_SYSTEM, "rcond": "Singular values up to this share of the largest count as zero."},
)
def lstsq(a: Operand, b: Operand, rcond: Operand = None) -> Tensor:
    """The shortest ``x`` that brings ``a @ x`` closest to ``b``. It gives the solution alone."""
    a, b = _system(a, b)
    share = _share("lstsq", a, rcond)
    if not len(b.shape) or differ(lengths_of(a)[-2], lengths_of(b)[-2:][0]):
        raise misfit("lstsq", a, b, "Pass (..., m, n) with (..., m, k) or (m,).")
    if len(b.shape) == 1:
        return lstsq(a, native.expand_dims(b, 1), rcond)[..., 0]
    a, b = linalg.equal_stacks(a, b)
    if 0 in (*lengths_of(a), *lengths_of(b)):
        return native.matmul(adjoint(a), b)
    return of_finite(lambda a: [native.lstsq(a, b, share)], a)[0]


@xp_op(given("singular"), under=_LINALG, reference="linalg.matrix_rank", returns="Integers.")
def matrix_rank(x: Operand, /, *, rtol: Operand = None) -> Tensor:
    """How many singular values of each matrix are not zero."""
    x = native.stop_gradient(inexact(x))
    return statistics.count_nonzero(_counts(svdvals(x), _share("matrix_rank", x, rtol)), axis=-1)


@xp_op(
    given("contraction", 5),
    given("complex_square", -2),
    under=_LINALG,
    reference="linalg.matrix_power",
    args={"n": "The exponent. A negative one inverts first."},
)
def matrix_power(x: Operand, n: int, /) -> Tensor:
    """The product of ``n`` copies of each matrix."""
    x, n = operand("matrix_power", x, "iufc"), operands.integers(n, "n")[0]
    matrices("matrix_power", x, square=True)
    if n <= 1:
        return matrix_power(inv(x), -n) if n < 0 else native.copy(x) if n else _identities(x)
    half = matrix_power(native.matmul(x, x), n // 2)
    return native.matmul(half, x) if n % 2 else half


@xp_op(
    given("complex"),
    *(given("tall", ord=order) for order in (2, "nuc", -1, math.inf)),
    under=_LINALG,
    reference=lambda x, ord="fro": np.linalg.norm(x, ord, (-2, -1)),
    args={"ord": 'One of "fro", "nuc", 1, 2 and ``inf``, or the negative of such a number.'},
)
def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """A norm of each matrix. Its gradient at zero is zero."""
    x = inexact(x)
    matrices("matrix_norm", x)
    axes = len(x.shape) - 2, len(x.shape) - 1
    if ord not in ("nuc", 2, -2):
        return linalg.matrix_norm(x, ord, axes, keepdims)
    y = linalg.vector_norm(svdvals(x), {"nuc": 1, 2: math.inf, -2: -math.inf}[ord], -1, keepdims)
    return native.expand_dims(y, axes[1]) if keepdims else y


@xp_op(
    given("complex_with_zero", axis=1),
    given("complex", ord=1.5, axis=0),
    given("complex", ord=math.inf, axis=1),
    under=_LINALG,
    reference=lambda x, **options: np.linalg.norm(x, **options),
    args={"ord": "Any number, or an infinity."},
)
def vector_norm(
    x: Operand, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """A norm of the entries along one axis, several, or all. Its gradient at zero is zero."""
    x = inexact(x)
    axes = None if axis is None else operands.axes(axis, len(x.shape))
    if axes == ():
        return linalg.vector_norm(native.expand_dims(x, 0), ord, 0, False)
    return linalg.vector_norm(x, ord, axes, keepdims)
