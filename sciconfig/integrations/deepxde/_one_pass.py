"""``PDE.losses`` with its derivatives from one pass, where tensors remember their history."""

from __future__ import annotations

from typing import Any

from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig.integrations.deepxde import _weights
from sciconfig.integrations.deepxde._checks import TENSORFLOWS
from sciconfig.integrations.deepxde._derivative_cache import DerivativeCache
from sciconfig.integrations.deepxde._grad_strategy import GradStrategy, strategy_of
from sciconfig.integrations.deepxde._gradients import serving
from sciconfig.integrations.deepxde._graphs import with_autograph
from sciconfig.integrations.deepxde._patching import Feature, swapped

feature = Feature("derivatives in one pass")
_EAGER = ("pytorch", "paddle")
_LOSSES = "data:PDE.losses", "self targets outputs loss_fn inputs model aux"


@feature.wraps("model:Model.compile", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    model._grad_strategy = GradStrategy(model)
    return original(model, *arguments, **keywords)


class _OnePassForward:
    """Replaces a network's ``forward`` during a step, so that its one run is the pass."""

    def __init__(self, model: Any) -> None:
        self._model, self._forward = model, model.net.forward
        self.cache: DerivativeCache | None = None

    def __call__(self, x: Any, *others: Any, **options: Any) -> Any:
        if self.cache is not None or others or options:  # The equation calls the network too.
            return self._forward(x, *others, **options)
        model, strategy = self._model, strategy_of(self._model)
        # If the pass is refused midway, its run of the network must leave no trace.
        before = (
            None if strategy.has_run else (seeding.snapshot(runtime.load()), _weights.read(model))
        )
        served = strategy.one_pass(self._forward, x)
        if served is None:
            if before is not None:
                before[0]()
                _weights.write(model, before[1])
            return self._forward(x)
        self.cache = DerivativeCache(x, served[()], served)
        return served[()]


@feature.wraps("model:Model._train_step", "self inputs targets auxiliary_vars", on=_EAGER)
def _train_step(original: Any, model: Any, *batch: Any) -> None:
    if not strategy_of(model).wanted:
        original(model, *batch)
        return
    with swapped(model.net, forward=_OnePassForward(model)):
        original(model, *batch)


@feature.wraps(*_LOSSES, on=_EAGER)
def _eager_losses(
    original: Any,
    data: Any,
    targets: Any,
    outputs: Any,
    loss_fn: Any,
    inputs: Any,
    model: Any,
    aux: Any = None,
) -> Any:
    strategy, forward = strategy_of(model), vars(model.net).get("forward")
    cache = forward.cache if isinstance(forward, _OnePassForward) else None
    server = None if strategy.is_own else cache or DerivativeCache(inputs, outputs)
    with serving(server):
        losses = original(data, targets, outputs, loss_fn, inputs, model, aux)
    if server is not None:
        strategy.review(server)
    if isinstance(forward, _OnePassForward):
        forward.cache = None  # L-BFGS runs the network many times in a step.
    return losses


@feature.wraps(*_LOSSES, on=TENSORFLOWS)
def _graph_losses(
    original: Any,
    data: Any,
    targets: Any,
    outputs: Any,
    loss_fn: Any,
    inputs: Any,
    model: Any,
    aux: Any = None,
) -> Any:
    """The ops of the run that shows what is wanted stay in the graph, where nothing reads them."""
    strategy = strategy_of(model)
    cache = DerivativeCache(inputs, outputs, strategy.one_pass(lambda _: outputs, inputs))
    with serving(cache):
        losses = with_autograph(original)(data, targets, outputs, loss_fn, inputs, model, aux)
    strategy.review(cache)
    if strategy.wanted and not strategy.has_run:
        return _graph_losses(original, data, targets, outputs, loss_fn, inputs, model, aux)
    return losses
