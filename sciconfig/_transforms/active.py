"""The loaded backend, as the transforms see it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from sciconfig._runtime.state import runtime
from sciconfig._util.imports import LateModule

if TYPE_CHECKING:
    from sciconfig._backends.contract.loops import Loops
    from sciconfig._backends.contract.transforms import JitOptions, Transforms
    from sciconfig._ops import api as ops
else:
    # Decorating a function must not import NumPy, which reads its thread limits once.
    ops = LateModule("sciconfig._ops.api")

__all__ = [
    "has_compiler",
    "has_rules",
    "is_stepwise",
    "is_traced",
    "jit_options",
    "load_for",
    "loops",
    "operands",
    "ops",
    "transforms",
]

#: Each transform begins with it, so that its first tensor can choose the backend.
load_for = runtime.load_for


@functools.cache
def transforms() -> Transforms:
    """The backend's derivatives and compiler. The first call loads it."""
    from sciconfig._backends.contract.transforms import Transforms

    _keep_freed_memory()
    return Transforms(runtime.load().module("transforms"))


@functools.cache
def loops() -> Loops:
    """The backend's loops and batching, as far as it has its own."""
    import importlib.util

    from sciconfig._backends.contract.loops import Loops

    spec = runtime.load()
    return Loops(
        spec.module("loops") if importlib.util.find_spec(f"{spec.package}.loops") else None
    )


def has_rules() -> bool:
    """Whether the backend can attach a derivative rule to a function."""
    return hasattr(runtime.load().module("ops"), "under_rule")


def _keep_freed_memory() -> None:
    # glibc gives a step's memory back to the system as the step ends, and faulting it in again
    # can take as long as the arithmetic. It keeps twice the largest block that it has seen freed,
    # up to 32 MiB. So show it one, as any large array would. No page of this one is touched.
    bytes(31 << 20)


@functools.cache
def operands() -> Any:
    """The conversions that the ops use. The first call loads the backend."""
    runtime.load()
    from sciconfig._ops import op_table, operands  # noqa: F401

    return operands


def jit_options() -> JitOptions:
    from sciconfig._backends.contract.transforms import JitOptions

    runtime.load()
    mixed = runtime.current["default_float"] == "mixed"
    return JitOptions(runtime.xla_jit(), bool(runtime.current["torch_compile"]), mixed)


def is_stepwise() -> bool:
    """Whether each op must run by itself, and not in a compiled function, a loop or a batch."""
    runtime.load()
    return bool(runtime.current["check_nans"])


def has_compiler() -> bool:
    """Whether ``jit`` traces and compiles under the settings in force."""
    return not is_stepwise() and transforms().has_compiler(jit_options())


def is_traced(x: Any) -> bool:
    """Whether ``x`` stands for values that are not known yet, so ``to_numpy`` would fail."""
    return transforms().is_traced(x)
