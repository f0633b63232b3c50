"""What a backend's ``random`` module may define. It need not have one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sciconfig._backends.contract.primitives import Tensor, adopt


class RandomSupport:
    """The contents of a backend's ``random`` module. With none, draws run as ordinary ops."""

    #: Whether a generated kernel is the better way to draw, where one can be called.
    uses_kernel = True

    #: ``counters(count, like)`` gives the int32 from 0 below ``count``, on the device of ``like``.
    counters: Callable[[int, Tensor], Tensor] | None = None

    #: ``threefry(k0, k1, x0, x1)`` is the framework's own cipher, on int32 tensors.
    threefry: Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]] | None = None

    #: ``fused(f)`` compiles a function of tensors as one unit. The result also takes NumPy arrays,
    #: works inside every transform, and is never differentiated.
    fused: Callable[[Callable[..., Tensor]], Callable[..., Tensor]] | None = None

    def __init__(self, module: Any) -> None:
        adopt(self, module, RandomSupport)

    def traced_once(self, cipher: Callable[..., Any]) -> Callable[..., Any]:
        """For a backend that is slow to trace: the cipher of four int32 rows, as one call."""
        return cipher

    def unpackable(self, keys: Tensor) -> Tensor:
        """A new tensor, made fit for ``a, b = keys`` inside ``jit``."""
        return keys

    def note_draw(self, key: Tensor) -> None:
        """Called once for each draw that the program asks for."""
