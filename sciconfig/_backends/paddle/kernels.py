"""Where Paddle's tensors are, how a kernel follows them, and how C is called on them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import paddle

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import MaybeZeros, Rule, Tensor
from sciconfig._backends.paddle import rules
from sciconfig._backends.paddle._compat import c_ops

_CPU = paddle.CPUPlace()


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
    empty = c_ops().empty
    ys = [empty(shape, getattr(paddle, dtype), _CPU) for shape, dtype in results]
    function.run([x.data_ptr() for x in (*xs, *ys)], numbers)
    return ys


@functools.cache
def sets_omp_num_threads() -> bool:
    """Importing Paddle sets it to 1 where the process was started without it."""
    try:
        return b"\0OMP_NUM_THREADS=" not in b"\0" + Path("/proc/self/environ").read_bytes()
    except OSError:
        return True


def _joined(xs: Sequence[Tensor]) -> Tensor:
    ops = c_ops()  # The public functions take longer to check their arguments than to run.
    return ops.concat([x if x.ndim == 1 else ops.reshape(x, [-1]) for x in xs], 0)


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Paddle asks for each operand's gradient by itself, so those that have one become one."""
    wanted = [not x.stop_gradient for x in xs]
    if not any(wanted) or not paddle.is_grad_enabled():
        return rule.function(*xs)
    shapes = [x.shape for x, on in zip(xs, wanted) if on]

    def vjp_fn(operands: Any, _: Any, cotangents: MaybeZeros, __: Any) -> MaybeZeros:
        parts = c_ops().split(operands[0], [math.prod(shape) for shape in shapes], 0)
        supplies = iter(operands[1:]), map(c_ops().reshape, parts, shapes)
        found = rule.vjp([next(supplies[on]) for on in wanted], (), cotangents, wanted)
        return [_joined([g for g in found if g is not None])] + [None] * len(operands[1:])

    # The copies also keep the gradient right if a weight is changed in place before it is taken.
    joined = _joined([x for x, on in zip(xs, wanted) if on])
    others = [x.clone() for x, on in zip(xs, wanted) if not on]
    whole = Rule(rule.name, "other", lambda *_: rule.function(*xs), vjp_fn)
    return rules.under_rule(whole, [joined, *others])


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    is_recorded = paddle.is_grad_enabled() and not all(x.stop_gradient for x in xs)
    return (ops if is_recorded else kernel)(*xs)
