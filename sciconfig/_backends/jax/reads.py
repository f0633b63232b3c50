"""Refuses reads of JAX's tracers in a derivative. ``item`` would pass, and drop the tangent."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax.interpreters import ad

from sciconfig._backends.shared.escapes import ReadGuard


def is_differentiated(x: Any) -> bool:
    """Whether ``x`` carries a tangent, also beneath the tracers of other transforms."""
    while isinstance(x, jax.core.Tracer):
        if hasattr(x, "tangent") and type(x.tangent) is not ad.Zero:
            return bool(jax.dtypes.issubdtype(x.dtype, np.inexact))
        x = x.primal if hasattr(x, "primal") else getattr(x, "val", None)
    return False


def _values(x: Any) -> Any:
    x = jax.lax.stop_gradient(x)
    return None if isinstance(x, jax.core.Tracer) else np.asarray(x)


guard = ReadGuard(jax.core.Tracer, "jax", is_differentiated, _values).patches()
