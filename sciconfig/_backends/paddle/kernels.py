"""Where Paddle's tensors are, how a kernel follows them, and how C is called on them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import paddle

from sciconfig._backends.contract.kernels import CFunction, Result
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


def can_call(xs: Sequence[Tensor]) -> bool:
    if not paddle.in_dynamic_mode() or (device is not None and paddle.get_device() != "cpu"):
        return False
    return all(x.is_dense() and (device is None or device(x) is None) for x in xs)


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    # Without the detach, contiguous would change the tensor itself.
    xs = [x if x.is_contiguous() else x.detach().contiguous() for x in xs]
    ys = [paddle.empty(shape, dtype) for shape, dtype in results]
    function.run([x.data_ptr() for x in (*xs, *ys)], numbers)
    return ys


@functools.cache
def sets_omp_num_threads() -> bool:
    """Importing Paddle sets it to 1 where the process was started without it."""
    try:
        return b"\0OMP_NUM_THREADS=" not in b"\0" + Path("/proc/self/environ").read_bytes()
    except OSError:
        return True
