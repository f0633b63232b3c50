"""The check that a step gives again, in the reverse pass, what it gave the first time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig.errors import InvalidValueError

NOT_REPEATED = (
    "A step of scan gave another result when checkpoint = True ran it again. It draws random "
    "numbers, or a variable that it closes over has changed since. Pass what changes in xs or in "
    "the carry."
)


def check_repeated(first: Tensors, again: Tensors, to_numpy: Callable[[Tensor], Any]) -> None:
    for a, b in zip(map(to_numpy, first), map(to_numpy, again)):
        if not np.array_equal(a, b, equal_nan=a.dtype.kind in "fc"):
            # A GPU may add in another order.
            bound = np.finfo(a.dtype).eps ** 0.6 * abs(a).max() if a.dtype.kind in "fc" else 0
            if not np.allclose(a, b, 0, bound, equal_nan=True):
                raise InvalidValueError(NOT_REPEATED)
