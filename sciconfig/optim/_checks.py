"""The check of a hyperparameter."""

from __future__ import annotations

import math
import numbers
from typing import Any

from sciconfig.errors import InvalidValueError


def checked(name: str, value: Any, low: float = 0, high: float = math.inf) -> Any:
    """A number in ``[low, high)`` as a float. A scalar tensor may be traced, so it is not read."""
    if isinstance(value, numbers.Real):
        if low <= float(value) < high:
            return float(value)
    elif hasattr(value, "shape") and not tuple(value.shape):
        return value
    limit = f" and below {high:g}" if high < math.inf else ""
    raise InvalidValueError(
        f"{name} = {value!r} is not allowed. Pass a finite number that is at least {low:g}{limit}."
    )
