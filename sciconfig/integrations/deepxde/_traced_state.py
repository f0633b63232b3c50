"""What a traced step takes from its model on the host: the points and the loss weights."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._patching import find, swapped
from sciconfig.integrations.deepxde._tape import Tape, is_host, recording


def _identities(*objects: Any) -> Any:
    return np.array([id(each) for each in objects])


def _followed(tape: Tape, model: Any) -> dict[str, Any]:
    """The attributes of the data that its conditions compute from, as host arrays."""
    data = model.data
    tape.follow("data", lambda: model.data, _identities).read()
    if not isinstance(data, (find("data:PDE"), find("data:PDEOperator"))):
        return {}
    tape.follow("counts", lambda: data.num_bcs).read()
    if isinstance(data, find("data:PDEOperator")):
        trunk = tape.follow("points", lambda: data.train_x, lambda inputs: np.array(inputs[1]))
        functions = tape.follow("functions", lambda: data.train_aux_vars)
        return {"train_x": (data.train_x[0], trunk), "train_aux_vars": functions}
    if not isinstance(data.train_x, np.ndarray):
        return {}
    points = tape.follow("points", lambda: data.train_x)
    if isinstance(data, (find("data:IDE"), find("data:FPDE"))):
        points.read()  # Their integration matrices are built from the points, entry by entry.
        return {}
    return {"train_x": points}


@contextmanager
def following_points(tape: Tape, model: Any) -> Iterator[None]:
    """Around the trace of a model's losses."""
    token = recording.set(tape)
    try:
        with swapped(model.data, **_followed(tape, model)):
            yield
    finally:
        recording.reset(token)


def _is_fixed(weight: Any) -> bool:
    """Whether it is a value. A variable may be assigned to, or trained, so a trace must read it."""
    if is_host(weight):
        return True
    if bkd.backend_name == "jax":
        return isinstance(weight, bkd.lib.Array)
    return isinstance(weight, bkd.lib.Tensor) and hasattr(weight, "numpy")


def _is_equal(new: Any, old: Any) -> bool:
    return new is old or (is_host([new, old]) and np.array_equal(new, old))


class _LossWeights:
    """Gives the entries of ``model.loss_weights``: the same tuple until one of them changes."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._entries: tuple[Any, ...] = ()

    def __call__(self) -> tuple[Any, ...]:
        weights, before = self._model.loss_weights, self._entries
        if isinstance(weights, np.ndarray):
            entries = tuple(weights.ravel().tolist())
            is_same = is_host(before) and entries == before
        else:
            entries = tuple(weights) if isinstance(weights, (list, tuple)) else (weights,)
            is_same = len(entries) == len(before) and all(map(operator.is_, entries, before))
            if np.ndarray in map(type, entries):  # Such an entry can change in place.
                entries = tuple(x.tolist() if type(x) is np.ndarray else x for x in entries)
                is_same = len(entries) == len(before) and all(map(_is_equal, entries, before))
        self._entries = before if is_same else entries
        return self._entries


def _numbers(entries: tuple[Any, ...]) -> Any:
    if not all(map(_is_fixed, entries)):
        return _identities(*entries)
    return np.concatenate([np.asarray(each, sciconfig.real(np)).ravel() for each in entries])


def loss_weights(tape: Tape, model: Any) -> Any:
    """``model.loss_weights`` for a trace: a host array, unless they are variables or None."""
    weights = tape.follow("loss weights", _LossWeights(model), _numbers)
    if weights.dtype.kind == "f":
        return weights
    weights.read()
    return model.loss_weights
