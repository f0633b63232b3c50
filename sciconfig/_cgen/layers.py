"""Writes the source of the kernel for a chain of dense layers, and lays out its numbers.

Only the elementwise formulas are generated. Widths, depth and every number of the user's reach the
kernel when it is called, so one compilation serves them all.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig._cgen import compiler

#: The ops that ``vectors.h`` has, and the powers that are written as products.
FUNCTIONS = frozenset("cos erf erfc exp gelu sigmoid silu sin softplus tanh".split())
EXPONENTS = frozenset(float(n) for n in range(-16, 17) if n)
FLAGS = ("-ffp-contract=fast",)

#: A value's number, and its "sum" of ``((a, b), weight)`` or its "call" of a function on others.
#: The value 0 is one.
Step = tuple[int, tuple[str, Any, tuple[Any, ...]]]


class Pass(NamedTuple):
    """One direction of a formula. An array is "z", "h", "g", "p" or "sums", as in ``layers.h``."""

    #: For each value that is read, its array and its place there.
    loads: Mapping[int, tuple[str, int]]
    steps: Sequence[Step]
    #: A value, and the array and the place that it goes to.
    stores: Sequence[tuple[int, str, int]]


class CFormula:
    """The elementwise part of a layer. The counts are those of ``Formula`` in ``layers.h``."""

    def __init__(self, forward: Pass, reverse: Pass, counts: tuple[int, int, int, int, int]):
        self.given, self.results, self.kept, self.tensors, self._numbers = counts
        #: The weights that may come from the wanted set. They follow the layer's own numbers.
        self.constants: list[float] = []
        self._bodies = self._body(forward), self._body(reverse)

    def _weight(self, weight: float) -> str:
        if weight.is_integer() and abs(weight) < 2**24:
            return f"(real){int(weight)}"
        if weight not in self.constants:
            self.constants.append(weight)
        return f"p[{self.tensors + self._numbers + self.constants.index(weight)}]"

    def _expression(self, kind: str, function: Any, operands: tuple[Any, ...]) -> str:
        if kind == "sum":
            terms = [
                " * ".join([*(f"v{i}" for i in pair if i), self._weight(float(weight))])
                for pair, weight in operands
            ]
            total = " + ".join(terms) or "0"
            return total if any(a for (a, _), _ in operands) else f"splat({total})"
        if function in FUNCTIONS:
            return f"v_{function}(v{operands[0]})"
        product = " * ".join([f"v{operands[0]}"] * abs(int(function)))
        return product if function > 0 else f"1 / ({product})"

    def _body(self, each: Pass) -> str:
        lines = [
            f"vec v{n} = " + (f"splat(p[{place}])" if array == "p" else f"{array}[AT({place})]")
            for n, (array, place) in each.loads.items()
        ]
        lines += [f"vec v{n} = {self._expression(*value)}" for n, value in each.steps]
        lines += [
            f"sums[{place}] += v{n}" if array == "sums" else f"{array}[AT({place})] = v{n}"
            for n, array, place in each.stores
        ]
        return "".join(f"      {line};\n" for line in lines)

    def text(self, index: int) -> tuple[str, str]:
        """Its two functions, and its entry in ``FORMULAS``."""
        numbers = self._numbers + len(self.constants)
        advance = f"p += {self.tensors + numbers}, z += ROW({self.given}), h += ROW({self.kept})"
        functions = _FUNCTIONS.format(
            *self._bodies, index=index, advance=advance, results=self.results, sums=self.tensors
        )
        counts = f"{self.given}, {self.results}, {self.kept}, {self.tensors}, {numbers}"
        return functions, f"{{forward_{index}, reverse_{index}, {counts}}}"


_FUNCTIONS = """
static void forward_{index}(int64_t rows, const real *restrict p, const vec *restrict z,
                      vec *restrict h) {{
  for (; rows--; {advance})
    for (int b = 0; b < BLOCK; b++) {{
{0}    }}
}}

static void reverse_{index}(int64_t rows, const real *restrict p, vec *restrict z,
                      const vec *restrict h, const vec *restrict g, vec *restrict sums) {{
  for (; rows--; {advance}, g += ROW({results}), sums += {sums})
    for (int b = 0; b < BLOCK; b++) {{
{1}    }}
}}
"""


def source(formulas: Sequence[CFormula], dtype: str) -> str:
    texts = [formula.text(index) for index, formula in enumerate(formulas)]
    return "\n".join(
        [
            f"#define DOUBLE {int(dtype == 'float64')}",
            f"#define MOST_STREAMS {max(max(f.given, f.results) for f in formulas)}",
            compiler.text_of("vectors.h"),
            compiler.text_of("layers.h"),
            *(functions for functions, _ in texts),
            f"static const Formula FORMULAS[] = {{{', '.join(entry for _, entry in texts)}}};",
            compiler.text_of("layers.c"),
        ]
    )


def as_bits(values: Sequence[float]) -> tuple[int, ...]:
    """Floats, as the kernel takes them among its integers."""
    return struct.unpack(f"{len(values)}q", struct.pack(f"{len(values)}d", *values))
