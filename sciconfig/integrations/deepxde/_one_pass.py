"""``PDE.losses`` with its derivatives from one pass, where tensors remember their history."""

from __future__ import annotations

from typing import Any

from sciconfig import backend as bkd
from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig.integrations.deepxde import _weights
from sciconfig.integrations.deepxde._checks import TENSORFLOWS
from sciconfig.integrations.deepxde._gradients import serving
from sciconfig.integrations.deepxde._ledger import Ledger
from sciconfig.integrations.deepxde._replacing import Feature, swapped
from sciconfig.integrations.deepxde._way import Way, way_of

feature = Feature("derivatives in one pass")
_EAGER = ("pytorch", "paddle")
_LOSSES = "data:PDE.losses", "self targets outputs loss_fn inputs model aux"


@feature.wraps("model:Model.compile", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    model._way = Way(model)
    return original(model, *arguments, **keywords)


class _Forward:
    """Stands in for a network's ``forward`` during a step, so that its one run is the pass."""

    def __init__(self, model: Any) -> None:
        self._model, self._forward = model, model.net.forward
        self.ledger: Ledger | None = None

    def __call__(self, x: Any, *others: Any, **options: Any) -> Any:
        if self.ledger is not None or others or options:  # The equation calls the network too.
            return self._forward(x, *others, **options)
        model, way = self._model, way_of(self._model)
        # If the pass is refused midway, its run of the network must leave no trace.
        before = None if way.has_run else (seeding.snapshot(runtime.load()), _weights.read(model))
        served = way.one_pass(self._forward, x)
        if served is None:
            if before is not None:
                before[0]()
                _weights.write(model, before[1])
            return self._forward(x)
        self.ledger = Ledger(x, served[()], served)
        return served[()]


@feature.wraps("model:Model._train_step", "self inputs targets auxiliary_vars", on=_EAGER)
def _train_step(original: Any, model: Any, *batch: Any) -> None:
    if not way_of(model).wanted:
        original(model, *batch)
        return
    with swapped(model.net, forward=_Forward(model)):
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
    way, forward = way_of(model), vars(model.net).get("forward")
    ledger = forward.ledger if isinstance(forward, _Forward) else None
    server = None if way.is_own else ledger or Ledger(inputs, outputs)
    with serving(server):
        losses = original(data, targets, outputs, loss_fn, inputs, model, aux)
    if server is not None:
        way.review(server)
    if isinstance(forward, _Forward):
        forward.ledger = None  # L-BFGS runs the network many times in a step.
    return losses


def _open(way: Way, inputs: Any, outputs: Any) -> Ledger:
    return Ledger(inputs, outputs, way.one_pass(lambda _: outputs, inputs))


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
    # AutoGraph must go on rewriting the script's functions, and so this one, but no more of ours.
    plain = bkd.lib.autograph.experimental.do_not_convert
    way = plain(way_of)(model)
    ledger = plain(_open)(way, inputs, outputs)
    with serving(plain(ledger.__call__)):
        losses = original(data, targets, outputs, loss_fn, inputs, model, aux)
    plain(way.review)(ledger)
    if way.wanted and not way.has_run:
        return _graph_losses(original, data, targets, outputs, loss_fn, inputs, model, aux)
    return losses
