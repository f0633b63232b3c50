"""JAX's derivatives and compiler."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import (
    Differentiable,
    JitOptions,
    Pullback,
    Tensors,
    Traceable,
)
from sciconfig._backends.jax import _compat, patches, precision, wide_dtypes

machinery = _compat.MACHINERY
nestable = patches.smooth_norms
_lock = threading.Lock()


def conjugated(gs: Sequence[Tensor]) -> Tensors:
    """JAX pulls back by the transpose, where ours is the conjugate transpose."""
    return [g.conj() if g.dtype.kind == "c" else g for g in gs]


def vjp(f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
    with patches.read_guard, patches.copy_operands, patches.cache_loops:
        ys, vjp_fn, aux = jax.vjp(f, xs, has_aux=True)

    def pullback(cotangents: Sequence[Any]) -> list[Any]:
        given = [jnp.zeros_like(y) if g is None else g for y, g in zip(ys, cotangents)]
        with wide_dtypes.x64_for(xs), patches.cache_loops:
            return conjugated(vjp_fn(conjugated(given))[0])

    return ys, aux, pullback


def vjp_by_output(f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
    # A pullback multiplies the zeros of the other outputs through. A transpose leaves them out.
    with patches.read_guard, patches.copy_operands, patches.cache_loops:
        ys, jvp_fn, aux = jax.linearize(f, xs, has_aux=True)

    def pullback(cotangents: Sequence[Any]) -> list[Any]:
        def chosen(vs: Tensors) -> Tensors:
            return [t for t, g in zip(jvp_fn(vs), cotangents) if g is not None]

        given = conjugated([g for g in cotangents if g is not None])
        with wide_dtypes.x64_for(xs), patches.cache_loops:
            return conjugated(jax.linear_transpose(chosen, xs)(given)[0])

    return ys, aux, pullback


def jvp(f: Callable[[Tensors], Tensors], xs: Tensors, vs: Tensors) -> Any:
    with patches.read_guard, patches.copy_operands, patches.cache_loops:
        return jax.jvp(f, (xs,), (vs,))


def forbids_change(error: Exception) -> bool:
    return type(error).__name__ == "TraceContextError"  # For a variable of flax's nnx.


def tracing() -> Any:
    return patches.copy_operands


def compile(f: Traceable, options: JitOptions) -> Traceable:
    statics: list[Any] = []

    def traced(*xs: Tensor) -> tuple[Tensors, tuple[None, ...]]:
        ys, static = f(list(xs))
        # The length of a tuple of None carries a number out of the trace, with no call of Python.
        with _lock:
            statics.append(static)
            return ys, (None,) * (len(statics) - 1)

    traced.__name__ = f.__name__
    compiled = jax.jit(traced)

    def call(xs: Tensors) -> tuple[Tensors, Any]:
        ys, place = compiled(*xs)
        return ys, statics[len(place)]

    return call


def wait(ys: Tensors) -> None:
    jax.block_until_ready([y for y in ys if not isinstance(y, jax.core.Tracer)])


def has_compiler(options: JitOptions) -> bool:
    return True


def argument(value: Any, as_tensor: Callable[[Any], Tensor]) -> Any:
    # The compiled function moves host data itself, many times faster than jnp.asarray.
    if type(value) is float:
        return np.asarray(value, precision.default_name())
    plain = type(value) is np.ndarray and value.dtype.isnative and value.dtype.kind in "biuf"
    if plain and value.dtype in wide_dtypes.WIDE and not jax.config.jax_enable_x64:
        plain = False  # It would narrow it.
    # It may read an aligned array in place, and after the call has returned.
    return value.copy() if plain else as_tensor(value)


def is_traced(x: Any) -> bool:
    # Outside jit, a value that is being differentiated is a tracer too, around known numbers.
    return isinstance(x, jax.core.Tracer) and isinstance(jax.lax.stop_gradient(x), jax.core.Tracer)
