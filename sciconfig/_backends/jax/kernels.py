"""Where JAX's arrays are, and the way out of a trace."""

from __future__ import annotations

import functools
from contextlib import nullcontext
from typing import Any

import jax

from sciconfig._backends.contract.primitives import Tensor


def untraced() -> Any:
    # Under grad alone, constants stay constants, and the tracers there must remain usable.
    is_staging = isinstance(jax.numpy.negative(0), jax.core.Tracer)
    return jax.core.eval_context() if is_staging else nullcontext()


@functools.lru_cache(maxsize=64)
def _unless_default(sharding: Any) -> Any:
    return None if sharding.device_set == {jax.local_devices()[0]} else sharding


def device(x: Tensor) -> Any:
    return None if isinstance(x, jax.core.Tracer) else _unless_default(x.sharding)
