"""The exponential, the square root and the logarithm of a matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import VjpRule
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function, OpDef, case, define
from sciconfig._ops.operands import Operand, constant, dtype_of, inexact, is_complex, tensor
from sciconfig._ops.piecewise import at_least, is_double
from sciconfig._ops.products import adjoint, as_row, identity, precise_matmul
from sciconfig._ops.scaling import at_least_single, in_precision_of
from sciconfig._ops.shapes import matrix_shape, shape_of
from sciconfig._ops.value_checks import (
    BadMatrixError,
    call_on_finite,
    eager_value,
    mark_invalid,
    raise_or_mark,
)
from sciconfig._util.imports import LateModule

_linalg = LateModule("scipy.linalg")
_LINALG = "xp.linalg"
#: How far rounding, with TF32 too, may leave a matrix from Hermitian. Half precision gets 1e-2.
_ASYMMETRY = {"float64": 1e-5, "complex128": 1e-5, "float32": 2e-3, "complex64": 2e-3}


def _norm(x: Tensor) -> Tensor:
    """The largest sum of a column's magnitudes, as a constant with the axes of a matrix."""
    return native.max(native.sum(native.abs(native.stop_gradient(x)), -2, True), -1, True)


def _exp_minus_identity(x: Tensor, degree: int) -> Tensor:
    """Taylor's series, by Horner's rule in the cube of ``x``."""
    square = precise_matmul(x, x)
    powers = [x, square, precise_matmul(square, x)]
    total = None
    for k in range(degree - 3, -1, -3):
        first, *rest = (power * (1 / math.factorial(k + i)) for i, power in enumerate(powers, 1))
        block = sum(rest, first)
        total = block if total is None else block + precise_matmul(powers[-1], total)
    return total


def _iterate(state: list[Tensor], step: Function, count: int) -> list[Tensor]:
    for _ in range(count):
        state = step(*state)
    return state


# A backend whose compiler is slow on a long unrolled loop has a real one.
OpDef("iterate", default=_iterate)


def _square(y: Tensor, ones: Tensor, counts: Tensor) -> list[Tensor]:
    """Of ``y + ones``, in the same two parts, for each matrix whose count is not used up."""
    entries = native.stop_gradient(y)
    moved = select((native.real(entries) if is_complex(y) else entries) < -0.5, ones, 0)
    y, ones, is_due = y + moved, ones - moved, counts > 0
    due = select(is_due, y, 0)
    square = precise_matmul(due, y + ones) + native.sum(ones, -1, True) * y
    return [native.where(is_due, square, y), ones, counts - 1]


def _expm(x: Tensor) -> Sequence[Tensor]:
    """By scaling and squaring. Each matrix of a stack has a count of squarings of its own.

    A diagonal entry is kept as its difference from one for as long as it is near one. Otherwise
    the scaling would round away the slow rates of a stiff matrix.
    """
    counts = native.ceil(native.log2(at_least(_norm(x), 1)))
    known, (degree, most) = eager_value(counts), (18, 32) if is_double(counts) else (12, 24)
    if known is not None:
        most = int(known[np.isfinite(known)].max(initial=0))
    is_too_large = counts > most
    scale = select(is_too_large, 0, native.pow(constant(0.5, counts), counts))
    y = _exp_minus_identity(x * tensor(scale, dtype_of(x)), degree)
    ones = identity(shape_of(x)[-1], x) + native.zeros_like(native.stop_gradient(y))
    iterate = native.iterate if known is None else _iterate
    y, ones, _ = iterate([y, ones, counts], _square, most)
    return [raise_or_mark(is_too_large, y + ones, lambda: None)]


@define(case("contraction"), namespace=_LINALG, reference=lambda x: _linalg.expm(x))
def expm(x: Operand, /) -> Tensor:
    """The exponential of each matrix."""
    x = inexact(x)
    matrix_shape("expm", x, square=True)
    if 0 in shape_of(x):
        return x
    return in_precision_of(call_on_finite(_expm, at_least_single(x))[0], x)


class _Quadrature(NamedTuple):
    """The trapezoidal rule in ``log(t)``: even steps over the spectrum, and growing ones beyond."""

    #: The nodes on each side of the middle, within the spectrum and beyond it.
    inner: int
    outer: int
    #: The rate at which the steps grow.
    growth: float
    #: The longest even step that is accurate.
    longest: float


_DOUBLE, _SINGLE = _Quadrature(16, 13, 0.4, 1.25), _Quadrature(7, 7, 0.7, 1.4)


def _resolvent_vjp(g: Tensor, _: Tensor, x: Tensor, *known: Any) -> Tensor:
    """The integral over ``t > 0`` of ``t ** power * r @ g @ r``, where ``r = inv(x + t)``.

    With a power of zero that is the derivative of the logarithm, and with a half it is ``pi``
    times that of the root. No eigenvector enters, so it is smooth where eigenvalues repeat.
    """
    low, high = (native.log(native.stop_gradient(each)) for each in known[1:3])
    power, rule = known[3], _DOUBLE if is_double(low) else _SINGLE
    middle, step = (low + high) * 0.5, at_least((high - low) * (0.5 / rule.inner), 0.3)
    half, axis = rule.inner + rule.outer, len(x.shape) - 2

    def for_nodes(each: Tensor) -> Tensor:
        return native.expand_dims(each, axis)

    nodes = native.cast(native.index_range(2 * half + 1, low), dtype_of(low)) - half
    nodes = native.reshape(nodes, (2 * half + 1, 1, 1))
    up, down = (native.exp((side - rule.inner) * rule.growth - 1.3) for side in (nodes, -nodes))
    is_too_wide = step > rule.longest
    step = for_nodes(select(is_too_wide, 1, step))
    logarithms, widths = nodes * step + (up - down), step + (up + down) * rule.growth
    roots = native.exp(logarithms * ((1 + power) / 2)) * native.sqrt(widths)
    unit, dtype = identity(shape_of(x)[-1], x), dtype_of(x)
    scaled = for_nodes(x * tensor(native.exp(-middle), dtype))
    shifted = scaled + unit * tensor(native.exp(logarithms), dtype)
    resolvents = native.try_solve(shifted, unit * tensor(roots, dtype))
    total = native.sum(
        precise_matmul(resolvents, precise_matmul(for_nodes(g), resolvents)), axis, False
    )
    factor = native.exp(middle * (power - 1)) * (1 / math.pi if power else 1)
    return total * tensor(mark_invalid(factor, is_too_wide), dtype)


#: From a matrix, its root or logarithm, its extreme eigenvalues and the power of the integral.
OpDef(
    "definite_function",
    derivative=VjpRule(_resolvent_vjp, None, None, None),
    default=lambda x, y, *_: native.copy(y),
    always_uses_rule=True,
)


def _is_skewed(x: Tensor, tolerance: float) -> Tensor:
    """Each entry is held against its two diagonal ones, so no large block hides a small one."""
    sizes = native.abs(x)
    roots = native.sqrt(native.sum(sizes * identity(shape_of(x)[-1], sizes), -1, True))
    excess = native.abs(x - adjoint(x)) - roots * tolerance * adjoint(roots)
    return native.max(excess, (-2, -1), True) > 0


def _of_definite(op: str, data: Operand) -> Tensor:
    def compute(x: Tensor) -> Sequence[Tensor]:
        is_skewed = _is_skewed(native.stop_gradient(x), tolerance)
        x, unit = x * 0.5 + adjoint(x) * 0.5, identity(shape_of(x)[-1], x)
        # Near the identity, the digits of the logarithm are those of the difference from it.
        is_near = _norm(x - unit) < 0.5
        gaps, vectors = native.eigh(native.stop_gradient(native.where(is_near, x - unit, x)))
        gaps = as_row(gaps, gaps)
        values = gaps + indicator(is_near, gaps)
        is_bad = native.logical_or(native.min(values, -1, True) <= 0, is_skewed)
        values = select(is_bad, 1, values)
        if op == "sqrtm":
            found = native.sqrt(values)
        else:
            found = native.where(
                is_near, native.log1p(select(is_near, gaps, 0)), native.log(values)
            )
        y = precise_matmul(vectors * tensor(found, dtype_of(x)), adjoint(vectors))
        y = native.definite_function(
            x,
            y * 0.5 + adjoint(y) * 0.5,
            native.min(values, -1, True),
            native.max(values, -1, True),
            0.5 if op == "sqrtm" else 0.0,
        )
        error = BadMatrixError(
            f"{op} got a matrix that is not positive definite, or not Hermitian. Pass a symmetric "
            "matrix, and add a little to its diagonal if it is singular."
        )
        return [raise_or_mark(is_bad, y, lambda: error)]

    x = inexact(data)
    matrix_shape(op, x, square=True)
    tolerance = _ASYMMETRY.get(dtype_of(x), 1e-2)
    if 0 in shape_of(x):
        return x
    return in_precision_of(call_on_finite(compute, at_least_single(x))[0], x)


def _reference(function: Any) -> Any:
    def of_matrices(x: Any) -> Any:
        values, vectors = np.linalg.eigh((x + x.conj().swapaxes(-1, -2)) / 2)
        return (vectors * function(values)[..., None, :]) @ vectors.conj().swapaxes(-1, -2)

    return of_matrices


@define(case("repeated"), namespace=_LINALG, reference=_reference(np.sqrt))
def sqrtm(x: Operand, /) -> Tensor:
    """The square root of each Hermitian positive definite matrix."""
    return _of_definite("sqrtm", x)


@define(case("repeated"), case("hermitian"), namespace=_LINALG, reference=_reference(np.log))
def logm(x: Operand, /) -> Tensor:
    """The logarithm of each Hermitian positive definite matrix."""
    return _of_definite("logm", x)
