"""Lets a derivative inside ``torch.inference_mode()`` use the tensors that were made there.

No version of PyTorch saves such a tensor for a backward pass.
"""

from __future__ import annotations

from typing import Any

import torch

_IN_PLACE = frozenset(
    f"__{name}__" for name in ("setitem", "iadd", "isub", "imul", "itruediv", "ipow", "imod")
)


def _is_tracked(value: Any) -> bool:
    if type(value) in (tuple, list):
        return any(map(_is_tracked, value))
    return isinstance(value, torch.Tensor) and value.requires_grad and not value.is_inference()


def _ordinary(value: Any) -> Any:
    """It shares the memory where it can, so that running statistics are still updated."""
    if type(value) in (tuple, list):
        return type(value)(map(_ordinary, value))
    if not (isinstance(value, torch.Tensor) and value.is_inference()):
        return value
    if value.layout is not torch.strided or value.is_conj() or value.is_neg():
        return value.detach().clone()
    return torch.empty(0, dtype=value.dtype, device=value.device).set_(value.detach())


class OrdinaryOperands(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if _is_tracked([*args, *kwargs.values()]):
            # PyTorch must go on refusing to write to one, which would lose the derivative.
            name = getattr(function, "__name__", "")
            written = int(name in _IN_PLACE or (name.endswith("_") and not name.endswith("__")))
            args = *args[:written], *_ordinary(args[written:])
            kwargs = {key: _ordinary(x) for key, x in kwargs.items()}
        return function(*args, **kwargs)
