"""What DeepXDE lacks on JAX is refused by name, with the backends that have it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde._checks import TENSORFLOWS, TF1
from sciconfig.integrations.deepxde._patching import Feature

feature = Feature("the messages on what JAX lacks", ["jax"])

_TORCH, _TF2, _PADDLE = "pytorch", "tensorflow", "paddle"
_Table = dict[str, Sequence[str]]
NETWORKS: _Table = {
    **dict.fromkeys(["DeepONet", "DeepONetCartesianProd"], (_TORCH, *TENSORFLOWS, _PADDLE)),
    **dict.fromkeys(["MfNN", "MsFFN", "STMsFFN"], (TF1, _PADDLE)),
    **dict.fromkeys(["MIONet", "ResNet"], (TF1,)),
    "MIONetCartesianProd": (_TORCH, TF1),
    "PODDeepONet": (_TORCH, _TF2),
    "PODMIONet": (_TORCH,),
}
_OPTIONS: _Table = {
    "dropout_rate": (*TENSORFLOWS, _PADDLE),
    **dict.fromkeys(
        ["batch_normalization", "layer_normalization", "kernel_constraint", "use_bias"], (TF1,)
    ),
}
_INITIALIZERS: _Table = dict.fromkeys(["LeCun normal", "LeCun uniform", "Orthogonal"], TENSORFLOWS)
_OPTIMIZERS: _Table = {
    "adamw": (_TORCH, _PADDLE),
    "nadam": (_TF2,),
    "NNCG": (_TORCH,),
    **dict.fromkeys(["adadelta", "adagrad", "sgdnesterov"], (TF1,)),
}
_DECAYS: _Table = dict.fromkeys(["step", "lambda"], (_TORCH,))
_LOSSES: _Table = dict.fromkeys(
    ["mean absolute percentage error", "MAPE", "mape", "softmax cross entropy", "zero"], TENSORFLOWS
)


class _MissingName(UnsupportedError, AttributeError):
    """``hasattr`` must still answer."""


def _lack(what: str, backends: Sequence[str]) -> str:
    return (
        f"DeepXDE has no {what} on jax. It has it on {', '.join(backends)}. "
        f"Run with, for example, DDE_BACKEND={backends[0]}."
    )


def _check(kind: str, name: Any, table: _Table) -> None:
    if isinstance(name, str) and name in table:
        raise UnsupportedError(_lack(f"{kind} {name!r}", table[name]))


@feature.changes("nn")
def _name_missing_networks(module: Any) -> None:
    def missing(name: str) -> Any:
        if name in NETWORKS:
            raise _MissingName(_lack(f"network {name}", NETWORKS[name]))
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    module.__getattr__ = missing


@feature.changes("nn:FNN")
@feature.changes("nn:PFNN")
def _name_missing_options(network: Any) -> None:
    initialise = network.__init__

    @functools.wraps(initialise)
    def checked(*arguments: Any, **keywords: Any) -> None:
        for name in keywords:
            _check("network option", name, _OPTIONS)
        initialise(*arguments, **keywords)

    network.__init__ = checked


@feature.wraps("nn.initializers:get", "identifier")
def _initializer(original: Any, identifier: Any) -> Any:
    _check("initialiser", identifier, _INITIALIZERS)
    return original(identifier)


@feature.wraps("nn.activations:layer_wise_locally_adaptive", "activation")
def _adaptive_activation(*_: Any, **__: Any) -> None:
    raise UnsupportedError(_lack("LAAF activation", (_TORCH, TF1)))


@feature.wraps("losses:get", "identifier")
def _loss(original: Any, identifier: Any) -> Any:
    _check("loss", identifier, _LOSSES)
    return original(identifier)


@feature.wraps("optimizers:get", "optimizer learning_rate decay")
def _optimizer(original: Any, optimizer: Any, learning_rate: Any = None, decay: Any = None) -> Any:
    _check("optimiser", optimizer, _OPTIMIZERS)
    _check("decay", decay and decay[0], _DECAYS)
    return original(optimizer, learning_rate, decay)


@feature.wraps("model:Model.compile", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    homes = {kind.__module__ for kind in (*type(model).__mro__, *type(model.data).__mro__)}
    if "deepxde.zcs.model" in homes:
        raise UnsupportedError(_lack("zero coordinate shift (zcs)", (_TORCH, _TF2, _PADDLE)))
    if homes & {"deepxde.data.constraint", "deepxde.data.func_constraint"}:
        raise UnsupportedError(_lack(f"data of the kind {type(model.data).__name__}", (TF1,)))
    return original(model, *arguments, **keywords)


@feature.wraps("model:Model.print_model", "self")
def _print_model(*_: Any) -> None:
    raise UnsupportedError(_lack("Model.print_model()", (TF1,)))
