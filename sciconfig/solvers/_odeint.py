"""``odeint``, and its derivatives of every order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import sciconfig as sc
from sciconfig import xp
from sciconfig.errors import InvalidValueError
from sciconfig.solvers import _adjoint, _problem
from sciconfig.solvers._dormand_prince import Point, Stepper, no_piece, rms
from sciconfig.solvers._problem import Function, Tensor, Vector


class _Equation(NamedTuple):
    f: Function
    rtol: float
    atol: float
    max_steps: int
    hmax: float | None


def _begin(equation: _Equation, y0: Tensor, t: Tensor, constants: Any) -> Any:
    """The stepper, its first point, and the sign with which the times rise."""
    f, rtol, atol, max_steps, hmax = equation
    sign, limits = xp.where(t[-1] < t[0], -1, xp.ones_like(t[0])), xp.finfo(t.dtype)
    floor = max(atol, float(limits.smallest_normal))
    stepper = Stepper(
        lambda y, s: sign * f(y, sign * s, constants),
        lambda error, size: rms(error / (floor + rtol * size)),
        max_steps,
        float(limits.eps),
        longest=hmax,
    )
    start = sign * t[0]
    return stepper, stepper.begin(start, y0, stepper.f(y0, start), xp.abs(t[-1] - t[0])), sign


def _integrate(equation: _Equation, y0: Tensor, t: Tensor, constants: Any) -> Any:
    stepper, first, sign = _begin(equation, y0, t, constants)
    times = sign * t
    end = times[-1]

    def to_output(carry: tuple[Point, Any], time: Tensor) -> Any:
        carry = sc.while_loop(
            lambda each: (each[0].t < time) & stepper.can_go_on(each[0]),
            lambda each: stepper.attempt(each[0], end, each[1]),
            carry,
        )
        return carry, carry[1].at(time)

    (last, _), ys = sc.scan(to_output, (first, no_piece(first)), times)
    return ys, (last.t >= end, last.attempts, sign * last.t)


def _failure(equation: _Equation, report: Any) -> str:
    _, attempts, time = _problem.read(report)
    if attempts >= equation.max_steps:
        return (
            f"odeint reached only t = {time:.6g} in max_steps = {equation.max_steps}. Raise it or "
            "the tolerances. A stiff equation needs an implicit method."
        )
    return (
        f"odeint's step underflowed at t = {time:.6g}. The solution may blow up there, or f may "
        "give NaN. If not, raise the tolerances or use float64."
    )


def _tangents(equation: _Equation, y0: Tensor, t: Tensor, constants: Any, along: Any) -> Tensor:
    """The derivative of the solution along a direction in ``y0`` and the constants."""
    n, count = y0.shape[0], len(constants)
    sizes = [xp.linalg.vector_norm(x) for x in sc.tree_map(sc.stop_gradient, sc.tree_leaves(along))]
    unit = _problem.unit_of(xp.asarray(sizes, dtype=y0.dtype))
    dy0, directions = sc.tree_map(lambda x: x / xp.astype(unit, x.dtype), along)

    def both(z: Tensor, t: Tensor, given: Any) -> Tensor:
        point, direction = (z[:n], given[:count]), (z[n:], given[count:])
        return xp.concat(sc.jvp(lambda x: equation.f(x[0], t, x[1]), point, direction))

    zs = _solve(equation._replace(f=both), xp.concat([y0, dy0]), t, [*constants, *directions])
    return unit * zs[:, n:]


def _gradients(equation: _Equation, steps: Tensor, *args: Any) -> Any:
    """The cotangents of ``y0`` and the constants, for those of the solution."""

    def adjoint(steps: Tensor, y0: Tensor, t: Tensor, constants: Any, g: Tensor) -> Any:
        stepper, first, sign = _begin(equation, y0, t, constants)
        packing = Vector([y0, *constants], "The adjoint")

        def pullback(y: Tensor, s: Tensor, a: Tensor) -> Tensor:
            found = sc.vjp(lambda x: equation.f(x[0], sign * s, x[1:]), [y, *constants])[1](
                sign * a
            )
            return xp.asarray(packing.pack(found, "A cotangent"), dtype=y0.dtype)

        z, is_done = _adjoint.integrate(
            stepper, first, steps, sign * t, g, pullback, packing.sizes, equation.rtol
        )
        by_y0, *by_constants = packing.unpack(z)
        return (by_y0, by_constants), is_done

    # The adjoint's product with any direction is that of g with the tangents along it.
    def backward(args: Any, _: Any, cotangent: Any) -> Any:
        _, *point, g = args
        ys, pullback = sc.vjp(lambda x: _tangents(equation, x[0], x[1], x[2], cotangent[0]), point)
        return None, *pullback(g), ys

    gradients, is_done = sc.custom_vjp(adjoint, backward)(steps, *args)
    message = (
        "The gradient of odeint failed: its step underflowed, or it took ten times max_steps. "
        "Check that f has a finite derivative along the solution, or raise rtol."
    )
    return sc.error_if(gradients, ~is_done, message)


def _solve(equation: _Equation, y0: Tensor, t: Tensor, constants: Any) -> Tensor:
    def odeint(*args: Any) -> Any:
        return _integrate(equation, *args)

    def backward(args: Any, output: Any, cotangent: Any) -> Any:
        (ys, report), g, (_, t, constants) = output, cotangent[0], args
        by_y0, by_constants = _gradients(equation, report[1], *args, g)
        dy_dt = sc.vmap(lambda y, t, c: equation.f(y, t, c), (0, 0, None))(ys, t, constants)
        by_t = xp.sum(g * dy_dt, axis=1)
        return by_y0, xp.concat([by_t[:1] - xp.sum(by_y0 * dy_dt[0]), by_t[1:]]), by_constants

    ys, report = sc.custom_vjp(odeint, backward)(y0, t, constants)
    return sc.error_if(ys, ~report[0], lambda: _failure(equation, report))


def _times(t: Any, dtype: Any) -> Tensor:
    """The times in the dtype of the state, which must keep their order and their distances."""
    import numpy as np

    times = xp.asarray(t, dtype=dtype)
    if len(times.shape) != 1 or not times.shape[0]:
        raise InvalidValueError(
            f"t has shape {list(times.shape)}. Pass a vector of times that begins with that of y0."
        )
    rounded = sc.stop_gradient(times)
    gaps = rounded[1:] - rounded[:-1]
    is_ordered = xp.all(xp.isfinite(times)) & (xp.all(gaps >= 0) | xp.all(gaps <= 0))
    message = "odeint's t is out of order, or not finite. Pass times that only rise or only fall."
    times = sc.error_if(times, ~is_ordered, message)
    is_on_host = not any(map(sc.backend.is_tensor, sc.tree_leaves(t)))
    given = np.asarray(t, float) if is_on_host else sc.stop_gradient(xp.asarray(t))
    elapsed = xp.asarray(given - given[0], dtype=dtype)
    is_coarse = _problem.largest(rounded - rounded[0] - elapsed) > 1e-3 * xp.abs(elapsed[-1])
    message = (
        "odeint's times are too close together for their size in float32, the precision of y0. "
        "Count them from t[0], or use float64."
    )
    return sc.error_if(times, is_coarse, message)


def odeint(
    f: Callable[..., Any],
    y0: Any,
    t: Any,
    *args: Any,
    rtol: float | None = None,
    atol: float | None = None,
    max_steps: int = 100_000,
    hmax: float | None = None,
) -> Any:
    """Integrate ``dy/dt = f(y, t, *args)`` by adaptive Dormand-Prince steps.

    Derivatives reach ``y0``, ``t``, ``args`` and what ``f`` closes over.

    Args:
        f: A function whose result is like ``y``.
        y0: The state at ``t[0]``: a tensor or a tree, real or complex.
        t: The times of the output, in rising or in falling order.
        *args: Further arguments of ``f``.
        rtol: Each step's error is held to ``atol + rtol * abs(y)``, in the root mean square over
            the entries. By default it is 1e-8 in float64, and 1e-5 in float32.
        atol: By default it is 1e-10 in float64, and 1e-7 in float32.
        max_steps: The most steps in all, with those that are rejected.
        hmax: The longest step. Without it, a step may pass over a short pulse in ``f``.

    Returns:
        A tree like ``y0``, with a first axis for the times. Inside ``jit``, ``vmap`` or a loop, a
        failure gives NaN.

    Raises:
        InvalidValueError: If ``t`` is out of order, the step underflows, or ``max_steps`` is hit.

    Example:
        >>> from sciconfig import solvers
        >>> ys = solvers.odeint(lambda y, t, rate: -rate * y, 1.0, [0.0, 1.0], 2.0)
        >>> round(float(sc.to_numpy(ys)[-1]), 4)
        0.1353
    """
    packing = Vector(y0, "y0")
    times = _times(t, packing.dtype)
    default = 1e-8 if packing.eps < 1e-15 else 1e-5
    relative = default if rtol is None else _problem.tolerance("rtol", rtol, False)
    absolute = default / 100 if atol is None else _problem.tolerance("atol", atol)
    longest = None if hmax is None else _problem.tolerance("hmax", hmax, False)
    converted, constants = packing.convert(f, "f", args, times[0])
    equation = _Equation(
        converted, relative, absolute, _problem.limit("max_steps", max_steps), longest
    )
    return packing.unpack(_solve(equation, packing.packed, times, constants))
