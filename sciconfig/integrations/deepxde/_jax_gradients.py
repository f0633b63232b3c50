"""``dde.grad`` on JAX, for plain tensors.

JAX differentiates functions, and a plain tensor has none. So the code is traced with a slot in
place of each gradient that it asks for. The trace then gives the function behind each tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import sciconfig
from sciconfig import backend as bkd
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde._derivative_cache import DerivativeCache
from sciconfig.integrations.deepxde._grad_strategy import GradStrategy
from sciconfig.integrations.deepxde._gradients import GradRequest, serving
from sciconfig.integrations.deepxde._jax_pairs import DERIVATIVES, Equation, Pair, Restart, parts
from sciconfig.integrations.deepxde._patching import find

Network = Callable[[Any], Any]
#: Takes the points and the network's outputs.
Body = Callable[[Any, Any], Any]


def _check_index(name: str, index: int | None, count: int) -> None:
    if index is not None and not 0 <= index < count:
        raise ValueError(f"dde.grad got the {name} {index}, and there are only {count}.")


def _no_function(point: Any) -> Any:
    raise UnsupportedError(
        "The derivative of a plain tensor has no function. Pass dde.grad a pair."
    )


class EquationRun:
    """Serves one run of the code. With no slots, a gradient that needs one is zero."""

    def __init__(self, x: Any = None, slots: Sequence[Any] | None = None) -> None:
        self._x, self._slots = x, slots
        self.cache = DerivativeCache(x, None)  # Until the network has run, it knows no tensor.
        #: The sum of each column whose gradient has a slot.
        self.sums: list[Any] = []
        self._gradients: dict[tuple[int, int], tuple[Any, Any]] = {}

    def _gradient(self, ys: Any, xs: Any, component: int) -> Any:
        key = id(ys), component
        if key not in self._gradients:
            slot = bkd.zeros_like(xs) if self._slots is None else self._slots[len(self.sums)]
            self._gradients[key] = ys, slot  # Keeping the tensor keeps its id.
            self.sums.append(ys[:, component].sum())
        return self._gradients[key][1]

    def _from_slots(self, ys: Any, request: GradRequest) -> Any:
        xs, component, (first, *second) = request.xs, request.component, request.coordinates
        if self._x is not None and xs is not self._x:
            raise UnsupportedError(
                "dde.grad was given other points than the network's inputs. Pass the whole of the "
                "x that the equation gets, and choose a coordinate with j."
            )
        _check_index("component", component, ys.shape[1])
        for coordinate in request.coordinates:
            _check_index("coordinate", coordinate, xs.shape[1])
        if component is None and ys.shape[1] > 1:
            if first is None or sciconfig.autodiff == "reverse":
                raise ValueError(f"dde.grad needs a component, as there are {ys.shape[1]}.")
            rows = [self._gradient(ys, xs, i)[:, first] for i in range(ys.shape[1])]
            return bkd.stack(rows, 1)
        gradient, last = self._gradient(ys, xs, component or 0), first
        if second:
            gradient, last = self._gradient(gradient, xs, first or 0), second[0]
        return gradient if last is None else gradient[:, last : last + 1]

    def __call__(self, request: GradRequest) -> Any:
        ys, equation = request.ys, Equation.running
        tensor, function = parts(ys) if isinstance(ys, tuple) else (ys, _no_function)
        is_script_s_pair = isinstance(ys, tuple) and not isinstance(ys, Pair)
        gives_pair = equation is not None and equation.takes_pairs(DERIVATIVES)
        has_function = function is not _no_function and (gives_pair or is_script_s_pair)
        original = functools.partial(request.original, (tensor, function))

        def compute() -> Any:
            return original()[0] if has_function else self._from_slots(tensor, request)

        # The function in a script's own pair may be any, whatever its tensor is.
        asked = request._replace(ys=ys if is_script_s_pair else tensor)
        result = self.cache.answer(asked, compute)
        derivative = (lambda point: original()[1](point)) if has_function else _no_function
        if equation is None:  # DeepXDE's conditions, and a script's own kinds of data.
            return (result, derivative) if is_script_s_pair else result
        return equation.present(DERIVATIVES, result, derivative)

    def through(self, network: Network, body: Body, served: Any = None) -> Any:
        try:
            with serving(self):
                y = served[()] if served else network(self._x)
                obstacle, self.cache = self.cache.obstacle, DerivativeCache(self._x, y, served)
                self.cache.refuse(obstacle)
                return body(self._x, y)
        finally:
            find("gradients:clear")()  # Its cache would keep the tracers alive.


def _slice_of(jaxpr: Any, output: Any) -> tuple[Any, list[bool]]:
    """The part of a trace that computes one output, and whether it reads each input."""
    needed, steps = {id(output)}, []
    for step in reversed(jaxpr.eqns):
        if any(id(result) in needed for result in step.outvars):
            needed.update(map(id, step.invars))
            steps.append(step)
    part = jaxpr.replace(eqns=steps[::-1], outvars=[output])
    return part, [id(argument) in needed for argument in jaxpr.invars]


def _with_slots(network: Network, body: Body, x: Any, count: int) -> Any:
    jax, evaluate = bkd.lib, import_module("jax.core").eval_jaxpr

    def traced(x: Any, slots: list[Any]) -> Any:
        run = EquationRun(x, slots)
        result = run.through(network, body)
        return run.sums, result

    trace, (_, shapes) = jax.make_jaxpr(traced, return_shape=True)(x, [x] * count)
    slices = [_slice_of(trace.jaxpr, output) for output in trace.jaxpr.outvars[:count]]

    def gradient(slot: int, x: Any) -> Any:
        part, (_, *is_read) = slices[slot]

        def total(x: Any) -> Any:
            slots = [gradient(other, x) if is_read[other] else x for other in range(count)]
            return evaluate(part, trace.consts, x, *slots)[0]

        return jax.grad(total)(x)

    outputs = evaluate(trace.jaxpr, trace.consts, x, *(gradient(i, x) for i in range(count)))
    return jax.tree_util.tree_structure(shapes).unflatten(outputs[count:])


def evaluate(network: Network, body: Body, x: Any, strategy: GradStrategy | None = None) -> Any:
    """``body(x, network(x))``, where both may call ``dde.grad``.

    It runs them several times, so call it inside ``jax.jit``, which drops what goes unused.
    """
    while True:
        first, switches = EquationRun(x), Equation.switches
        with suppress(Restart):
            result = first.through(network, body)
            if switches == Equation.switches:  # Or the next runs would ask for other slots.
                break
    if strategy is not None:
        strategy.review(first.cache)
        served = strategy.one_pass(network, x)
        if served is not None:
            second = EquationRun(x)
            faster = second.through(network, body, served)
            strategy.review(second.cache)
            if not second.sums:
                return faster
    return _with_slots(network, body, x, len(first.sums)) if first.sums else result
