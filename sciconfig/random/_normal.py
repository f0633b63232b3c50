"""The inverse of the normal distribution function, in portable ops."""

from __future__ import annotations

import math
from typing import NamedTuple

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of

#: A range that begins this many standard deviations out is drawn by ``in_tail``.
TAIL = 3.0


class Piece(NamedTuple):
    """``erfinv(x) / x``, as a polynomial in ``w - shift``, where ``w = -log(1 - x * x)``.

    All pieces but the first take ``sqrt(w)`` for ``w``.
    """

    #: The ``w`` from which it applies.
    start: float
    shift: float
    #: From the highest power down.
    coefficients: str


#: From M. Giles, "Approximating the erfinv function", 2011. JAX uses them too.
PIECES = {
    "float32": (
        Piece(
            0.0,
            2.5,
            """
            2.81022636e-08 3.43273939e-07 -3.5233877e-06 -4.39150654e-06 0.00021858087
            -0.00125372503 -0.00417768164 0.246640727 1.50140941
            """,
        ),
        Piece(
            5.0,
            3.0,
            """
            -0.000200214257 0.000100950558 0.00134934322 -0.00367342844 0.00573950773 -0.0076224613
            0.00943887047 1.00167406 2.83297682
            """,
        ),
    ),
    "float64": (
        Piece(
            0.0,
            3.125,
            """
            -3.64441206401782e-21 -1.6850591381820166e-19 1.28584807152564e-18
            1.1157877678025181e-17 -1.333171662854621e-16 2.0972767875968562e-17
            6.637638134358324e-15 -4.054566272975207e-14 -8.151934197605472e-14
            2.6335093153082323e-12 -1.2975133253453532e-11 -5.415412054294628e-11
            1.0512122733215323e-09 -4.112633980346984e-09 -2.9070369957882005e-08
            4.2347877827932404e-07 -1.3654692000834679e-06 -1.3882523362786469e-05
            0.00018673420803405714 -0.000740702534166267 -0.006033670871430149 0.24015818242558962
            1.6536545626831027
            """,
        ),
        Piece(
            6.25,
            3.25,
            """
            2.2137376921775787e-09 9.075656193888539e-08 -2.7517406297064545e-07
            1.8239629214389228e-08 1.5027403968909828e-06 -4.013867526981546e-06
            2.9234449089955446e-06 1.2475304481671779e-05 -4.7318229009055734e-05
            6.828485145957318e-05 2.4031110387097894e-05 -0.0003550375203628475
            0.0009532893797373805 -0.0016882755560235047 0.002491442096107851 -0.003751208507569241
            0.005370914553590064 1.0052589676941592 3.0838856104922208
            """,
        ),
        Piece(
            16.0,
            5.0,
            """
            -2.7109920616438573e-11 -2.555641816996525e-10 1.5076572693500548e-09
            -3.789465440126737e-09 7.61570120807834e-09 -1.496002662714924e-08 2.914795345090108e-08
            -6.771199775845234e-08 2.2900482228026655e-07 -9.9298272942317e-07 4.526062597223154e-06
            -1.968177810553167e-05 7.599527703001776e-05 -0.00021503011930044477
            -0.00013871931833623122 1.0103004648645344 4.849906401408584
            """,
        ),
    ),
}


def erfinv(x: Tensor) -> Tensor:
    """For ``abs(x) < 1``. It rounds ``x * x`` as JAX does, which moves the tails by many ulps."""
    pieces = PIECES[dtype_of(x)]
    # XLA's log1p is off by a hundred ulps in float64. The minimum keeps the square rounded.
    one = constant(1, x)
    w = -native.log(one - native.minimum(x * x, one))
    reached = [w >= constant(piece.start, w) for piece in pieces[1:]]

    def by_piece(first: float, *others: float) -> Tensor:
        found = constant(first, x)
        for is_reached, value in zip(reached, others):
            found = select(is_reached, value, found)
        return found

    w = native.where(reached[0], native.sqrt(w), w) - by_piece(*[each.shift for each in pieces])
    rows = [[float(word) for word in piece.coefficients.split()] for piece in pieces]
    first, *others = zip(*[[0.0] * (len(rows[0]) - len(row)) + row for row in rows])
    total = by_piece(*first)
    for column in others:
        total = total * w + by_piece(*column)
    return total * x


def _hazard(x: Tensor) -> Tensor:
    """The density over the mass beyond ``x >= TAIL``, by Laplace's continued fraction."""
    total = x
    for depth in range(56 if dtype_of(x) == "float64" else 16, 0, -1):
        total = x + constant(depth, x) / total
    return total


def in_tail(fractions: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """The quantiles between finite bounds beyond ``TAIL``, where ``erf`` has too few values."""
    at_lower = _hazard(lower)

    def decay(x: Tensor, hazard: Tensor) -> Tensor:
        """The logarithm of the mass beyond ``lower`` over that beyond ``x``."""
        return (x - lower) * (x + lower) * 0.5 + native.log(hazard / at_lower)

    wanted = -native.log1p(fractions * native.expm1(-decay(upper, _hazard(upper))))
    x = lower * native.sqrt(wanted * 2.0 / lower / lower + 1.0)
    for _ in range(3):  # Newton's method, from within 0.13.
        hazard = _hazard(x)
        x = x - (decay(x, hazard) - wanted) / hazard
    return x


def erfinv_derivative(x: Tensor, y: Tensor) -> Tensor:
    return native.exp(y * y) * constant(math.sqrt(math.pi) / 2, y)
