"""Knows the batches that this thread's ``vmap`` calls are running on."""

from __future__ import annotations

import threading

from sciconfig._backends.contract.loops import Function
from sciconfig._backends.contract.transforms import Tensors


class _Thread(threading.local):
    #: A batched tensor for each ``vmap``, from the outermost.
    batches: Tensors = []  # noqa: RUF012


thread = _Thread()


def noting_batch(f: Function) -> Function:
    def noted(xs: Tensors) -> Tensors:
        outer = thread.batches
        thread.batches = [*outer, xs[0]]
        try:
            return f(xs)
        finally:
            thread.batches = outer

    return noted
