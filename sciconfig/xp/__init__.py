"""The Python array API standard 2025.12, on the tensors of the backend in use.

Importing this module, or looking at a function, loads no framework. The first call does, and so
does reading a dtype.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES
from sciconfig._runtime.state import runtime
from sciconfig.xp import fft as fft
from sciconfig.xp import linalg as linalg
from sciconfig.xp._facade import find as _find
from sciconfig.xp._main import __all__ as _FUNCTIONS

if TYPE_CHECKING:
    from sciconfig.xp._main import *  # noqa: F403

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
_PLAIN = ("__array_api_version__", "e", "inf", "nan", "pi", "newaxis", "fft", "linalg")

if not TYPE_CHECKING:  # A visible __getattr__ would make every misspelt name pass the checker.
    __all__ = [*_PLAIN, *_DTYPES, *_FUNCTIONS]

    def __getattr__(name):
        if name not in _DTYPES:
            return _find(globals(), name, _FUNCTIONS)
        from sciconfig._ops.standard.dtypes import own_dtype

        return globals().setdefault(name, own_dtype(name))


def __dir__() -> list[str]:
    # Completion and help() read each name that is listed, and looking must not fix the backend.
    return sorted([*_PLAIN, *_FUNCTIONS, *(_DTYPES if runtime.loaded else ())])
