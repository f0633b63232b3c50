"""What kernels need from a backend, beyond its ops and transforms."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any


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
