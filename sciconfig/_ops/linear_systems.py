"""Linear systems, inverses and determinants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Binary, Tensor
from sciconfig._backends.shared.matrices import or_nan
from sciconfig._ops import operands, reductions
from sciconfig._ops.cofactors import det_vjp
from sciconfig._ops.conversion import stop_gradient
from sciconfig._ops.creation import tril, triu
from sciconfig._ops.decompositions import svdvals
from sciconfig._ops.derivatives import VjpRule, conjugate
from sciconfig._ops.dtypes import finfo
from sciconfig._ops.elementwise import select, squared_magnitude
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    Operand,
    checked_operand,
    constant,
    dtype_of,
    inexact,
    is_complex,
    promote,
    tensor,
)
from sciconfig._ops.products import adjoint, as_row, cross, identity, precise_matmul
from sciconfig._ops.scaling import is_moderate, largest_exponent, power_of_two, usable_scale
from sciconfig._ops.shapes import (
    as_ints,
    diagonal_mask,
    lengths_differ,
    matrix_shape,
    shape_error,
    shape_of,
)
from sciconfig._ops.value_checks import (
    BadMatrixError,
    any_true,
    call_on_finite,
    check_result,
    is_all_false,
    raise_or_mark,
    results_if_empty,
)

_LINALG = "xp.linalg"
_SINGULAR = "{} got a singular matrix. Add a little to its diagonal, or use lstsq or pinv."
_SYSTEM = {"a": "A matrix, or a stack of them.", "b": "The right side: one vector, or matrices."}


def _broadcast_stacks(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two stacks of matrices, broadcast to one leading shape."""
    if tuple(native.shape(a))[:-2] == tuple(native.shape(b))[:-2]:
        return a, b
    # Adding zeros broadcasts also where a graph does not know the lengths yet.
    ends = [native.sum(native.zeros_like(x), (-2, -1), True) for x in (a, b)]
    return a + ends[1], b + ends[0]


def _broadcast_solve(op: str, solver: Binary, a: Tensor, b: Tensor) -> Tensor:
    """Extend a solver of equal stacks of matrices to vectors, and to stacks that broadcast."""
    left, right = tuple(native.shape(a)), tuple(native.shape(b))
    if (
        len(left) < 2
        or not right
        or lengths_differ(*left[-2:])
        or lengths_differ(left[-1], right[-2:][0])
    ):
        raise shape_error(op, a, b, "Pass (..., n, n) with (..., n, k) or (n,).")
    if len(right) == 1:
        return native.squeeze(
            _broadcast_solve(op, solver, a, native.expand_dims(b, 1)), (len(left) - 1,)
        )
    return solver(*_broadcast_stacks(a, b))


def _solve_rule(name: str) -> VjpRule:
    def by_right_side(g: Tensor, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return getattr(native, name)(adjoint(a), g)

    return VjpRule(
        lambda g, x, a, b: -precise_matmul(by_right_side(g, x, a, b), adjoint(x)), by_right_side
    )


#: ``solve``, which gives NaN or infinities for a singular matrix, and never raises.
OpDef(
    "try_solve",
    derivative=_solve_rule("try_solve"),
    default=or_nan(lambda a, b: native.solve(a, b), lambda xs: native.stack(xs, 0)),
)


def _system_operands(a: Any, b: Any) -> list[Tensor]:
    return [inexact(x) for x in promote((a, b))]


def _checked_solve(op: str, a: Tensor, b: Tensor) -> Tensor:
    if 0 in shape_of(b):
        return b
    return check_result(native.try_solve(a, b), [a, b], _SINGULAR.format(op))


@define(
    case("definite tall"),
    case("complex_square row"),
    namespace=_LINALG,
    reference=lambda a, b: np.linalg.solve(a, b[None] if a.ndim > 2 else b),
    derivative=_solve_rule("solve"),
    args={"x1": _SYSTEM["a"], "x2": _SYSTEM["b"]},
)
def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """``x`` such that ``x1 @ x == x2``. ``x2`` is a vector only if it has one axis."""
    return _broadcast_solve(
        "solve", lambda a, b: _checked_solve("solve", a, b), *_system_operands(x1, x2)
    )


def _identities(x: Tensor) -> Tensor:
    return native.zeros_like(x) + identity(x.shape[-1], x)


@define(case("definite"), case("complex_square"), namespace=_LINALG, reference="linalg.inv")
def inv(x: Operand, /) -> Tensor:
    """The inverse of each matrix."""
    x = inexact(x)
    matrix_shape("inv", x, square=True)
    return _checked_solve("inv", x, _identities(x))


def _triangular_vjp_b(g: Tensor, x: Tensor, a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return native.solve_triangular(adjoint(a), g, not lower)


def _triangular_vjp_a(g: Tensor, x: Tensor, a: Tensor, b: Tensor, lower: bool) -> Tensor:
    whole = -precise_matmul(_triangular_vjp_b(g, x, a, b, lower), adjoint(x))
    return (tril if lower else triu)(whole)


@define(
    case("definite tall", lower=True),
    case("complex_square row", lower=False),
    namespace=_LINALG,
    reference=lambda a, b, lower: np.linalg.solve(
        (np.tril if lower else np.triu)(a), b[None] if a.ndim > 2 else b
    ),
    derivative=VjpRule(_triangular_vjp_a, _triangular_vjp_b),
    args={**_SYSTEM, "lower": "Whether to read the lower triangle of ``a``, and not the upper."},
)
def solve_triangular(a: Operand, b: Operand, lower: bool = False) -> Tensor:
    """``x`` such that ``a @ x == b``, for a triangular ``a``."""

    def solver(a: Tensor, b: Tensor) -> Tensor:
        if 0 in shape_of(b):
            return b
        on_diagonal = diagonal_mask(a.shape[-1], a.shape[-1], a)
        is_zero = native.logical_and(on_diagonal, native.equal(a, constant(0, a)))
        x = native.solve_triangular(select(is_zero, 1, a), b, bool(lower))
        error = BadMatrixError(_SINGULAR.format("solve_triangular"))
        return raise_or_mark(any_true(is_zero, (-2, -1), True), x, lambda: error)

    return _broadcast_solve("solve_triangular", solver, *_system_operands(a, b))


class Slogdet(NamedTuple):
    """What ``slogdet`` gives."""

    sign: Tensor
    logabsdet: Tensor


def _slogdet_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    factor = tensor(gs[1], dtype_of(x))
    if is_complex(x):
        turn = gs[0] * conjugate(ys[0])
        factor = factor + (turn - conjugate(turn)) * 0.5
    return native.try_solve(adjoint(x), _identities(x)) * factor[..., None, None]


def _slogdet(x: Tensor) -> Sequence[Tensor]:
    return results_if_empty(np.linalg.slogdet, x) or call_on_finite(native.slogdet, x)


@define(
    case("invertible"),
    case("complex_square"),
    namespace=_LINALG,
    reference="linalg.slogdet",
    derivative=VjpRule(_slogdet_vjp, several_results=True),
    returns="The named tuple ``(sign, logabsdet)``.",
)
def slogdet(x: Operand, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude."""
    x = inexact(x)
    matrix_shape("slogdet", x, square=True)
    return Slogdet(*_slogdet(x))


def _det_of_three_rows(x: Tensor) -> Tensor:
    """One step of elimination with pivoting, and then the triple product of the columns.

    The triple product alone loses all that the rows have in common. The step has constant factors
    and does not divide, so every derivative is exact, as is the value for small whole numbers.
    """
    column, axis = native.stop_gradient(x)[..., :1], len(x.shape) - 2
    sizes = native.abs(column)
    largest = native.max(sizes, axis, True)
    is_largest = sizes >= largest
    is_first = native.cumsum(native.cast(is_largest, "float32"), axis) < 2
    is_pivot = native.logical_and(is_largest, is_first)
    column = native.multiply(column, tensor(1 / power_of_two(largest), dtype_of(x)))
    pivot = select(largest > 0, native.sum(select(is_pivot, column, 0), axis, True), 1)
    pivot_row = native.sum(select(is_pivot, x, 0), axis, True)
    x = native.where(is_pivot, x, native.multiply(x, pivot) - native.multiply(column, pivot_row))
    volume = native.sum(native.multiply(cross(x[..., 0], x[..., 1]), x[..., 2]), axis, False)
    return native.divide(volume, native.multiply(pivot, pivot)[..., 0, 0])


def _det_by_logarithm(x: Tensor) -> Tensor:
    sign, size = native.slogdet(x)
    return native.multiply(sign, tensor(native.exp(size), dtype_of(x)))


#: The determinant as the product of the pivots, which may leave the dtype's range on the way.
OpDef("pivot_product", default=_det_by_logarithm)


def _det(x: Tensor) -> Tensor:
    """The product of the pivots, or where that leaves the range, the sum of their logarithms."""
    with np.errstate(over="ignore", under="ignore"):
        product = native.pivot_product(x)
    size = native.abs(product)
    if is_moderate(size):
        return product
    limit = 2.0 ** largest_exponent(size)
    is_in_range = native.logical_and(size >= 1 / limit, size <= limit)
    return native.where(is_in_range, product, _det_by_logarithm(x))


@define(
    case("singular"),
    case("complex_square"),
    case("larger"),
    case("complex_larger"),
    namespace=_LINALG,
    reference="linalg.det",
    derivative=VjpRule(det_vjp),  # The primitive is for more than three rows.
    default=_det,
    always_uses_rule=True,
)
def det(x: Operand, /) -> Tensor:
    """The determinant. Its derivatives hold for singular matrices too."""
    x = inexact(x)
    n = matrix_shape("det", x, square=True)[0]
    if n == 1:
        return x[..., 0, 0]
    if n == 2:
        return native.multiply(x[..., 0, 0], x[..., 1, 1]) - native.multiply(
            x[..., 0, 1], x[..., 1, 0]
        )
    if n == 3:
        return _det_of_three_rows(x)
    return (results_if_empty(np.linalg.det, x) or call_on_finite(lambda x: [native.det(x)], x))[0]


def _cutoff(op: str, x: Tensor, rtol: Any) -> Tensor:
    """The share of the largest singular value up to which one counts as zero."""
    usual, name = max(matrix_shape(op, x)) * finfo(x).eps, dtype_of(x)
    share = tensor(usual if rtol is None else rtol, operands.PARTS.get(name, name), x)
    return native.stop_gradient(share)


def _is_above_cutoff(values: Tensor, share: Tensor) -> Tensor:
    return values > share[..., None] * values[..., :1]


def _is_above_noise(x: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    """For each singular value, whether rounding cannot account for it.

    The usual cutoff grows with the number of rows, so in float32 it drops the intercept of a line
    through 5,000 samples. Here the decomposition's own error is measured along each singular
    vector, and the rounding of the entries is bounded by the columns that the vector draws on.
    """
    x, u, s, v = map(native.stop_gradient, (x, u, s, adjoint(vh)))
    eps, unit = finfo(x).eps, usable_scale(s[..., :1])
    x, s = native.divide(x, as_row(unit, x)), s / unit

    def lengths(columns: Tensor) -> Tensor:
        return native.sqrt(native.sum(squared_magnitude(columns), -2, True))

    error = lengths(precise_matmul(x, v) - native.multiply(u, as_row(s, x)))
    rounding = precise_matmul(lengths(x), native.abs(v)) * eps
    return native.logical_and(s > eps, s > ((error + rounding) * 4)[..., 0, :])


def _inverse_factors(x: Tensor, share: Tensor, keeps_more: bool = False) -> tuple[Tensor, Tensor]:
    u, s, vh = native.svd(x)
    counts = _is_above_cutoff(s, share)
    if keeps_more and not is_all_false(native.logical_not(counts)):
        counts = native.logical_or(counts, _is_above_noise(x, u, s, vh))
    return adjoint(vh) * as_row(select(counts, 1 / select(counts, s, 1), 0), x), adjoint(u)


def _pinv_vjp(g: Tensor, p: Tensor, x: Tensor, *_: Any) -> Tensor:
    """By Golub and Pereyra. The way through ``svd`` is not finite where two values are equal."""
    matmul, ph, gh = precise_matmul, adjoint(p), adjoint(g)
    left, right = matmul(gh, matmul(p, ph)), matmul(ph, matmul(p, gh))
    beyond = left - matmul(x, matmul(p, left)) + right - matmul(right, matmul(p, x))
    return beyond - matmul(ph, matmul(g, ph))


@define(
    case("cube"),
    case("complex"),
    case("identity"),
    namespace=_LINALG,
    reference="linalg.pinv",
    derivative=VjpRule(_pinv_vjp, None),
    default=lambda x, *cutoff: precise_matmul(*_inverse_factors(x, *cutoff)),
    always_uses_rule=True,
)
def pinv(x: Operand, /, *, rtol: Operand = None) -> Tensor:
    """The pseudo-inverse of each matrix."""
    x = inexact(x)
    share = _cutoff("pinv", x, rtol)
    return (
        results_if_empty(np.linalg.pinv, x) or call_on_finite(lambda x: [native.pinv(x, share)], x)
    )[0]


def _least_squares(a: Tensor, b: Tensor, rtol: Tensor, keeps_more: bool) -> Tensor:
    # Forming the pseudo-inverse first would cost an ill-conditioned fit most of its digits.
    back, forth = _inverse_factors(a, rtol, keeps_more)
    x = precise_matmul(back, precise_matmul(forth, b))
    # A step of refinement recovers what long sums, and columns of unequal scale, have lost.
    step = precise_matmul(back, precise_matmul(forth, b - precise_matmul(a, x)))
    return x + select(native.abs(step) < math.inf, step, 0)


@define(
    case("tall row"),
    case("complex narrow"),
    namespace=_LINALG,
    reference=lambda a, b: np.linalg.lstsq(a, b, rcond=None)[0],
    derivative=VjpRule(
        lambda g, _, a, b, *cut: _pinv_vjp(precise_matmul(g, adjoint(b)), native.pinv(a, *cut), a),
        lambda g, _, a, b, *cut: precise_matmul(adjoint(native.pinv(a, *cut)), g),
        None,
    ),
    default=_least_squares,
    always_uses_rule=True,
    args={
        **_SYSTEM,
        "rcond": "Singular values up to this share of the largest count as zero. By default, "
        "those do that rounding can account for.",
    },
)
def lstsq(a: Operand, b: Operand, rcond: Operand = None) -> Tensor:
    """The shortest ``x`` that brings ``a @ x`` closest to ``b``. It gives the solution alone."""
    a, b = _system_operands(a, b)
    share = _cutoff("lstsq", a, rcond)
    if not len(b.shape) or lengths_differ(shape_of(a)[-2], shape_of(b)[-2:][0]):
        raise shape_error("lstsq", a, b, "Pass (..., m, n) with (..., m, k) or (m,).")
    if len(b.shape) == 1:
        return lstsq(a, native.expand_dims(b, 1), rcond)[..., 0]
    a, b = _broadcast_stacks(a, b)
    if 0 in (*shape_of(a), *shape_of(b)):
        return precise_matmul(adjoint(a), b)
    return call_on_finite(lambda a: [native.lstsq(a, b, share, rcond is None)], a)[0]


@define(case("singular"), namespace=_LINALG, reference="linalg.matrix_rank", returns="Integers.")
def matrix_rank(x: Operand, /, *, rtol: Operand = None) -> Tensor:
    """How many singular values of each matrix are not zero."""
    x = stop_gradient(inexact(x))
    return reductions.count_nonzero(
        _is_above_cutoff(svdvals(x), _cutoff("matrix_rank", x, rtol)), axis=-1
    )


@define(
    case("contraction", 5),
    case("complex_square", -2),
    namespace=_LINALG,
    reference="linalg.matrix_power",
    args={"n": "The exponent. A negative one inverts first."},
)
def matrix_power(x: Operand, n: int, /) -> Tensor:
    """The product of ``n`` copies of each matrix."""
    x, n = checked_operand("matrix_power", x, "iufc"), as_ints(n, "n")[0]
    matrix_shape("matrix_power", x, square=True)
    if n <= 1:
        return matrix_power(inv(x), -n) if n < 0 else native.copy(x) if n else _identities(x)
    half = matrix_power(precise_matmul(x, x), n // 2)
    return precise_matmul(half, x) if n % 2 else half
