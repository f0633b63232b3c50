"""One runtime for scientific machine learning on NumPy, PyTorch, JAX, TensorFlow and Paddle.

Importing it loads no framework, writes no file and prints nothing: each name loads on first use.
"""

from sciconfig import config
from sciconfig._api import startup as _startup
from sciconfig._hardware import ranks as _ranks
from sciconfig._util import lazy as _lazy
from sciconfig._version import __version__ as __version__
from sciconfig.errors import (
    BackendUnavailableError,
    ConfigError,
    ConfigWarning,
    InvalidValueError,
    TooLateError,
    UnsupportedError,
)

# As typing's, without the cost of importing it. The annotation has editors read on.
TYPE_CHECKING: bool = False
if TYPE_CHECKING:
    from sciconfig import backend as backend
    from sciconfig import kernels as kernels
    from sciconfig import optim as optim
    from sciconfig import parallel as parallel
    from sciconfig import random as random
    from sciconfig import solvers as solvers
    from sciconfig import xp as xp
    from sciconfig._api.checkpoints import load, save
    from sciconfig._api.child_environment import to_environ
    from sciconfig._api.description import describe
    from sciconfig._api.devices import (
        Device,
        coerce_accelerator_devices,
        coerce_devices,
        list_devices,
    )
    from sciconfig._api.flags import ArgumentParser, add_arguments, configure_from_args
    from sciconfig._api.modules import assign, functional
    from sciconfig._api.real import Real
    from sciconfig._api.results import record
    from sciconfig._api.rng_state import get_rng_state, set_rng_state
    from sciconfig._api.setters import configure, override, set_defaults
    from sciconfig._ops.conversion import as_real, stop_gradient, to_numpy
    from sciconfig._runtime.streams import jax_key, rng
    from sciconfig._transforms import (
        grad,
        hessian,
        jacobian,
        jit,
        jvp,
        laplacian,
        partials,
        tree_map,
        value_and_grad,
        vjp,
    )
    from sciconfig._transforms.batching import jacfwd, jacrev, vmap
    from sciconfig._transforms.check_derivatives import check_derivatives
    from sciconfig._transforms.closures import closure_convert
    from sciconfig._transforms.custom import callback, custom_vjp
    from sciconfig._transforms.error_if import error_if
    from sciconfig._transforms.loops import cond, scan, while_loop
    from sciconfig._transforms.vectors import ravel, tree_leaves
    from sciconfig.config import autodiff as autodiff
    from sciconfig.config import backend_name as backend_name
    from sciconfig.config import check_nans as check_nans
    from sciconfig.config import comm as comm
    from sciconfig.config import compile_cache as compile_cache
    from sciconfig.config import deepxde_one_pass as deepxde_one_pass
    from sciconfig.config import (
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
    from sciconfig.config import deterministic as deterministic
    from sciconfig.config import devices as devices
    from sciconfig.config import gpu_memory as gpu_memory
    from sciconfig.config import gpu_preallocate as gpu_preallocate
    from sciconfig.config import hvd as hvd
    from sciconfig.config import inter_op_threads as inter_op_threads
    from sciconfig.config import intra_op_threads as intra_op_threads
    from sciconfig.config import jax_random_seed as jax_random_seed
    from sciconfig.config import kernel_cache_size as kernel_cache_size
    from sciconfig.config import mixed as mixed
    from sciconfig.config import parallel_engine as parallel_engine
    from sciconfig.config import parallel_scaling as parallel_scaling
    from sciconfig.config import random_seed as random_seed
    from sciconfig.config import rank as rank
    from sciconfig.config import real as real
    from sciconfig.config import tf32 as tf32
    from sciconfig.config import torch_compile as torch_compile
    from sciconfig.config import world_size as world_size
    from sciconfig.config import xla_jit as xla_jit

# The live attributes are left out: a star import would freeze them, and load the backend.
__all__ = [
    "ArgumentParser",
    "BackendUnavailableError",
    "ConfigError",
    "ConfigWarning",
    "Device",
    "InvalidValueError",
    "Real",
    "TooLateError",
    "UnsupportedError",
    "add_arguments",
    "as_real",
    "assign",
    "callback",
    "check_derivatives",
    "closure_convert",
    "coerce_accelerator_devices",
    "coerce_devices",
    "cond",
    "config",
    "configure",
    "configure_from_args",
    "custom_vjp",
    "default_float",
    "describe",
    "disable_xla_jit",
    "enable_xla_jit",
    "error_if",
    "functional",
    "get_rng_state",
    "grad",
    "hessian",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jax_key",
    "jit",
    "jvp",
    "laplacian",
    "list_devices",
    "load",
    "override",
    "partials",
    "ravel",
    "record",
    "rng",
    "save",
    "scan",
    "set_backend",
    "set_default_autodiff",
    "set_default_float",
    "set_defaults",
    "set_deterministic",
    "set_gpu_memory",
    "set_num_threads",
    "set_parallel_scaling",
    "set_random_seed",
    "set_rng_state",
    "set_visible_devices",
    "stop_gradient",
    "to_environ",
    "to_numpy",
    "tree_leaves",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

_lazy.install(
    __name__,
    "sciconfig._api.live_attributes",
    {
        "sciconfig._api.setters": ("configure", "override", "set_defaults"),
        "sciconfig._api.real": ("Real",),
        "sciconfig._runtime.streams": ("jax_key", "rng"),
        "sciconfig._api.rng_state": ("get_rng_state", "set_rng_state"),
        "sciconfig._api.description": ("describe",),
        "sciconfig._api.child_environment": ("to_environ",),
        "sciconfig._api.results": ("record",),
        "sciconfig._transforms": (
            "grad",
            "hessian",
            "jacobian",
            "jit",
            "jvp",
            "laplacian",
            "partials",
            "tree_map",
            "value_and_grad",
            "vjp",
        ),
        "sciconfig._transforms.check_derivatives": ("check_derivatives",),
        "sciconfig._transforms.loops": ("cond", "scan", "while_loop"),
        "sciconfig._transforms.batching": ("jacfwd", "jacrev", "vmap"),
        "sciconfig._transforms.custom": ("callback", "custom_vjp"),
        "sciconfig._transforms.closures": ("closure_convert",),
        "sciconfig._transforms.error_if": ("error_if",),
        "sciconfig._transforms.vectors": ("ravel", "tree_leaves"),
        "sciconfig._api.modules": ("assign", "functional"),
        "sciconfig._api.checkpoints": ("load", "save"),
        "sciconfig._api.devices": (
            "Device",
            "coerce_accelerator_devices",
            "coerce_devices",
            "list_devices",
        ),
        "sciconfig._api.flags": ("ArgumentParser", "add_arguments", "configure_from_args"),
        "sciconfig._ops.api": ("as_real", "stop_gradient", "to_numpy"),
        "sciconfig.config": tuple(config.__all__),
        **{
            f"{__name__}.{name}": (name,)
            for name in (
                "backend",
                "integrations",
                "kernels",
                "optim",
                "parallel",
                "random",
                "solvers",
                "xp",
            )
        },
    },
)


def _parallel_hooks() -> "_ranks.Hooks":
    from sciconfig.parallel import _hooks

    return _hooks


_ranks.hooks = _parallel_hooks
if _ranks.is_under_an_mpi_launcher():
    _ranks.hooks().on_import()
_startup.begin()
