"""Paddle 3.3's operators take a Python integer through float64, and ``@`` through float32."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.patching import Function, Patches

_INTEGERS = frozenset([paddle.int32, paddle.int64])
_EXACT = 2**53


def _keeping_number(native: Function) -> Function:
    @functools.wraps(native)
    def operator(x: Tensor, y: Any) -> Tensor:
        if type(y) is int and abs(y) > _EXACT and x.dtype == paddle.int64:
            y = paddle.to_tensor(np.array(y, np.int64), place=x.place)
        return native(x, y)

    return operator


def _product_on_host(native: Function) -> Function:
    @functools.wraps(native)
    def operator(x: Tensor, y: Any) -> Tensor:
        if x.dtype in _INTEGERS and isinstance(y, paddle.Tensor) and y.dtype == x.dtype:
            return paddle.to_tensor(np.asarray(x.numpy() @ y.numpy()), place=x.place)
        return native(x, y)

    return operator


def install() -> None:
    """They stay for the rest of the process."""
    names = ("add", "radd", "sub", "rsub", "mul", "rmul")
    entries = [(paddle.Tensor, f"__{name}__", _keeping_number) for name in names]
    Patches([*entries, (paddle.Tensor, "__matmul__", _product_on_host)]).__enter__()
