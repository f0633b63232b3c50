"""Draws on JAX, as compiled functions that ``vmap`` can batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sciconfig._backends.contract.primitives import Tensor

uses_kernel = False


def counters(count: int, like: Tensor) -> Tensor:
    return jax.lax.iota(jnp.int32, count)


def threefry(*words: Tensor) -> tuple[Tensor, Tensor]:
    from jax.extend.random import threefry2x32_p

    x0, x1 = threefry2x32_p.bind(*[x.astype(jnp.uint32) for x in jnp.broadcast_arrays(*words)])
    return x0.astype(jnp.int32), x1.astype(jnp.int32)


def _kept_wide(x: Any) -> Any:
    """A compiled function would narrow a 64-bit NumPy argument, unless x64 is on."""
    return jnp.asarray(x, x.dtype) if type(x) is np.ndarray and x.itemsize == 8 else x


def fused(f: Callable[..., Tensor]) -> Callable[..., Tensor]:
    compiled = jax.jit(f)
    return lambda *xs: compiled(*map(_kept_wide, xs))
