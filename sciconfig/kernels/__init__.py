"""Swap a plain, portable function for a kernel built for the shapes at hand.

Nothing is swapped until the ``kernels`` setting is "on" or "verify". Importing this package,
decorating and registering load no framework.
"""

from sciconfig.errors import KernelMismatchError
from sciconfig.kernels._cache import CacheInfo, cache_info, clear
from sciconfig.kernels._decorator import accelerate
from sciconfig.kernels._decorator import accelerate as hpc_wrapper
from sciconfig.kernels._factories import register

__all__ = [
    "CacheInfo",
    "KernelMismatchError",
    "accelerate",
    "cache_info",
    "clear",
    "hpc_wrapper",
    "register",
]
