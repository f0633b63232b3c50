"""Forward-mode derivatives: in one pass where the rules reach, and nested where they do not."""

from __future__ import annotations

import functools
from typing import Any

from sciconfig._backends.contract.recording import Node, Recording, value_of
from sciconfig._transforms import active, nested
from sciconfig._transforms.directions import Field
from sciconfig._transforms.gradients import Tensors
from sciconfig._transforms.nested import NoOnePass, Operator
from sciconfig._transforms.onepass import reader
from sciconfig._transforms.onepass.basis import basis_for
from sciconfig._transforms.onepass.sweep import ancestors, sweep
from sciconfig._transforms.onepass.terms import shape
from sciconfig._util.messages import log

Wanted = tuple[Operator, ...]

#: Linear ops that cannot reach across rows without changing their number.
_ROW_BY_ROW = frozenset(
    """
    index where select_n select selectv2 concat concatv2 concatenate concatenate_args cat stack pack
    hstack reshape view flatten squeeze unsqueeze expand_dims expanddims broadcast_in_dim split
    splitv chunk slice sum reduce_sum mean cast to convert_element_type addn clone contiguous
    """.split()
)


@functools.lru_cache(maxsize=256)
def _report(call: str, reason: str) -> None:
    """Cached, so that a training loop says it once."""
    log.info("%s uses nested derivatives: %s.", call, reason)


def _attempt(recording: Recording, wanted: Wanted, call: str) -> Tensors | None:
    try:
        return sweep(recording.output, basis_for(wanted))
    except NoOnePass as reason:
        _report(call, str(reason))
        return None


def derivatives(f: Field, x: Any, wanted: Wanted, call: str) -> Tensors:
    """Each wanted operator of ``f``, which gives ``(N, m)``. The log names it as ``call``."""
    indices = nested.indices_of(wanted)
    if indices == [()]:
        return nested.combined({(): f(x)}, wanted)
    can_record = reader.recorder() is not None
    if can_record and active.transforms().jvp is not None:
        recording, can_record = reader.record(f, x), False
        found = _attempt(recording, wanted, call)
        if found is not None:
            return found
        if recording.replay is not None:
            return nested.combined(nested.over_jvp(recording.replay, x, indices), wanted)

    def run(xs: Tensors) -> tuple[Tensors, Tensors]:
        # Nesting can start from the recorded run. So f runs once either way, which matters to
        # dropout and to running statistics.
        if not can_record:
            return [f(xs[0])], []
        recording = reader.record(f, xs[0])
        found = _attempt(recording, wanted, call)
        return ([value_of(recording.output)], []) if found is None else ([], found)

    answer = nested.tower(run, [x], indices, nested.by_coordinates)
    return nested.combined(answer, wanted) if isinstance(answer, dict) else list(answer)


def _refuse_mixing(output: Any, x: Any) -> None:
    for node, parents in ancestors(output).items() if type(output) is Node else ():
        if node.form == "unknown":
            continue
        lengths = shape(node.value)
        is_kept = lengths[:1] == shape(x)[:1]
        if node.form in ("linear", "affine", "bilinear", "selection"):
            is_kept &= node.form != "bilinear" and node.name.lower() in _ROW_BY_ROW
        elif node.form == "softmax":
            is_kept &= node.detail % len(lengths) > 0
        elif node.form != "columns":
            is_kept &= all(len(parent.value.shape) == len(lengths) for parent in parents)
        if not is_kept:
            raise NoOnePass(f"{node.name} may mix rows")


def strictly(f: Field, x: Any, wanted: Wanted) -> Tensors:
    """As ``derivatives``, but it raises ``NoOnePass`` rather than nest, or where rows may mix."""
    if reader.recorder() is None:
        raise NoOnePass("this backend has no recorder")

    def run(xs: Tensors) -> tuple[Tensors, Tensors]:
        output = reader.record(f, xs[0]).output
        _refuse_mixing(output, xs[0])
        return [], sweep(output, basis_for(wanted))

    needs_vjp = getattr(reader.recorder(), "NEEDS_TRACKED_POINTS", False)
    return (active.transforms().vjp(run, [x]) if needs_vjp else run([x]))[1]
