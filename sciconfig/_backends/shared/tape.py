"""Reverse mode for the frameworks that record a graph on their eager tensors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Differentiable, Pullback, Tensors
from sciconfig._util.tracing import carried, differentiating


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
    #: ``leads_to(ys, xs)``: whether any of ``ys`` depends on any of ``xs``. It may err to True.
    leads_to: Callable[[Tensors, Tensors], bool] = lambda ys, xs: True
    #: A context around each function that is differentiated. It is entered again inside itself.
    guards: AbstractContextManager[Any] = field(default_factory=nullcontext)

    def __post_init__(self) -> None:
        self._open = _Open()
        carried.append(self._open)
        #: The inputs of the functions that any thread is differentiating right now.
        self._inputs: dict[int, Tensors] = {}
        self._passes = 0

    def is_open(self) -> bool:
        """Whether this thread is inside a function that is being differentiated."""
        return self._open.count > 0

    def is_differentiated(self, x: Tensor) -> bool:
        """Whether taking the values out of ``x`` would cut a derivative that is being taken."""
        return self.tracked(x) and self.enabled() and self._depends_on_inputs([x])

    def as_now(self) -> Callable[[], AbstractContextManager[None]]:
        """Makes contexts in which a function runs as it would here, also during a backward pass."""
        is_open = self.is_open()

        @contextmanager
        def context() -> Iterator[None]:
            before, self._open.count = self._open.count, int(is_open)
            try:
                with self.guards:
                    yield
            finally:
                self._open.count = before

        return context

    def as_nested(self, f: Callable[..., Any]) -> Callable[..., Any]:
        """``f`` as a function that is being differentiated, which a rule may be too."""

        def nested(*args: Any) -> Any:
            self._open.count += 1
            try:
                return f(*args)
            finally:
                self._open.count -= 1

        return nested

    def pruning(self, body: Callable[[Tensors], Tensors]) -> Callable[[Tensors], Tensors]:
        """The body of a loop, whose carry drops a graph that nothing can differentiate.

        A derivative inside an open function always stays on the graph, which would grow for good.
        """
        keep = False

        def pruned(carry: Tensors) -> Tensors:
            nonlocal keep
            before, carry = self._passes, body(carry)
            if keep or self._passes == before or not any(map(self.tracked, carry)):
                return carry
            keep = self.is_foreign(carry) or self._depends_on_inputs(carry)
            return _released(carry, keep)

        return pruned

    def _depends_on_inputs(self, tensors: Tensors) -> bool:
        """Whether they depend on the inputs of an open function, which may be another thread's."""
        inputs = [x for each in list(self._inputs.values()) for x in each]
        return bool(inputs) and self.leads_to(tensors, inputs)

    def _run(
        self, f: Differentiable, xs: Tensors, linked: bool
    ) -> tuple[Tensors, Tensors, Tensors, bool]:
        enabled, nested = self.enabled(), self.is_open()
        linked = enabled and (
            nested or (linked and any(map(self.tracked, xs))) or self._depends_on_inputs(xs)
        )
        with self.recording(), self.guards, differentiating():
            inputs = [self.alias(x) if linked and self.tracked(x) else self.leaf(x) for x in xs]
            self._open.count += 1
            self._inputs[id(inputs)] = inputs
            try:
                ys, aux = f(inputs)
            finally:
                self._open.count -= 1
                del self._inputs[id(inputs)]
        results = [*ys, *aux]
        keep = linked or (
            enabled and (self.is_foreign(results) or self._depends_on_inputs(results))
        )
        return inputs, ys, aux, keep

    def _vjp(
        self, inputs: Tensors, ys: Tensors, cotangents: Sequence[Any], retain: bool, keep: bool
    ) -> list[Tensor | None]:
        used = [i for i, y in enumerate(ys) if cotangents[i] is not None and self.tracked(y)]
        if not used or not inputs:
            return [None] * len(inputs)
        self._passes += 1
        given = [cotangents[i] for i in used]
        keep = self.enabled() and (keep or self.is_open() or any(map(self.tracked, given)))
        return list(self.grad([ys[i] for i in used], inputs, given, retain or keep, keep))

    def vjp(self, f: Differentiable, xs: Tensors) -> tuple[Tensors, Tensors, Pullback]:
        inputs, ys, aux, keep = self._run(f, xs, linked=True)

        def pullback(cotangents: Sequence[Any]) -> list[Tensor | None]:
            return self._vjp(inputs, ys, cotangents, True, keep)

        return _released(ys, keep), _released(aux, keep), pullback

    def value_and_grad(
        self, f: Differentiable, xs: Tensors, ones_like: Callable[[Tensor], Tensor]
    ) -> tuple[Tensors, Tensors, list[Tensor | None]]:
        # Not linked: with w = w - rate * grad(w), a Variable would chain all steps together.
        inputs, ys, aux, keep = self._run(f, xs, linked=False)
        grads = self._vjp(inputs, ys, [ones_like(ys[0])], False, keep)
        return _released(ys, keep), _released(aux, keep), grads


def _released(tensors: Tensors, keep: bool) -> Tensors:
    return tensors if keep else [x.detach() for x in tensors]
