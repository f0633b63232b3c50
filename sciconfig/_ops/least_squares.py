"""Least squares, the pseudo-inverse and the rank."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands, reductions
from sciconfig._ops.conversion import stop_gradient
from sciconfig._ops.decompositions import svdvals
from sciconfig._ops.derivatives import VjpRule
from sciconfig._ops.dtypes import finfo
from sciconfig._ops.elementwise import select, squared_magnitude
from sciconfig._ops.linear_systems import SYSTEM, broadcast_stacks, system_operands
from sciconfig._ops.native import native
from sciconfig._ops.opdef import case, define
from sciconfig._ops.operands import (
    Operand,
    dtype_of,
    inexact,
    tensor,
)
from sciconfig._ops.products import adjoint, as_row, precise_matmul
from sciconfig._ops.scaling import scale_of, usable_scale
from sciconfig._ops.shapes import (
    lengths_differ,
    matrix_shape,
    shape_error,
    shape_of,
)
from sciconfig._ops.value_checks import (
    call_on_finite,
    is_all_false,
    results_if_empty,
)

_LINALG = "xp.linalg"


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
    # The square of p could leave the range.
    unit = tensor(scale_of(p, (len(p.shape) - 2, len(p.shape) - 1)), dtype_of(p))
    g, p, x = g * unit, p * (1 / unit), x * unit
    matmul, ph, gh = precise_matmul, adjoint(p), adjoint(g)
    left, right = matmul(gh, matmul(p, ph)), matmul(ph, matmul(p, gh))
    beyond = left - matmul(x, matmul(p, left)) + right - matmul(right, matmul(p, x))
    return (beyond - matmul(ph, matmul(g, ph))) * unit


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
        **SYSTEM,
        "rcond": "Singular values up to this share of the largest count as zero. By default, "
        "those do that rounding can account for.",
    },
)
def lstsq(a: Operand, b: Operand, rcond: Operand = None) -> Tensor:
    """The shortest ``x`` that brings ``a @ x`` closest to ``b``. It gives the solution alone."""
    a, b = system_operands(a, b)
    share = _cutoff("lstsq", a, rcond)
    if not len(b.shape) or lengths_differ(shape_of(a)[-2], shape_of(b)[-2:][0]):
        raise shape_error("lstsq", a, b, "Pass (..., m, n) with (..., m, k) or (m,).")
    if len(b.shape) == 1:
        return lstsq(a, native.expand_dims(b, 1), rcond)[..., 0]
    a, b = broadcast_stacks(a, b)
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
