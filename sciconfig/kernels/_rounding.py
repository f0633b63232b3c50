"""How much of a gap is rounding: as much as results move when the arguments' last bits do.

No relative tolerance fits a result that is zero on paper, and no absolute one fits every unit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from sciconfig import backend as bkd
from sciconfig._transforms import active
from sciconfig._util import tolerances

#: What is compared of a kernel or its plain function, as a function of the call's float tensors.
Flat = Callable[[list[Any]], list[Any]]

EPSILON = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "float64": 2**-52}
_NUDGES, _MARGIN = 8, 4
#: A larger move is a jump, as of a step function, unless the arguments are large too.
_JUMP = 1e-3


def values_of(x: Any) -> Any:
    """As an array. A function may close over a tensor that is being differentiated."""
    is_tensor = active.operands().native.is_tensor(x) and not active.operands().native.is_sparse(x)
    return bkd.to_numpy(bkd.stop_gradient(x) if is_tensor else x)


def _nudged(x: Any, rng: Any) -> Any:
    import numpy as np

    name, array = active.operands().dtype_of(x), values_of(x).astype(float)
    sizes = np.abs(array)
    sizes = np.where(sizes == 0, tolerances.typical(sizes.ravel()) or 1, sizes)
    near = np.where(
        np.isfinite(array), array + sizes * EPSILON[name] * rng.uniform(-8, 8, array.shape), array
    )
    return (
        near.astype(x.dtype)
        if isinstance(x, (np.ndarray, np.generic))
        else bkd.as_tensor(near, name)
    )


def _rounding_of_squares(x: Any) -> float:
    """A generous bound on the rounding in the sum of the squares of a tensor."""
    import numpy as np

    size = tolerances.typical(np.abs(values_of(x)).ravel())
    return float(64 * EPSILON[active.operands().dtype_of(x)] * size * size * bkd.size(x) ** 0.5)


class Rounding:
    """Measures it around the float tensors of one call."""

    def __init__(self, floats: list[Any]) -> None:
        self._floats = floats
        self._rng: Any = None

    def nudged(self, x: Any) -> Any:
        """A further input of a form, such as a cotangent. It moves when the arguments do."""
        return x if self._rng is None else _nudged(x, self._rng)

    def measure(self, forms: Sequence[Flat], index: int, results: Sequence[Any]) -> Any:
        """How far each entry moves at most. ``results`` is what the forms gave at ``index``."""
        import numpy as np

        moved = np.zeros(results[0].size)
        for seed, (form, result) in enumerate(zip(forms, results)):
            # The arguments may leave its domain, or change its shapes.
            with suppress(Exception), np.errstate(all="ignore"):
                # An erratic form moves by itself.
                if np.array_equal(result, values_of(form(self._floats)[index]), equal_nan=True):
                    self._rng = np.random.default_rng(seed)
                    for _ in range(_NUDGES):
                        other = values_of(form(list(map(self.nudged, self._floats)))[index])
                        moved = np.fmax(moved, tolerances.gaps_and_sizes(result, other)[0])
            self._rng = None
        return np.where(moved <= max([_JUMP, *map(_rounding_of_squares, self._floats)]), moved, 0)


def explains(moved: Any, gaps: Any, suspects: Any) -> Any:
    """Which gaps are rounding. If most suspects moved, the rest stayed in place by chance."""
    import numpy as np

    return gaps <= _MARGIN * np.maximum(moved, np.quantile(moved[suspects], 0.25, method="lower"))
