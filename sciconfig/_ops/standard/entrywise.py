"""How the functions of one or two operands that act on each entry are made from their rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.native import native
from sciconfig._ops.operands import Caller, Operand, check_kind, dtype_of, kind_of, tensor_types
from sciconfig._ops.row import ROWS, Function, Given, Row
from sciconfig._ops.standard import declaring as declaring  # It describes x1 and x2.
from sciconfig._ops.standard.promotion import promoted

#: For dtypes of these kinds, in NumPy's letters, a function that stands for the primitive.
ByKind = Mapping[str, Function]


def row_of(name: str, **facts: Any) -> Row:
    """The row that ``sciconfig.backend`` has too, or a new elementwise one."""
    return Row(name, **{"kind": "elementwise", **facts}) if facts else ROWS[name]


class _Choice(dict[Any, Function]):
    """The function for each of the framework's dtypes that has turned out to need no conversion."""

    def __init__(self, row: Row, by_kind: ByKind) -> None:
        self.call, self.by_kind = Caller(row), by_kind

    def run(self, *xs: Tensor) -> Tensor:
        ready = [self.call.convert(x) for x in xs]
        name = dtype_of(ready[0])
        check_kind(self.call.name, name, self.call.takes)
        special = [f for kinds, f in self.by_kind.items() if kind_of(name) in kinds]
        function = special[0] if special else getattr(native, self.call.name)
        self[ready[0].dtype] = function
        return function(*ready)


def _publish(row: Row, op: Function, doc: str, home: str, returns: str, cases: Any) -> None:
    op.__doc__ = doc
    row.spelt(f"xp.{row.name}", returns, home=home, cases=cases)(op)


def of_one(row: Row, doc: str, home: str, cases: Sequence[Given], by_kind: ByKind | None) -> None:
    """Publish a function of one operand. Without ``by_kind``, a tensor's dtype is not read."""
    choice = _Choice(row, by_kind or {})

    call = choice.call

    def quick(x: Operand, /) -> Tensor:
        if type(x) in tensor_types:
            try:
                return call.quick(x)
            except Exception:
                pass
        return call.careful(x)

    def op(x: Operand, /) -> Tensor:
        function = choice.get(x.dtype) if type(x) in tensor_types else None
        return function(x) if function else choice.run(choice.call.convert(x))

    chosen = op if by_kind is not None else quick
    _publish(row, chosen, doc, home, "A tensor of the same shape.", cases)


def of_two(row: Row, doc: str, home: str, cases: Sequence[Given], by_kind: ByKind | None) -> None:
    """Publish a function of two operands, which broadcast and promote."""
    choice = _Choice(row, by_kind or {})

    def op(x1: Operand, x2: Operand, /) -> Tensor:
        if type(x1) not in tensor_types or type(x2) not in tensor_types or x1.dtype != x2.dtype:
            x1, x2 = promoted((x1, x2))
        return choice.get(x1.dtype, choice.run)(x1, x2)

    _publish(row, op, doc, home, "A tensor of the operands' broadcast shape.", cases)
