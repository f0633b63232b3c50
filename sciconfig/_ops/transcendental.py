"""The transcendental functions, and the parts of a complex number."""

from __future__ import annotations

import math

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.derivatives import ElementwiseRule, LinearRule
from sciconfig._ops.dispatch import Elementwise
from sciconfig._ops.elementwise import radius_as_divisor, select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function, OpDef
from sciconfig._ops.operands import complex_of, constant, dtype_of, is_complex
from sciconfig._ops.scaling import clipped, largest_exponent

_ops = Elementwise(__name__, takes="fc", samples="matrix, complex")
_of_positive = Elementwise(__name__, takes="fc", samples="positive, complex")
_of_small = Elementwise(__name__, takes="fc", samples="small, complex")
_of_reals = Elementwise(__name__, takes="f")

_ops.unary("sin", "The sine.", lambda x, y: native.cos(x))
_ops.unary("cos", "The cosine.", lambda x, y: -native.sin(x))
_of_small.unary(
    "tan", "The tangent.", lambda x, y: 1 + y * y, default=lambda x: native.sin(x) / native.cos(x)
)
_ops.unary("sinh", "The hyperbolic sine.", lambda x, y: native.cosh(x))
_ops.unary("cosh", "The hyperbolic cosine.", lambda x, y: native.sinh(x))
_ops.unary("tanh", "The hyperbolic tangent.", lambda x, y: 1 - y * y)
_ops.unary("exp", "The exponential.", lambda x, y: y)
# The frameworks' own derivative is the result plus one, which is zero far to the left.
_of_small.unary(
    "expm1", "``exp(x) - 1``, exact near zero.", lambda x, y: native.exp(x), always_uses_rule=True
)
_of_positive.unary("sqrt", "The square root.", lambda x, y: 0.5 / y)
_of_positive.unary("log", "The natural logarithm.", lambda x, y: 1 / x)


def _log1p(x: Tensor) -> Tensor:
    near = native.stop_gradient(select(native.abs(x) < 0.5, x, 0))
    return native.log(1 + x) - ((1 + near) - 1 - near) / (1 + near)


def _define_logarithm(base: int) -> None:
    factor = math.log(base)

    def default(x: Tensor) -> Tensor:
        """Exact at the powers of the base, where a plain quotient can fall just short."""
        if is_complex(x):
            return native.log(x) / factor
        estimate = native.log(native.stop_gradient(x)) / factor
        whole = clipped(native.round(estimate), int(largest_exponent(x) / math.log2(base)))
        return whole + native.log(x * native.pow(constant(base, x), -whole)) / factor

    _of_positive.unary(
        f"log{base}",
        f"The logarithm to base {base}.",
        lambda x, y: 1 / (x * factor),
        default=default,
    )


_of_small.unary(
    "log1p", "``log(1 + x)``, exact near zero.", lambda x, y: 1 / (1 + x), default=_log1p
)
_define_logarithm(2)
_define_logarithm(10)


def _define_inverse(
    of: str, name: str, derivative: Function, default: Function, sample: str = "small"
) -> None:
    _ops.unary(
        f"a{of}",
        f"The inverse {name}.",
        derivative,
        default=default,
        reference=f"arc{of}",
        samples=f"{sample}, complex",
        # The frameworks' own derivatives square the operand, which overflows long before they do,
        # or cancels near one.
        always_uses_rule=of != "tan",
    )


# The product keeps its digits near one, but its own derivative would lose them near zero.
OpDef(
    "one_minus_square",
    "elementwise",
    ElementwiseRule(lambda x, y: x * -2),
    default=lambda x: (1 - x) * (1 + x),
    always_uses_rule=True,
)


def _cosine(x: Tensor) -> Tensor:
    """Of the angle whose sine is ``x``."""
    return native.sqrt(native.one_minus_square(x))


def _asinh(x: Tensor) -> Tensor:
    size = native.where(x < 0, -x, x)
    y = native.log1p(size + x * x / (1 + native.sqrt(1 + x * x)))
    return native.where(x < 0, -y, y)


_define_inverse("sin", "sine", lambda x, y: 1 / _cosine(x), lambda x: native.atan2(x, _cosine(x)))
_define_inverse(
    "cos", "cosine", lambda x, y: -1 / _cosine(x), lambda x: native.atan2(_cosine(x), x)
)
_define_inverse(
    "tan", "tangent", lambda x, y: 1 / (1 + x * x), lambda x: native.atan2(x, native.ones_like(x))
)
_define_inverse("sinh", "hyperbolic sine", lambda x, y: 1 / native.cosh(y), _asinh)
_define_inverse(
    "cosh",
    "hyperbolic cosine",
    lambda x, y: 1 / (native.sqrt(x - 1) * native.sqrt(x + 1)),
    lambda x: native.log(x + native.sqrt(x - 1) * native.sqrt(x + 1)),
    sample="large",
)
_define_inverse(
    "tanh",
    "hyperbolic tangent",
    lambda x, y: 1 / native.one_minus_square(x),
    lambda x: (native.log1p(x) - native.log1p(-x)) * 0.5,
)


def _over_radius_squared(top: Tensor, y: Tensor, x: Tensor) -> Tensor:
    radius = radius_as_divisor(native.hypot(x, y))  # Its square could overflow or vanish.
    return (top / radius) * (1 / radius)  # XLA would turn two divisions into one by the square.


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    first, second = native.abs(native.stop_gradient(x)), native.abs(native.stop_gradient(y))
    larger = native.where(first > second, first, second)
    scale = select(larger > 0, larger, 1)  # The squares themselves could overflow or vanish.
    found = scale * native.sqrt(native.square(x / scale) + native.square(y / scale))
    return native.where(
        native.isinf(first), first, native.where(native.isinf(second), second, found)
    )


def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    larger, smaller = native.where(x > y, x, y), native.where(x > y, y, x)
    # Two equal infinities have no difference.
    gap = native.where(native.isinf(smaller), smaller, smaller - larger)
    return larger + native.log1p(native.exp(gap))


def _first_share(x: Tensor, y: Tensor) -> Tensor:
    """``exp(x) / (exp(x) + exp(y))``, which is a half for equal infinities too."""
    is_same = native.equal(x, y)
    return native.sigmoid(select(is_same, 0, x) - select(is_same, 0, y))


def _direction_cosine(x: Tensor, y: Tensor) -> Tensor:
    radius = native.hypot(x, y)
    return x / select(radius <= 0, 1, radius)


def _turn(x: Tensor, y: Tensor) -> Tensor:
    """The derivative by ``x`` of the angle of ``(y, x)``. It is NaN at the origin."""
    return native.direction_cosine(y, x) * (1 / native.hypot(x, y))


# The quotient rule would give the derivative of ``x / hypot(x, y)`` as a difference that cancels.
OpDef(
    "direction_cosine",
    "elementwise",
    ElementwiseRule(
        lambda x, y, z: native.direction_cosine(y, x) * _turn(x, y),
        lambda x, y, z: -z * _turn(x, y),
    ),
    default=_direction_cosine,
    always_uses_rule=True,
)
OpDef(
    "first_share",
    "elementwise",
    ElementwiseRule(
        lambda x, y, z: z * native.first_share(y, x), lambda x, y, z: -z * native.first_share(y, x)
    ),
    default=_first_share,
    always_uses_rule=True,
)
_of_reals.binary(
    "atan2",
    "The angle of the point ``(x2, x1)``.",
    lambda y, x, _: _over_radius_squared(x, y, x),
    lambda y, x, _: _over_radius_squared(-y, y, x),
    reference="arctan2",
    always_uses_rule=True,
    samples="small row",
)
_of_reals.binary(
    "hypot",
    "``sqrt(x1 ** 2 + x2 ** 2)``, without overflow. The derivative at the origin is zero.",
    lambda x, y, z: native.direction_cosine(x, y),
    lambda x, y, z: native.direction_cosine(y, x),
    default=_hypot,
    samples="with_zeros row",
)
_of_reals.binary(
    "logaddexp",
    "``log(exp(x1) + exp(x2))``, without overflow.",
    # For large operands, exp(x - z) would magnify the rounding of the result.
    lambda x, y, z: native.first_share(x, y),
    lambda x, y, z: native.first_share(y, x),
    always_uses_rule=True,
    default=_logaddexp,
    samples="with_zeros zeros",
)

# These four primitives take complex tensors only, or give them. They are linear over the reals.
_parts = Elementwise(
    __name__, kind="linear", samples="complex, matrix", by_kind={"biuf": lambda x: x}
)
_parts.unary("real", "The real part.", derivative=LinearRule(lambda g, x: native.to_complex(g)))
_parts.unary(
    "imag",
    "The imaginary part.",
    derivative=LinearRule(lambda g, x: native.to_complex(g) * constant(1j, x)),
    by_kind={"biuf": lambda x: native.zeros_like(x)},
)
_parts.unary("conj", "The complex conjugate.", derivative=LinearRule(lambda g, x: native.conj(g)))
OpDef(
    "to_complex",
    "linear",
    derivative=LinearRule(lambda g, x: native.real(g)),
    default=lambda x: native.cast(x, complex_of(dtype_of(x))),
)
