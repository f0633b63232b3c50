"""Functions for which autograd has no rule, or one that is missing in a mode, slow or wrong.

They are new primitives, so autograd's own are left as other libraries expect them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defvjp, primitive
from autograd.tracer import box_types, getval

from sciconfig._backends.contract.primitives import Tensor

Function = Callable[..., Tensor]


def _fresh(function: Function, name: str | None = None) -> Function:
    # Wrapping a ufunc itself would replace autograd's entry for it.
    def raw(*args: Any) -> Tensor:
        return function(*args)

    raw.__name__ = name or function.__name__
    wrapped: Function = primitive(raw)
    return wrapped


def entrywise(function: Function, slope: Callable[[Tensor, Tensor], Tensor]) -> Function:
    """``function``, with ``slope(x, result)`` as its derivative in both modes."""
    traced = _fresh(function)
    defvjp(traced, lambda y, x: lambda g: g * slope(x, y))
    defjvp(traced, lambda g, y, x: g * slope(x, y))
    return lambda x: traced(x) if type(x) in box_types else function(x)


def linear(function: Function, adjoint: Function) -> Function:
    """A function that is linear in its first argument, with ``adjoint(g, x, *rest)``."""
    traced = _fresh(function)
    defvjp(traced, lambda _, x, *rest: lambda g: adjoint(g, x, *rest))
    defjvp(traced, "same")
    return traced


def _special(name: str) -> Function:
    def function(*args: Any) -> Tensor:
        from scipy import special  # It takes longer to import than all the rest.

        result, dtype = getattr(special, name)(*args), args[-1].dtype
        return result.astype(dtype, copy=False) if dtype.kind == "f" else result

    function.__name__ = name
    return function


def _softplus(x: Tensor) -> Tensor:
    return np.maximum(x, 0 * x.dtype.type(1)) + np.log1p(np.exp(-np.abs(x)))


polygamma = _fresh(_special("polygamma"))
defvjp(polygamma, None, lambda _, n, x: lambda g: g * polygamma(n + 1, x))
defjvp(polygamma, None, lambda g, _, n, x: g * polygamma(n + 1, x))

tanh = entrywise(np.tanh, lambda _, y: 1 - y * y)
sqrt = entrywise(np.sqrt, lambda _, y: 0.5 / y)
abs = entrywise(np.abs, lambda x, _: np.sign(getval(x)))
erf = entrywise(_special("erf"), lambda x, _: anp.exp(-x * x) * 1.1283791670955126)
lgamma = entrywise(_special("gammaln"), lambda x, _: polygamma(0, x))
sigmoid = entrywise(_special("expit"), lambda _, y: y * (1 - y))
softplus = entrywise(_softplus, lambda x, _: sigmoid(x))
relu = entrywise(lambda x: np.maximum(x, x.dtype.type(0)), lambda x, _: getval(x) > 0)


def unbroadcast(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    extra = g.ndim - len(shape)
    axes = tuple(i for i in range(g.ndim) if i < extra or shape[i - extra] != g.shape[i])
    return anp.reshape(total(g, axes, False), shape) if axes else g


def _spread(g: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return broadcast_to(g if keepdims or axis is None else anp.expand_dims(g, axis), x.shape)


def _cast(x: Tensor, dtype: Any) -> Tensor:
    return np.asarray(x).astype(dtype)


cast: Function = linear(_cast, lambda g, x, _: cast(g, x.dtype))
flip: Function = linear(np.flip, lambda g, _, axes: flip(g, axes))
broadcast_to = linear(
    lambda x, shape: np.broadcast_to(x, shape).copy(), lambda g, x, _: unbroadcast(g, x.shape)
)
total = linear(lambda x, axis, keepdims: np.add.reduce(x, axis, keepdims=keepdims), _spread)
cumsum: Function = linear(np.cumsum, lambda g, _, axis: flip(cumsum(flip(g, axis), axis), axis))
take = linear(lambda x, rows: x[rows], lambda g, x, rows: add_rows(g, rows, len(x)))


def _add_rows(x: Tensor, rows: Any, count: int) -> Tensor:
    result = np.zeros((count, *x.shape[1:]), x.dtype)
    np.add.at(result, rows, x)
    return result


add_rows: Function = linear(_add_rows, lambda g, _, rows, count: take(g, rows))


def _first(condition: Tensor, g: Tensor) -> Tensor:
    return where(condition, g, np.zeros((), g.dtype))


where = _fresh(np.where)
defvjp(
    where,
    None,
    lambda _, c, x, y: lambda g: unbroadcast(_first(c, g), x.shape),
    lambda _, c, x, y: lambda g: unbroadcast(_first(~c, g), y.shape),
)
defjvp(
    where,
    None,
    lambda g, z, c, x, y: _first(np.broadcast_to(c, z.shape), g),
    lambda g, z, c, x, y: _first(np.broadcast_to(~c, z.shape), g),
)


def extreme(function: Function) -> Function:
    """``min`` or ``max``, with a gradient that keeps its dtype."""
    traced = _fresh(
        lambda x, axis, keepdims: function(x, axis, keepdims=keepdims), function.__name__
    )

    def shares(x: Tensor, axis: Any) -> Tensor:
        x = getval(x)
        chosen = (x == function(x, axis, keepdims=True)).astype(x.dtype)
        return chosen / chosen.sum(axis, keepdims=True)

    defvjp(traced, lambda _, x, axis, keep: lambda g: _spread(g, x, axis, keep) * shares(x, axis))
    defjvp(traced, lambda g, _, x, axis, keep: total(g * shares(x, axis), axis, keep))
    return traced


def chooser(function: Function) -> Function:
    """``minimum`` or ``maximum``, with a gradient that keeps its dtype."""
    traced = _fresh(function)

    def share(z: Tensor, mine: Tensor, other: Tensor) -> Tensor:
        z, mine, other = getval(z), getval(mine), getval(other)
        return np.where(mine == other, 0.5, mine == z).astype(z.dtype)

    defvjp(
        traced,
        lambda z, x, y: lambda g: unbroadcast(g * share(z, x, y), x.shape),
        lambda z, x, y: lambda g: unbroadcast(g * share(z, y, x), y.shape),
    )
    defjvp(traced, lambda g, z, x, y: g * share(z, x, y), lambda g, z, x, y: g * share(z, y, x))
    return traced


def _swap(x: Tensor) -> Tensor:
    return anp.swapaxes(x, -1, -2)


solve = _fresh(np.linalg.solve)
defvjp(
    solve,
    lambda x, a, b: lambda g: -solve(_swap(a), g) @ _swap(x),
    lambda x, a, b: lambda g: solve(_swap(a), g),
)
defjvp(solve, lambda g, x, a, b: -solve(a, g @ x), lambda g, x, a, b: solve(a, g))


def power_slope(x: Tensor, y: Tensor) -> Tensor:
    """The slope of ``x ** y`` in ``x``. autograd's own turns float32 into float64."""
    if isinstance(y, (int, float)):
        return x * y if y == 2 else x ** (y - 1) * y if y else anp.zeros_like(x)
    return x ** where(getval(y) != 0, y - 1, anp.ones_like(y)) * y
