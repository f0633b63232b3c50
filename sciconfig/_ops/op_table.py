"""The table of ops. Importing it defines them all, and loads no framework.

The public namespaces, their type stubs, the reference and the conformance cases derive from it.
"""

from __future__ import annotations

from importlib import import_module

from sciconfig._ops.opdef import EXPORTS, OPS, Function

__all__ = ["EXPORTS", "FAMILIES", "OPS", "exports"]

#: The modules that define ops, each with its heading in the reference.
FAMILIES = {
    "creation": "Making tensors",
    "conversion": "Converting and inspecting",
    "dtypes": "Dtypes and devices",
    "arithmetic": "Arithmetic and rounding",
    "transcendental": "Transcendental functions and complex numbers",
    "special": "Special functions",
    "activations": "Activations",
    "logic": "Comparisons, truth values and bits",
    "manipulation": "Rearranging",
    "reductions": "Reducing",
    "moments": "Variances",
    "cumulative": "Running totals and differences",
    "indexing": "Indexing",
    "sorting": "Sorting and searching",
    "products": "Products and diagonals",
    "decompositions": "Decompositions",
    "linear_systems": "Linear systems",
    "determinants": "Determinants",
    "least_squares": "Least squares and rank",
    "matrix_functions": "Functions of a matrix",
    "norms": "Norms",
    "fft": "Transforms",
    "convolutions": "Convolutions",
    "resampling": "Pools and resizing",
    "sparse": "Sparse tensors",
    "regularizers": "Regularizers",
    "aliases": "Aliases",
}

for _family in (*FAMILIES, "stable_forms"):
    import_module(f"sciconfig._ops.{_family}")


def exports(namespace: str) -> dict[str, Function]:
    """The public functions of a namespace such as "backend" or "xp.fft", by name."""
    return {
        path.rpartition(".")[2]: export.function
        for path, export in EXPORTS.items()
        if path.rpartition(".")[0] == namespace
    }
