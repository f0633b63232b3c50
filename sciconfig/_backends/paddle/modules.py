"""The layers of ``paddle.nn``, as functions of their weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import paddle

from sciconfig._backends.contract.modules import Weight
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.paddle._compat import has_memory
from sciconfig._backends.shared.swapping import call_swapped
from sciconfig.errors import UnsupportedError


def weights(module: Any) -> dict[str, Weight]:
    return {name: Weight(x, not x.stop_gradient) for name, x in module.named_parameters()}


def _differ(old: Tensor, new: Tensor) -> bool:
    return bool(old.numpy().tobytes() != new.numpy().tobytes())


def call(module: Any, params: Mapping[str, Tensor], run: Callable[[Any], Any]) -> Any:
    layers = module.sublayers(include_self=True)
    if any(hasattr(type(layer.forward), "concrete_program") for layer in layers):
        raise UnsupportedError(
            "apply cannot replace the weights in a program of to_static. Pass the plain layer."
        )
    own = dict(module.named_parameters())
    # weight_norm keeps a weight as a buffer, which is no state: each call makes it from two others.
    derived = [
        (layer, name, x)
        for layer in layers
        for name, x in layer.named_buffers(include_sublayers=False)
        if hasattr(layer, f"{name}_g") and hasattr(layer, f"{name}_v")
    ]
    skipped = {id(x) for *_, x in derived}
    buffers = {name: x for name, x in module.named_buffers() if id(x) not in skipped}
    buffers = {name: x for name, x in buffers.items() if has_memory(x)}
    try:
        return call_swapped(
            lambda: run(module), layers, own, buffers, params, lambda x: x.inplace_version, _differ
        )
    finally:
        for layer, name, x in derived:
            setattr(layer, name, x)


def write(module: Any, params: Mapping[str, Tensor]) -> None:
    own = dict(module.named_parameters())
    with paddle.no_grad():
        for name, x in params.items():
            own[name].set_value(x.contiguous())
