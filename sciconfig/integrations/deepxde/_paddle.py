"""Fixes for Paddle: derivatives of any order and in any place, and a schedule that moves."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._optimizers import is_lbfgs
from sciconfig.integrations.deepxde._patching import Except, Feature, find, swapped

feature = Feature("the fixes for Paddle", ["paddle"])
#: The composite rules of these give wrong derivatives, where the native ones are right or raise.
_NATIVE_RULES = ("minimum", "maximum", "layer_norm", "instance_norm", "group_norm", "batch_norm")


@feature.changes("gradients.gradients_reverse")
def _nest_to_any_order(module: Any) -> None:
    """Paddle's own rules end at the second or third derivative, as for division and ``sin``."""
    paddle, compat = module.paddle, import_module("sciconfig._backends.paddle._compat")
    compat.keep_native_rules(_NATIVE_RULES)

    def grad(*arguments: Any, **keywords: Any) -> Any:
        with compat.composite_rules(True):
            return paddle.grad(*arguments, **keywords)

    module.paddle = Except(paddle, grad=grad)


def _may_differentiate(net: Any) -> bool:
    transforms = [getattr(net, name, None) for name in ("_input_transform", "_output_transform")]
    return transforms != [None, None] or not type(net).__module__.startswith("deepxde.")


@feature.wraps("model:Model._outputs", "self")
def _outputs(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """DeepXDE turns derivatives off here, and a network may take one."""
    if not _may_differentiate(model.net):
        return original(model, *arguments, **keywords)
    try:
        with swapped(find("model"), paddle=Except(bkd.lib, no_grad=bkd.lib.enable_grad)):
            return original(model, *arguments, **keywords)
    finally:
        find("gradients:clear")()


@feature.wraps("model:Model._compile_paddle", "self lr loss_fn decay")
def _compile(original: Any, model: Any, lr: Any, loss_fn: Any, decay: Any) -> None:
    """DeepXDE makes the schedule, and never steps it."""
    model.lr_scheduler = None
    takes_rate = isinstance(model.opt_name, str) and not is_lbfgs(model.opt_name)
    if takes_rate and lr is not None and decay is not None and decay[0] == "inverse time":
        # The other backends take the steps and the rate, and Paddle only their ratio.
        gamma = decay[1] if len(decay) == 2 else decay[2] / decay[1]
        model.lr_scheduler = bkd.lib.optimizer.lr.InverseTimeDecay(lr, gamma)
        lr, decay = model.lr_scheduler, None
    original(model, lr, loss_fn, decay)
