"""The private names of JAX 0.4.30 to 0.10, and of flax. Importing this loads neither."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

#: See ``Transforms.machinery``.
MACHINERY = ("jaxlib._jax", "jaxlib.xla_", "jax._src.config", "jax._src.core", "jax._src.stages")
#: The modules of flax's norms, and the function in each that gives the mean and the variance.
FLAX_NORMS = ("flax.linen.normalization", "flax.nnx.nn.normalization")
FLAX_STATISTICS = "_compute_stats"
#: The module whose ``reduce`` the reductions of ``jax.numpy`` call.
LAX = "jax._src.lax.lax"


def array_class() -> Any:
    """The class of concrete arrays. Making one to ask would start the runtime."""
    return sys.modules["jax._src.array"].ArrayImpl


def top_level_check() -> Callable[[], bool]:
    """A function that tells whether no transform of JAX is running. It may err to False."""
    return getattr(sys.modules["jax._src.core"], "trace_state_clean", lambda: False)


def runtime_started() -> bool:
    """Every public way to ask would start it."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    return bool(getattr(bridge, "backends_are_initialized", lambda: False)())


def is_live(tracer: Any) -> bool:
    """Whether the trace of a tracer is still in progress."""
    trace = tracer._trace
    if hasattr(trace, "is_valid"):
        return bool(trace.is_valid())
    state = sys.modules["jax._src.core"].thread_local_state.trace_state
    return trace.main in state.trace_stack.stack


def is_differentiated(x: Any) -> bool:
    """Whether ``x`` carries a tangent, also beneath the tracers of other transforms."""
    jax = sys.modules["jax"]
    while isinstance(x, jax.core.Tracer):
        from jax.interpreters import ad

        if hasattr(x, "tangent") and type(x.tangent) is not ad.Zero:
            return bool(jax.dtypes.issubdtype(x.dtype, jax.numpy.inexact))
        x = x.primal if hasattr(x, "primal") else getattr(x, "val", None)
    return False


def discrete_tangent_dtype(dtype: Any) -> Any:
    """What a ``custom_jvp`` must give for an integer or a boolean. It is float0 from 0.4.34."""
    converts = hasattr(sys.modules["jax._src.interpreters.ad"], "recast_to_float0")
    return dtype if converts else sys.modules["jax"].dtypes.float0


def is_logaddexp(jaxpr: Any) -> bool:
    """Whether it was traced from JAX's own function of that name, which is behind ``softplus``."""
    where = getattr(jaxpr.debug_info, "func_src_info", None) or ""
    folder = os.path.dirname(sys.modules["jax"].__file__ or "")
    return where.startswith(f"logaddexp at {folder}{os.sep}")


def lowering_rule(primitive: Any, platform: str) -> Any:
    """The rule by which a primitive is compiled for a platform."""
    from jax._src.interpreters import mlir

    entry = mlir._platform_specific_lowerings[platform].get(primitive) or mlir._lowerings[primitive]
    return getattr(entry, "rule", entry)


def key_data(value: Any) -> Any:
    """The uint32 words of a Threefry key of ``jax.random``, typed or raw. None for all else."""
    jax = sys.modules.get("jax")
    if jax is None or not isinstance(value, jax.Array):
        return None
    if str(value.dtype) == "key<fry>":
        return jax.random.key_data(value)
    return value if str(value.dtype) == "uint32" else None
