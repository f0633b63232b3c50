"""Finds the values at which the frameworks' kernels part ways."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._backends.strict.findings import place, report

#: The primitives that magnify a subnormal number, which some frameworks take for zero.
_MAGNIFYING = ("log", "log2", "log10", "sqrt")
#: The primitives that have a branch cut.
WITH_CUTS = (*_MAGNIFYING, "log1p", "pow", "asin", "acos", "atan", "asinh", "acosh", "atanh")
#: What stands between the user's call of an elementwise op and its kernel.
_CALL = ("_ops.dispatch", "_ops.native", "_ops.derivatives", "_ops.arithmetic", "_backends")


def _report(key: str) -> None:
    at = place()
    if at is not None and all(name.startswith(_CALL) for name in at.through):
        report(key, at)


def check_subnormal(x: Any) -> None:
    x = np.asarray(x)
    # They compute half precision in single, where its small numbers are normal.
    if x.dtype.char in "fd" and np.any((x != 0) & (np.abs(x) < np.finfo(x.dtype).tiny)):
        _report("subnormal")


def check_operands(name: str, function: Callable[..., Any], x: Any, *others: Any) -> None:
    """Of a primitive in ``WITH_CUTS``, as arrays."""
    if name in _MAGNIFYING:
        check_subnormal(x)
    if np.iscomplexobj(x):
        with np.errstate(all="ignore"):  # Adding zero turns -0 into 0.
            sides = function(x, *others), function(x + 0j, *others)
            if not np.allclose(*sides, 1e-3, 0, equal_nan=True):
                _report("branch cut")
