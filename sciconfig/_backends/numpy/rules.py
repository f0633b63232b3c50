"""Attaches a derivative rule to a function on NumPy, and the linear maps that autograd lacks.

It is one new primitive, so autograd's own are left as other libraries expect them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.builtins import tuple as make_tuple
from autograd.extend import defjvp_argnums, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.shared import sums

Function = Callable[..., Tensor]


@primitive  # type: ignore[untyped-decorator]
def ruled(rule: Rule, *xs: Tensor) -> Any:
    ys = rule.function(*xs)
    # autograd has no zero for a boolean scalar.
    return ys[0] if len(ys) == 1 else tuple(map(np.asarray, ys))


def _as_list(result: Any) -> list[Tensor]:
    values = getval(result)
    if type(values) is not tuple:
        return [result]
    return [result[i] if y.dtype.kind in "fc" else y for i, y in enumerate(values)]


def _conjugate(g: Tensor) -> Tensor:
    # autograd's gradients are the conjugates of a rule's.
    return anp.conj(g) if g.dtype.kind == "c" else g


def _vjp(argnums: Sequence[int], result: Any, arguments: Any, keywords: Any) -> Any:
    rule, *xs = arguments
    wanted = [i in argnums for i in range(1, len(arguments))]

    def vjp(g: Any) -> list[Tensor]:
        given = [_conjugate(each if isbox(each) else np.asarray(each)) for each in _as_list(g)]
        found = rule.vjp(xs, _as_list(result), given, wanted)
        pairs = [(found[i - 1], xs[i - 1]) for i in argnums]
        return [anp.zeros_like(x) if each is None else _conjugate(each) for each, x in pairs]

    return vjp


def _jvp(argnums: Sequence[int], tangents: Any, result: Any, arguments: Any, keywords: Any) -> Any:
    (rule, *xs), given, ys = arguments, dict(zip(argnums, tangents)), _as_list(result)
    found = rule.jvp(xs, ys, [given.get(i) for i in range(1, len(arguments))])
    dense = [anp.zeros_like(y) if t is None else t for t, y in zip(found, ys)]
    return dense[0] if len(dense) == 1 else make_tuple(dense)


defvjp_argnums(ruled, _vjp)
defjvp_argnums(ruled, _jvp)


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    return _as_list(ruled(rule, *xs))


def linear(name: str, function: Function, adjoint: Function) -> Function:
    """A function that is linear in its first argument, with ``adjoint(g, x, *rest)``."""

    def apply(x: Tensor, *rest: Any) -> Tensor:
        if not isbox(x):
            return function(x, *rest)
        rule = Rule(
            name,
            "linear",
            lambda x: [function(x, *rest)],
            lambda xs, ys, cotangents, wanted: [adjoint(cotangents[0], xs[0], *rest)],
            lambda xs, ys, tangents: [apply(tangents[0], *rest)],
        )
        return ruled(rule, x)

    return apply


def unbroadcast(g: Tensor, shape: tuple[int, ...]) -> Tensor:
    extra = g.ndim - len(shape)
    axes = tuple(i for i in range(g.ndim) if i < extra or shape[i - extra] != g.shape[i])
    return anp.reshape(total(g, axes, False), shape) if axes else g


def _spread(g: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return broadcast_to(g if keepdims or axis is None else anp.expand_dims(g, axis), x.shape)


def _add_rows(x: Tensor, rows: Any, count: int) -> Tensor:
    result = np.zeros((count, *x.shape[1:]), x.dtype)
    np.add.at(result, rows, x)
    return result


def _cast_back(g: Tensor, x: Tensor, _: Any) -> Tensor:
    return cast(anp.real(g) if g.dtype.kind == "c" != x.dtype.kind else g, x.dtype)


def _add(x: Tensor, axis: Any, keepdims: Any) -> Tensor:
    return np.add.reduce(x, axis, keepdims=keepdims)


def accurate_sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """NumPy adds in pairs only along the axis that is contiguous in memory."""
    if x.dtype.kind not in "fc" or (axis is None and x.flags.forc):
        return _add(x, axis, keepdims)
    if x.dtype == np.float16:
        return accurate_sum(x.astype(np.float32), axis, keepdims).astype(x.dtype)
    if type(axis) is int and (x.shape[axis] <= sums.SHORT or x.strides[axis] == x.itemsize):
        return _add(x, axis, keepdims)
    axes = sums.long_axes(x.shape, axis)[0]
    if not axes:
        return _add(x, axis, keepdims)
    return sums.sum_in_blocks(np.ascontiguousarray(x), axes, keepdims, _add, np.reshape)[()]


cast: Function = linear("cast", lambda x, dtype: np.asarray(x).astype(dtype), _cast_back)
broadcast_to = linear(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, shape).copy(),
    lambda g, x, _: unbroadcast(g, x.shape),
)
total = linear("sum", lambda x, axis, keep: accurate_sum(np.asarray(x), axis, keep), _spread)
take = linear("take", lambda x, rows: x[rows], lambda g, x, rows: add_rows(g, rows, len(x)))
add_rows: Function = linear("add_rows", _add_rows, lambda g, _, rows, count: take(g, rows))


def _power_by_base(x: Tensor, y: Tensor) -> Tensor:
    if isinstance(y, (int, float)):
        return x * y if y == 2 else x ** (y - 1) * y if y else anp.zeros_like(x)
    # An exponent of zero stays only where 0 * inf looms, since its own derivative needs the rest.
    is_lowered = (getval(y) != 0) | (np.abs(getval(x)) > (0 if isbox(y) else 1e-9))
    return x ** (y - np.asarray(is_lowered, getval(y).dtype)) * y


def _power_by_exponent(x: Tensor, z: Tensor) -> Tensor:
    return z * anp.log(x + np.asarray((getval(x) == 0) & (getval(z) == 0), z.dtype))


#: In place of autograd's rules, as ``product(g, x, y, result)`` for each operand. Its own square
#: the divisor, turn float32 into float64, and have a wrong mixed derivative at an exponent of zero.
PRODUCTS: dict[Any, tuple[Function, Function]] = {
    anp.power: (
        lambda g, x, y, z: g * _power_by_base(x, y),
        lambda g, x, y, z: g * _power_by_exponent(x, z),
    ),
    **dict.fromkeys(
        (anp.divide, anp.true_divide),
        (lambda g, x, y, z: g / y, lambda g, x, y, z: g * (-z / y)),
    ),
}


def pulled_back(g: Tensor, like: Tensor) -> Tensor:
    """The gradient of an operand that was broadcast, and may have met a complex one."""
    return unbroadcast(anp.real(g) if g.dtype.kind == "c" != like.dtype.kind else g, like.shape)
