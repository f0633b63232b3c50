"""Special functions of real operands."""

from __future__ import annotations

import math

from sciconfig._ops.derivatives import ElementwiseRule
from sciconfig._ops.dispatch import Elementwise
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef

_ops = Elementwise(__name__, "backend", takes="f")

_ops.unary(
    "erf",
    "The error function.",
    lambda x, y: native.exp(native.square(x) * -1.0) * (2 / math.sqrt(math.pi)),
    reference="special.erf",
    samples="matrix",
)
_ops.unary(
    "lgamma",
    "The logarithm of the gamma function's magnitude.",
    lambda x, y: native.polygamma(x, 0),
    reference="special.gammaln",
    samples="between_poles",
)
OpDef("polygamma", "elementwise", ElementwiseRule(lambda x, y, n: native.polygamma(x, n + 1)))
# JAX's exact gelu is made of it.
OpDef(
    "erfc",
    "elementwise",
    ElementwiseRule(lambda x, y: native.exp(native.square(x) * -1.0) * (-2 / math.sqrt(math.pi))),
)
