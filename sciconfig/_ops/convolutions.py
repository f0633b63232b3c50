"""Convolutions with channels last, as in ``keras.ops``."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig._backends.contract.convolutions import Geometry
from sciconfig._backends.contract.primitives import Kind, MaybeZeros, Rule, Tensor
from sciconfig._ops import windows
from sciconfig._ops.derivatives import Tensors, VjpRule
from sciconfig._ops.native import native
from sciconfig._ops.opdef import Function, OpDef, case, define
from sciconfig._ops.operands import Operand, checked_operand, promote
from sciconfig._ops.shapes import (
    Axes,
    full_along,
    move_axis,
    reshape_dynamic,
    shape_error,
    shape_of,
    slice_axis,
    static_length,
)
from sciconfig._ops.windows import Padding, Pair, per_axis
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


class _BilinearRule(VjpRule):
    """Its forward mode is the op itself, on each tangent in turn."""

    def rule(self, name: str, kind: Kind, function: Function, parameters: Sequence[Any]) -> Rule:
        def jvp(xs: Tensors, ys: Tensors, tangents: MaybeZeros) -> MaybeZeros:
            pairs = [(tangents[0], xs[1]), (xs[0], tangents[1])]
            op = getattr(native, name)
            terms = [op(*pair, *parameters) for pair, t in zip(pairs, tangents) if t is not None]
            return [functools.reduce(operator.add, terms)]

        return super().rule(name, kind, function, parameters)._replace(jvp=jvp)

    def attach(self, name: str, kind: Kind, function: Function) -> Function:
        return functools.wraps(function)(super().attach(name, kind, function))


def _run(primitive: Function, *arguments: Any) -> Tensor:
    return native.run_convolution(getattr(primitive, "__wrapped__", None), primitive, *arguments)


def _shifted_products(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    x, groups = windows.fill(x, geometry.pads), geometry.groups
    *_, taken, given = shape_of(kernel)

    def product(offset: tuple[int, ...]) -> Tensor:
        rows = reshape_dynamic(x[geometry.under(offset)], (None, groups, taken))
        weights = native.reshape(kernel[offset], (taken, groups, given // groups))
        return native.matmul(move_axis(rows, 1, 0), move_axis(weights, 1, 0))

    total = functools.reduce(operator.add, map(product, np.ndindex(geometry.window)))
    return reshape_dynamic(move_axis(total, 0, 1), (None, *geometry.counts, given))


def _transpose_by_conv(y: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    """A convolution with the mirrored kernel, after zeros are put between the entries."""
    rank, pads = len(geometry.window), []
    for i, stride in enumerate(geometry.strides):
        shape, span, before = list(shape_of(y)), geometry.spans[i], geometry.pads[i][0]
        shape[i + 1] *= stride
        if stride > 1:
            y = native.expand_dims(y, i + 2)
            y = native.concat([y, full_along(y, i + 2, stride - 1, 0)], i + 2)
            y = slice_axis(reshape_dynamic(y, shape), i + 1, 0, 1 - stride)
        pads.append((span - 1 - before, geometry.lengths[i] + before - y.shape[i + 1]))
    mirrored = move_axis(native.flip(kernel, tuple(range(rank))), rank, rank + 1)
    plain = geometry._replace(lengths=shape_of(y)[1:-1], strides=(1,) * rank, pads=tuple(pads))
    return _run(native.conv, windows.fill(y, pads), mirrored, windows.unpadded(plain))


OpDef("run_convolution", default=lambda _, ruled, *arguments: ruled(*arguments))
# The three are the gradients of one sum, that of conv(x, kernel) * y, by each of its factors.
OpDef(
    "conv",
    "bilinear",
    default=_shifted_products,
    derivative=_BilinearRule(
        lambda g, _, x, kernel, geometry: native.conv_transpose(g, kernel, geometry),
        lambda g, _, x, kernel, geometry: native.conv_kernel_gradient(x, g, geometry),
    ),
)
OpDef(
    "conv_transpose",
    "bilinear",
    default=_transpose_by_conv,
    derivative=_BilinearRule(
        lambda g, _, y, kernel, geometry: native.conv(g, kernel, geometry),
        lambda g, _, y, kernel, geometry: native.conv_kernel_gradient(g, y, geometry),
    ),
)
OpDef(
    "conv_kernel_gradient",
    "bilinear",
    derivative=_BilinearRule(
        lambda g, _, x, y, geometry: native.conv_transpose(y, g, geometry),
        lambda g, _, x, y, geometry: native.conv(x, g, geometry),
    ),
)


def _operands(
    op: str, x: Operand, kernel: Operand, strides: Axes, dilation: Axes, groups: int = 1
) -> tuple[Tensor, Tensor, Geometry]:
    """The checked tensors, and the geometry without any padding."""
    x, kernel = (checked_operand(op, each, "f") for each in promote((x, kernel)))
    shape, rank = shape_of(kernel), len(x.shape) - 2
    layout, axis = ("out, in", -1) if op == "conv_transpose" else ("in / groups, out", -2)
    rule = f"Pass x as {windows.LAYOUT}, and kernel as (*window, {layout})."
    if not 1 <= rank <= 3 or len(shape) != rank + 2:
        raise shape_error(op, x, kernel, rule)
    lengths = windows.space_of(op, x)
    shape = tuple([static_length(op, shape, i) for i in range(len(shape))])
    if x.shape[-1] != shape[axis] * groups:
        counts = f"The kernel takes {shape[axis] * groups} channels, but x has {x.shape[-1]}."
        raise shape_error(op, x, kernel, f"{counts} {rule} {windows.CHANNELS_FIRST}")
    if shape[-1] % groups:
        raise shape_error(op, x, kernel, f"groups = {groups} must divide out. {rule}")
    steps = per_axis(strides, rank, "strides"), per_axis(dilation, rank, "dilation_rate")
    return x, kernel, Geometry(lengths, shape[:-2], *steps, ((0, 0),) * rank, groups)


def _is_plain(geometry: Geometry) -> bool:
    """Whether the primitives take its padding."""
    return not geometry.is_padded or geometry.pads == windows.same_pads(geometry)


def convolve(x: Tensor, kernel: Tensor, geometry: Geometry) -> Tensor:
    """``native.conv``, with any pads and any empty axis."""
    if 0 in (*shape_of(x), *shape_of(kernel)):
        return windows.zeros_from((x, kernel), geometry.counts, kernel.shape[-1])
    if _is_plain(geometry):
        return _run(native.conv, x, kernel, geometry)
    return _run(native.conv, windows.fill(x, geometry.pads), kernel, windows.unpadded(geometry))


def _conv_reference(x: Any, kernel: Any, strides: int = 1, padding: str = "valid") -> Any:
    """In one dimension, with an odd window."""
    ends, mode = len(kernel) // 2 * (padding != "valid"), padding == "circular" and "wrap"
    x = np.pad(x, ((0, 0), (ends, ends), (0, 0)), mode or "constant")  # type: ignore[call-overload]
    patches = np.lib.stride_tricks.sliding_window_view(x, len(kernel), 1)[:, ::strides]
    return np.einsum("bnik,kio->bno", patches, kernel)


@define(
    case("cube tall_cube", 2, "same"),
    namespace="xp.nn",
    primitive="conv",
    reference=_conv_reference,
    args={
        **windows.ARGS,
        "kernel": "The weights, as ``(*window, in / groups, out)``. They are not mirrored.",
        "groups": "Into how many equal runs the channels fall. Each is convolved on its own.",
    },
    returns="A tensor of shape ``(batch, *space, out)``.",
)
def conv(
    x: Operand,
    kernel: Operand,
    strides: Axes = 1,
    padding: Padding = "valid",
    dilation_rate: Axes = 1,
    groups: int = 1,
) -> Tensor:
    """The convolution of neural networks, a cross-correlation, in one to three dimensions."""
    if isinstance(groups, bool) or not isinstance(groups, (int, np.integer)) or groups < 1:
        raise InvalidValueError(f"groups = {show(groups)} is not a count. Pass an int from 1 up.")
    x, kernel, geometry = _operands("conv", x, kernel, strides, dilation_rate, int(groups))
    x, geometry = windows.apply_padding("conv", x, geometry, padding, kernel)
    return convolve(x, kernel, geometry)


def _crops(entry: str | Pair, span: int, stride: int, extra: int | None) -> Pair:
    """What Keras takes from each end of all that the kernel reaches. The second may add zeros."""
    if not isinstance(entry, str):
        return entry[0], entry[1] - (extra or 0)
    if entry == "valid":
        return 0, min(span - stride, 0) if extra is None else -extra
    total = span - stride if extra is None else span // 2 * 2 - extra
    return max(total, 0) // 2, total - max(total, 0) // 2


def _conv_transpose_reference(x: Any, kernel: Any, strides: int) -> Any:
    y = np.zeros((len(x), (x.shape[1] - 1) * strides + len(kernel), kernel.shape[1]))
    for i, k in itertools.product(range(x.shape[1]), range(len(kernel))):
        y[:, i * strides + k] += x[:, i] @ kernel[k].T
    return y


@define(
    case("cube tall_cube", 2),
    namespace="xp.nn",
    primitive="conv_transpose",
    reference=_conv_transpose_reference,
    args={
        **windows.ARGS,
        "kernel": "The weights, as ``(*window, out, in)``.",
        "strides": "The factor by which space grows: an int, or one for each axis.",
        "output_padding": "Entries to add at the end of each axis, fewer than its stride.",
    },
    returns="A tensor of shape ``(batch, *space, out)``.",
)
def conv_transpose(
    x: Operand,
    kernel: Operand,
    strides: Axes = 1,
    padding: Padding = "valid",
    output_padding: Axes | None = None,
    dilation_rate: Axes = 1,
) -> Tensor:
    """The adjoint of ``conv`` with the same kernel and options. Its strides enlarge space."""
    x, kernel, geometry = _operands("conv_transpose", x, kernel, strides, dilation_rate)
    rank, lengths, pads = len(geometry.window), [], []
    entries = windows.parse_padding(padding, rank)
    extras: Sequence[int | None] = [None] * rank
    if output_padding is not None:
        extras = per_axis(output_padding, rank, "output_padding", 0)
        if "circular" in entries or any(map(operator.ge, extras, geometry.strides)):
            raise InvalidValueError(
                f"output_padding = {show(output_padding)} does not fit strides = {show(strides)} "
                f"and padding = {show(padding)}. Keep it below the strides, or None if circular."
            )
    y = x
    for axis, (n, span, stride) in enumerate(
        zip(geometry.lengths, geometry.spans, geometry.strides), 1
    ):
        before, after = _crops(entries[axis - 1], span, stride, extras[axis - 1])
        lengths.append((n - 1) * stride + span - before - after)
        if min(n, lengths[-1], *geometry.window) < 1:
            rule = f"With padding = {show(padding)}, nothing is left of axis {axis}."
            raise shape_error("conv_transpose", x, kernel, f"{rule} Pass {windows.LAYOUT}.")
        if entries[axis - 1] == "circular":
            ends = (span - 1 - before) // stride, -(-before // stride)
            y = windows.wrap(y, axis, *ends)
            before, after = before + ends[0] * stride, after + ends[1] * stride
        pads.append((before, max(after, 0)))
    geometry = geometry._replace(lengths=tuple(lengths), pads=tuple(pads))
    if 0 in (*shape_of(y), *shape_of(kernel)):
        return windows.zeros_from((y, kernel), lengths, kernel.shape[-2])
    if max(geometry.dilation) > 1:  # TensorFlow has no such kernel on a CPU.
        whole = _transpose_by_conv(y, kernel, windows.unpadded(geometry))
    elif _is_plain(geometry):
        return _run(native.conv_transpose, y, kernel, geometry)
    else:
        whole = _run(native.conv_transpose, y, kernel, windows.unpadded(geometry))
    return whole[(slice(None), *[slice(at, at + n) for (at, _), n in zip(pads, lengths)])]
