"""Calls a C source on the backend's tensors, where the settings and the machine allow it.

A caller first decides, from shapes alone, whether a kernel would gain. Then::

    if launch.can_call(xs) and (kernel := launch.kernel("name", source)):
        (y,) = kernel(xs, [(shape, "float32")], [count])
"""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import threading
from collections.abc import Sequence
from typing import Any

from sciconfig._backends.contract.kernels import CFunction, KernelSupport, Result
from sciconfig._backends.contract.primitives import Tensor, adopt
from sciconfig._cgen import compiler
from sciconfig._hardware import launcher
from sciconfig._runtime.state import runtime
from sciconfig._settings import environment
from sciconfig._settings.parsers import as_integer
from sciconfig._util.messages import log

#: The names of the kernels that this process has called, or has put into a compiled function.
_used: set[str] = set()
#: Why the ops ran in place of a kernel that was wanted.
_failures: list[str] = []
_kernels: dict[tuple[str, tuple[str, ...]], Kernel | None] = {}
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # Another thread may have been compiling.
    os.register_at_fork(after_in_child=_renew_lock)


@functools.cache
def support() -> KernelSupport:
    """The loaded backend, as kernels see it."""
    spec, found = runtime.load(), KernelSupport()
    if importlib.util.find_spec(f"{spec.package}.kernels") is not None:
        adopt(found, spec.module("kernels"), KernelSupport)
    return found


def threads() -> int:
    """``intra_op_threads``, or else the rank's share of the cores."""
    backend = support()
    if backend.threads is not None:
        return backend.threads()
    planned = runtime.plan and runtime.plan.targets.get("intra_op_threads")
    given = as_integer(environment.inherited("OMP_NUM_THREADS"))
    if planned or (given and given > 0 and not backend.sets_omp_num_threads()):
        return int(planned or given or 1)
    return len(launcher.usable_cores())


def can_call(xs: Sequence[Tensor]) -> bool:
    """Whether kernels are on, and C may read these tensors here and now."""
    backend, current = support(), runtime.current
    return current["kernels"] != "off" and not current["check_nans"] and backend.can_call(xs)


class Kernel:
    def __init__(self, name: str, function: CFunction) -> None:
        self._name, self._function = name, function

    def __call__(
        self,
        xs: Sequence[Tensor],
        results: Sequence[Result],
        numbers: Sequence[int] = (),
        is_small: bool = False,
    ) -> list[Tensor]:
        """New tensors of these shapes and dtypes. They have no derivative by ``xs``.

        A small call runs on one thread, since counting the threads would take longer than it does.
        """
        _used.add(self._name)
        count = 1 if is_small else threads()
        return list(support().call(self._function, xs, results, (count, *numbers)))


@functools.cache
def _parallel() -> Any:
    pool = compiler.load(compiler.text_of("pool.c"))
    blas = support().blas_library()
    symbols = [getattr(blas, name, None) for name in ("gotoblas_pthread", "blas_cpu_number")]
    pool.sciconfig_start(support().openmp(), *symbols)
    return pool.sciconfig_parallel


def _build(name: str, source: str, flags: tuple[str, ...]) -> Kernel | None:
    entry, entry_flags = support().entry_point()
    whole = "\n".join([compiler.text_of("kernel.h"), source, entry])
    try:
        parallel, library = _parallel(), compiler.load(whole, (*flags, *entry_flags))
    except compiler.CannotCompile as error:
        if not _failures:
            log.info("The ops run in place of a generated kernel: %s.", error)
            _failures.append(str(error))
        return None
    library.sciconfig_start(parallel)
    digest = hashlib.sha256(repr((whole, flags)).encode()).hexdigest()[:24]
    return Kernel(name, CFunction(f"sciconfig_{digest}", library))


def kernel(name: str, source: str, flags: tuple[str, ...] = ()) -> Kernel | None:
    """The kernel of a source that defines ``run``, as in ``kernel.h``. None if it cannot be built.

    ``name`` is for ``describe``. Products and sums are fused only with ``-ffp-contract=fast``.
    """
    if (source, flags) not in _kernels:
        with _lock:
            if (source, flags) not in _kernels:
                _kernels[source, flags] = _build(name, source, flags)
    return _kernels[source, flags]


def summary() -> dict[str, Any]:
    return {"ran": sorted(_used), "failure": next(iter(_failures), None)}
