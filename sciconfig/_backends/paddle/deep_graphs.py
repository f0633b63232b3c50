"""Lets the backward graph of a long loop be freed without overflowing the C stack.

Paddle 3.3 frees a graph by recursion. So the nodes of every few hundredth carry hold a second
reference to the one before, at which that recursion stops. A loop then frees the rest.

That cannot reach the copy that ``paddle.grad`` makes, or the graph of a gradient. For those, the
main thread's stack is allowed to grow.
"""

from __future__ import annotations

import itertools
import sys
from collections import deque
from contextlib import suppress

from sciconfig._backends.contract.loops import Step
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle import backward_engine

_STRETCH = 128
#: From this many steps on, the usual 8 MiB of stack may be too little.
_DEEP = 1024


class _Reference:
    """A gradient hook that changes nothing. A node drops its hooks before its edges."""

    released: deque[Tensors] = deque()  # noqa: RUF012

    def __init__(self, carry: Tensors) -> None:
        self._carry = carry

    def __call__(self, gradient: Tensor) -> None:
        return None

    def __del__(self) -> None:
        self.released.append(self._carry)


def free_released() -> None:
    with suppress(IndexError):  # Another thread has taken the last.
        while _Reference.released:
            _Reference.released.pop()


def _let_stack_grow() -> None:
    """Only Linux heeds a new limit in a running process."""
    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_STACK)[1]
        resource.setrlimit(resource.RLIMIT_STACK, (most, most))


def in_long_loop(step: Step) -> Step:
    free_released()
    counts = itertools.count(1)
    earlier: Tensors = []

    def call(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        nonlocal earlier
        if (count := next(counts)) % _STRETCH == 0:
            carry = [each if each.stop_gradient else each.clone() for each in carry]
            reference, earlier = _Reference(earlier), [x for x in carry if not x.stop_gradient]
            for each in earlier:
                each.register_hook(reference)
            backward_engine.thread.is_large = True
            if earlier and count % _DEEP == 0:
                _let_stack_grow()
        return step(carry, x)

    return call
