"""Forward-mode derivatives: in one pass where the rules reach, and nested where they do not."""

from __future__ import annotations

import functools
from typing import Any

from sciconfig._backends.contract.recording import Recording, value_of
from sciconfig._transforms import active, nested
from sciconfig._transforms.gradients import Tensors
from sciconfig._transforms.nested import Field, MixesRows, NoOnePass, Operator
from sciconfig._transforms.onepass import reader, row_mixing
from sciconfig._transforms.onepass.basis import basis_for
from sciconfig._transforms.onepass.outline import Outline
from sciconfig._transforms.onepass.sweep import sweep
from sciconfig._util.messages import log

Wanted = tuple[Operator, ...]


@functools.lru_cache(maxsize=256)
def _report(call: str, reason: str) -> None:
    """Cached, so that a training loop says it once."""
    log.info("%s uses nested derivatives: %s.", call, reason)


def _attempt(recording: Recording, x: Any, wanted: Wanted, call: str) -> tuple[Any, Tensors | None]:
    """The factor of ``row_mixing.check``, and the results if one pass can give them."""
    outline = Outline(recording)
    factor = None if row_mixing.is_plain(outline, x) else row_mixing.check(recording, x)
    try:
        return factor, sweep(outline, basis_for(wanted))
    except NoOnePass as reason:
        _report(call, str(reason))
        return factor, None


def _scaled(results: Tensors, factor: Any) -> Tensors:
    return results if factor is None else [each * factor for each in results]


def _nested_step(pullback: Any, y: Any, xs: Tensors, coordinates: list[int]) -> Tensors:
    """Forward mode takes two reverse passes, and a graph is slow to nest those through a loop."""
    has_loop = getattr(reader.recorder(), "has_loop", None)
    is_reversed = has_loop and (y.shape[1] or 0) <= 4 and has_loop(y, xs[0])
    return (nested.by_outputs if is_reversed else nested.by_coordinates)(
        pullback, y, xs, coordinates
    )


def derivatives(f: Field, x: Any, wanted: Wanted, call: str) -> Tensors:
    """Each wanted operator of ``f``, which gives ``(N, m)``. The log names it as ``call``."""
    indices = nested.indices_of(wanted)
    if indices == [()]:
        return nested.combined({(): f(x)}, wanted)
    can_record, factor = reader.recorder() is not None, None
    if can_record and active.transforms().jvp is not None:
        recording, can_record = reader.record(f, x), False
        factor, found = _attempt(recording, x, wanted, call)
        if found is None and recording.replay is not None:
            found = nested.combined(nested.over_jvp(recording.replay, x, indices), wanted)
        if found is not None:
            return _scaled(found, factor)

    def run(xs: Tensors) -> tuple[Tensors, Tensors]:
        # Nesting can start from the recorded run. So f runs once either way, which matters to
        # dropout and to running statistics.
        if not can_record:
            return _scaled([f(xs[0])], factor), []
        recording = reader.record(f, xs[0])
        own, found = _attempt(recording, xs[0], wanted, call)
        if found is None:
            return _scaled([value_of(recording.output)], own), []
        return [], _scaled(found, own)

    answer = nested.tower(run, [x], indices, _nested_step)
    return nested.combined(answer, wanted) if isinstance(answer, dict) else list(answer)


def strictly(f: Field, x: Any, wanted: Wanted, needs_kernel: bool) -> Tensors:
    """As ``derivatives``, but it raises ``NoOnePass`` rather than nest, or where rows may mix."""
    if reader.recorder() is None:
        raise NoOnePass("this backend has no recorder")

    def run(xs: Tensors) -> tuple[Tensors, Tensors]:
        recording = reader.record(f, xs[0])
        outline = Outline(recording)
        found = sweep(outline, basis_for(wanted), needs_kernel)
        try:
            if not row_mixing.is_plain(outline, xs[0]):
                row_mixing.prove(recording, xs[0])
        except MixesRows as op:
            raise NoOnePass(f"{str(op) or 'an op'} may mix rows") from None
        return [], found

    needs_vjp = getattr(reader.recorder(), "NEEDS_TRACKED_POINTS", False)
    return (active.transforms().vjp(run, [x]) if needs_vjp else run([x]))[1]
