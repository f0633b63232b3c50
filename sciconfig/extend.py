"""All that a backend in another package needs. Importing it loads no framework."""

from sciconfig._core.protocol import (
    BackendSpec,
    Control,
    Controls,
    FloatControl,
    Generators,
    Targets,
    Undo,
)
from sciconfig.backend._common_controls import AtStart, Blas, Mask
from sciconfig.backend._interface import (
    Differentiable,
    JitOptions,
    Pullback,
    Traceable,
    Transforms,
)
from sciconfig.backend._kernel_support import KernelSupport
from sciconfig.backend._ops.primitives import DTYPES, Primitives
from sciconfig.backend._taped import Tape

__all__ = [
    "DTYPES",
    "AtStart",
    "BackendSpec",
    "Blas",
    "Control",
    "Controls",
    "Differentiable",
    "FloatControl",
    "Generators",
    "JitOptions",
    "KernelSupport",
    "Mask",
    "Primitives",
    "Pullback",
    "Tape",
    "Targets",
    "Traceable",
    "Transforms",
    "Undo",
]
