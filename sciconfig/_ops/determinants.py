"""Determinants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.cofactors import det_vjp
from sciconfig._ops.derivatives import VjpRule, conjugate
from sciconfig._ops.elementwise import select
from sciconfig._ops.linear_systems import identities
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    Operand,
    dtype_of,
    inexact,
    is_complex,
    tensor,
)
from sciconfig._ops.products import adjoint
from sciconfig._ops.scaling import is_moderate, largest_exponent, power_of_two
from sciconfig._ops.shapes import (
    matrix_shape,
)
from sciconfig._ops.value_checks import (
    call_on_finite,
    results_if_empty,
)

_LINALG = "xp.linalg"


class Slogdet(NamedTuple):
    """What ``slogdet`` gives."""

    sign: Tensor
    logabsdet: Tensor


def _slogdet_vjp(gs: Sequence[Tensor], ys: Sequence[Tensor], x: Tensor) -> Tensor:
    factor = tensor(gs[1], dtype_of(x))
    if is_complex(x):
        turn = gs[0] * conjugate(ys[0])
        factor = factor + (turn - conjugate(turn)) * 0.5
    return native.try_solve(adjoint(x), identities(x)) * factor[..., None, None]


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
    """One step of elimination with pivoting, and then the triple product of the rows.

    The triple product alone loses all that the rows have in common. The step has constant factors
    and does not divide, so every derivative is exact, as is the value for small whole numbers.
    It is written entry by entry, which a compiler turns into one loop over the stack.
    """
    times, where = native.multiply, native.where
    top, middle, low = ([x[..., i, j] for j in range(3)] for i in range(3))
    a, b, c = (native.abs(native.stop_gradient(row[0])) for row in (top, middle, low))
    is_middle, is_low = native.logical_and(b > a, b >= c), native.logical_and(c > a, c > b)
    largest = where(is_middle, b, where(is_low, c, a))
    u = [where(is_middle, q, where(is_low, r, p)) for p, q, r in zip(top, middle, low)]
    v = [where(is_middle, p, q) for p, q in zip(top, middle)]
    w = [where(is_low, p, r) for p, r in zip(top, low)]
    unit = tensor(1 / power_of_two(largest), dtype_of(x))
    pivot, *factors = (times(native.stop_gradient(row[0]), unit) for row in (u, v, w))
    pivot = select(largest > 0, pivot, 1)
    v, w = (
        [times(entry, pivot) - times(factor, p) for entry, p in zip(row, u)]
        for row, factor in zip((v, w), factors)
    )
    p, q, r = (times(u[j], times(v[j - 2], w[j - 1]) - times(v[j - 1], w[j - 2])) for j in range(3))
    signed = where(native.logical_or(is_middle, is_low), native.negative(pivot), pivot)
    return native.divide(p + q + r, times(pivot, signed))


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
