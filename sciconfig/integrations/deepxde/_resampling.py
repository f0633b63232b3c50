"""When the training points change, so does all that was made from them: the test set above all."""

from __future__ import annotations

from typing import Any

import numpy as np

import sciconfig
from sciconfig.integrations.deepxde._patching import Feature, find, swapped

feature = Feature("the fixes to resampling")


def _with_new_conditions(test: Any, before: Any, count_before: int, now: Any, count: int) -> Any:
    """Test rows that start with the training rows of the conditions get the new ones."""
    if isinstance(test, tuple):
        parts = zip(test, before, now)
        return tuple(_with_new_conditions(a, b, count_before, c, count) for a, b, c in parts)
    old, new = before[:count_before], now[:count]
    if np.array_equal(old, new) or not np.array_equal(test[:count_before], old):
        return test
    return np.concatenate([new, test[count_before:]])


def _note_test(data: Any) -> None:
    data._tested_with = data.train_x, data.train_aux_vars, int(sum(data.num_bcs))


def _renew_test(data: Any) -> None:
    """With no ``num_test`` the test set is the training set. Else they share the conditions."""
    points, auxiliary, count = getattr(data, "_tested_with", (data.train_x, None, 0))
    if points is data.train_x or data.train_x is None or data.test_x is None:
        return
    now = int(sum(data.num_bcs))
    if data.test_x is points:
        data.test_x, data.test_y = data.train_x, data.train_y
        data.test_aux_vars = data.train_aux_vars
    elif isinstance(data, find("data:PDEOperator")):
        data.test_x, data.test_aux_vars = _with_new_conditions(
            (data.test_x, data.test_aux_vars),
            (points, auxiliary),
            count,
            (data.train_x, data.train_aux_vars),
            now,
        )
    else:
        test = _with_new_conditions(data.test_x, points, count, data.train_x, now)
        if test is not data.test_x:
            data.test_x, data.test_y = test, data.soln(test) if data.soln else None
            if data.auxiliary_var_fn is not None:
                data.test_aux_vars = data.auxiliary_var_fn(test).astype(sciconfig.real(np))
    _note_test(data)


@feature.wraps("data:PDE.test", "self")
@feature.wraps("data:PDEOperator.test", "self")
def _test_set(original: Any, data: Any) -> Any:
    _renew_test(data)
    found = original(data)
    _note_test(data)
    return found


@feature.wraps("data:PDE.resample_train_points", "self")
@feature.wraps("data:PDE.add_anchors", "self")
@feature.wraps("data:PDE.replace_with_anchors", "self")
def _change_points(original: Any, data: Any, *arguments: Any, **keywords: Any) -> Any:
    result = original(data, *arguments, **keywords)
    if isinstance(data, (find("data:IDE"), find("data:FPDE"))):
        # Their rows include the nodes of each point's integral, which anchors are not given.
        data.train_x = data.train_y = data.int_mat_train = None
        data.train_next_batch()
        if data.num_test is None:
            data.test_x = data.test_y = None
            data.test()
    _renew_test(data)
    return result


@feature.wraps("data:PDEOperator.resample_train_points", "self")
def _change_functions(original: Any, data: Any, *arguments: Any, **keywords: Any) -> Any:
    result = original(data, *arguments, **keywords)
    data.num_bcs = [count * data.num_func for count in data.pde.num_bcs]
    _renew_test(data)
    return result


@feature.wraps("callbacks:PDEPointResampler.on_epoch_end", "self")
def _resample_when_due(original: Any, callback: Any) -> None:
    """DeepXDE raises if a condition gets another number of points. Our losses follow that too."""
    callback.epochs_since_last_resample += 1
    if callback.epochs_since_last_resample >= callback.period:
        callback.epochs_since_last_resample = 0
        callback.model.data.resample_train_points(callback.pde_points, callback.bc_points)


@feature.wraps("model:Model._test", "self")
def _test(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """``train`` asks the data for its test set once. A set that a script has put there stays."""
    data, state = model.data, model.train_state
    if isinstance(data, (find("data:PDE"), find("data:PDEOperator"))):
        _renew_test(data)
        train, test = getattr(model, "_reported_on", (data.train_x, data.test_x))
        if state.X_train is train and data.train_x is not None:
            state.set_data_train(data.train_x, data.train_y, data.train_aux_vars)
        if state.X_test is test and data.test_x is not None:
            state.set_data_test(data.test_x, data.test_y, data.test_aux_vars)
        model._reported_on = data.train_x, data.test_x
    result = original(model, *arguments, **keywords)
    if state.best_y is state.y_pred_test:
        state._best_test_set = {"X_test": state.X_test, "y_test": state.y_test}
    return result


@feature.wraps("utils:plot_best_state", "train_state")
@feature.wraps("utils:save_best_state", "train_state")
def _at_best_points(original: Any, train_state: Any, *arguments: Any, **keywords: Any) -> Any:
    """The best outputs belong to the test points of their own step."""
    with swapped(train_state, **getattr(train_state, "_best_test_set", {})):
        return original(train_state, *arguments, **keywords)
