"""How a function of ``sciconfig.xp`` enters the table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sciconfig._ops.row import OPERAND, PARAMETERS, ROWS, Function, Given, Row

_F = TypeVar("_F", bound=Function)

PARAMETERS.update(
    dict.fromkeys(("x1", "x2"), OPERAND),
    arrays="Tensors, arrays or numbers.",
    device="A device of the framework, a ``sciconfig.Device``, or None for the usual one.",
    fill_value="A number, or a tensor with no axes.",
    k="The diagonal, counted upward from the main one.",
    offset="The diagonal, counted upward from the main one.",
    copy="True for a new tensor, False to raise where one is needed, None for either.",
    indices="Integers. A negative one counts from the end.",
    correction="What to take from the count in the divisor: 1 for a sample.",
    include_initial="Whether the result starts with the value for no entries.",
    descending="Whether the largest comes first.",
    stable="It has no effect: equal entries always keep their order.",
    rtol="Singular values up to this share of the largest count as zero.",
)


def xp_op(
    *cases: Given,
    under: str = "xp",
    returns: str = "A tensor.",
    args: Mapping[str, str] | None = None,
    reference: Function | str | None = None,
    row: str | None = None,
    also_under: Sequence[str] = (),
    **facts: Any,
) -> Callable[[_F], _F]:
    """Spell a row as the decorated function. The ``facts`` make the row, unless it exists."""

    def declare(function: _F) -> _F:
        name = function.__name__
        assert not facts or (row or name) not in ROWS, f"{name} has a row already."
        found = ROWS.get(row or name) or Row(row or name, reference=reference, **facts)
        path = f"{under}.{name}"
        found.spelt(path, returns, args, reference=reference or name, cases=cases)(function)
        for facade in also_under:
            found.spellings[f"{facade}.{name}"] = found.spellings[path]._replace(cases=())
        return function

    return declare
