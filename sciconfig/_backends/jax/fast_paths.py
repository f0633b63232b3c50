"""Outside any trace, a composed op is compiled whole, since each of its parts costs a dispatch.

The program takes the branches that usual values take, and tells whether these values were usual.
If they were not, the composed form runs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sciconfig._backends.contract.primitives import Tensor, TopK
from sciconfig._backends.jax import _compat, precision
from sciconfig._util import tracing

Function = Callable[..., Any]

_Array = _compat.array_class()
is_top_level = _compat.top_level_check()
#: No floats: a program for each value of a tolerance would never be used again.
_STATIC = frozenset([int, bool, str, type(None)])
_SINGLE = np.dtype("float32")


def _is_static(value: Any) -> bool:
    return type(value) in _STATIC or (type(value) is tuple and all(map(_is_static, value)))


def _compiled(op: Function, count: int) -> Function:
    @functools.lru_cache(256, typed=True)
    def program(_default_float: str, /, *parameters: Any, **options: Any) -> Any:
        def traced(*xs: Tensor) -> tuple[Any, Tensor | None]:
            with tracing.assuming() as flags:
                y = op(*xs, *parameters, **options)
            return y, jnp.stack([each.any() for each in flags]).any() if flags else None

        traced.__name__ = op.__name__
        return jax.jit(traced, keep_unused=True)  # An unused operand still decides the device.

    def call(*args: Any, **options: Any) -> Any:
        xs, parameters = args[:count], args[count:]
        for x in xs:
            if type(x) is not _Array:
                return None
        for value in (*parameters, *options.values()):
            if type(value) not in _STATIC and not _is_static(value):
                return None
        if len(xs) < count or not is_top_level():
            return None
        y, is_unusual = program(precision.default_name(), *parameters, **options)(*xs)
        return None if is_unusual is not None and np.asarray(is_unusual) else y

    return call


def _with_numbers(op: Function) -> Function:
    """For float32 and Python numbers. The numbers are operands, so one program serves them all."""
    compiled = jax.jit(op, keep_unused=True)

    def call(*args: Any, **options: Any) -> Any:
        if options or not args or type(args[0]) is not _Array or args[0].dtype != _SINGLE:
            return None
        for n in args[1:]:
            if n is not None and not (type(n) in (int, float) and abs(n) <= 2**24):
                return None
        if not is_top_level():
            return None
        return compiled(args[0], *[n if n is None else np.float32(n) for n in args[1:]])

    return call


def _meshgrid(op: Function) -> Function:
    for_count = functools.cache(functools.partial(_compiled, op))
    return lambda *arrays, **options: for_count(len(arrays))(*arrays, **options)


def _unstack(op: Function) -> Function:
    def call(*args: Any, **options: Any) -> Any:
        axis = options.get("axis", 0)
        if len(args) != 1 or type(args[0]) is not _Array or options.keys() - {"axis"}:
            return None
        fits = type(axis) is int and -args[0].ndim <= axis < args[0].ndim
        return tuple(jnp.unstack(args[0], axis=axis)) if fits else None

    return call if hasattr(jnp, "unstack") else op


def _top_k(op: Function) -> Function:
    def top_k(x: Tensor, *parameters: Any, **options: Any) -> TopK:
        by_sorting: TopK = op(x, *parameters, **options)  # XLA drops it unless it is the result.
        flags, k = tracing.state.assumed, by_sorting.values.shape[-1]
        if flags is None or x.dtype != _SINGLE or options or len(parameters) != 1 or not k:
            return by_sorting
        values, indices = jax.lax.top_k(x, k)
        flags += [jnp.isnan(x), values == 0]  # It orders those by their signs.
        return TopK(values, indices.astype(by_sorting.indices.dtype))

    return _compiled(top_k, 1)


_SPECIAL = {
    "top_k": _top_k,
    "clip": _with_numbers,
    "full_like": _with_numbers,
    "meshgrid": _meshgrid,
    "unstack": _unstack,
}


def fast_path(name: str, op: Function, operands: int | None) -> Function | None:
    if name in _SPECIAL:
        return _SPECIAL[name](op)
    return None if operands is None else _compiled(op, operands)
