"""flax's norms clip a variance at zero, which halves its curvature where all inputs are equal.

They are so at the origin under biases that start at zero. Its other formula has no such kink.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sciconfig._backends.shared.stand_ins import Function, StandIns

_MODULES = ("flax.linen.normalization", "flax.nnx.nn.normalization")


def _in_two_passes(statistics: Function) -> Function:
    def compute(*args: Any, **kwargs: Any) -> Any:
        if "use_fast_variance" in kwargs:
            kwargs["use_fast_variance"] = False
        return statistics(*args, **kwargs)

    return compute


@functools.cache
def _stand_ins(module: Any) -> StandIns:
    return StandIns([(module, "_compute_stats", _in_two_passes)])


@contextmanager
def smooth_norms() -> Iterator[None]:
    with ExitStack() as stack:
        for name in _MODULES:
            stack.enter_context(_stand_ins(sys.modules.get(name)))
        yield
