"""Special functions of real operands.

Most are composed of elementary ops, so that they give the same on every backend and device. They
run under their rule, so no derivative is that of a fitted polynomial.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import activations, bessel, error_functions, gamma_functions
from sciconfig._ops.derivatives import ElementwiseRule
from sciconfig._ops.dispatch import Elementwise, unary_function
from sciconfig._ops.elementwise import indicator, select
from sciconfig._ops.native import native
from sciconfig._ops.opdef import EXPORTS, STABLE_FORMS, Function, OpDef, case, define
from sciconfig._ops.operands import Operand, checked_operand, dtype_of, promote
from sciconfig._ops.piecewise import (
    at_least,
    at_most,
    half_turns,
    in_full_precision,
    is_zero,
    polynomial,
    sin_pi,
)
from sciconfig._ops.scaling import at_least_single, drop_axes, in_precision_of
from sciconfig._ops.shapes import Axes, normalize_axes

_SPECIAL = "xp.special"
_ROOT_PI, _ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)
_of_backend = Elementwise(__name__, "backend", takes="f")
_ops = Elementwise(__name__, _SPECIAL, takes="f", always_uses_rule=True)


def _define(name: str, doc: str, value: Function, *partials: Function, samples: str) -> None:
    (_ops.unary if len(partials) == 1 else _ops.binary)(
        name,
        doc,
        *partials,
        default=in_full_precision(value, len(partials)),
        reference=f"special.{name}",
        samples=samples,
    )


def _define_part(name: str, value: Function, *partials: Function) -> None:
    """An op that occurs only in derivatives."""
    default = in_full_precision(value, len(partials))
    OpDef(name, "elementwise", ElementwiseRule(*partials), default, always_uses_rule=True)


def _export(name: str, path: str, samples: str) -> None:
    """Give an op of ``sciconfig.backend`` its name in SciPy."""
    export = EXPORTS[path]
    function = unary_function(export.op)
    function.__name__, function.__doc__, function.__module__ = name, export.summary, __name__
    define(
        case(samples),
        namespace=_SPECIAL,
        primitive=export.op.name,
        reference=export.reference,
        returns=export.returns,
    )(function)


# The error functions.

_of_backend.unary(
    "erf",
    "The error function.",
    lambda x, y: native.exp(native.square(x) * -1.0) * (2 / _ROOT_PI),
    reference="special.erf",
    samples="matrix",
)
_export("erf", "backend.erf", "matrix")
_define(
    "erfc",
    "``1 - erf(x)``, exact in the right tail.",
    error_functions.erfc,
    lambda x, y: native.exp(native.square(x) * -1.0) * (-2 / _ROOT_PI),
    samples="matrix",
)
_define(
    "erfinv",
    "The inverse of ``erf``.",
    error_functions.erfinv,
    lambda x, y: native.exp(native.square(y)) * (_ROOT_PI / 2),
    samples="small",
)
_define(
    "ndtr",
    "The distribution function of the standard normal distribution.",
    error_functions.ndtr,
    lambda x, y: native.exp(native.square(x) * -0.5) * (1 / _ROOT_TWO_PI),
    samples="matrix",
)
_define(
    "log_ndtr",
    "``log(ndtr(x))``, exact in both tails.",
    error_functions.log_ndtr,
    lambda x, y: native.normal_ratio(x, 0),
    samples="both_sides",
)
_define_part("normal_ratio", error_functions.normal_ratio, error_functions.ratio_derivative)
_define(
    "ndtri",
    "The inverse of ``ndtr``: the quantiles of the standard normal distribution.",
    error_functions.ndtri,
    lambda x, y: native.exp(native.square(y) * 0.5) * _ROOT_TWO_PI,
    samples="shares",
)

# The gamma functions.

_of_backend.unary(
    "lgamma",
    "The logarithm of the gamma function's magnitude.",
    lambda x, y: native.digamma(x),
    reference="special.gammaln",
    samples="between_poles",
)
STABLE_FORMS["lgamma", "f"] = lambda kernel, x: native.fuse(gamma_functions.gammaln, kernel)(x)
_export("gammaln", "backend.lgamma", "between_poles")
_define(
    "gamma",
    "The gamma function.",
    gamma_functions.gamma,
    lambda x, y: y * native.digamma(x),
    samples="large",
)
_define(
    "digamma",
    "The derivative of ``gammaln``.",
    lambda x: gamma_functions.polygamma(x, 0),
    lambda x, y: native.polygamma(x, 1),
    samples="between_poles",
)
_define_part("polygamma", gamma_functions.polygamma, lambda x, y, n: native.polygamma(x, n + 1))
_define(
    "betaln",
    "The logarithm of the beta function's magnitude, exact for large operands too.",
    gamma_functions.betaln,
    lambda a, b, y: native.polygamma_drop(a, b, 0),
    lambda a, b, y: native.polygamma_drop(b, a, 0),
    samples="positive large",
)
_define_part(
    "polygamma_drop",
    gamma_functions.polygamma_drop,
    lambda a, b, y, n: native.polygamma_drop(a, b, n + 1),
    lambda a, b, y, n: -native.polygamma(a + b, n + 1),
)

# The Bessel functions, and sinc.


def _define_bessel(n: int, of_j: Function, of_y: Function, of_i: Function) -> None:
    """Those of order ``n``, from the derivatives of three kinds."""
    doc = f"Bessel function of the {{}} kind, of order {n}."
    first, second = doc.format("first"), doc.format("second")
    _define(f"j{n}", f"The {first}", partial(bessel.first_kind, n=n), of_j, samples="both_sides")
    _define(f"y{n}", f"The {second}", partial(bessel.second_kind, n=n), of_y, samples="large")
    modified = partial(bessel.modified, n=n, is_scaled=False)
    _define(f"i{n}", f"The modified {first}", modified, of_i, samples="with_zeros")
    _define(
        f"i{n}e",
        f"``i{n}(x) * exp(-abs(x))``, which does not overflow.",
        partial(modified, is_scaled=True),
        lambda x, y: native.scaled_bessel_derivative(x, n, 1),
        samples="between_poles",
    )


_define_bessel(0, lambda x, y: -native.j1(x), lambda x, y: -native.y1(x), lambda x, y: native.i1(x))
_define_bessel(
    1,
    lambda x, y: native.j0(x) - bessel.over_operand(x, y, -1),
    lambda x, y: native.y0(x) - y / x,
    lambda x, y: native.i0(x) - bessel.over_operand(x, y, 1),
)
_define_part(
    "scaled_bessel_derivative",
    bessel.scaled_derivative,
    lambda x, y, n, order: native.scaled_bessel_derivative(x, n, order + 1),
)


#: Its Taylor series in ``x ** 2``, which serves up to a quarter.
_SINC = {k: (-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1)}


def _sinc(x: Tensor) -> Tensor:
    is_near = native.abs(x) < 0.25
    near = polynomial(native.square(select(is_near, x, 0)), list(_SINC.values()))
    return native.where(is_near, near, sin_pi(x) * (1 / math.pi) / select(is_near, 1, x))


def _sinc_derivative(x: Tensor, y: Tensor) -> Tensor:
    is_near = native.abs(native.stop_gradient(x)) < 0.25
    small, (angle, sign) = select(is_near, x, 0), half_turns(x)
    terms = [term * 2 * k for k, term in _SINC.items() if k]
    far = (native.cos(angle) * sign - y) / select(is_near, 1, x)
    return native.where(is_near, polynomial(small * small, terms) * small, far)


_define(
    "sinc",
    "``sin(pi * x) / (pi * x)``, and one at zero.",
    _sinc,
    _sinc_derivative,
    samples="small",
)

# Logarithms and exponentials.


def _logit(p: Tensor) -> Tensor:
    middle = select(p < 0.25, 0.5, p)
    near_root = native.log1p((middle * 2 - 1) / (1 - middle))
    return native.where(p < 0.25, native.log(p / (1 - p)), near_root)


def _unless_zero(x: Tensor, y: Tensor) -> Tensor:
    """``y``, with one wherever a factor ``x`` of zero is to win. It never wins over NaN."""
    return select(native.logical_and(is_zero(x), native.equal(y, y)), 1, y)


_define(
    "expit",
    "``1 / (1 + exp(-x))``. Unlike that of ``nn.sigmoid``, its derivative is exact in both tails.",
    lambda x: native.sigmoid(x),
    lambda x, y: y * native.expit(-x),
    samples="matrix",
)
_define(
    "log_expit",
    "``log(expit(x))``, exact in both tails.",
    lambda x: -native.softplus(-x),
    lambda x, y: native.expit(-x),
    samples="matrix",
)
_define(
    "logit",
    "``log(x / (1 - x))``, the inverse of ``expit``.",
    _logit,
    lambda x, y: 1 / (x * (1 - x)),
    samples="shares",
)
_define(
    "xlogy",
    "``x1 * log(x2)``, and zero where ``x1`` is zero.",
    lambda x, y: x * native.log(_unless_zero(x, y)),
    lambda x, y, z: native.log(y),
    lambda x, y, z: native.xdivy(x, y),
    samples="matrix positive",
)
_define_part(
    "xdivy",
    lambda x, y: x / _unless_zero(x, y),
    lambda x, y, z: 1 / y,
    lambda x, y, z: native.xdivy(-z, y),  # XLA would join two divisions into one by the square.
)


def _axes(x: Tensor, axis: Axes | None) -> Any:
    return normalize_axes(range(len(x.shape)) if axis is None else axis, len(x.shape))


def _below_top(x: Tensor, top: Tensor) -> Tensor:
    """``x - top``, which is zero for equal infinities too."""
    is_same = native.logical_and(native.isinf(top), native.equal(x, top))
    return select(is_same, 0, x) - select(is_same, 0, top)


def _log_of_total(gaps: Tensor, axes: Any) -> Tensor:
    """``log(sum(exp(gaps)))`` where the largest is zero. Its term stays out of the sum."""
    ones = indicator(gaps >= 0, gaps)
    rest = native.sum(native.exp(gaps) - ones, axes, True)
    return native.log1p(rest + (native.sum(ones, axes, True) - 1))


def _weighted_total(x: Tensor, weights: Tensor, axes: Any) -> tuple[Tensor, Tensor]:
    """The largest entry that has a weight, and the weighted sum of ``exp(x - that)``."""
    is_absent = is_zero(weights)
    top = native.max(select(is_absent, -math.inf, native.stop_gradient(x)), axes, True)
    gaps = at_most(_below_top(x, top), 709 if dtype_of(x) == "float64" else 88)
    gaps = select(native.logical_and(is_absent, native.isnan(gaps)), 0, gaps)
    return top, native.sum(weights * native.exp(gaps), axes, True)


@define(
    case("cube", axis=(0, 2)),
    namespace=_SPECIAL,
    reference="special.logsumexp",
    args={
        "b": "A weight for each exponential, which broadcasts with ``a``.",
        "return_sign": "Whether to give the sum's sign too. Otherwise a negative sum gives NaN.",
    },
    returns="A tensor, or with ``return_sign`` the logarithm of the magnitude and the sign.",
)
def logsumexp(
    a: Operand,
    axis: Axes | None = None,
    b: Operand = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Tensor:
    """``log(sum(b * exp(a)))`` along one axis, several, or all. It does not overflow."""
    given = [checked_operand("logsumexp", x, "f") for x in promote([a] if b is None else [a, b])]
    x, *weights = map(at_least_single, given)
    if weights:
        x, weights = x + native.zeros_like(weights[0]), [weights[0] + native.zeros_like(x)]
    axes = _axes(x, axis)
    if not axes:  # A sum of one term.
        x, *weights = (native.expand_dims(each, 0) for each in (x, *weights))
        axes, keepdims = (0,), False
    if 0 in x.shape:
        sign = native.sum(x, axes, True)
        y = sign - math.inf
    elif weights:
        top, total = _weighted_total(x, weights[0], axes)
        sign = native.sign(total)
        y = top + native.log(total * sign if return_sign else total)
    else:
        top = native.max(native.stop_gradient(x), axes, True)
        y = top + _log_of_total(_below_top(x, top), axes)
        sign = select(native.isnan(top), top, 1)
    if native.is_tracked(x):  # An infinite term is the whole sum, but its gap is a constant.
        y = y + native.sum(select(native.logical_and(x >= math.inf, x <= y), x, 0), axes, True)
    if not return_sign:
        return in_precision_of(drop_axes(y, axes, keepdims), given[0])
    sign = select(y <= -math.inf, 0, sign)
    return tuple(in_precision_of(drop_axes(each, axes, keepdims), given[0]) for each in (y, sign))


@define(
    case("matrix"),
    namespace=_SPECIAL,
    primitive="softmax",
    reference="special.softmax",
    returns="A tensor of the same shape.",
)
def softmax(x: Operand, axis: Axes | None = None) -> Tensor:
    """As ``nn.softmax``, but by default over all axes."""
    return activations.softmax(x, axis)


@define(
    case("matrix", axis=-1),
    namespace=_SPECIAL,
    reference="special.log_softmax",
    returns="A tensor of the same shape.",
)
def log_softmax(x: Operand, axis: Axes | None = None) -> Tensor:
    """``log(softmax(x))``, exact for the smallest and the largest shares."""
    x = checked_operand("log_softmax", x, "f")
    wide, axes = at_least_single(x), _axes(x, axis)
    if not axes or 0 in x.shape:
        return x - x
    gaps = wide - native.max(native.stop_gradient(wide), axes, True)
    if native.is_tracked(gaps):
        # No shift changes the result. This one spares the largest share's derivative a 1 - share.
        is_top = gaps >= 0
        count = at_least(native.sum(indicator(is_top, gaps), axes, True), 1)
        gaps = gaps - native.sum(select(is_top, gaps, 0), axes, True) / count
    return in_precision_of(gaps - _log_of_total(gaps, axes), x)
