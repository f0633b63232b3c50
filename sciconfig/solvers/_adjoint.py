"""The adjoint equation of an ODE, along a solution that is only ever integrated forwards.

Integrating the solution backwards would be unstable wherever it decays. So it is computed again, a
chunk of steps at a time from a stack of checkpoints, and the adjoint runs back over each chunk's
polynomials with steps of its own. Memory does not depend on the number of steps.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import sciconfig as sc
from sciconfig import xp
from sciconfig.solvers._dormand_prince import Piece, Point, Stepper, no_piece, rms
from sciconfig.solvers._problem import Tensor, counter, largest

_CHUNK, _SLOTS = 32, 32


def _replay(stepper: Stepper, point: Point, end: Tensor) -> tuple[Point, Any]:
    """A chunk of steps, with the time at which each ends and its polynomial."""

    def step(carry: tuple[Point, Piece], _: None) -> Any:
        point, piece = carry
        goes_on = (point.t < end) & stepper.can_go_on(point)
        point, piece = sc.cond(goes_on, lambda: stepper.attempt(point, end, piece), lambda: carry)
        return (point, piece), (point.t, piece)

    (point, _), chunk = sc.scan(step, (point, no_piece(point)), length=_CHUNK)
    return point, chunk


def _row(stacks: Any, index: Tensor) -> Any:
    return sc.tree_map(lambda x: x[index], stacks)


def _places(x: Tensor) -> Tensor:
    return xp.arange(x.shape[0], dtype=xp.int32)


def _measure(sizes: list[int], rtol: float, floor: Tensor, error: Tensor, size: Tensor) -> Tensor:
    """The adjoint is linear, so its tolerance is relative to its own size, however it decays."""
    ratios = error / (rtol * (size + xp.maximum(xp.max(size[: sizes[0]]), floor)))
    ends = list(itertools.accumulate(sizes))
    worst = rms(ratios[: sizes[0]])
    for start, end in zip(ends, ends[1:]):
        # The derivative by one constant may be NaN, and nobody may want it.
        part = ratios[start:end]
        worst = xp.maximum(worst, rms(xp.where(xp.isnan(part), 0, part))) if end > start else worst
    return worst


def integrate(
    stepper: Stepper, first: Point, steps: Tensor, times: Tensor, jumps: Tensor, *adjoint: Any
) -> tuple[Tensor, Tensor]:
    """Run the adjoint back from the last time to the first.

    Args:
        stepper: That of the solution.
        first: Its start.
        steps: About how many attempts it took.
        times: The times of the output, which rise.
        jumps: The cotangent of the output at each.
        *adjoint: ``pullback(y, t, a)``, which gives the cotangents of ``y`` and of the constants as
            one vector, then the lengths of those parts, and the relative tolerance.

    Returns:
        That vector's integral, and whether the integration got there.
    """
    pullback, sizes, rtol = adjoint
    n, eps, count = sizes[0], stepper.eps, times.shape[0]
    floor = xp.maximum(eps * largest(jumps), xp.finfo(jumps.dtype).smallest_normal / eps / rtol)
    measure = functools.partial(_measure, sizes, rtol, floor)
    # It also stops at every output, so it may need more steps than the solution.
    most = min(10 * stepper.max_steps + count, 2**31 - 1)

    def jumped(z: Tensor, jump: Tensor) -> Tensor:
        return xp.concat([z[:n] + jump, z[n:]])

    def run_back(back: Point, index: Tensor, chunk: Any, lowest: Tensor) -> Any:
        """Down to the time ``lowest``. The adjoint's own time is minus that of the solution."""
        ends, pieces = chunk

        def place(s: Tensor) -> Tensor:
            return xp.sum(xp.astype(ends[:-1] < -s[..., None], xp.int32), axis=-1, dtype=xp.int32)

        def solution(moments: list[Tensor]) -> list[Any]:
            s = xp.stack(moments)
            places = place(s)
            start, length, terms = sc.tree_map(lambda x: xp.take(x, places, axis=0), pieces)
            ys = Piece(start[:, None], length[:, None], terms).at(-s[:, None])
            return [(ys[i], -each) for i, each in enumerate(moments)]

        own = Stepper(lambda z, at: pullback(*at, z[:n]), measure, most, eps, solution)

        def is_before(end: Tensor, back: Point) -> Tensor:
            return (back.t < end) & own.can_go_on(back)

        def to_next_output(carry: Any) -> Any:
            back, index = carry
            is_due = -times[index] <= back.t
            z = jumped(back.y, xp.where(is_due, jumps[index], 0))
            index = index - xp.astype(is_due, xp.int32)
            end = -xp.maximum(times[index], lowest)

            def step(back: Point) -> Point:
                # It must not leap over a pulse that the solution took small steps for.
                near = -pieces.start[xp.maximum(place(back.t) - 3, 0)]
                return own.attempt(back, xp.minimum(end, near))[0]

            back = back._replace(y=z, dy_dt=own.f(z, *solution([back.t])))
            return sc.while_loop(functools.partial(is_before, end), step, back), index

        return sc.while_loop(
            lambda each: is_before(-lowest, each[0]), to_next_output, (back, index)
        )

    def goes_on(carry: Any) -> Tensor:
        point, back = carry[0], carry[4]
        is_alive = stepper._replace(max_steps=most).can_go_on(back) & stepper.can_go_on(point)
        return (-back.t > first.t) & is_alive

    def next_chunk(carry: Any) -> Any:
        """Run the adjoint over it if it is the last one that is left, or else move on."""
        point, stack, top, steps, back, index = carry
        after, chunk = _replay(stepper, point, -back.t)
        is_last = after.t >= -back.t
        back, index = run_back(back, index, chunk, xp.where(is_last, point.t, -back.t))
        # Checkpoints lie closer together towards the end, where fewer slots are left.
        saved = stack.attempts[top]
        is_kept = (after.attempts - saved) * (_SLOTS - top) >= 2 * (steps - saved)
        rises = ~is_last & is_kept & (top < _SLOTS - 1)
        falls = is_last & xp.equal(point.attempts, saved) & (top > 0)
        is_next = xp.equal(_places(stack.t), top + 1)
        stack = sc.tree_map(
            lambda rows, x: xp.where(is_next[:, None] if len(x.shape) else is_next, x, rows),
            stack,
            after,
        )
        top = top + xp.astype(rises, xp.int32) - xp.astype(falls, xp.int32)
        steps = xp.where(is_last, point.attempts, steps)
        point = sc.tree_map(lambda a, b: xp.where(is_last, a, b), _row(stack, top), after)
        return point, stack, top, steps, back, index

    zeros = xp.broadcast_to(xp.zeros_like(first.t), (sum(sizes),))
    back = stepper.begin(-times[-1], zeros, zeros, times[-1] - times[0])
    stack = sc.tree_map(lambda x: xp.broadcast_to(x, (_SLOTS, *x.shape)), first)
    carry = first, stack, counter(), steps, back, counter(count - 1)
    *_, back, index = sc.while_loop(goes_on, next_chunk, carry)
    left = xp.sum(xp.where(_places(times)[:, None] <= index, jumps, 0), axis=0)
    return jumped(back.y, left), -back.t <= first.t
