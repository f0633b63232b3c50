"""Where Paddle's tensors are, and how a kernel follows them."""

from __future__ import annotations

from typing import Any

import paddle

from sciconfig.backend._ops.primitives import Tensor


def device(x: Tensor) -> str | None:
    where = getattr(x, "place", None)
    return None if where is None or where.is_cpu_place() else str(where)


def place(kernel: Any, x: Tensor) -> None:
    if isinstance(kernel, paddle.nn.Layer):
        kernel.to(device=x.place)
