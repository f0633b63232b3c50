"""Fixes for PyTorch: frozen weights stay frozen, and both names of L-BFGS train."""

from __future__ import annotations

from typing import Any

from sciconfig.integrations.deepxde._optimizers import is_lbfgs
from sciconfig.integrations.deepxde._patching import Feature

feature = Feature("the fixes for PyTorch", ["pytorch"])


@feature.wraps("model:Model._compile_pytorch", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """DeepXDE compiles "L-BFGS-B", and then has no loop that trains with it."""
    if is_lbfgs(model.opt_name):
        model.opt_name = "L-BFGS"
    original(model, *arguments, **keywords)


@feature.wraps("model:Model._outputs_losses", "self")
def _outputs_losses(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """DeepXDE turns the weights' gradients off here, and afterwards turns all of them on."""
    before = [(weight, weight.requires_grad) for weight in model.net.parameters()]
    try:
        return original(model, *arguments, **keywords)
    finally:
        for weight, is_trained in before:
            weight.requires_grad_(is_trained)
