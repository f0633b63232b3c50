"""Reverse mode for the frameworks that record a graph on their eager tensors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Differentiable, Pullback, Tensors


class _Open(threading.local):
    #: How many of this thread's functions are being differentiated right now.
    count = 0


@dataclass
class Tape:
    """``vjp`` and ``value_and_grad`` over a framework's ``grad``.

    A result stays on the graph only while something can still differentiate it: an enclosing
    transform, or the framework's own ``backward`` toward a tensor of the user's. Otherwise the
    graph of the backward pass would cost time, and each step would keep the last one alive.
    """

    #: Whether the framework is recording.
    enabled: Callable[[], bool]
    #: A context in which it records.
    recording: Callable[[], AbstractContextManager[Any]]
    tracked: Callable[[Tensor], bool]
    #: The same values under a new node of the graph, which leads on to the old one.
    alias: Callable[[Tensor], Tensor]
    #: The same values as a new leaf, which ``is_foreign`` can tell from the user's leaves.
    leaf: Callable[[Tensor], Tensor]
    #: Whether any of these tensors depends on a leaf that ``leaf`` did not make.
    is_foreign: Callable[[Tensors], bool]
    #: ``grad(ys, xs, cotangents, retain_graph, create_graph)``, with None for an unused input.
    grad: Callable[[Tensors, Tensors, Tensors, bool, bool], Sequence[Tensor | None]]

    def __post_init__(self) -> None:
        self._open = _Open()

    def is_open(self) -> bool:
        """Whether this thread is inside a function that is being differentiated."""
        return self._open.count > 0

    def _run(
        self, f: Differentiable, xs: Tensors, linked: bool
    ) -> tuple[Tensors, Tensors, Tensors, bool]:
        enabled, nested = self.enabled(), self.is_open()
        linked = enabled and (nested or (linked and any(map(self.tracked, xs))))
        with self.recording():
            inputs = [self.alias(x) if linked and self.tracked(x) else self.leaf(x) for x in xs]
            self._open.count += 1
            try:
                ys, aux = f(inputs)
            finally:
                self._open.count -= 1
        return inputs, ys, aux, linked or (enabled and self.is_foreign([*ys, *aux]))

    def _pull(
        self, inputs: Tensors, ys: Tensors, cotangents: Sequence[Any], retain: bool, keep: bool
    ) -> list[Tensor | None]:
        used = [i for i, y in enumerate(ys) if cotangents[i] is not None and self.tracked(y)]
        if not used or not inputs:
            return [None] * len(inputs)
        given = [cotangents[i] for i in used]
        keep = self.enabled() and (keep or self.is_open() or any(map(self.tracked, given)))
        return list(self.grad([ys[i] for i in used], inputs, given, retain or keep, keep))

    def vjp(self, f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
        inputs, ys, aux, keep = self._run(f, xs, linked=True)

        def pullback(cotangents: Sequence[Any]) -> list[Tensor | None]:
            return self._pull(inputs, ys, cotangents, True, keep)

        return _released(ys, keep), _released(aux, keep), pullback

    def value_and_grad(
        self, f: Differentiable, xs: Tensors, ones_like: Callable[[Tensor], Tensor]
    ) -> tuple[Tensors, Tensors, list[Tensor | None]]:
        # Not linked: with w = w - rate * grad(w), a Variable would chain all steps together.
        inputs, ys, aux, keep = self._run(f, xs, linked=False)
        grads = self._pull(inputs, ys, [ones_like(ys[0])], False, keep)
        return _released(ys, keep), _released(aux, keep), grads


def _released(tensors: Tensors, keep: bool) -> Tensors:
    return tensors if keep else [x.detach() for x in tensors]
