"""How far the values of several runs lie apart, as a table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from sciconfig._api.results import RecordedValue, Values
from sciconfig._cli.output import Cell, Printer, Styled
from sciconfig._util import tolerances
from sciconfig._util.tolerances import EXACT, TOLERANCES, coarsest


class Discrepancy(NamedTuple):
    """Ordered so that the greatest is the one to report."""

    is_too_large: bool
    #: The largest gap between two entries, relative to their scale.
    size: float
    tolerance: float
    #: Why there is no size.
    remark: str = ""
    call: int = -1


def _mismatch(why: str) -> Discrepancy:
    return Discrepancy(True, math.inf, 0.0, why)


def has_numbers(values: Values) -> bool:
    return any(value.array.size for series in values.values() for value in series)


def _between(x: RecordedValue, y: RecordedValue, rtol: float | None, atol: float) -> Discrepancy:
    import numpy as np

    if x.array.shape != y.array.shape:
        return _mismatch(f"shapes {x.array.shape} and {y.array.shape}")
    row = TOLERANCES[coarsest(x.precision, y.precision)]
    allowed = row.run if rtol is None else rtol
    if x.array.dtype == y.array.dtype and np.array_equal(x.array, y.array):
        return Discrepancy(False, 0.0, allowed)
    gaps, sizes = tolerances.gaps_and_sizes(x.array, y.array)
    if not np.isfinite(sizes[gaps != 0]).all():
        return _mismatch("NaN or infinite in one")
    # What is zero on paper holds the rounding of the other entries. But huge ones must not make
    # noise of a number of everyday size, nor of one far below their own last digit.
    largest, part = sizes[np.isfinite(sizes)].max(initial=0), row.rounding / (row.run or 1)
    typical = tolerances.typical(sizes)
    could_be_noise = sizes > 1e-5 * row.rounding * typical
    least = np.maximum(part * typical * could_be_noise, min(part * largest, 1))
    found = tolerances.relative(gaps, sizes, least)
    is_too_large = bool(((found > allowed) & (gaps > atol)).any())
    return Discrepancy(is_too_large, float(found.max(initial=0)), allowed)


def difference(
    a: list[RecordedValue], b: list[RecordedValue], rtol: float | None, atol: float
) -> Discrepancy:
    """The worst difference between two runs' values of one name, call by call."""
    if len(a) != len(b):
        return _mismatch(f"recorded {len(a)} and {len(b)} times")
    return max(_between(x, y, rtol, atol)._replace(call=i) for i, (x, y) in enumerate(zip(a, b)))


def _summary(series: list[RecordedValue], index: int) -> str:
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
            default=(Discrepancy(False, 0.0, 0.0), ""),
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
