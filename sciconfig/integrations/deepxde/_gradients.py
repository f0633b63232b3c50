"""``dde.grad``: while an equation runs, its requests go to whoever serves that run."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sciconfig.integrations.deepxde._checks import TENSORFLOWS
from sciconfig.integrations.deepxde._patching import Except, Feature

feature = Feature("the bridge's derivatives")


class GradRequest(NamedTuple):
    ys: Any
    xs: Any
    #: The column of ``ys``. None is the only one.
    component: int | None
    #: One for each order. None is all of them, side by side.
    coordinates: tuple[int | None, ...]
    #: DeepXDE's own function for this request, which takes ``ys``.
    original: Callable[[Any], Any]


Server = Callable[[GradRequest], Any]


class _Thread(threading.local):
    server: Server | None = None


_state = _Thread()


@contextmanager
def serving(server: Server | None) -> Iterator[None]:
    before, _state.server = _state.server, server
    try:
        yield
    finally:
        _state.server = before


def _answer(request: GradRequest) -> Any:
    server = _state.server
    return request.original(request.ys) if server is None else server(request)


@feature.wraps("gradients:jacobian", "ys xs i j")
def _jacobian(original: Any, ys: Any, xs: Any, i: Any = None, j: Any = None) -> Any:
    return _answer(GradRequest(ys, xs, i, (j,), functools.partial(original, xs=xs, i=i, j=j)))


@feature.wraps("gradients:hessian", "ys xs component i j")
def _hessian(original: Any, ys: Any, xs: Any, component: Any = 0, i: Any = 0, j: Any = 0) -> Any:
    bound = functools.partial(original, xs=xs, component=component, i=i, j=j)
    return _answer(GradRequest(ys, xs, component, (j, i), bound))


@feature.changes("gradients.gradients_forward", on=TENSORFLOWS)
def _type_tangents(module: Any) -> None:
    """DeepXDE's tangent is a float32 one-hot row times the points. An array takes their type."""
    module.tf = Except(module.tf, one_hot=lambda indices, depth: np.eye(depth)[indices])
