"""How far the values of several runs lie apart, as a table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from sciconfig._api.results import EXACT, Value, Values, coarsest
from sciconfig._cli.output import Cell, Printer, Styled

#: Half of the type's digits: the square root of its epsilon, to one figure.
TOLERANCES = {"float64": 1e-8, "float32": 3e-4, "float16": 3e-2, "bfloat16": 9e-2, EXACT: 0.0}


class Difference(NamedTuple):
    """Ordered so that the greatest is the one to report."""

    is_too_large: bool
    #: Relative to the largest magnitude in the two arrays.
    size: float
    tolerance: float
    #: Why there is no size.
    remark: str = ""
    call: int = -1


def _mismatch(why: str, index: int = -1) -> Difference:
    return Difference(True, math.inf, 0.0, why, index)


def _gap_and_scale(a: Any, b: Any) -> tuple[float, float] | None:
    """None if the arrays differ in where they are NaN or infinite."""
    import numpy as np

    a, b = a.ravel(), b.ravel()
    finite = np.isfinite(a)
    if (finite != np.isfinite(b)).any() or not np.array_equal(a[~finite], b[~finite], True):
        return None
    kinds = {a.dtype.kind, b.dtype.kind}
    # As floats, large integers that differ could come out equal.
    wide = object if kinds <= set("biu") else complex if "c" in kinds else float
    a, b = a[finite].astype(wide), b[finite].astype(wide)
    with np.errstate(over="ignore"):
        gap, *scales = (float(np.abs(x).max(initial=0)) for x in (a - b, a, b))
    return gap, max(scales)


def difference(a: list[Value], b: list[Value], rtol: float | None, atol: float) -> Difference:
    """The worst difference between two runs' values of one name, call by call."""
    if len(a) != len(b):
        return _mismatch(f"recorded {len(a)} and {len(b)} times")
    found = []
    for index, (x, y) in enumerate(zip(a, b)):
        measured = _gap_and_scale(x.array, y.array) if x.array.shape == y.array.shape else ()
        if measured is None:
            found.append(_mismatch("NaN or infinite in one", index))
        elif not measured:
            found.append(_mismatch(f"shapes {x.array.shape} and {y.array.shape}", index))
        else:
            gap, scale = measured
            allowed = TOLERANCES[coarsest(x.precision, y.precision)] if rtol is None else rtol
            size = gap / scale if gap else 0.0
            found.append(Difference(size > allowed and gap > atol, size, allowed, "", index))
    return max(found)


def _summary(series: list[Value], index: int) -> str:
    """A number itself. For an array, its shape and its last number."""
    array, precision = series[index]
    digits = 12 if precision == "float64" else 7
    last = array.ravel()[-1:].tolist()
    text = "" if not last else f"{last[0]:.{digits}g}" if precision != EXACT else str(last[0])
    if array.ndim:
        text = f"[{'..., ' * (array.size > 1)}{text}] ({'x'.join(map(str, array.shape))})"
    return text if len(series) == 1 else f"{text} (call {index % len(series) + 1} of {len(series)})"


def report(printer: Printer, runs: Mapping[str, Values], rtol: float | None, atol: float) -> int:
    """Print each name with its largest difference between two runs. Count those that differ."""
    import numpy as np

    rows: list[list[Cell]] = []
    details: list[list[Cell]] = []
    differing = 0
    for name in dict.fromkeys(name for values in runs.values() for name in values):
        having = {run: values[name] for run, values in runs.items() if name in values}
        first = next(iter(having.values()))
        worst, pair = max(
            (
                (difference(having[a], having[b], rtol, atol), f"{a} / {b}")
                for a, b in itertools.combinations(having, 2)
            ),
            key=lambda found: found[0],
            default=(Difference(False, 0.0, 0.0), ""),
        )
        if len(having) < len(runs):
            worst, pair = _mismatch(f"not in {', '.join(r for r in runs if r not in having)}"), ""
        is_finite = all(np.isfinite(value.array).all() for value in first)
        verdict = Styled("ok", "good") if is_finite else Styled("ok, not finite", "notice")
        if worst.is_too_large:
            differing += 1
            verdict = Styled("DIFFERS", "bad")
            details += [[name, run, _summary(values, worst.call)] for run, values in having.items()]
        size = worst.remark or (f"{worst.size:.1e}" if worst.size else "0")
        tolerance = "" if worst.remark or len(runs) == 1 else f"{worst.tolerance:g}"
        shown = _summary(first, worst.call if worst.is_too_large else -1)
        between = pair if worst.size and len(runs) > 2 else ""
        rows.append([name, shown, size, between, tolerance, verdict])
    header = ["Name", "Value", "Difference", "Between", "Tolerance", ""]
    columns = [0, 1] if len(runs) == 1 else [0, 1, 2, 4, 5] if len(runs) == 2 else range(6)
    printer.table([header[i] for i in columns], [[row[i] for i in columns] for row in rows])
    if details:
        printer.line()
        printer.table(["Name", "Run", "Value"], details)
    return differing
