"""When two results count as the same: one rule, for kernels, replays and ``compare``."""

from __future__ import annotations

from typing import Any, NamedTuple

EXACT = "exact"


class Tolerance(NamedTuple):
    #: Relative, for one call. It allows for sums that are taken in another order.
    call: float
    #: Relative, for a whole run, which amplifies rounding: half of the type's digits.
    run: float
    #: The part of a number that rounding may leave behind where it cancels.
    rounding: float


#: The float types, coarsest first, and then that of integers.
TOLERANCES = {
    "bfloat16": Tolerance(1e-1, 9e-2, 3e-2),
    "float16": Tolerance(2e-2, 3e-2, 4e-3),
    "float32": Tolerance(1e-4, 3e-4, 2e-5),
    "float64": Tolerance(1e-10, 1e-8, 1e-13),
    EXACT: Tolerance(0.0, 0.0, 0.0),
}
#: An entry this many times below the typical size is small by chance. One this many times further
#: below is another quantity.
_REACH = 1000


def coarsest(*precisions: str) -> str:
    return next((name for name in TOLERANCES if name in precisions), EXACT)


def typical(sizes: Any) -> float:
    """The lower median of the sizes that are finite and not zero."""
    import numpy as np

    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    middle = (sizes.size - 1) // 2
    return float(np.partition(sizes, middle)[middle]) if sizes.size else 0.0


def gaps_and_sizes(a: Any, b: Any) -> tuple[Any, Any]:
    """For each entry of two arrays, how far apart they are, and the larger magnitude. Both flat.

    Equal entries, NaN among them, have a gap of zero. Other infinities and NaN have no finite gap.
    """
    import numpy as np

    a, b = a.ravel(), b.ravel()
    wide = np.result_type(a, b, np.float64)
    with np.errstate(all="ignore"):
        gaps = np.abs(np.subtract(a, b, dtype=wide))
        if a.dtype.kind in "biu" and b.dtype.kind in "biu":
            # As floats, large integers that differ could come out equal.
            unequal = a.astype(object) != b.astype(object) if a.dtype != b.dtype else a != b
            gaps = np.where(unequal, np.maximum(gaps, 1), 0.0)
        else:
            gaps[(a == b) | (np.isnan(a) & np.isnan(b))] = 0
        return gaps, np.maximum(np.abs(a.astype(wide)), np.abs(b.astype(wide)))


def relative(gaps: Any, sizes: Any, least: Any = 0.0) -> Any:
    """Each gap over its entry's scale, which is what a tolerance bounds.

    The scale is the entry's own size, or for one that is small by chance, up to the typical size.
    So huge entries excuse no error in the others. ``least`` is a lower bound on the scale, for the
    entries that are zero on paper.
    """
    import numpy as np

    with np.errstate(all="ignore"):
        usual = typical(sizes)
        lent = np.where(sizes * _REACH**2 > usual, np.minimum(usual, _REACH * sizes), 0)
        scales = np.maximum(np.maximum(sizes, least), lent)
        return np.where(gaps == 0, 0.0, np.where(np.isfinite(gaps), gaps / scales, np.inf))
