"""The mode in which a function runs whose derivative may be differentiated.

It decomposes layer and instance normalization into ops that the one-pass method has rules for, and
a power of two varying tensors into ops whose mixed derivatives are right. It copies a NumPy index,
whose memory the backward pass would share. Every version needs all three.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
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


def _power(input: Any, exponent: Any) -> Any:
    """PyTorch takes the derivative by the base for a constant wherever the exponent is zero.

    Each order lowers the exponent, so the mixed derivatives are wrong at every whole one.
    """
    x, y = input, exponent
    if not all(torch.is_tensor(t) and t.requires_grad and t.is_floating_point() for t in (x, y)):
        return None
    is_regular = (x > 0) & (x + y).isfinite()
    base, power = x.where(is_regular, 1), y.where(is_regular, 0)
    regular = base ** power.detach() * ((power - power.detach()) * base.log()).exp()
    return regular.where(is_regular, x.where(~is_regular, 1) ** y)


_DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    torch.layer_norm: _layer_norm,
    torch.nn.functional.layer_norm: _layer_norm,
    torch.nn.functional.instance_norm: _instance_norm,
    **dict.fromkeys((torch.pow, torch.Tensor.pow, torch.Tensor.__pow__), _power),
}


_INDEXING = frozenset([torch.Tensor.__getitem__, torch.Tensor.__setitem__])


def _copied(index: Any) -> Any:
    if type(index) is tuple:
        return tuple(map(_copied, index))
    return index.copy() if isinstance(index, np.ndarray) else index


class _Thread(threading.local):
    decomposes = True
    open_modes = 0


_thread = _Thread()


@contextmanager
def left_alone() -> Iterator[None]:
    """Keep the norms as they are. ``backward`` then sees to their derivatives."""
    before, _thread.decomposes = _thread.decomposes, False
    try:
        yield
    finally:
        _thread.decomposes = before


def is_active() -> bool:
    return _thread.decomposes and _thread.open_modes > 0


def _is_wanted(result: Any) -> bool:
    return _thread.decomposes and type(result) is torch.Tensor and result.requires_grad


class DecompositionMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __enter__(self) -> Any:
        _thread.open_modes += 1
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _thread.open_modes -= 1
        super().__exit__(*error)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _INDEXING:
            args = (args[0], _copied(args[1]), *args[2:])
        # The call itself checks the arguments, and updates any running statistics.
        result = function(*args, **kwargs)
        if function in _DECOMPOSITIONS and _is_wanted(result):
            simpler = _DECOMPOSITIONS[function](*args, **kwargs)
            if simpler is not None:
                return simpler.to(result.dtype)
        return result
