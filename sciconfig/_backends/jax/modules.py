"""The modules of flax ``nnx``, as functions of their weights. A call runs on a copy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sciconfig._backends.contract.modules import StateChanged, Weight
from sciconfig._backends.contract.primitives import Tensor


def _name(path: Any) -> str:
    return ".".join(str(part.key) for part in path if isinstance(part, jax.tree_util.DictKey))


def _leaves(state: Any) -> dict[str, Tensor]:
    return {_name(path): x for path, x in jax.tree_util.tree_leaves_with_path(state)}


def _replaced(state: Any, params: Mapping[str, Tensor]) -> Any:
    """With new variables, which belong to the trace that is open."""
    return jax.tree_util.tree_map_with_path(lambda path, x: params.get(_name(path), x), state)


def weights(module: Any) -> dict[str, Weight]:
    found = _leaves(nnx.state(module, nnx.Param))
    return {name: Weight(jnp.asarray(x), True) for name, x in found.items()}


def call(module: Any, params: Mapping[str, Tensor], run: Callable[[Any], Any]) -> Any:
    graph, state = nnx.split(module)
    state = _replaced(state, params)
    before, copy = _leaves(state), nnx.merge(graph, state)
    result = run(copy)
    for name, x in _leaves(nnx.state(copy)).items():
        if x is not before.get(name):
            raise StateChanged(name)
    return result


def write(module: Any, params: Mapping[str, Tensor]) -> None:
    nnx.update(module, _replaced(nnx.state(module, nnx.Param), params))
