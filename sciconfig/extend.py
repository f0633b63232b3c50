"""All that a backend in another package needs. Importing it loads no framework."""

from sciconfig._backends.contract.kernels import KernelSupport
from sciconfig._backends.contract.loops import Declined, Loops
from sciconfig._backends.contract.primitives import DTYPES, Primitives, Rule
from sciconfig._backends.contract.settings import (
    BackendSpec,
    Control,
    Controls,
    FloatControl,
    Generators,
    Targets,
    Undo,
)
from sciconfig._backends.contract.transforms import (
    Differentiable,
    JitOptions,
    Pullback,
    Traceable,
    Transforms,
)
from sciconfig._backends.shared.controls import AtStart, Blas, Mask
from sciconfig._backends.shared.tape import Tape

__all__ = [
    "DTYPES",
    "AtStart",
    "BackendSpec",
    "Blas",
    "Control",
    "Controls",
    "Declined",
    "Differentiable",
    "FloatControl",
    "Generators",
    "JitOptions",
    "KernelSupport",
    "Loops",
    "Mask",
    "Primitives",
    "Pullback",
    "Rule",
    "Tape",
    "Targets",
    "Traceable",
    "Transforms",
    "Undo",
]
