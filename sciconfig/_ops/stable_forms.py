"""Elementwise ops for a backend whose own kernel loses digits on a part of its domain.

Each takes that kernel first. It gives the value alone, since it runs under the op's rule.
"""

from __future__ import annotations

from sciconfig._backends.contract.primitives import Binary, Tensor, Unary
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import STABLE_FORMS, Function
from sciconfig._ops.operands import constant, dtype_of
from sciconfig._ops.scaling import can_read, is_finite


def _complex(real: Tensor, imaginary: Tensor) -> Tensor:
    z = native.to_complex(imaginary)
    return native.to_complex(real) + z * constant(1j, z)


def _near_zero(parts: Function) -> Function:
    """Complex, from the ``parts`` of the result where the operand is small."""

    def function(kernel: Unary, z: Tensor) -> Tensor:
        is_small = native.abs(z) < 0.5
        small = select(is_small, z, 0)
        y = _complex(*parts(native.real(small), native.imag(small)))
        return native.where(is_small, y, kernel(z))

    return function


def _log1p_parts(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return native.log1p(x * (x + 2) + y * y) * 0.5, native.atan2(y, x + 1)


def _expm1_parts(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    real = native.expm1(x) * native.cos(y) - native.square(native.sin(y * 0.5)) * 2
    return real, native.exp(x) * native.sin(y)


def _complex_log(_: Unary, z: Tensor) -> Tensor:
    def in_polar_form(_: Tensor) -> Tensor:
        return _complex(native.log(native.abs(z)), native.atan2(native.imag(z), native.real(z)))

    return _near_zero(_log1p_parts)(in_polar_form, z - 1)


def _complex_log1p(_: Unary, z: Tensor) -> Tensor:
    return _near_zero(_log1p_parts)(lambda z: native.log(z + 1), z)


def _clamp(x: Tensor, limit: float) -> Tensor:
    return native.minimum(native.maximum(x, constant(-limit, x)), constant(limit, x))


def _complex_acos(_: Unary, z: Tensor) -> Tensor:
    """Taking ``asin`` from a right angle loses the digits near one."""
    w = native.acosh(z)
    return _complex(native.abs(native.imag(w)), native.copysign(native.real(w), -native.imag(z)))


def _complex_pow(kernel: Binary, z: Tensor, w: Tensor) -> Tensor:
    """The kernel takes the logarithm of a zero, which makes ``0 ** 0`` NaN."""
    is_zero = native.abs(z) <= 0
    is_vanishing = native.logical_and(is_zero, native.real(w) > 0)
    is_defined = native.logical_or(is_vanishing, native.logical_and(is_zero, native.abs(w) <= 0))
    return select(is_vanishing, 0, kernel(select(is_defined, 1, z), w))


def _hyperbolic(kernel: Unary, x: Tensor) -> Tensor:
    """It fits the dtype a little longer than ``exp`` does."""
    if can_read(x) and native.is_on_host(x):
        y = kernel(x)
        if is_finite(native.abs(native.sum(y, None, False))):
            return y
    limit = 700 if dtype_of(x) == "float64" else 80
    held = _clamp(x, limit)
    return kernel(held) * native.exp(native.abs(x - held))


def _softplus(_: Unary, x: Tensor) -> Tensor:
    return native.relu(x) + native.log1p(native.exp(-native.abs(x)))


def _silu(_: Unary, x: Tensor) -> Tensor:
    """Far to the left it is a normal number where the sigmoid is not, and is flushed to zero."""
    root = native.exp(native.abs(x) * -0.5)
    return native.where(x < 0, x * root * root, x) / (root * root + 1)


STABLE_FORMS |= {
    ("log", "c"): _complex_log,
    ("log1p", "c"): _complex_log1p,
    ("erf", "f"): lambda kernel, x: kernel(_clamp(x, 10)),
    ("expm1", "c"): _near_zero(_expm1_parts),
    ("acos", "c"): _complex_acos,
    ("pow", "c"): _complex_pow,
    ("sinh", "f"): _hyperbolic,
    ("cosh", "f"): _hyperbolic,
    ("sqrt", "f"): lambda kernel, x: native.where(native.isinf(native.relu(x)), x, kernel(x)),
    ("softplus", "f"): _softplus,
    ("silu", "f"): _silu,
    ("gelu", "f"): lambda _, x: x * native.ndtr(x),
}
