"""Lets the backward graph of a long loop be freed without overflowing the C stack.

Paddle 3.3 frees a graph by recursion. So the nodes of every few hundredth carry hold a second
reference to the one before, at which that recursion stops. A loop then frees the rest.

That cannot reach the copy that ``paddle.grad`` makes, or the graph of a gradient. Only for those,
the main thread's stack is allowed to grow.
"""

from __future__ import annotations

import itertools
import sys
import weakref
from collections import deque
from collections.abc import Callable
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


#: Not empty while a graph of ``_DEEP`` steps lives.
_deep: weakref.WeakSet[_Reference] = weakref.WeakSet()


def free_released() -> None:
    with suppress(IndexError):  # Another thread has taken the last.
        while _Reference.released:
            _Reference.released.pop()


def before_copy() -> None:
    """Let the stack grow. Only Linux heeds a new limit in a running process."""
    if sys.platform == "linux" and _deep:
        import resource

        most = resource.getrlimit(resource.RLIMIT_STACK)[1]
        resource.setrlimit(resource.RLIMIT_STACK, (most, most))


def in_long_loop(step: Step, is_ours: Callable[[], bool]) -> Step:
    """Unless one of our transforms is open, the user may call ``paddle.grad`` at any time."""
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
                _deep.add(reference)
                if not is_ours():
                    before_copy()
        return step(carry, x)

    return call
