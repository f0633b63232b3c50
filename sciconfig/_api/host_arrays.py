"""The values of any framework's tensor as a NumPy array, for a file."""

from __future__ import annotations

from typing import Any

from sciconfig._backends.shared.foreign import foreign_to_numpy
from sciconfig._runtime.state import runtime


def on_host(value: Any) -> Any:
    """It may share the tensor's memory. bfloat16 may come as float32. No backend is loaded."""
    import numpy as np

    if runtime.loaded and not isinstance(value, (np.ndarray, np.generic, int, float, complex)):
        from sciconfig._ops import api as ops

        if ops.is_tensor(value):
            return ops.to_numpy(value)
    return foreign_to_numpy(value)
