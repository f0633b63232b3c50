"""The operator ``x ** n`` as a product, whose derivatives hold at zero.

The general rule ``n * x ** (n - 1)`` reaches ``0 * inf`` there after ``n + 1`` derivatives.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor, Unary

#: A higher power keeps the framework's kernel, which is right at zero up to the order after this.
_HIGHEST = 8


def is_low_whole(exponent: Any) -> bool:
    """Whether it is a number on the host that ``multiplied_out`` takes."""
    is_number = isinstance(exponent, (int, float, np.integer, np.floating))
    return is_number and exponent in range(_HIGHEST + 1)


def multiplied_out(x: Tensor, n: float, ones_like: Unary) -> Tensor:
    if n < 2:
        return x * 1 if n else ones_like(x)
    half = x if n < 4 else multiplied_out(x, n // 2, ones_like)
    return half * half * x if n % 2 else half * half
