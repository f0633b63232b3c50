"""The values of the gamma function, its logarithm, that one's derivatives, and ``betaln``."""

from __future__ import annotations

import math

from numpy.polynomial import Polynomial

from sciconfig._backends.contract.primitives import Tensor, Unary
from sciconfig._ops.elementwise import select
from sciconfig._ops.fits import GAMMALN_ROOTS
from sciconfig._ops.native import native
from sciconfig._ops.piecewise import (
    at_least,
    at_most,
    fitted,
    fraction,
    is_double,
    is_zero,
    magnitude,
    negated,
    polynomial,
    sin_pi,
)

#: From here on, Stirling's series holds. Up to here, the fit of ``_log_factorial`` does.
_LARGE = 7
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def _log_factorial(x: Tensor) -> Tensor:
    """``gammaln(1 + x)``, with its two roots as factors."""
    return fitted("log factorial", 1 / (x + 4)) * (x * (x - 1))


def _stirling(x: Tensor, n: int = -1) -> Tensor:
    """The Bernoulli terms in the series of ``polygamma(x, n)``, or by default of ``gammaln``."""
    terms = [
        number * math.factorial(2 * k + n - 1) / math.factorial(2 * k)
        for k, number in enumerate(_BERNOULLI[: 8 if is_double(x) else 4], 1)
    ]
    inverse = 1 / x
    return polynomial(inverse * inverse, terms[::-1]) * native.integer_power(inverse, n + 2)


def _is_pole(x: Tensor) -> Tensor:
    return native.logical_and(x <= 0, is_zero(fraction(x)))


def _sine_size(x: Tensor) -> Tensor:
    """``abs(sin(pi * x))``."""
    return native.sin(magnitude(fraction(x)) * math.pi)


def _around_negative_roots(x: Tensor, elsewhere: Tensor) -> Tensor:
    """``gammaln`` from -4 to -2, where the terms of the reflection formula cancel."""
    excess = native.zeros_like(x) - 1  # It is 1 / abs(gamma(x)) - 1.
    for pole, roots in GAMMALN_ROOTS.items():
        is_inside = native.logical_and(x > pole, x < pole + 1)
        held = select(is_inside, x, pole)
        found = fitted(f"gamma from {pole}", held)
        for head, rest in roots:
            # The choice keeps a compiler from adding the two parts of the root first.
            found = found * (select(is_inside, x - head, 0) - rest)
        excess = native.where(is_inside, found, excess)
    held = at_least(excess, -0.8)
    # XLA's log1p is off by a hundred ulps around -0.4.
    found = native.where(held < -0.25, native.log(held + 1), native.log1p(held))
    return native.where(excess > -0.8, -found, elsewhere)


def gammaln(x: Tensor, kernel: Unary) -> Tensor:
    """The framework's ``kernel`` serves for large operands and at the poles."""
    x = select(x <= -math.inf, math.inf, x)
    is_direct = native.logical_or(x > _LARGE + 1, _is_pole(x))
    held = select(is_direct, 1, x)
    size = native.where(held < 1, magnitude(held), held - 1)
    large = kernel(native.where(is_direct, x, size + 1))
    factorial = native.where(size > _LARGE, large, _log_factorial(at_most(size, _LARGE)))
    divisor = native.where(held < 0, _sine_size(held) * (1 / math.pi), at_most(held, 1))
    found = negated(held < 0, factorial) - native.log(divisor)
    return native.where(is_direct, large, _around_negative_roots(x, found))


def gamma(x: Tensor) -> Tensor:
    """The exponential of ``gammaln`` would lose as many digits as that has before its point."""
    is_negative, size = x < 0, magnitude(x)
    # For a negative operand, these are reciprocals.
    near = native.exp(negated(is_negative, _log_factorial(at_most(size, _LARGE))))
    large = at_most(at_least(size, _LARGE), 200 if is_double(x) else 42)
    root = native.pow(large, negated(is_negative, large * 0.5 - 0.25))
    rest = native.exp(negated(is_negative, _stirling(large) + _LOG_ROOT_TWO_PI - large))
    is_far = size > _LARGE
    sine = select(_is_pole(x), math.nan, sin_pi(x)) * (1 / math.pi)
    divisor = native.where(is_negative, sine * select(is_far, large, 1), select(is_far, 1, x))
    return native.where(is_far, root * rest, near) / divisor * select(is_far, root, 1)


def _cotangent_derivative(x: Tensor, n: int) -> Tensor:
    """The derivative of order ``n`` of ``pi * cot(pi * x)``, as a polynomial in the cotangent."""
    rest, form = fraction(x), Polynomial([0, math.pi])
    for _ in range(n):
        form = form.deriv() * Polynomial([-math.pi, 0, -math.pi])
    cotangent = native.sin((0.5 - magnitude(rest)) * math.pi) / native.sin(rest * math.pi)
    return polynomial(cotangent, form.coef[::-1].tolist())


def polygamma(x: Tensor, n: int) -> Tensor:
    """The derivative of order ``n`` of ``digamma``, by recurrence up to Stirling's series."""
    is_negative, steps = x < 0, (9 if is_double(x) else 5) + n
    start = native.where(is_negative, 1 - x, x)
    end = start + steps
    total = native.integer_power(1 / end, n + 1) * 0.5
    for k in range(steps - 1, -1, -1):
        total = total + native.integer_power(1 / (start + k if k else start), n + 1)
    lead = native.integer_power(1 / end, n) * math.factorial(n - 1) if n else -native.log(end)
    total = total * math.factorial(n) + _stirling(end, n) + lead
    is_pole = native.logical_and(is_negative, _is_pole(x))
    turn = _cotangent_derivative(select(is_negative, select(is_pole, 0.5, x), 0.5), n)
    found = native.where(is_negative, -total - turn, total if n % 2 else -total)
    return select(is_pole, math.inf if n % 2 else math.nan, found)


def polygamma_drop(a: Tensor, b: Tensor, n: int) -> Tensor:
    """``polygamma(a, n) - polygamma(a + b, n)``, which cancels where ``a`` is far the larger."""
    least = _LARGE + 3 * n
    is_far = native.logical_and(a > least, b > a * -0.5 + least / 2)
    start, step = select(is_far, a, least), select(is_far, b, 0)
    growth = native.log1p(step / start)

    def drop(k: int) -> Tensor:
        """Of ``(k - 1)! / x ** k``."""
        power = native.integer_power(1 / start, k)
        return native.expm1(growth * -k) * power * -math.factorial(k - 1)

    far = _stirling(start, n) - _stirling(start + step, n) + drop(n + 1) * 0.5
    far = far + (drop(n) if n else growth)
    near = native.polygamma(a, n) - native.polygamma(a + b, n)
    return native.where(is_far, far if n % 2 else -far, near)


def _ordered(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return native.where(a < b, a, b), native.where(a < b, b, a)


def _betaln_of_positive(a: Tensor, b: Tensor) -> Tensor:
    """For a large operand, the leading terms of Stirling's series are cancelled on paper."""
    low, high = _ordered(a, b)
    small, other = at_most(low, _LARGE), at_most(high, _LARGE)
    first = native.lgamma(small)
    neither = first + (native.lgamma(other) - native.lgamma(small + other))
    large = at_least(high, _LARGE)
    share = low / large
    growth = native.log1p(share)
    # XLA flushes a subnormal share to zero.
    spread = native.where(share < 1e-30, low * (1 - 0.5 / large), (large - 0.5) * growth)
    common = _stirling(large) - _stirling(large + at_most(low, 1e30)) - spread
    one = first + small * (1 - native.log(large) - growth) + common
    low = at_least(low, _LARGE)
    both = low * (native.log(low / large) - growth) - native.log(low) * 0.5
    both = both + _stirling(low) + _LOG_ROOT_TWO_PI + common
    return native.where(high > _LARGE, native.where(low > _LARGE, both, one), neither)


def betaln(a: Tensor, b: Tensor) -> Tensor:
    """The reflection formula turns each negative operand into a positive one."""
    low, high = _ordered(a, b)
    is_infinite = high >= math.inf
    high = select(is_infinite, 1, high)
    total, is_reflected = low + high, low <= 0
    # The three cases of a reflection, by the sign of the larger operand and of the sum.
    are_both, is_sum_positive = high <= 0, total > 0
    is_inverted = native.logical_and(is_reflected, native.logical_or(are_both, is_sum_positive))
    first = native.where(is_inverted, 1 - low, native.where(is_reflected, 1 - total, low))
    second = native.where(is_inverted, native.where(are_both, 1 - high, total), high)
    found = negated(is_inverted, _betaln_of_positive(first, second))

    def log_sine(is_used: Tensor, x: Tensor) -> Tensor:
        sine = _sine_size(x)
        return native.log(select(native.logical_and(is_used, sine > 0), sine, 1))

    rests, has_sum = fraction(low) + fraction(high), total <= 0
    sines = log_sine(has_sum, rests) - log_sine(is_reflected, low) - log_sine(are_both, high)
    divisor = select(is_inverted, native.where(are_both, 1 - total, high), math.pi)
    found = found + sines - select(is_inverted, native.log(divisor * (1 / math.pi)), 0)
    # A pole of the sum cancels one of an operand.
    is_sum_pole = native.logical_and(has_sum, is_zero(fraction(rests)))
    found = select(
        native.logical_and(is_sum_pole, native.logical_not(_is_pole(low))), -math.inf, found
    )
    is_pole = native.logical_or(
        native.logical_and(_is_pole(low), native.logical_not(is_sum_pole)), _is_pole(high)
    )
    found = select(is_infinite, select(low > 0, -math.inf, native.abs(low) + math.inf), found)
    return select(is_pole, math.inf, found)
