"""Whether a model's derivatives take one pass or DeepXDE's own way. The log says which, and why."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig._runtime.state import runtime
from sciconfig._transforms import pointwise
from sciconfig._util.messages import log
from sciconfig.integrations.deepxde._derivative_cache import DerivativeCache, Index


class _Costs(NamedTuple):
    """Of a framework that calls each op from Python, in units of those calls for one run."""

    #: The points times the width at which a run's arithmetic costs one.
    entries: int
    #: The arithmetic of a carried derivative, against that of a backward pass.
    carried: float
    #: Recording the network and planning the pass.
    overhead: float


#: Fitted to benchmarks/deepxde_steps.py on a CPU. Timing at run time would make results vary.
_EAGER = {"pytorch": _Costs(21_000, 0.85, 7), "paddle": _Costs(9_000, 1, 7)}
#: ``carried`` in a generated kernel. First derivatives alone gain nothing.
_CARRIED_BY_KERNEL = 0.3


def _carried(wanted: Iterable[Index]) -> int:
    """How many derivatives go through each layer in one pass: those wanted, and all below them."""
    lower = (combinations(index, n) for index in wanted for n in range(1, len(index) + 1))
    return len(set().union(*lower))


def _layers(net: Any) -> list[Any]:
    if bkd.backend_name == "pytorch":
        return list(net.modules())
    if bkd.backend_name == "paddle":
        return list(net.sublayers(include_self=True))
    return [net, *(inner for layer in getattr(net, "layers", ()) for inner in _layers(layer))]


def _has_dropout(layer: Any) -> bool:
    rates = [getattr(layer, name, 0) for name in ("p", "rate")]
    is_dropout = "Dropout" in type(layer).__name__ and any(rates)
    return is_dropout or bool(np.any(getattr(layer, "dropout_rate", 0)))


class GradStrategy:
    """The choice for one compiled model. Once it has left the one pass, it stays away."""

    def __init__(self, model: Any) -> None:
        self._model = model
        #: The derivatives that the pass gives. It is empty while none is planned.
        self.wanted: list[Index] = []
        self.is_own = self.has_run = False
        #: Whether the pass gains only if a generated kernel runs it.
        self._needs_kernel = False

    def _take_own(self, reason: str) -> None:
        log.info("dde.grad takes DeepXDE's own way: %s", reason)
        self.wanted, self.is_own = [], True

    def _objection(self, cache: DerivativeCache) -> str | None:
        if not runtime.current["deepxde_one_pass"]:
            return "deepxde_one_pass is off"
        if sciconfig.autodiff == "forward":
            return "autodiff is forward"
        if sciconfig.mixed or sciconfig.default_float() == "float16":
            return "the floats have 16 bits, and would round differently"
        # Later, the pass itself refuses any dropout that has been added.
        if not self.wanted and any(map(_has_dropout, _layers(self._model.net))):
            return "the network has dropout"
        return cache.obstacle

    def review(self, cache: DerivativeCache) -> None:
        """Learn from a run of the equation."""
        if self.is_own or not (cache.wanted or cache.obstacle):
            return
        objection = self._objection(cache)
        if objection:
            self._take_own(objection)
        elif not self.wanted:
            self._needs_kernel = not self._is_faster(cache, by_kernel=False)
            if not self._needs_kernel or self._is_faster(cache, by_kernel=True):
                self.wanted = sorted(cache.wanted)
            else:
                self._take_own("one pass would be no faster for these derivatives at this size")

    def _is_faster(self, cache: DerivativeCache, by_kernel: bool) -> bool:
        # In runs of the network. A backward pass goes back through all that came before it.
        own = 1 + sum(2 ** len(index) for _, index in cache.passes)
        ours = 1 + _carried(cache.wanted)
        costs = _EAGER.get(bkd.backend_name)
        if costs is None:  # Only from the second order on does a pass save elementwise work.
            return own > ours or (own == ours and max(map(len, cache.wanted)) > 1)
        width = max([1, *(n for weight in self._model.net.parameters() for n in weight.shape)])
        load = cache.x.shape[0] * width / costs.entries
        is_curved = max(map(len, cache.wanted)) > 1
        carried = _CARRIED_BY_KERNEL if by_kernel and is_curved else costs.carried
        return bool(own * (1 + load) >= ours * (1 + carried * load) + costs.overhead)

    def one_pass(self, network: Callable[[Any], Any], x: Any) -> dict[Index, Any] | None:
        """The value and the wanted derivatives, or None if no pass is to give them."""
        if not self.wanted:
            return None
        indices = [(), *self.wanted]
        try:
            found = pointwise.partials_in_one_pass(network, indices, x, self._needs_kernel)
        except pointwise.NoOnePass as reason:
            self._take_own(str(reason))
            return None
        if not self.has_run:
            log.info("dde.grad takes one pass, for the coordinates %s", self.wanted)
            self.has_run = True
        return dict(zip(indices, found))


def strategy_of(model: Any) -> GradStrategy:
    if "_grad_strategy" not in vars(model):
        model._grad_strategy = GradStrategy(model)
    strategy: GradStrategy = model._grad_strategy
    return strategy
