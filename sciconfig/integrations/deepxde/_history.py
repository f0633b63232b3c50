"""The results of ``Model.train``: for ``--record``, ``--replay``, ``compare`` and ``saveplot``."""

from __future__ import annotations

from typing import Any

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._ops import SCRIPT_VARIABLES
from sciconfig.integrations.deepxde._patching import Feature, swapped

feature = Feature("the recording of its results")
feature.needs("model:LossHistory.append", "self step loss_train loss_test metrics_test")


def _variables(model: Any) -> list[Any]:
    given = list(model.external_trainable_variables)
    if bkd.backend_name == TF1:  # There DeepXDE trains them all, whether or not it is told of them.
        return list(model.sess.run(given or model.sess.graph.get_collection(SCRIPT_VARIABLES)))
    return [x.value for x in given] if bkd.backend_name == "jax" else given


@feature.wraps("model:Model.train", "self")
def _train(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    start = len(model.losshistory.steps)
    result = original(model, *arguments, **keywords)
    history = model.losshistory
    found: dict[str, Any] = {
        "steps": np.array(history.steps[start:]),
        "variables": _variables(model),
    }
    for name in ("loss_train", "loss_test", "metrics_test"):
        found[name] = getattr(history, name)[start:]
    if not any(map(len, found["metrics_test"])):
        del found["metrics_test"]
    sciconfig.record(**{f"deepxde.{name}": value for name, value in found.items() if len(value)})
    return result


def _padded(rows: list[Any]) -> list[Any]:
    width = max(map(len, rows), default=0)
    return [[*row, *[np.nan] * (width - len(row))] for row in rows]


@feature.wraps("utils:save_loss_history", "loss_history")
@feature.wraps("utils:plot_loss_history", "loss_history")
def _with_any_metrics(original: Any, loss_history: Any, *arguments: Any, **keywords: Any) -> Any:
    """A later ``compile`` may have other metrics, and DeepXDE raises on rows of unequal length."""
    with swapped(loss_history, metrics_test=_padded(loss_history.metrics_test)):
        return original(loss_history, *arguments, **keywords)
