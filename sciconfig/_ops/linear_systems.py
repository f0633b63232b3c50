"""Linear systems, inverses and powers of a matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Binary, Tensor
from sciconfig._backends.shared.matrices import or_nan
from sciconfig._ops.creation import tril, triu
from sciconfig._ops.derivatives import VjpRule
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    Operand,
    checked_operand,
    constant,
    inexact,
    promote,
)
from sciconfig._ops.products import adjoint, identity, precise_matmul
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
    check_result,
    raise_or_mark,
)

_LINALG = "xp.linalg"
_SINGULAR = "{} got a singular matrix. Add a little to its diagonal, or use lstsq or pinv."
SYSTEM = {"a": "A matrix, or a stack of them.", "b": "The right side: one vector, or matrices."}


def broadcast_stacks(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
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
    return solver(*broadcast_stacks(a, b))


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


def system_operands(a: Any, b: Any) -> list[Tensor]:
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
    args={"x1": SYSTEM["a"], "x2": SYSTEM["b"]},
)
def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """``x`` such that ``x1 @ x == x2``. ``x2`` is a vector only if it has one axis."""
    return _broadcast_solve(
        "solve", lambda a, b: _checked_solve("solve", a, b), *system_operands(x1, x2)
    )


def identities(x: Tensor) -> Tensor:
    return native.zeros_like(x) + identity(x.shape[-1], x)


@define(case("definite"), case("complex_square"), namespace=_LINALG, reference="linalg.inv")
def inv(x: Operand, /) -> Tensor:
    """The inverse of each matrix."""
    x = inexact(x)
    matrix_shape("inv", x, square=True)
    return _checked_solve("inv", x, identities(x))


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
    args={**SYSTEM, "lower": "Whether to read the lower triangle of ``a``, and not the upper."},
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

    return _broadcast_solve("solve_triangular", solver, *system_operands(a, b))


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
        return matrix_power(inv(x), -n) if n < 0 else native.copy(x) if n else identities(x)
    half = matrix_power(precise_matmul(x, x), n // 2)
    return precise_matmul(half, x) if n % 2 else half
