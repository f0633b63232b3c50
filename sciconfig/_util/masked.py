"""NumPy's masked arrays, which no tensor and no file of ours can hold."""

from __future__ import annotations

import sys
from typing import Any

from sciconfig.errors import InvalidValueError


def refuse_masked(value: Any, where: str) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray) and masked.is_masked(value):
        raise InvalidValueError(
            f"{where} got a masked array, whose hidden entries would count as numbers. Pass "
            "array.filled(np.nan), or the data and the mask apart."
        )
