"""Comparisons and finite differences that the checks share."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig._util.trees import flatten

MODES: tuple[Any, ...] = ("reverse", "forward")


class Checks:
    """Runs each test in float64, unless it asks for another type."""

    @pytest.fixture(autouse=True)
    def _in_float64(self) -> Iterator[None]:
        with sc.override(default_float="float64"):
            yield


class Traces(io.IOBase):
    """Counts the runs of a function. As a file, it is no state to ``jit``, and has no guard."""

    def __init__(self) -> None:
        self.notes: list[Any] = []

    def note(self, what: Any = None) -> None:
        self.notes.append(what)


def dtype(x: Any) -> str:
    """The name of the dtype of a tensor, or of an array."""
    return str(x.dtype if isinstance(x, np.ndarray) else bkd.reverse_data_type_dict[x.dtype])


def same(found: Any, wanted: Any, tolerance: float = 1e-12) -> None:
    """Assert that a tensor has this shape and these values."""
    values, wanted = bkd.to_numpy(found), np.asarray(wanted)
    assert values.shape == wanted.shape
    assert bkd.shape(found) == list(wanted.shape)
    np.testing.assert_allclose(values, wanted, rtol=tolerance, atol=tolerance)


def same_tree(found: Any, wanted: Any, tolerance: float = 1e-12) -> None:
    """Assert that two trees agree in structure and in each leaf."""
    assert flatten(found)[1] == flatten(wanted)[1]
    sc.tree_map(lambda a, b: same(a, b, tolerance), found, wanted)


def finite_difference(f: Callable[[float], Any], step: float = 1e-3) -> Any:
    """The derivative of ``f`` at zero, by central differences of fourth order."""
    return (8 * (f(step) - f(-step)) - (f(2 * step) - f(-2 * step))) / (12 * step)


def gradient(f: Callable[[Any], Any], x: Any) -> Any:
    """The gradient of a scalar function of one array, by finite differences."""
    units = np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([finite_difference(lambda t: f(x + t * unit)) for unit in units], x.shape)  # noqa: B023
