"""Attaches a derivative rule to a function on JAX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.jax import _compat, markers


def _is_smooth(x: Tensor) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def _is_tracer(x: Tensor) -> bool:
    return isinstance(x, jax.core.Tracer) and _is_smooth(x)


#: It stands before the name of an elementwise op under its rule, so that a recorder knows the op.
ELEMENTWISE = "sciconfig_op_"


def _tangent(t: Tensor | None, y: Tensor) -> Tensor:
    if not _is_smooth(y):
        return np.zeros(y.shape, _compat.discrete_tangent_dtype(y.dtype))
    return jnp.zeros_like(y) if t is None else t.astype(y.dtype)


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    # JAX transposes the forward rule itself. A custom_vjp would have no forward mode.
    def function(*xs: Tensor) -> list[Tensor]:
        if not any(map(_is_tracer, xs)):
            return list(rule.function(*xs))
        # The gradient of a scan puts this body in the place of the call, and the next derivative
        # would be that of the body (jax 5832). So the body has the rule too.
        ys = rule.function(*[markers.detach.bind(x) if _is_tracer(x) else x for x in xs])
        smooth = filter(_is_smooth, ys)
        attached = iter(markers.attach.bind(*xs, *smooth, count=len(xs), ruled=smooth_results))
        return [next(attached) if _is_smooth(y) else y for y in ys]

    def smooth_results(*xs: Tensor) -> list[Tensor]:
        return list(filter(_is_smooth, ruled(*xs)))

    def jvp(xs: Sequence[Tensor], tangents: Sequence[Any]) -> Any:
        ys = ruled(*xs)
        given = [
            None if type(t) is SymbolicZero or t.dtype == jax.dtypes.float0 else t for t in tangents
        ]
        found = rule.jvp(xs, ys, given) if any(t is not None for t in given) else [None] * len(ys)
        return ys, [_tangent(t, y) for t, y in zip(found, ys)]

    function.__name__ = ELEMENTWISE + rule.name if rule.kind == "elementwise" else rule.name
    ruled = jax.custom_jvp(function)
    ruled.defjvp(jvp, symbolic_zeros=True)
    results: Sequence[Tensor] = ruled(*xs)
    return results
