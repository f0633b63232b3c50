"""The Python array API standard 2025.12, on the tensors of the backend in use.

Importing this module, or looking at a function, loads no framework. The first call does, and so
does reading a dtype.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from sciconfig._api.namespaces import LazyOps as _Namespace
from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES
from sciconfig._runtime.state import runtime
from sciconfig.xp import fft as fft
from sciconfig.xp import linalg as linalg
from sciconfig.xp import nn as nn
from sciconfig.xp import special as special

if TYPE_CHECKING:
    from sciconfig.xp._functions import *  # noqa: F403

__array_api_version__ = "2025.12"

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi
newaxis = None

#: The framework's own dtypes, so ``x.dtype == xp.float32`` holds.
bool: Any
int8: Any
int16: Any
int32: Any
int64: Any
uint8: Any
uint16: Any
uint32: Any
uint64: Any
float16: Any
float32: Any
float64: Any
complex64: Any
complex128: Any

_DTYPES = (*DTYPES, *FURTHER_DTYPES)
_PLAIN = "__array_api_version__ e inf nan pi newaxis fft linalg nn special".split()
_ops = _Namespace(globals())

if not TYPE_CHECKING:  # A visible __getattr__ would make every misspelt name pass the checker.
    __all__ = [*_PLAIN, *_DTYPES, *_ops.names]

    def __getattr__(name):
        if name not in _DTYPES:
            return _ops.find(name)
        from sciconfig._ops.dtypes import native_dtype

        return globals().setdefault(name, native_dtype(name))


def __dir__() -> list[str]:
    # Completion and help() read each name that is listed, and looking must not fix the backend.
    return sorted([*_PLAIN, *_ops.names, *(_DTYPES if runtime.loaded else ())])
