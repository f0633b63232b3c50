"""The table of ops. Importing it loads no framework.

The facades, their type stubs, the reference page and the conformance cases derive from it.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module

from sciconfig._ops.row import ROWS, Function, Row

__all__ = ["ROWS", "SECTIONS", "STANDARD_SECTIONS", "Row", "all_rows", "spellings"]

#: The modules that hold the rows of ``sciconfig.backend``, each with its heading in the reference.
SECTIONS = {
    "creation": "Making, converting and inspecting",
    "shapes": "Rearranging",
    "elementwise": "Each entry",
    "reductions": "Reducing",
    "linalg": "Linear algebra",
    "spectra": "Linear algebra",
    "penalties": "Penalties",
}
#: Those that only ``sciconfig.xp`` needs. They load when it is first used.
STANDARD_SECTIONS = {
    "standard.making": "Making and converting",
    "standard.dtypes": "Dtypes and devices",
    "standard.arithmetic": "Arithmetic and rounding",
    "standard.smooth": "Transcendental functions and complex numbers",
    "standard.logic": "Comparisons, truth values and bits",
    "standard.manipulation": "Rearranging",
    "standard.statistics": "Reducing",
    "standard.indexing": "Indexing",
    "standard.ordering": "Sorting and searching",
    "standard.products": "Products and diagonals",
    "standard.factors": "Factorisations",
    "standard.eigen": "Eigenvalues of any square matrix",
    "standard.solvers": "Systems, determinants and norms",
    "standard.fourier": "Transforms",
}

for _module in SECTIONS:
    import_module(f"sciconfig._ops.{_module}")


@cache
def all_rows() -> dict[str, Row]:
    """``ROWS``, with those of ``sciconfig.xp`` loaded too."""
    for module in STANDARD_SECTIONS:
        import_module(f"sciconfig._ops.{module}")
    return ROWS


def spellings(facade: str) -> dict[str, Function]:
    """The public functions of a facade such as "backend" or "xp.fft", by name."""
    return {
        path.rpartition(".")[2]: spelling.function
        for row in list((ROWS if facade == "backend" else all_rows()).values())
        for path, spelling in list(row.spellings.items())
        if path.rpartition(".")[0] == facade
    }
