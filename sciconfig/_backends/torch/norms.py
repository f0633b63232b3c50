"""Layer and instance normalization, as simpler ops.

PyTorch's second derivative of these takes the mean and variance for constants when it is
differentiated again. That silently spoils the weight gradient of a Laplacian.
"""

from __future__ import annotations

from collections.abc import Callable, Sized
from typing import Any

import torch


def _standardized(x: Any, axes: int, weight: Any, bias: Any, eps: float) -> Any:
    last = tuple(range(-axes, 0))
    x = x.float() if x.element_size() < 4 else x
    x = x - x.mean(last, keepdim=True)
    x = x * (x.square().mean(last, keepdim=True) + eps) ** -0.5
    x = x if weight is None else x * weight.to(x.dtype)
    return x if bias is None else x + bias.to(x.dtype)


def _layer_norm(
    input: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Any:
    axes = len(normalized_shape) if isinstance(normalized_shape, Sized) else 1
    return _standardized(input, axes, weight, bias, eps)


def _instance_norm(
    input: Any, *, weight: Any, bias: Any, use_input_stats: bool, eps: float, **running: Any
) -> Any:
    if not use_input_stats:
        return None
    axes = input.ndim - 2
    weight, bias = (w if w is None else w.reshape(-1, *[1] * axes) for w in (weight, bias))
    return _standardized(input, axes, weight, bias, eps)


_WRITTEN_OUT: dict[Any, Callable[..., Any]] = {
    torch.layer_norm: _layer_norm,
    torch.nn.functional.layer_norm: _layer_norm,
    torch.nn.functional.instance_norm: _instance_norm,
}


class WrittenOut(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # The call itself checks the arguments, and updates any running statistics.
        result = function(*args, **kwargs)
        if function in _WRITTEN_OUT and type(result) is torch.Tensor and result.requires_grad:
            simpler = _WRITTEN_OUT[function](*args, **kwargs)
            if simpler is not None:
                return simpler.to(result.dtype)
        return result
