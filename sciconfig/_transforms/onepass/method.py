"""The forward-mode Laplacian: in one pass where the rules reach, and nested where they do not."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from sciconfig._backends.recording.program import Recording, value_of
from sciconfig._transforms import active
from sciconfig._transforms.directions import Field, along, only, units
from sciconfig._transforms.gradients import Tensors, transposed
from sciconfig._transforms.onepass import recorder
from sciconfig._transforms.onepass.sweep import NoRule, sweep
from sciconfig._util.messages import log

Record = Callable[[Field, Any], Recording]


@functools.lru_cache(maxsize=256)
def _report(function: str, op: str) -> None:
    """Cached, so that a training loop says it once."""
    log.info("laplacian(%s) uses nested derivatives: one pass has no rule for %s.", function, op)


def _attempt(recording: Recording, dims: list[int], name: str) -> Any:
    try:
        return sweep(recording.output, dims)
    except NoRule as missing:
        _report(name, str(missing))
        return None


def _over_jvp(record: Record | None, f: Field, x: Any, dims: list[int], name: str) -> Any:
    if record is not None:
        recording = record(f, x)
        result = _attempt(recording, dims, name)
        if result is not None:
            return result
        f = recording.again
        if recording.reverse_only:
            return _over_vjp(None, f, x, dims, name)

    def second(i: int) -> Any:
        return along(lambda x: along(f, x, [i])[0], x, [i])[0]

    return functools.reduce(operator.add, map(second, dims))


def _over_vjp(record: Record | None, f: Field, x: Any, dims: list[int], name: str) -> Any:
    """Forward mode is two reverse passes here, and they can start from the recorded run.

    So ``f`` runs once either way, which matters to dropout and to running statistics.
    """
    vjp = active.transforms().vjp

    def run(xs: Tensors) -> tuple[Tensors, Tensors]:
        if record is None:
            return [f(xs[0])], []
        recording = record(f, xs[0])
        result = _attempt(recording, dims, name)
        return ([value_of(recording.output)], []) if result is None else ([], [result])

    def first(xs: Tensors) -> tuple[Tensors, Tensors]:
        ys, done, pullback = vjp(run, xs)
        if done:
            return [], done
        push = transposed(pullback, ys, xs)
        return [push([unit])[0] for unit in units(xs[0], dims)], []

    columns, done, pullback = vjp(first, [x])
    if done:
        return done[0]

    def second(k: int, unit: Any) -> Any:
        push = transposed(lambda us: pullback(only(k, us[0], len(dims))), [columns[k]], [x])
        return push([unit])[0]

    return functools.reduce(operator.add, map(second, range(len(dims)), units(x, dims)))


def laplacian(f: Field, x: Any, dims: list[int], name: str) -> Any:
    """The Laplacian ``(N, m)`` of ``f``, which the log calls ``name``."""
    method = _over_vjp if active.transforms().jvp is None else _over_jvp
    return method(recorder.record if recorder.module() else None, f, x, dims, name)
