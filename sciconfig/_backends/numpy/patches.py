"""What sciconfig replaces in autograd, while a function is being differentiated.

In every version, NumPy takes a box apart into an array of objects. Most of these refuse the read.
"""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np
from autograd.numpy import numpy_vjps
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import getval

from sciconfig._backends.numpy import rules
from sciconfig._backends.numpy._compat import box_attribute
from sciconfig._backends.shared import sums
from sciconfig._backends.shared.patching import Function, Patch, Patches
from sciconfig._backends.shared.read_guard import ReadGuard, report_read

#: By their ids, the copies that a loop gave its body, which nothing else refers to.
carries: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _as_objects(x: Any, dtype: Any = None, copy: Any = None) -> Any:
    """What NumPy makes of a box by itself. autograd's ``select`` and ``r_`` count on it."""
    boxes = np.empty(x.shape, object)
    for index in np.ndindex(x.shape):
        boxes[index] = x[index] if index else x
    return boxes


def _or_refused(dispatch: Function) -> Function:
    def call(x: Any, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is operands[0] and id(operands[0]) in carries:
            del options["out"]  # An array cannot become a box, so `c += x` rebinds, as on JAX.
        result = dispatch(x, ufunc, method, *operands, **options)
        if result is NotImplemented:
            report_read(f"NumPy's or SciPy's {ufunc.__name__}")
        return result

    return call


def _passed_through(name: str) -> Patch:
    """autograd asks NumPy through a traced function, which costs more than a small op."""

    def make(own: Any) -> Any:
        def get(x: Any) -> Any:
            try:
                return read(x)
            except AttributeError:  # A Python float.
                return own.fget(x)

        return property(get)

    read = box_attribute(name)
    return ArrayBox, name, make


_ADDED: list[Patch] = [
    *map(_passed_through, ("shape", "dtype", "ndim")),
    (ArrayBox, "__copy__", lambda _: lambda x: x),
    (ArrayBox, "__int__", lambda _: lambda x: int(getval(x))),
]
read_guard = ReadGuard(ArrayBox, "autograd", lambda x: True, getval).patches(
    [(ArrayBox, "__array__", lambda _: _as_objects), (ArrayBox, "__array_ufunc__", _or_refused)],
    _ADDED,
)


def _without_drift(own: Function) -> Function:
    def unbroadcast(g: Any, target: Any, broadcast_idx: int = 0) -> Any:
        is_long = broadcast_idx == 0 and getattr(g, "size", 1) > sums.SHORT * math.prod(target[0])
        return own(rules.unbroadcast(g, target[0]) if is_long else g, target, broadcast_idx)

    return unbroadcast


#: For a backward pass. autograd adds up the gradient of a bias row by row, which drifts.
accurate_sums = Patches([(numpy_vjps, "unbroadcast", _without_drift)])
