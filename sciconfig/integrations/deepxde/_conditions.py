"""``dde.icbc``: a condition's values are those at the present points, and point sets are whole."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._patching import Feature, find, swapped
from sciconfig.integrations.deepxde._tape import Function, HostArray, current, is_host, recording

feature = Feature("the fixes to its conditions")
_MODULE = "icbc.boundary_conditions"
feature.needs("utils:return_tensor", "func")


def _traced_values(function: Function, arrays: Any, beg: int, end: int) -> Any:
    """A function that gives an array runs on the host, whatever libraries it calls."""
    tape, key = recording.get(), (function, beg, end, *map(id, arrays))
    assert tape is not None
    parts = [array[beg:end] for array in arrays]
    converts = getattr(function, "__code__", None) is find("utils:return_tensor")(len).__code__
    if not (converts and all(isinstance(part, HostArray) for part in parts)):
        return function(*parts)
    own, real = function.__wrapped__, sciconfig.real(np)  # type: ignore[attr-defined]

    def on_host(*parts: Any) -> Any:
        return np.array(own(*map(np.array, parts)), real)

    if key not in tape.shared:
        first = own(*map(np.array, current(parts)))
        is_array = is_host(first)
        tape.shared[key] = tape.record(np.array(first, real), on_host, *parts) if is_array else None
    values = tape.shared[key]
    return function(*parts) if values is None else values.tensor()


def _is_trained(tensor: Any) -> bool:
    return getattr(tensor, "requires_grad", False) or not getattr(tensor, "stop_gradient", True)


class _OnRange:
    """Calls a function on some rows of the points, and of the auxiliary variables."""

    def __init__(self, function: Function) -> None:
        self._function, self._count = function, find("utils:get_num_args")(function)
        self._keeps = self._count == 1 and bkd.backend_name in ("pytorch", "paddle")
        #: DeepXDE goes by the id of the points, which new points take over once those are freed.
        self._points: Any = None
        self._kept: dict[tuple[int, int], Any] = {}

    def __call__(self, points: Any, beg: int, end: int, auxiliary: Any) -> Any:
        if points is self._points and (beg, end) in self._kept:
            return self._kept[beg, end]
        arrays = (points, auxiliary)[: self._count]
        if isinstance(points, HostArray):
            return _traced_values(self._function, arrays, beg, end)
        values = self._function(*[array[beg:end] for array in arrays])
        if self._keeps and not _is_trained(values):
            if points is not self._points:
                self._points, self._kept = points, {}
            self._kept[beg, end] = values
        return values


@feature.wraps(f"{_MODULE}:npfunc_range_autocache", "func")
def _on_range(original: Any, func: Function) -> Any:
    return _OnRange(func) if find("utils:get_num_args")(func) in (1, 2) else original(func)


@feature.wraps(f"{_MODULE}:PointSetBC.__init__", "self")
@feature.wraps(f"{_MODULE}:PointSetOperatorBC.__init__", "self")
def _accept_batches(original: Any, *arguments: Any, **keywords: Any) -> None:
    with swapped(find(_MODULE), backend_name="pytorch"):
        original(*arguments, **keywords)


def _measured(condition: Any) -> Any:
    """The values of a point set at its present batch."""
    values, tape = condition.values, recording.get()
    if condition.batch_size is None or bkd.ndim(values) == 0:
        return values
    rows = condition.batch_indices
    if tape is not None:
        rows = tape.follow(id(condition), lambda: condition.batch_indices).tensor()
    is_tensorflow = bkd.backend_name.startswith("tensorflow")
    return bkd.lib.gather(values, rows) if is_tensorflow else values[rows]


_ERROR = "self X inputs outputs beg end aux_var"


@feature.wraps(f"{_MODULE}:PointSetBC.error", _ERROR)
def _point_set_error(
    original: Any,
    bc: Any,
    X: Any,
    inputs: Any,
    outputs: Any,
    beg: Any,
    end: Any,
    aux_var: Any = None,
) -> Any:
    if isinstance(bc.component, Integral):
        return outputs[beg:end, bc.component : bc.component + 1] - _measured(bc)
    rows = outputs[beg:end]
    return bkd.stack([rows[:, component] for component in bc.component], 1) - _measured(bc)


@feature.wraps(f"{_MODULE}:PointSetOperatorBC.error", _ERROR)
def _point_set_operator_error(
    original: Any,
    bc: Any,
    X: Any,
    inputs: Any,
    outputs: Any,
    beg: Any,
    end: Any,
    aux_var: Any = None,
) -> Any:
    with swapped(bc, values=_measured(bc), batch_size=None):
        return original(bc, X, inputs, outputs, beg, end, aux_var)
