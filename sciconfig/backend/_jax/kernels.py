"""Where JAX's arrays are, and the way out of a trace."""

from __future__ import annotations

import functools
from typing import Any

import jax

from sciconfig.backend._ops.primitives import Tensor

untraced = jax.core.eval_context


@functools.lru_cache(maxsize=64)
def _unless_default(sharding: Any) -> Any:
    return None if sharding.device_set == {jax.local_devices()[0]} else sharding


def device(x: Tensor) -> Any:
    return None if isinstance(x, jax.core.Tracer) else _unless_default(x.sharding)
