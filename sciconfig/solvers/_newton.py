"""A damped Newton method, differentiated by the implicit function theorem."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sciconfig as sc
from sciconfig import xp
from sciconfig.solvers import _problem
from sciconfig.solvers._problem import Tensor, Vector, largest

_SHORTEST_STEP = 2.0**-20


def _iterate(f: Callable[[Tensor], Tensor], x0: Tensor, tol: float, maxiter: int) -> Any:
    no, eps = xp.asarray(False), float(xp.finfo(x0.dtype).eps)

    def step(carry: Any) -> Any:
        x, residual, *_, count = carry
        jacobian = sc.jacrev(f)(x)
        inverse = xp.linalg.inv(jacobian)
        # The share of the determinant that rounding the entries can take away, in any units.
        doubt = eps * xp.sum(xp.abs(inverse * xp.matrix_transpose(jacobian)))
        move = xp.where(doubt < 1, -xp.matmul(inverse, residual), xp.nan)
        is_close = xp.all(xp.abs(move) <= tol * xp.abs(x))
        # The rounding of large entries that are done must not hide the progress of small ones.
        enough = tol * xp.abs(x) * xp.where(is_close, tol, xp.ones_like(x))
        counts = xp.astype(~(xp.abs(move) <= enough), x.dtype)
        size = largest(counts * move)

        # Progress is measured by the next step, which does not depend on the equations' units.
        def trial(share: Tensor) -> tuple[Tensor, ...]:
            found = f(x + share * move)
            following = -xp.matmul(inverse, found)
            return share, found, largest(counts * following) <= (1 - share / 2) * size, following

        # An entry at zero has no size to compare with. But where the Jacobian stays the same over
        # a tiny step, only rounding can keep that step from gaining.
        def is_linear() -> Tensor:
            bend = xp.matmul(inverse, xp.matmul(sc.jacrev(f)(x + move) - jacobian, move))
            return xp.all(xp.abs(bend) <= xp.abs(move) / 4 + enough + tol * size)

        whole = trial(xp.ones_like(size))
        is_tiny = (size <= tol * xp.maximum(largest(x), 1)) & xp.all(xp.isfinite(whole[1]))
        # Far from zero, a step may be small beside x and yet large for f. The next one tells.
        is_exact = is_close & xp.all(xp.abs(whole[3]) <= enough)
        is_rounding = sc.cond(is_tiny & ~(whole[2] | is_exact), is_linear, lambda: no)
        is_done = is_exact | is_rounding
        share, found, is_better, following = sc.while_loop(
            lambda each: ~(each[2] | is_done) & (each[0] > _SHORTEST_STEP) & xp.isfinite(size),
            lambda each: trial(each[0] / 2),
            whole,
        )
        is_last, moves = is_done | ~is_better, is_better | is_rounding
        # An entry that falls to zero may gain until it underflows, which maxiter need not wait for.
        is_solved = is_done | (whole[2] & (size <= tol * tol * largest(x)))
        # Nor need it wait for a multiple root, which gains slowly until rounding stops it.
        is_solved = is_solved | (is_close & (whole[2] | ~is_better))
        x, residual = xp.where(moves, x + share * move, x), xp.where(moves, found, residual)
        return x, residual, xp.where(moves, following, move), is_solved, is_last, count + 1

    # A step may land in a tail where f underflows to zero. One more finds the Jacobian singular.
    first = f(x0)
    x, residual, move, is_solved, is_last, count = sc.while_loop(
        lambda carry: ~carry[4] & (carry[5] < maxiter),
        step,
        (x0, first, xp.zeros_like(x0), no, ~(largest(first) > 0), _problem.counter()),
    )
    # Steps are also tiny beside a pole or a cusp, but there f does not grow as one moves away.
    left, away = largest(residual), 16 * tol * xp.maximum(largest(x), 1)
    direction = xp.where(is_solved, move / _problem.unit_of(move), 0)
    is_false = largest(f(x + away * direction)) < 2 * left
    is_zero = (left <= 0) & xp.all(xp.isfinite(x + move))
    return x, (is_zero | (is_solved & ~is_false), is_last, count, left, largest(move))


def _failure(report: Any) -> str:
    _, is_stuck, count, residual, move = _problem.read(report)
    if not math.isfinite(residual):
        return "root got NaN or an infinity from f at x0. Start where f is defined."
    why = "Raise maxiter, or start nearer to a root"
    if not math.isfinite(move):
        why = "The Jacobian is singular or not finite there. Start elsewhere"
    elif is_stuck:
        why = "No step makes progress. Start elsewhere, or if rounding is the cause, raise tol"
    return f"root did not converge: after {count:.0f} iterations, |f| is {residual:.1e}. {why}."


def root(
    f: Callable[..., Any], x0: Any, *args: Any, tol: float | None = None, maxiter: int = 50
) -> Any:
    """Solve ``f(x, *args) = 0`` by Newton's method, with a dense Jacobian and a line search.

    Derivatives reach ``args`` and what ``f`` closes over.

    Args:
        f: A function whose result is like ``x``.
        x0: The first guess: a tensor or a tree, real or complex.
        *args: Further arguments of ``f``.
        tol: The iteration ends after a step that is below ``tol`` times ``x`` in each entry, and
            leaves an error below ``tol**2`` times ``x`` or at the level of rounding. By default
            it is the square root of the dtype's precision, so a simple root gets all its digits.
        maxiter: The most iterations.

    Returns:
        The root, like ``x0``. Inside ``jit``, ``vmap`` or a loop, a failure gives NaN.

    Raises:
        InvalidValueError: If it does not converge, or meets a singular Jacobian.

    Example:
        >>> from sciconfig import solvers
        >>> cube_root = lambda a: solvers.root(lambda x, a: x**3 - a, 1.0, a)
        >>> [round(float(sc.to_numpy(y)), 4) for y in sc.value_and_grad(cube_root)(8.0)]
        [2.0, 0.0833]
    """
    packing, steps = Vector(x0, "x0"), _problem.limit("maxiter", maxiter)
    within = math.sqrt(packing.eps) if tol is None else _problem.tolerance("tol", tol, False)
    residual, constants = packing.convert(f, "f", args)

    def root(start: Tensor, constants: Any) -> Any:
        return _iterate(lambda x: residual(x, constants), start, within, steps)

    def backward(args: Any, output: Any, cotangent: Any) -> Any:
        x, constants = output[0], args[1]
        if not constants:
            return None, None
        jacobian = sc.jacrev(residual)(x, constants)
        adjoint = xp.linalg.solve(xp.matrix_transpose(jacobian), cotangent[0])
        return None, sc.vjp(lambda c: residual(x, c), constants)[1](-adjoint)

    x, report = sc.custom_vjp(root, backward)(packing.packed, constants)
    return packing.unpack(sc.error_if(x, ~report[0], lambda: _failure(report)))
