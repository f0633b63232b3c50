"""The setters and the live attributes, where DeepXDE has them: ``config.set_random_seed(0)``."""

from __future__ import annotations

from sciconfig._util import lazy as _lazy

# As typing's, without the cost of importing it. The annotation has editors read on.
TYPE_CHECKING: bool = False
if TYPE_CHECKING:
    from typing import Any

    from sciconfig._api.real import Real
    from sciconfig._api.setters import (
        default_float,
        disable_xla_jit,
        enable_xla_jit,
        set_backend,
        set_default_autodiff,
        set_default_float,
        set_deterministic,
        set_gpu_memory,
        set_num_threads,
        set_parallel_scaling,
        set_random_seed,
        set_visible_devices,
    )

backend_name: str
real: Real
mixed: bool
random_seed: int | None
jax_random_seed: int
xla_jit: bool | None
autodiff: str
parallel_scaling: str | None
world_size: int
rank: int
comm: Any
hvd: Any
parallel_engine: str
devices: str | None
gpu_memory: float | str | None
gpu_preallocate: bool | None
intra_op_threads: int | None
inter_op_threads: int | None
tf32: bool | None
torch_compile: bool
compile_cache: str | None
check_nans: bool
deterministic: bool | str
kernel_cache_size: int
deepxde_one_pass: bool

# The live attributes are left out: a star import would freeze them, and load the backend.
__all__ = [
    "default_float",
    "disable_xla_jit",
    "enable_xla_jit",
    "set_backend",
    "set_default_autodiff",
    "set_default_float",
    "set_deterministic",
    "set_gpu_memory",
    "set_num_threads",
    "set_parallel_scaling",
    "set_random_seed",
    "set_visible_devices",
]

_lazy.install(
    __name__, "sciconfig._api.live_attributes", {"sciconfig._api.setters": tuple(__all__)}
)
