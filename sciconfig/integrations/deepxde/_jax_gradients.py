"""``dde.grad`` on JAX, for plain tensors.

JAX differentiates functions, and a plain tensor has none. So the code is traced with a slot in
place of each gradient that it asks for. The trace then gives the function behind each tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import sciconfig
from sciconfig import backend as bkd
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde._gradients import Request, serving
from sciconfig.integrations.deepxde._jax_pairs import DERIVATIVES, Equation, Pair, Retry
from sciconfig.integrations.deepxde._replacing import find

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


class Run:
    """Serves one run of the code. With no slots, a gradient that needs one is zero."""

    def __init__(self, x: Any = None, slots: Sequence[Any] | None = None) -> None:
        self._x, self._slots = x, slots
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

    def _from_slots(self, ys: Any, request: Request) -> Any:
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

    def __call__(self, request: Request) -> Any:
        ys, equation = request.ys, Equation.running
        tensor, function = ys if isinstance(ys, tuple) else (ys, _no_function)
        if equation is None:  # DeepXDE's conditions, and a script's own kinds of data.
            return request.own_way(ys) if tensor is not ys else self._from_slots(ys, request)
        if function is _no_function or (
            isinstance(ys, Pair) and not equation.takes_pairs(DERIVATIVES)
        ):
            return equation.present(DERIVATIVES, self._from_slots(tensor, request), _no_function)
        return equation.present(DERIVATIVES, *request.own_way((tensor, function)))


def _run(network: Network, body: Body, x: Any, run: Run) -> Any:
    try:
        with serving(run):
            return body(x, network(x))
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
        run = Run(x, slots)
        result = _run(network, body, x, run)
        return run.sums, result

    trace, (_, shapes) = jax.make_jaxpr(traced, return_shape=True)(x, [x] * count)
    parts = [_slice_of(trace.jaxpr, output) for output in trace.jaxpr.outvars[:count]]

    def gradient(slot: int, x: Any) -> Any:
        part, (_, *is_read) = parts[slot]

        def total(x: Any) -> Any:
            slots = [gradient(other, x) if is_read[other] else x for other in range(count)]
            return evaluate(part, trace.consts, x, *slots)[0]

        return jax.grad(total)(x)

    outputs = evaluate(trace.jaxpr, trace.consts, x, *(gradient(i, x) for i in range(count)))
    return jax.tree_util.tree_structure(shapes).unflatten(outputs[count:])


def evaluate(network: Network, body: Body, x: Any) -> Any:
    """``body(x, network(x))``, where both may call ``dde.grad``. Call it inside ``jax.jit``."""
    while True:
        run = Run(x)
        with suppress(Retry):
            result = _run(network, body, x, run)
            break
    return _with_slots(network, body, x, len(run.sums)) if run.sums else result
