"""All the state of a model's network, and its trainable variables, as arrays on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._jax_model import set_weights, take_assignments


def on_host(tensor: Any) -> Any:
    return tensor if isinstance(tensor, (np.ndarray, np.generic)) else bkd.to_numpy(tensor)


def build(model: Any) -> None:
    """Keras makes a network's weights at its first call. It may have a few before, as a bias."""
    if bkd.backend_name == "tensorflow" and not (model.net.built and model.net.weights):
        model._outputs(False, model.data.test()[0])


def _holders(model: Any) -> list[Any]:
    if bkd.backend_name == TF1:
        return list(model.sess.graph.get_collection(bkd.lib.GraphKeys.GLOBAL_VARIABLES))
    net = model.net
    own = net.weights if bkd.backend_name == "tensorflow" else net.state_dict().values()
    return [*own, *model.external_trainable_variables]


def values(model: Any, variables: Sequence[Any]) -> list[Any]:
    if bkd.backend_name == TF1:
        return list(map(np.array, model.sess.run(list(variables))))
    if bkd.backend_name == "jax":
        return [np.array(variable.value) for variable in variables]
    is_keras = bkd.backend_name == "tensorflow"
    return [np.array(x.numpy() if is_keras else bkd.to_numpy(x)) for x in variables]


def assign(model: Any, variables: Sequence[Any], arrays: Sequence[Any]) -> None:
    if bkd.backend_name == TF1:
        assignments = [variable.initializer for variable in variables]
        model.sess.run(assignments, {op.inputs[1]: x for op, x in zip(assignments, arrays)})
        return
    for variable, array in zip(variables, arrays):
        if bkd.backend_name == "jax":
            variable.value = bkd.lib.numpy.asarray(array, variable.dtype)
        elif bkd.backend_name == "tensorflow":
            variable.assign(array)
        elif bkd.backend_name == "paddle":
            variable.set_value(bkd.lib.to_tensor(array, variable.dtype))
        else:  # Through data, since a graph that is being built may hold the tensor.
            variable.data.copy_(bkd.lib.as_tensor(array))


def read(model: Any) -> list[Any]:
    if bkd.backend_name == "jax":
        take_assignments(model)
        return list(map(np.array, bkd.lib.tree_util.tree_leaves(model.params)))
    return values(model, _holders(model))


def write(model: Any, arrays: Sequence[Any]) -> None:
    if bkd.backend_name == "jax":
        structure = bkd.lib.tree_util.tree_structure(model.params)
        set_weights(model, structure.unflatten(map(bkd.lib.numpy.asarray, arrays)))
    else:
        assign(model, _holders(model), arrays)
