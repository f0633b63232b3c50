"""PyTorch's own kernels for ops that are otherwise composed. Each gives the same values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import has_torch_function_unary

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.torch import rules

_FLOATS = frozenset([torch.float32, torch.float64])
_DTYPES = _FLOATS | {torch.int32, torch.int64, torch.bool}


def _pad(x: Tensor, widths: Any) -> Tensor:
    return torch.constant_pad_nd(x, [n for pair in reversed(widths) for n in pair])


def _clip(x: Tensor, low: Any, high: Any) -> Tensor | None:
    # It refuses a bound that would overflow, and may change the sign of a zero at a bound.
    is_usual = all(
        n is None or (type(n) in (int, float) and 0 < abs(n) < 2**24) for n in (low, high)
    )
    has_bound = low is not None or high is not None
    return torch.clamp(x, low, high) if is_usual and has_bound and x.dtype in _FLOATS else None


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor | None]:
    def kernel(x: Tensor, axis: Any, keepdims: bool) -> Tensor | None:
        if type(axis) is int and -x.ndim <= axis < x.ndim:
            return reduce(x, axis, bool(keepdims))
        return reduce(x) if axis is None and not keepdims else None

    return kernel


_KERNELS: dict[str, Callable[..., Tensor | None]] = {
    "pad": _pad,
    "clip": _clip,
    "tril": torch.tril,
    "triu": torch.triu,
    "any": _reduction(torch.any),
    "all": _reduction(torch.all),
}
#: Those whose own derivatives are ours, to every order.
_LINEAR = frozenset(["pad", "tril", "triu"])


def fast_path(name: str, x: Tensor, *parameters: Any) -> Tensor | None:
    if x.dtype not in _DTYPES or has_torch_function_unary(x):  # A recorder knows the composed form.
        return None
    if rules.in_torch_func() or (x.requires_grad and name not in _LINEAR):
        return None
    return _KERNELS[name](x, *parameters)
