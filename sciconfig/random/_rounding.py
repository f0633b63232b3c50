"""``fraction * span + low`` with one rounding, as JAX's compiled code gives it.

No framework has a fused multiply-add as an op, so it is made of exact sums. Every product here is
exact, and no constant is added twice in a row, so a compiler's fusing and folding change no bit.
"""

from __future__ import annotations

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of

Pair = tuple[Tensor, Tensor]


def _ordered_sum(larger: Tensor, smaller: Tensor) -> Pair:
    """The rounded sum, and what the rounding lost."""
    total = larger + smaller
    return total, smaller - (total - larger)


def _sum(x: Tensor, y: Tensor) -> Pair:
    is_first = native.abs(x) >= native.abs(y)
    return _ordered_sum(native.where(is_first, x, y), native.where(is_first, y, x))


def _product(fraction: Tensor, span: Tensor) -> Pair:
    """Dekker's product, from the halves of each factor."""
    steps, splitter = (2.0**25, 2.0**27) if dtype_of(span) == "float64" else (2.0**11, 2.0**12)
    scale = select(span > constant(2.0**60, span), 2.0**-30, constant(1, span))
    scaled = span * scale
    spread = scaled * splitter + scaled
    s1 = (spread - (spread - scaled)) / scale
    f1 = native.round(fraction * steps) * (1 / steps)
    s0, f0 = span - s1, fraction - f1
    high, low = _ordered_sum(f1 * s1, f1 * s0 + f0 * s1)
    return _ordered_sum(high, low + f0 * s0)


def multiply_add(fraction: Tensor, span: Tensor, low: Tensor) -> Tensor:
    """For the fractions of a draw, and a finite span from zero up. It has no right derivative."""
    total, rest = _product(fraction, span)
    total, lost = _sum(total, low)
    rest, last = _sum(lost, rest)
    total, lost = _ordered_sum(total, rest)
    # If that was a tie, what is still left decides it.
    other = total + (lost + lost)
    is_pushed = native.sign(lost) * native.sign(last) > constant(0, lost)
    is_tie = native.equal(other - total, lost + lost)
    return native.where(native.logical_and(is_tie, is_pushed), other, total)
