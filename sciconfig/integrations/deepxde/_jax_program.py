"""A model's losses on JAX, traced once. What follows the host is an argument, and no constant."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from sciconfig import backend as bkd
from sciconfig._util.messages import log
from sciconfig.integrations.deepxde._tape import Function, HostArray, Tape, current


class _Constant:
    """A slot. It has an axis more than its array, since a trace takes a scalar for a literal."""

    def __init__(self, array: HostArray) -> None:
        self.array = array
        self.fill(current(array))

    def fill(self, value: Any) -> None:
        with bkd.lib.ensure_compile_time_eval():
            self.values = bkd.lib.device_put(np.array(value)[None])

    def tensor(self) -> Any:
        return bkd.lib.lax.squeeze(self.values, [0])


class _Program:
    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self.slots: list[_Constant] = []
        self.tape = Tape(self._make_slot)
        trace = bkd.lib.make_jaxpr(functools.partial(function, self.tape), return_shape=True)
        self._trace, shapes = trace(*arguments)
        self._structure = bkd.lib.tree_util.tree_structure(shapes)
        constants = set(map(id, self._trace.consts))
        self._places = {id(slot.values): i for i, slot in enumerate(self.slots)}
        for slot in self.slots:
            if id(slot.values) not in constants:  # It is inside a script's own jit or loop.
                slot.array.read()
        self.compiled: dict[Function, Function] = {}

    def _make_slot(self, array: HostArray) -> _Constant:
        self.slots.append(_Constant(array))
        return self.slots[-1]

    def compile(self, use: Function) -> Function:
        jax, evaluate = bkd.lib, import_module("jax.core").eval_jaxpr

        def run(values: list[Any], *arguments: Any) -> Any:
            places, trace = self._places, self._trace
            constants = [values[places[id(x)]] if id(x) in places else x for x in trace.consts]
            outputs = evaluate(trace.jaxpr, constants, *jax.tree_util.tree_leaves(arguments))
            return self._structure.unflatten(outputs)

        self.compiled[use] = jax.jit(lambda values, *xs: use(functools.partial(run, values), *xs))
        return self.compiled[use]


class Programs:
    """The traces of ``function(tape, weights, batch)``: one for each shape of the batch."""

    def __init__(self, function: Function, weights: Callable[[], Any]) -> None:
        self._function, self._weights = function, weights
        self._programs: dict[Any, _Program] = {}
        self._last: tuple[Any, Any, Any, Any] = (None, None, None, None)

    def _key(self, batch: tuple[Any, Any, Any]) -> Any:
        inputs, targets, auxiliary, key = self._last
        if batch[0] is not inputs or batch[1] is not targets or batch[2] is not auxiliary:
            leaves, structure = bkd.lib.tree_util.tree_flatten(batch)
            key = structure, *((np.shape(x), getattr(x, "dtype", type(x))) for x in leaves)
            self._last = (*batch, key)
        return key

    def call(self, use: Function, batch: tuple[Any, Any, Any], *others: Any) -> Any:
        """``use(function, batch, *others)``, compiled. It calls ``function(weights, batch)``."""
        key = self._key(batch)
        program = self._programs.get(key)
        if program is None or not program.tape.update():
            if program is not None:
                log.info("the losses are traced again, as a value that Python read has changed")
            program = self._programs[key] = _Program(self._function, (self._weights(), batch))
        compiled = program.compiled.get(use) or program.compile(use)
        return compiled([slot.values for slot in program.slots], batch, *others)
