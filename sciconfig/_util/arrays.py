"""Copies of NumPy arrays that may be refilled while their values are still needed."""

from __future__ import annotations

import weakref
from typing import Any

#: Below this many bytes, copying an array is cheaper than looking for an earlier copy.
_SMALL = 1 << 14
_copies: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()


def same_bits(first: Any, second: Any) -> bool:
    """Whether two arrays have one shape, one dtype and the same bytes."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.nbytes < _SMALL or first.itemsize not in (1, 2, 4, 8):
        return bool(first.tobytes() == second.tobytes())
    words = f"u{first.itemsize}"
    return bool((first.view(words) == second.view(words)).all())


def shared_copy(array: Any) -> Any:
    """A copy that nobody may write to. A loop that asks for one at each step holds it once."""
    if array.nbytes < _SMALL:
        return array.copy("K")
    key = array.ctypes.data, array.shape, array.strides
    copy = _copies.get(key)
    if copy is None or not same_bits(array, copy):
        copy = _copies[key] = array.copy("K")
    return copy
