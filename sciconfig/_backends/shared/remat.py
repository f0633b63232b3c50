"""Steps that drop what they saved for the reverse pass, and run again when it is asked for."""

from __future__ import annotations

import ctypes
import itertools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig.errors import InvalidValueError

NOT_REPEATED = (
    "A step of scan gave another result when checkpoint = True ran it again. It draws random "
    "numbers, or a variable that it closes over has changed since. Pass what changes in xs or in "
    "the carry."
)
#: A GPU may add in another order. Two runs agree if they do to this share of their digits.
SLACK = 0.6
_TRIM_BYTES = 64 << 20

Run = Callable[[], tuple[Tensors, Tensors]]
#: ``hooks(save, recall)``: within it, the graph keeps ``save(x)`` and later calls ``recall`` on it.
Hooks = Callable[[Any, Any], AbstractContextManager[Any]]


def check_repeated(first: Tensors, again: Tensors, to_numpy: Callable[[Tensor], Any]) -> None:
    for a, b in zip(map(to_numpy, first), map(to_numpy, again)):
        if not np.array_equal(a, b, equal_nan=a.dtype.kind in "fc"):
            bound = np.finfo(a.dtype).eps ** SLACK * abs(a).max() if a.dtype.kind in "fc" else 0
            if not np.allclose(a, b, 0, bound, equal_nan=True):
                raise InvalidValueError(NOT_REPEATED)


class DeviceCheck(NamedTuple):
    """Takes the place of ``check_repeated`` on a GPU, where a read would wait: it gives NaN."""

    is_on_host: Callable[[Tensor], bool]
    #: From the results of two runs to a scalar that is one if they agree.
    one_or_nan: Callable[[Tensors, Tensors], Tensor]
    #: ``scaling_cotangent(y, factor)`` is ``y``, whose cotangent is multiplied by ``factor()``.
    scaling_cotangent: Callable[[Tensor, Callable[[], Tensor]], Tensor]


def _give_back_memory() -> None:
    """A graph's small nodes land in the blocks that a step has freed, which then fit no tensor."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


class _Thread(threading.local):
    #: A scan within a step that will run again leaves the hooks alone.
    is_hooked = False


_thread = _Thread()


class Rematerializer:
    """Runs the steps of one scan, on a framework that has hooks for the tensors that it saves."""

    def __init__(
        self,
        hooks: Hooks,
        recording: Callable[[], AbstractContextManager[Any]],
        to_numpy: Callable[[Tensor], Any],
        on_device: DeviceCheck,
    ) -> None:
        self._hooks, self._recording, self._to_numpy = hooks, recording, to_numpy
        self._on_device = on_device
        #: The work of the step that ran again last.
        self._latest: Tensors = []
        self._dropped = 0

    @contextmanager
    def _saving(self, saved: Tensors, recall: Callable[[int], Tensor]) -> Iterator[None]:
        def save(x: Tensor) -> int:
            saved.append(x.detach())
            return len(saved) - 1

        before, _thread.is_hooked = _thread.is_hooked, True
        try:
            with self._hooks(save, recall):
                yield
        finally:
            _thread.is_hooked = before

    def __call__(
        self, run: Run, can_repeat: Callable[[], bool] = lambda: True
    ) -> tuple[Tensors, Tensors]:
        """``can_repeat`` is asked after the run. If it says no, the step keeps its work."""
        if _thread.is_hooked:
            return run()
        saved: Tensors = []

        verdict: Tensors = []

        def repeat() -> None:
            self._latest.clear()
            work: Tensors = []
            with self._recording(), self._saving(work, work.__getitem__):
                again = [y.detach() for y in itertools.chain(*run())]
            if is_on_host:
                check_repeated(first, again, self._to_numpy)
            else:
                verdict[:] = [self._on_device.one_or_nan(first, again)]
            if len(work) != count:
                raise InvalidValueError(NOT_REPEATED)
            saved[:], self._latest = work, saved

        def recall(place: int) -> Tensor:
            if not saved:
                repeat()
            return saved[place]

        def factor() -> Tensor:
            if not verdict:
                repeat()
            return verdict[0]

        # A derivative that the step takes itself still finds what it needs.
        with self._saving(saved, recall):
            after, ys = run()
        if not can_repeat():
            return after, ys
        first, count = [y.detach() for y in (*after, *ys)], len(saved)
        self._dropped += sum(math.prod(x.shape) * x.element_size() for x in saved)
        saved.clear()
        is_on_host = all(map(self._on_device.is_on_host, first))
        if count and not is_on_host:
            scaling = self._on_device.scaling_cotangent
            after, ys = ([scaling(y, factor) for y in each] for each in (after, ys))
        if self._dropped > _TRIM_BYTES:
            self._dropped = 0
            _give_back_memory()
        return after, ys
