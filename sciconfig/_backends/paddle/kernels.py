"""Where Paddle's tensors are, and how a kernel follows them."""

from __future__ import annotations

from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor


def _device(x: Tensor) -> str | None:
    where = getattr(x, "place", None)
    return None if where is None or where.is_cpu_place() else str(where)


# Asking a tensor for its place costs as much as the rest of a dispatch.
_builds = "cuda", "rocm", "xpu", "ipu"
_has_devices = any(getattr(paddle.device, f"is_compiled_with_{b}", bool)() for b in _builds)
device = _device if _has_devices or paddle.device.get_all_custom_device_type() else None


def place(kernel: Any, x: Tensor) -> None:
    if isinstance(kernel, paddle.nn.Layer):
        kernel.to(device=x.place)
