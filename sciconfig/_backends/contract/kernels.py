"""What kernels need from a backend, beyond its ops and transforms."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

#: The shape of a result, and the name of its dtype.
Result = tuple[tuple[int, ...], str]


class CFunction(NamedTuple):
    """A generated kernel, compiled and loaded."""

    #: The same in each process for one source, and another for any other.
    name: str
    library: Any

    def run(self, addresses: Sequence[int], numbers: Sequence[int]) -> None:
        """Call it on the memory of the operands and then of the results, each contiguous."""
        buffers = struct.pack(f"{len(addresses)}P", *addresses)
        if self.library.sciconfig_run(buffers, struct.pack(f"{len(numbers)}q", *numbers)):
            raise MemoryError("A generated kernel could not allocate its work space.")


class KernelSupport:
    """The contents of a backend's ``kernels`` module, which is optional, as is each name in it."""

    #: ``device(x)`` says where a tensor is, as a hashable value. It is None for the device of
    #: traced values, which is the default one. Without it, the backend has one device.
    device: Callable[[Any], Hashable] | None = None

    #: ``graph()`` is the graph that new tensors belong to, on a backend that has no eager mode.
    graph: Callable[[], Hashable] | None = None

    def untraced(self) -> AbstractContextManager[Any]:
        """A context outside every open trace, so that the tensors made in it can be kept."""
        return nullcontext()

    def place(self, kernel: Any, x: Any) -> None:
        """Move a kernel to the device of the tensor ``x``, if it is a native module."""

    # Generated kernels

    #: ``call(function, xs, results, numbers)`` gives new tensors, which a ``CFunction`` has filled.
    call: Any = None

    #: ``under_rule(rule, xs)``, for a kernel: the rule's ``vjp`` is given no results, and finds the
    #: gradients of all the operands in one run.
    under_rule: Any = None

    #: ``unless_differentiated(kernel, ops, xs)`` is ``kernel(*xs)``, or ``ops(*xs)`` where a
    #: derivative may be taken of that. Both give the same list of tensors.
    unless_differentiated: Any = None

    #: ``threads()`` is the count of threads for one op, if the framework can be asked at any time.
    threads: Callable[[], int] | None = None

    def can_call(self, xs: Sequence[Any]) -> bool:
        """Whether ``call`` works on these tensors now, and no tracer would miss it."""
        return False

    def entry_point(self) -> tuple[str, tuple[str, ...]]:
        """C that follows each source, through which the framework calls it, and its flags."""
        return "", ()

    def openmp(self) -> Any:
        """The ``GOMP_parallel`` of the framework's own threads, from ctypes, to run tasks on."""
        return None

    def blas_library(self) -> Any:
        """The ``ctypes.CDLL`` of the framework's BLAS. If it is OpenBLAS, its threads run tasks."""
        return None

    def sets_omp_num_threads(self) -> bool:
        """Whether that variable comes from the framework's import, and not from the user."""
        return False
