"""Learning rates that change with the step."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sciconfig as sc
from sciconfig import xp
from sciconfig.optim._checks import checked

#: From the number of steps taken so far to a learning rate.
Schedule = Callable[[Any], Any]


def _as_float(count: Any) -> Any:
    """In the default float, or in float32 if that is too narrow to count."""
    real = sc.default_float()
    return xp.asarray(count, dtype=xp.float64 if real == "float64" else xp.float32)


def exponential_decay(
    init_value: float,
    transition_steps: int,
    decay_rate: float,
    transition_begin: int = 0,
    staircase: bool = False,
    end_value: float | None = None,
) -> Schedule:
    """The schedule ``init_value * decay_rate ** (count / transition_steps)``.

    Args:
        init_value: The first learning rate.
        transition_steps: The number of steps in which it changes by ``decay_rate``.
        decay_rate: A positive factor.
        transition_begin: The number of steps before the decay starts.
        staircase: Whether the exponent is rounded down, so that the rate changes in jumps.
        end_value: A value at which the rate stays, once it gets there.

    Returns:
        A function from a step count to a scalar tensor, to pass as a ``learning_rate``.

    Raises:
        InvalidValueError: If a number is negative, or ``transition_steps`` or ``decay_rate`` is 0.

    Example:
        >>> from sciconfig import optim
        >>> float(sc.to_numpy(optim.exponential_decay(1.0, 100, 0.5)(200)))
        0.25
    """
    first, begin = checked("init_value", init_value), checked("transition_begin", transition_begin)
    steps = checked("transition_steps", transition_steps, 1)
    factor = checked("decay_rate", decay_rate, 1e-300)
    end = None if end_value is None else checked("end_value", end_value)

    def schedule(count: Any) -> Any:
        elapsed = xp.maximum(_as_float(count) - begin, 0)
        # A compiler multiplies by the reciprocal, which may put a whole quotient just below itself.
        power = xp.floor((elapsed + 0.5) / steps) if staircase else elapsed / steps
        rate = first * xp.pow(factor, power)
        if end is None:
            return rate
        return xp.maximum(rate, end) if factor < 1 else xp.minimum(rate, end)

    return schedule


def warmup_cosine_decay_schedule(
    init_value: float,
    peak_value: float,
    warmup_steps: int,
    decay_steps: int,
    end_value: float = 0.0,
    exponent: float = 1.0,
) -> Schedule:
    """A schedule that rises along a line, and then falls along half a cosine.

    Args:
        init_value: The first learning rate.
        peak_value: The rate at the end of the warm-up.
        warmup_steps: The length of the warm-up, which may be 0.
        decay_steps: The length of the whole schedule, with the warm-up.
        end_value: The rate from ``decay_steps`` on.
        exponent: The power to which the cosine is raised.

    Returns:
        A function from a step count to a scalar tensor, to pass as a ``learning_rate``.

    Raises:
        InvalidValueError: If a number is negative, or no step follows the warm-up.

    Example:
        >>> from sciconfig import optim
        >>> float(sc.to_numpy(optim.warmup_cosine_decay_schedule(0.0, 1.0, 8, 100)(2)))
        0.25
    """
    first, peak = checked("init_value", init_value), checked("peak_value", peak_value)
    end, power = checked("end_value", end_value), checked("exponent", exponent)
    warmup = checked("warmup_steps", warmup_steps)
    length = checked("decay_steps (which include warmup_steps)", decay_steps, warmup + 1) - warmup

    def schedule(count: Any) -> Any:
        step = _as_float(count)
        rising = first + (peak - first) * step / (warmup or 1)
        # As the square of a sine, the cosine keeps its digits near the end.
        left = xp.clip(warmup + length - step, 0, length) / length
        falling = end + (peak - end) * xp.pow(xp.sin(math.pi / 2 * left), 2 * power)
        return xp.where(step < warmup, rising, falling)

    return schedule
