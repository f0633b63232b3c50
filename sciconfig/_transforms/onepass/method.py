"""The forward-mode Laplacian: in one pass where the rules reach, and nested where they do not."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from sciconfig._core.messages import log
from sciconfig._core.runtime import runtime
from sciconfig._transforms import active
from sciconfig._transforms.onepass.sweep import NoRule, sweep
from sciconfig.backend._onepass.program import Recording, value_of
from sciconfig.backend._ops.primitives import Tensor

Field = Callable[[Tensor], Tensor]


@functools.cache
def _recorder() -> Callable[[Field, Tensor], Recording] | None:
    spec = runtime.load()
    found = importlib.util.find_spec(f"{spec.package}.onepass")
    return None if found is None else spec.module("onepass").record


@functools.lru_cache(maxsize=256)
def _report(function: str, op: str) -> None:
    """Cached, so that a training loop says it once."""
    log.info("laplacian(%s) uses nested derivatives: one pass has no rule for %s.", function, op)


def attempt(f: Field, x: Tensor, dims: list[int], name: str) -> tuple[Tensor | None, Recording]:
    """Run ``f(x)`` once. The Laplacian is None if it must be found by nested derivatives."""
    record = _recorder()
    assert record is not None
    recording = record(f, x)
    try:
        return sweep(recording.output, dims), recording
    except NoRule as missing:
        _report(name, str(missing))
        return None, recording
