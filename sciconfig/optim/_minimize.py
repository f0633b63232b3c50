"""SciPy's ``minimize`` on a pytree."""

from __future__ import annotations

import inspect
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import sciconfig as sc
from sciconfig import xp
from sciconfig.errors import ConfigWarning, InvalidValueError

_NEWTON_METHODS = ("newton-cg", "trust-ncg", "trust-krylov")


class _Objective:
    """The loss and its gradient as a function of SciPy's vector, which is real and float64."""

    def __init__(self, loss: Callable[..., Any], params: Any, args: tuple[Any, ...]) -> None:
        import numpy as np

        leaves = [sc.to_numpy(x) for x in sc.tree_leaves(params) if type(x) is not int]
        if any(x.dtype.kind not in "fc" for x in leaves):
            raise InvalidValueError(
                "minimize got integers or booleans among the parameters. Convert them with "
                "as_real, or pass them as a further argument of the loss."
            )
        vector, unravel = sc.ravel(params)
        start = sc.to_numpy(vector)
        if not start.size:
            raise InvalidValueError("minimize got no parameters. Pass a tree that holds a tensor.")
        self._dtype, self._unravel, self._args = start.dtype, unravel, args
        self._wide = np.result_type(start.dtype, np.float64)

        def flat(v: Any, *args: Any) -> Any:
            return loss(unravel(v), *args)

        def curvature(v: Any, direction: Any, *args: Any) -> Any:
            return sc.vjp(lambda v: sc.grad(flat)(v, *args), v)[1](direction)

        self._both, self._curvature = sc.jit(sc.value_and_grad(flat)), sc.jit(curvature)
        self.start = start.astype(self._wide).view(float)
        #: The precision of the narrowest parameter.
        self.eps = max(float(xp.finfo(x.dtype).eps) for x in [start, *leaves])
        self.best = math.inf
        #: Whether a loss or a gradient has not been finite, since the loss last fell.
        self.is_blocked = False
        self._last = b"", math.nan

    def _narrow(self, x: Any) -> Any:
        return x.astype(float).view(self._wide).astype(self._dtype)

    def _widen(self, vector: Any) -> Any:
        return sc.to_numpy(vector).astype(self._wide).view(float)

    def tree(self, x: Any) -> Any:
        return self._unravel(self._narrow(x))

    def value_at(self, x: Any) -> float:
        """An iteration nearly always ends at the point that it tried last."""
        if x.tobytes() == self._last[0]:
            return self._last[1]
        return float(sc.to_numpy(self._both(self._narrow(x), *self._args)[0]))

    def hessp(self, x: Any, direction: Any) -> Any:
        return self._widen(self._curvature(self._narrow(x), self._narrow(direction), *self._args))

    def __call__(self, x: Any) -> tuple[float, Any]:
        value, gradient = self._both(self._narrow(x), *self._args)
        value, gradient = float(sc.to_numpy(value)), self._widen(gradient)
        self._last = x.tobytes(), value
        if not math.isfinite(value + abs(gradient).max()):
            self.is_blocked = True
        elif value < self.best:
            self.best, self.is_blocked = value, False
        return value, gradient


def _on_iteration(objective: _Objective, callback: Any, every: int) -> Callable[..., Any]:
    from scipy.optimize import OptimizeResult

    count = 0
    takes_result = callback and "intermediate_result" in inspect.signature(callback).parameters

    def on_iteration(x: Any, *rest: Any) -> Any:
        nonlocal count
        count += 1
        if every and count % every == 0:
            print(f"iteration {count}  loss {objective.value_at(x):.6e}", file=sys.stderr)
        if takes_result:
            result = OptimizeResult(x=objective.tree(x), fun=objective.value_at(x), nit=count)
            return callback(intermediate_result=result)
        return callback and callback(objective.tree(x), *rest)

    return on_iteration


def _early_stop(objective: _Objective, result: Any, keywords: dict[str, Any]) -> str | None:
    """Why the run stalled, where SciPy may well report that it has converged."""
    if objective.is_blocked:
        result.success = False
        return "the loss or its gradient was not finite. Start elsewhere, or pass bounds"
    is_stalled = result.get("status") in (0, 2) and "PGTOL" not in str(result.message)
    if objective.eps < 1e-15 or not is_stalled or "jac" not in result or "constraints" in keywords:
        return None
    options, tol = keywords["options"], keywords.get("tol")
    largest = abs(result.jac).max()
    is_asked = result.success and options.get("ftol", tol or 0) >= objective.eps
    if is_asked or largest <= options.get("gtol", 1e-5 if tol is None else tol):
        return None
    return (
        f"the loss no longer fell, though its gradient still has an entry of {largest:.1e}. "
        "Rounding in float32 or less ends a line search early. To go further, call "
        "sciconfig.set_default_float('float64') before making the parameters"
    )


def minimize(
    loss: Callable[..., Any], params: Any, *args: Any, method: str = "L-BFGS-B", **keywords: Any
) -> Any:
    """Minimise a function of a tree with SciPy, using its compiled gradient.

    It warns if the run stalls in less than float64, or at a loss that is not finite.

    Args:
        loss: ``loss(params, *args)`` gives a real scalar.
        params: The start: a tensor or a tree, real or complex.
        *args: Further arguments of ``loss``.
        method: A method of ``scipy.optimize.minimize``.
        **keywords: Its other keywords. ``options={"disp": n}`` writes the loss to standard error
            at every nth iteration. A ``callback`` gets a tree in place of each vector. ``bounds``
            and ``constraints`` refer to the vector of ``sciconfig.ravel(params)``.

    Returns:
        SciPy's ``OptimizeResult``, whose ``x`` is a tree like ``params``.

    Raises:
        InvalidValueError: If a parameter holds integers, or ``jac`` or ``args`` is given.

    Example:
        >>> from sciconfig import optim
        >>> result = optim.minimize(lambda p, c: xp.square(p["w"] - c), {"w": 0.0}, 3.0)
        >>> round(float(sc.to_numpy(result.x["w"])), 4)
        3.0
    """
    import scipy.optimize

    for name in {"jac", "args"} & keywords.keys():
        raise InvalidValueError(
            f"minimize does not take {name}. Call minimize(loss, params, *args), which "
            "differentiates the loss itself."
        )
    if isinstance(keywords.get("bounds"), dict):
        raise InvalidValueError(
            "minimize got a dict as bounds. Pass a pair (low, high) for each entry of the vector "
            "of sciconfig.ravel(params)."
        )
    objective = _Objective(loss, params, args)
    # SciPy's own differences of gradients take a step that float32 rounds away.
    if str(method).lower() in _NEWTON_METHODS and keywords.get("hess") is None:
        keywords["hessp"] = keywords.get("hessp") or objective.hessp
    keywords["options"] = options = dict(keywords.get("options") or {})
    every, callback = int(options.pop("disp", None) or 0), keywords.get("callback")
    if every or callback:
        keywords["callback"] = _on_iteration(objective, callback, every)
    result = scipy.optimize.minimize(
        objective, objective.start, jac=True, method=method, **keywords
    )
    if reason := _early_stop(objective, result, keywords):
        result.message = f"Stopped after {result.get('nit', 0)} iterations: {reason}."
        warnings.warn(f"minimize: {result.message}", ConfigWarning, stacklevel=2)
    if every:
        print(f"loss {result.fun:.6e}  {result.message}", file=sys.stderr)
    result.x = objective.tree(result.x)
    return result
