"""One adaptive step of the Dormand-Prince pair 5(4), and the polynomial that spans it.

The coefficients are those of Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sciconfig import xp
from sciconfig.solvers._problem import Tensor

#: The last two stages lie at the end of the step.
_NODES = (1 / 5, 3 / 10, 4 / 5, 8 / 9)
_STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_DENSE = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


class Point(NamedTuple):
    """Where an integration stands. Its time always rises."""

    t: Tensor
    y: Tensor
    dy_dt: Tensor
    #: The length of the next attempt, and the number of attempts so far.
    dt: Tensor
    attempts: Tensor


class Piece(NamedTuple):
    """The solution within one step."""

    start: Tensor
    length: Tensor
    terms: Any

    def at(self, t: Tensor) -> Tensor:
        a, b, c, d, e = self.terms
        done = (t - self.start) / self.length
        left = 1 - done
        return a + done * (b + left * (c + done * (d + left * e)))


def no_piece(point: Point) -> Piece:
    return Piece(point.t, xp.ones_like(point.t), (point.y, *[xp.zeros_like(point.y)] * 4))


def rms(x: Tensor) -> Tensor:
    return xp.sqrt(xp.sum(x * x) / x.shape[0])


def _combined(weights: Sequence[float], stages: Sequence[Tensor]) -> Tensor:
    first, *rest = [weight * dy_dt for weight, dy_dt in zip(weights, stages) if weight]
    return sum(rest, first)


class Stepper(NamedTuple):
    f: Callable[[Tensor, Tensor], Tensor]
    #: From the error and the size of each entry to one number, which is 1 at the tolerance.
    measure: Callable[[Tensor, Tensor], Tensor]
    max_steps: int
    eps: float
    #: Gives what ``f`` takes in place of each time of a step.
    prepare: Callable[[list[Tensor]], list[Any]] = list
    longest: float | None = None

    def begin(self, t: Tensor, y: Tensor, dy_dt: Tensor, span: Tensor) -> Point:
        dt = xp.maximum(1e-4 * span, 16 * self.eps * xp.abs(t))
        return Point(t, y, dy_dt, dt, xp.zeros_like(t, dtype=xp.int32))

    def can_go_on(self, point: Point) -> Tensor:
        return (point.dt > 2 * self.eps * xp.abs(point.t)) & (point.attempts < self.max_steps)

    def attempt(self, point: Point, end: Tensor, piece: Piece | None = None) -> tuple[Point, Any]:
        """Try a step that does not pass ``end``. If it fails, ``piece`` stays as it is."""
        t, y, dy_dt, dt, attempts = point
        dt = dt if self.longest is None else xp.minimum(dt, self.longest)
        later = xp.minimum(t + dt, end)
        h, stages = later - t, [dy_dt]
        *inner, last = self.prepare([*[t + node * h for node in _NODES], later])
        for moment, weights in zip([*inner, last, last], _STAGES):
            change = h * _combined(weights, stages)
            new = y + change
            stages.append(self.f(new, moment))
        error = self.measure(h * _combined(_ERROR, stages), xp.maximum(xp.abs(y), xp.abs(new)))
        is_good = error <= 1
        factor = 0.9 * xp.pow(xp.maximum(xp.where(error < 1e3, error, 1e3), 1e-5), -0.2)
        # A step that was cut short says nothing against the length that it should have had.
        kept = xp.where(is_good & (t + dt > end), dt, 0)
        # If rounding made a failed step longer than dt, it would round the next to the same length.
        dt = xp.maximum(xp.where(is_good, h, xp.minimum(h, dt)) * factor, kept)

        def chosen(new: Sequence[Tensor], old: Sequence[Tensor]) -> tuple[Tensor, ...]:
            return tuple([xp.where(is_good, *pair) for pair in zip(new, old)])

        if piece is not None:
            bend = h * dy_dt - change
            twist, rest = change - h * stages[-1] - bend, h * _combined(_DENSE, stages)
            start, length = chosen((t, h), piece[:2])
            piece = Piece(start, length, chosen((y, change, bend, twist, rest), piece.terms))
        t, y, dy_dt = chosen((later, new, stages[-1]), point[:3])
        return Point(t, y, dy_dt, dt, attempts + 1), piece
