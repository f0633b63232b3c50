"""The modules of ``torch.nn``, as functions of their weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import torch

from sciconfig._backends.contract.modules import Weight
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.swapping import call_swapped
from sciconfig._backends.torch import _compat, torch_compile
from sciconfig.errors import InvalidValueError

_NO_CHECKPOINTS = (
    "apply cannot run a module that uses checkpoints inside it: the backward pass would run it "
    "again with the module's own weights. Put the checkpoint around the call of apply."
)


def weights(module: Any) -> dict[str, Weight]:
    found = {name: Weight(x, x.requires_grad) for name, x in module.named_parameters()}
    for name in (name for name, (x, _) in found.items() if torch.nn.parameter.is_lazy(x)):
        raise InvalidValueError(f"The weight {name!r} has no shape yet. Call the module once.")
    return found


def _version(x: Tensor) -> int | None:
    return None if x.is_inference() else _compat.version(x)


def _differ(old: Tensor, new: Tensor) -> bool:
    """Where nothing may be read, the counter of a batch norm still shows its update."""
    is_readable = old.device.type == "cpu" and not torch_compile.is_traced(old)
    return is_readable and not torch.allclose(old, new, 0, 0, equal_nan=True)


def call(module: Any, params: Mapping[str, Tensor], run: Callable[[Any], Any]) -> Any:
    own, buffers = dict(module.named_parameters()), dict(module.named_buffers())
    with ExitStack() as stack:
        with suppress(RuntimeError):  # It raises inside a checkpoint of the caller's.
            stack.enter_context(torch.autograd.graph.disable_saved_tensors_hooks(_NO_CHECKPOINTS))
        return call_swapped(
            lambda: run(module), module.modules(), own, buffers, params, _version, _differ
        )


def write(module: Any, params: Mapping[str, Tensor]) -> None:
    with torch.no_grad():
        for name, x in params.items():
            module.get_parameter(name).copy_(x)
