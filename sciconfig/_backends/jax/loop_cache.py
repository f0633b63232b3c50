"""Compiles a loop or a branch that runs outside ``jit`` once for each program.

JAX keys its own cache by the identity of the traced body. That is new at each call, since Python
state may have changed, so JAX would compile each time and keep thousands of programs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

_MOST_PROGRAMS = 32
#: Parameters that hold derivative rules. By the time a loop runs, all derivatives are taken.
_RULES = frozenset("ruled jvp_jaxpr_fun jvp_jaxpr_thunk fwd_jaxpr_thunk bwd out_trees".split())


class _Keyed:
    """A value that is compared by a key."""

    def __init__(self, key: Hashable, value: Any) -> None:
        self.key, self.value = key, value

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


def _key(value: Any) -> Hashable:
    """Equal for two values only if they make the same computation."""
    if isinstance(value, ClosedJaxpr):
        return _key_of_jaxpr(value.jaxpr), _key(value.consts)
    if isinstance(value, Jaxpr):
        return _key_of_jaxpr(value)
    if isinstance(value, (tuple, list)):
        return type(value), *map(_key, value)
    if isinstance(value, dict):
        return tuple([(name, _key(x)) for name, x in value.items() if name not in _RULES])
    if isinstance(value, (np.ndarray, np.generic, float, complex)):
        array = np.asarray(value)
        return array.dtype, array.shape, array.tobytes()
    return (type(value), value) if isinstance(value, Hashable) else _Keyed(id(value), value)


def _key_of_jaxpr(jaxpr: Any) -> Hashable:
    numbers: dict[Any, int] = {}

    def keys(variables: Any) -> Hashable:
        return tuple(
            (_key(x.val) if type(x) is Literal else numbers.setdefault(x, len(numbers)), x.aval)
            for x in variables
        )

    inputs = keys(jaxpr.constvars), keys(jaxpr.invars)
    equations = tuple(
        (each.primitive, keys(each.invars), keys(each.outvars), _key(each.params), _mode(each.ctx))
        for each in jaxpr.eqns
    )
    return inputs, equations, keys(jaxpr.outvars)


def _mode(context: Any) -> Hashable:
    return context.compute_type, context.threefry_partitionable


@functools.lru_cache(maxsize=_MOST_PROGRAMS)
def _compiled(primitive: Any, parameters: _Keyed) -> Any:
    def loop(*operands: Any) -> Any:
        return primitive.bind(*operands, **parameters.value)

    loop.__name__ = primitive.name
    return jax.jit(loop)


def cached(primitive: Any, native: Callable[..., Any]) -> Callable[..., Any]:
    """What takes the place of ``native``, the function that runs a primitive on known values."""

    def run(*operands: Any, **parameters: Any) -> Any:
        config = jax.config
        # In these cases jit calls its function on known values, which would lead back here.
        if not operands or config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs:
            return native(*operands, **parameters)
        return _compiled(primitive, _Keyed(_key(parameters), parameters))(*operands)

    return run
