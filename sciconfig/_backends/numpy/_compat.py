"""Private names of NumPy and of autograd 1.7 to 1.9, which has no public way to open one box."""

from __future__ import annotations

import operator
from typing import Any

from autograd.tracer import isbox
from numpy.linalg import _umath_linalg

#: The primitives behind ``array`` and ``astype``, in ``autograd.numpy.numpy_wrapper``.
CONVERSIONS = "_array_from_scalar_or_array _astype"


def box_level(y: Any) -> int:
    """The level of the trace that made a box."""
    return int(y._trace)


def unbox(y: Any, level: int) -> tuple[Any, Any]:
    """The value and the node of a box of this level. Anything else has no node."""
    return (y._value, y._node) if isbox(y) and y._trace == level else (y, None)


def box_node(y: Any) -> Any:
    return y._node


def box_value(y: Any) -> Any:
    """What is in a box, which may be a box of an outer trace."""
    return y._value


def box_attribute(name: str) -> Any:
    """A function that reads this attribute of what is in a box."""
    return operator.attrgetter(f"_value.{name}")


def linalg_path() -> str:
    """The extension module that is linked to NumPy's BLAS."""
    return str(_umath_linalg.__file__)
