"""The table of ops. Importing it loads no framework.

The facades, their type stubs, the reference page and the conformance cases derive from it.
"""

from __future__ import annotations

from importlib import import_module

from sciconfig._ops.row import ROWS, Function, Row

__all__ = ["ROWS", "SECTIONS", "Row", "spellings"]

#: The modules that hold rows, each with its heading on the reference page.
SECTIONS = {
    "creation": "Making, converting and inspecting",
    "shapes": "Rearranging",
    "elementwise": "Each entry",
    "reductions": "Reducing",
    "linalg": "Linear algebra",
    "penalties": "Penalties",
}

for _module in SECTIONS:
    import_module(f"sciconfig._ops.{_module}")


def spellings(facade: str) -> dict[str, Function]:
    """The public functions of a facade such as "backend", by name."""
    return {
        path.rpartition(".")[2]: function
        for row in ROWS.values()
        for path, function in row.spellings.items()
        if path.rpartition(".")[0] == facade
    }
