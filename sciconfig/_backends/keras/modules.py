"""The layers of Keras 3, as functions of their weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sciconfig._backends.contract.modules import StateChanged, Weight
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.keras.packages import keras3
from sciconfig.errors import InvalidValueError, UnsupportedError


def _variables(module: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for i, variable in enumerate(module.weights):  # Keras lets two of them share a path.
        found[f"{variable.path}_{i}" if variable.path in found else variable.path] = variable
    return found


def weights(module: Any) -> dict[str, Weight]:
    keras = keras3()
    if keras is None or keras.backend.backend() not in ("tensorflow", "jax", "torch"):
        raise UnsupportedError("A layer of Keras needs Keras 3, on TensorFlow, JAX or PyTorch.")
    inner = module.modules() if keras.backend.backend() == "torch" else ()
    if any(isinstance(layer, keras.layers.TorchModuleWrapper) for layer in inner):
        raise UnsupportedError(
            "Keras cannot replace the weights of a torch.nn module inside a layer. Pass that "
            "module itself, or use Keras's layers throughout."
        )
    if not module.built:
        raise InvalidValueError(f"The layer {module.name!r} is not built yet. Call it once.")
    trainable = set(map(id, module.trainable_weights))
    return {name: Weight(x.value, id(x) in trainable) for name, x in _variables(module).items()}


def call(module: Any, params: Mapping[str, Tensor], run: Callable[[Any], Any]) -> Any:
    own = _variables(module)
    with keras3().StatelessScope([(own[name], x) for name, x in params.items()]) as scope:
        before = dict(scope.state_mapping)
        result = run(module)
    for key, x in scope.state_mapping.items():
        if x is not before.get(key):
            paths = [variable.path for variable in module.variables if id(variable) == key]
            raise StateChanged(paths[0] if paths else "a variable or a seed generator")
    return result


def write(module: Any, params: Mapping[str, Tensor]) -> None:
    own = _variables(module)
    for name, x in params.items():
        own[name].assign(x)
