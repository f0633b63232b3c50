"""Keep a script's results for ``sciconfig run --record`` and ``sciconfig compare``."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sciconfig._api.host_arrays import on_host
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing, trees
from sciconfig._util.masked import refuse_masked
from sciconfig._util.messages import show, warn_once
from sciconfig._util.tolerances import EXACT, coarsest
from sciconfig.errors import InvalidValueError

_NUMBERS = (bool, int, float, complex)


class RecordedValue(NamedTuple):
    array: Any
    #: The coarsest float type that went into it, as far as is known, or "exact" for integers.
    precision: str


#: Each name with its values, in the order of the calls.
Values = dict[str, list[RecordedValue]]

#: None while nobody is recording.
kept: Values | None = None
#: Called after each addition to ``kept``.
on_change: Callable[[], None] | None = None

#: Holds the id of the recording process, for the workers that it starts.
_RECORDER = "_SCICONFIG_RECORDER"
NOT_KEPT = (
    "record() was called in a worker process, and only the script's own values are kept. Return "
    "the value from the worker, and record it there."
)


def start(values: Values) -> None:
    """Keep what this process records from now on."""
    global kept
    kept, os.environ[_RECORDER] = values, str(os.getpid())


def record(**values: Any) -> None:
    """Hand results to ``sciconfig run --record``, ``--replay`` and ``sciconfig compare``.

    When nobody is recording, this does nothing. In a worker of a recorded script, it warns.

    Args:
        **values: Each is a number, an array, a tensor, or a tree of them. A name that is given
            again keeps all its values.

    Raises:
        InvalidValueError: While recording, if a value is not numeric.

    Example:
        >>> sc.record(loss=0.25, weights=xp.ones(2))
    """
    tracing.refuse_inside_jit("record()", "Return the value, and record it outside.")
    recorder = os.environ.get(_RECORDER)
    if recorder not in (None, str(os.getpid())):
        warn_once((NOT_KEPT, os.getpid()), NOT_KEPT)
    elif kept is not None:
        trees.check_nesting(values, trees.always)
        for name, value in [pair for item in values.items() for pair in _named(*item)]:
            # A save in another thread must never find a name without a value.
            series = kept.setdefault(name, first := [value])
            if series is not first:
                series.append(value)
        if on_change is not None and values:
            on_change()


def _named(name: str, value: Any) -> list[tuple[str, RecordedValue]]:
    """A list of one shape is one array. Any other branch gives a name to each part."""
    import numpy as np

    if isinstance(value, Mapping):
        value = dict(value)
    is_numbers = isinstance(value, (list, tuple)) and all(type(x) in _NUMBERS for x in value)
    opened = None if is_numbers or value is None else trees.branch(value, trees.always)
    if opened is None:
        return [(name, _leaf(name, value))]
    keys, items = opened[0], list(opened[1])
    names = [name + label for label in trees.labels((type(value), keys, items))]
    parts = [pair for pairs in map(_named, names, items) for pair in pairs]
    is_whole = keys is None and [key for key, _ in parts] == names
    if is_whole and len({part.array.shape for _, part in parts}) == 1:
        arrays, precisions = zip(*(part for _, part in parts))
        return [(name, RecordedValue(np.stack(arrays), coarsest(*precisions)))]
    return parts


def _leaf(name: str, value: Any) -> RecordedValue:
    import numpy as np

    refuse_masked(value, f"record({name}=...)")
    is_bfloat16 = "bfloat16" in str(getattr(value, "dtype", ""))
    try:
        array = on_host(value)
    except Exception as error:
        raise InvalidValueError(
            f"record({name}=...) cannot read the {type(value).__name__} that it was given: "
            f"{error} Record a computed value, outside any compiled function."
        ) from error
    if array.dtype.kind in "biu":
        return RecordedValue(array.copy(), EXACT)
    if array.dtype.kind not in "fc" and not is_bfloat16:
        raise InvalidValueError(
            f"record({name}={show(value)}) is not a number, an array or a tensor. "
            "Pass one of those, or a list or dict of them."
        )
    if is_bfloat16:
        return RecordedValue(array.astype(np.float32, order="C"), "bfloat16")
    if array.real.itemsize > 8:  # JSON has no long doubles.
        array = array.astype(complex if array.dtype.kind == "c" else float)
    # A Python float has 64 bits, however few went into computing it.
    return RecordedValue(array.copy(), coarsest(array.real.dtype.name, _working_float()))


def _working_float() -> str:
    name = str(runtime.current["default_float"])
    if name == "mixed":
        return "float16"
    return runtime.float_name() if runtime.loaded else name
