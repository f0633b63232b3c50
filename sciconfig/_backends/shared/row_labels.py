"""Follows through a graph which row of the points each entry of each tensor depends on.

A tensor's labels are an array of its rank, with length one on each axis along which they do not
change. A label is a row, or else ``NONE``, ``UNKNOWN``, or ``MIXED`` plus the number of the op that
joined two rows. A tensor that does not depend on the points has None in place of labels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.recording import Verdict

Labels = Any
Shape = Sequence[int]

NONE, UNKNOWN, MIXED = -1, (1 << 30) - 1, 1 << 30


def uniform(label: int, rank: int) -> Labels:
    return np.full((1,) * rank, label, np.int32)


def expanded(labels: Labels, shape: Shape, axes: Iterable[int]) -> Labels:
    """With their whole length along ``axes``."""
    labels = uniform(NONE, len(shape)) if labels is None else labels
    whole = {axis % len(shape) for axis in axes}
    return np.broadcast_to(
        labels, [shape[i] if i in whole else n for i, n in enumerate(labels.shape)]
    )


def compact(labels: Labels) -> Labels:
    if not labels.size:
        return uniform(NONE, labels.ndim)
    for axis in reversed(range(labels.ndim)):
        if labels.shape[axis] > 1:
            first = labels[(slice(None),) * axis + (slice(1),)]
            labels = first if not labels.strides[axis] or (labels == first).all() else labels
    return labels


def changes(labels: Labels, axes: Iterable[int]) -> bool:
    return labels is not None and any(labels.shape[axis] > 1 for axis in axes)


def reshaped(labels: Labels, old: Shape, new: Shape) -> Labels:
    if labels.size == 1:
        return labels.reshape((1,) * len(new))
    if labels.size == len(labels) == new[0]:
        return labels.reshape(-1, *(1,) * (len(new) - 1))
    return compact(np.broadcast_to(labels, old).reshape(new))


class RowTracker:
    """The rules for the ops that can bring rows together, and a note of those that did."""

    def __init__(self, count: int) -> None:
        self.points = np.arange(count, dtype=np.int32)[:, None]
        self._culprits: list[str] = []
        self._movers: list[str] = []
        #: For each op that gave ``UNKNOWN``, its name if it surely shuffles rows.
        self._doubts: list[str | None] = []

    def unknown(self, rank: int) -> Labels:
        self._doubts.append(None)
        return uniform(UNKNOWN, rank)

    def _mixed(self, name: str) -> int:
        self._culprits.append(name)
        return MIXED + len(self._culprits) - 1

    def _movers_or(self, name: str) -> str:
        return " or ".join(dict.fromkeys(self._movers)) or name

    def merge(self, name: str, operands: Iterable[Labels], rank: int = 0) -> Labels:
        """For an op that joins the entries at the same place, after broadcasting."""

        def both(a: Labels, b: Labels) -> Labels:
            if a is b:
                return a
            top = np.maximum(a, b)
            clash = (a != b) & (np.minimum(a, b) > NONE) & (top < UNKNOWN)
            if clash.any():
                top = np.where(clash, self._mixed(self._movers_or(name)), top).astype(np.int32)
            return compact(np.asarray(top))

        given = [each for each in operands if each is not None]
        if not given:
            return None
        found = functools.reduce(both, given)
        return found if found.ndim >= rank else found[(None,) * (rank - found.ndim)]

    def reduce(self, name: str, labels: Labels, axes: Iterable[int], keep: bool = True) -> Labels:
        """For an op whose results each read all the entries along ``axes``."""
        if labels is None:
            return None
        axes = tuple(int(axis) for axis in axes)
        if changes(labels, axes):
            top = labels.max(axes, keepdims=True)
            clash = ((labels != top) & (labels > NONE)).any(axes, keepdims=True) & (top < UNKNOWN)
            found = np.where(clash, self._mixed(name), top) if clash.any() else top
            labels = compact(found.astype(np.int32))
        return labels if keep else labels.squeeze(axes)

    def pick(
        self, name: str, labels: Labels, axes: Sequence[int], is_gather: bool = False
    ) -> Labels:
        """For an op that picks along ``axes`` by indices which are not known."""
        found = self.reduce(name, labels, axes)
        if found is None or found is labels:
            if found is not None and (found == UNKNOWN).any():
                self._doubts.append(None)  # It may undo an earlier shuffle.
            return found
        # In a vector that has the rows in order, each index may well stay within its row.
        is_flat = labels.ndim == 1 and bool((np.diff(labels) >= 0).all())
        is_repeated = len(axes) != 1 or not np.diff(labels, axis=axes[0]).all()
        self._doubts.append(name if is_gather and not is_flat and not is_repeated else None)
        was_mixed = labels.min(tuple(axes), keepdims=True) >= MIXED
        return compact(np.where(was_mixed, found, np.minimum(found, UNKNOWN)))

    def move(
        self,
        name: str,
        function: Callable[..., Labels],
        operands: Sequence[tuple[Labels, Shape]],
        axes: Sequence[int],
    ) -> Labels:
        """For an op that does to entries what ``function`` does to arrays, along ``axes``."""
        if any(changes(labels, axes) and labels.max() < UNKNOWN for labels, _ in operands):
            self._movers.append(name)
        given = [expanded(labels, shape, axes) for labels, shape in operands]
        rest = set(range(given[0].ndim)) - {axis % given[0].ndim for axis in axes}
        wide = [axis for axis in rest if any(each.shape[axis] > 1 for each in given)]
        given = [expanded(each, shape, wide) for each, (_, shape) in zip(given, operands)]
        return compact(np.asarray(function(*given)))

    def contract(
        self, name: str, operands: Sequence[tuple[Labels, Sequence[Any]]], result: Sequence[Any]
    ) -> Labels:
        """For a product as ``einsum`` writes it, with a name for each axis."""
        parts = []
        for labels, axes in operands:
            if labels is not None:
                summed = [i for i, axis in enumerate(axes) if axis not in result]
                kept = [axis for axis in axes if axis in result]
                labels = self.reduce(name, labels, summed, keep=False)
                labels = labels.transpose([kept.index(axis) for axis in result if axis in kept])
                parts.append(labels[tuple(slice(None) if a in kept else None for a in result)])
        return self.merge(name, [np.asarray(part) for part in parts])

    def verdict(self, labels: Labels) -> Verdict:
        """Of a result that should have a row for each point."""
        if labels is None:
            return Verdict(False)
        if labels.max() >= MIXED:
            return Verdict(True, self._culprits[labels[labels >= MIXED].min() - MIXED])
        if len(labels) not in (1, len(self.points)):
            return Verdict(True, self._movers_or(""))
        if ((labels != self.points) & (labels > NONE) & (labels < UNKNOWN)).any():
            return Verdict(True, self._movers_or(""))
        if labels.max() < UNKNOWN:
            return Verdict(False)
        # After a single shuffle, nothing can put the rows back.
        op = self._doubts[0] if len(self._doubts) == 1 else None
        return Verdict(True, op) if op else Verdict(None)
