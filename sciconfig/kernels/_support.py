"""The loaded backend, as kernels see it."""

from __future__ import annotations

import functools
import importlib.util

from sciconfig._core.runtime import runtime
from sciconfig.backend._kernel_support import KernelSupport
from sciconfig.backend._ops.primitives import adopt


@functools.cache
def support() -> KernelSupport:
    spec, found = runtime.load(), KernelSupport()
    if importlib.util.find_spec(f"{spec.package}.kernels") is not None:
        adopt(found, spec.module("kernels"), KernelSupport)
    return found
