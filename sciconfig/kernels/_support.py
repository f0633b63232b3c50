"""The loaded backend, as kernels see it."""

from __future__ import annotations

import functools
import importlib.util

from sciconfig._backends.contract.kernels import KernelSupport
from sciconfig._backends.contract.primitives import adopt
from sciconfig._runtime.state import runtime


@functools.cache
def support() -> KernelSupport:
    spec, found = runtime.load(), KernelSupport()
    if importlib.util.find_spec(f"{spec.package}.kernels") is not None:
        adopt(found, spec.module("kernels"), KernelSupport)
    return found
