"""Discrete Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands, ranges
from sciconfig._ops.creation import DeviceLike, to_device
from sciconfig._ops.derivatives import LinearRule, conjugate
from sciconfig._ops.manipulation import roll
from sciconfig._ops.native import native
from sciconfig._ops.opdef import OpDef, case, define
from sciconfig._ops.operands import (
    Dtype,
    Operand,
    checked_operand,
    complex_of,
    constant,
    dtype_of,
    resolve_dtype,
    tensor,
    tensor_types,
)
from sciconfig._ops.shapes import (
    Axes,
    as_count,
    as_ints,
    axis_length,
    full_along,
    index_range,
    normalize_axes,
    normalize_axis,
    shape_of,
    slice_axis,
    static_length,
)
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError

Norm = Literal["backward", "ortho", "forward"]

_FFT = "xp.fft"
#: For each ``norm``, the power of the length by which a forward transform is divided.
_POWERS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}
_NORMS = (*_POWERS, None)
_ARGS = {
    "n": "The length of the signal, to which it is cut or padded with zeros.",
    "s": "The length of the signal along each of the axes. -1 keeps a length.",
    "axes": "The axes to transform. By default, the last ``len(s)``, or all.",
    "norm": 'Which direction divides by the length. With "ortho", both divide by its root.',
    "d": "The distance between samples.",
}


def _resize(x: Tensor, axis: int, n: int) -> Tensor:
    have = x.shape[axis]
    if have >= n:
        return x if have == n else slice_axis(x, axis, 0, n)
    return native.concat([x, full_along(x, axis, n - have, 0)], axis)


def _size(x: Tensor, axes: Sequence[int]) -> int:
    return int(math.prod(x.shape[axis] for axis in axes))


def _rfftn_vjp(g: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    whole = _resize(g, axes[-1], x.shape[axes[-1]])
    return native.real(native.ifftn(whole, axes)) * _size(x, axes)


def _irfftn_vjp(g: Tensor, x: Tensor, axes: tuple[int, ...], lengths: tuple[int, ...]) -> Tensor:
    # Each frequency stands for its mirror image too, unless it is its own.
    n, share = x.shape[axes[-1]], 1 / math.prod(lengths)
    doubled = native.reshape(index_range(n, x) * 2, (n, *[1] * (len(x.shape) - 1 - axes[-1])))
    is_paired = native.logical_and(doubled > 0, doubled < lengths[-1])
    counts = native.where(is_paired, constant(2 * share, x), constant(share, x))
    return _resize(native.rfftn(g, axes), axes[-1], n) * counts


# Each takes one to three axes, and divides by the length only if it is an inverse.
OpDef("fftn", "linear", derivative=LinearRule(lambda g, x, at: native.ifftn(g, at) * _size(x, at)))
OpDef(
    "ifftn",
    "linear",
    derivative=LinearRule(lambda g, x, at: native.fftn(g, at) * (1 / _size(x, at))),
)
OpDef("rfftn", "linear", derivative=LinearRule(_rfftn_vjp))
OpDef("irfftn", "linear", derivative=LinearRule(_irfftn_vjp))


class _FftPlan(NamedTuple):
    axes: tuple[int, ...]
    #: The length of the signal along each axis.
    lengths: tuple[int, ...]
    #: The axes that must be cut or padded first, each with its new length.
    resized: tuple[tuple[int, int], ...]
    factor: float


@lru_cache(1024)
def _plan(op: str, name: str, shape: tuple[Any, ...], s: Any, axes: Any, norm: Any) -> _FftPlan:
    along = normalize_axes(range(-len(s or shape), 0) if axes is None else axes, len(shape))
    lengths = [static_length(op, shape, axis) for axis in along]
    if s is not None:
        lengths = [have if n == -1 else n for n, have in zip(s, lengths)]
    elif name == "irfftn" and along:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if len(s or along) != len(along) or min(lengths, default=0) < 1:
        raise InvalidValueError(
            f"{op} cannot transform axes {list(along)} of shape {list(shape)} at lengths "
            f"{list(s or lengths)}. Give one length for each axis, from 1 up."
        )
    needed = dict(zip(along, lengths))
    if name == "irfftn":  # The primitive takes the frequencies that are missing for zeros.
        needed[along[-1]] = min(lengths[-1] // 2 + 1, shape[along[-1]] or 1)
    power = _POWERS[norm or "backward"]
    power = 1 - power if op.endswith("hfft") else power  # Those go in the other direction.
    return _FftPlan(
        along,
        tuple(lengths),
        tuple([(axis, n) for axis, n in needed.items() if n != shape[axis]]),
        math.prod(lengths) ** (power if name[0] == "i" else -power),
    )


def _signal(op: str, name: str, data: Any) -> Tensor:
    """The operand, in a dtype that the primitive takes."""
    takes = operands.PARTS.values() if name == "rfftn" else operands.PARTS
    if type(data) in tensor_types and dtype_of(data) in takes:
        return data
    x = checked_operand(op, data, "f" if name == "rfftn" else "fc")
    spectral = complex_of(dtype_of(x))
    return tensor(x, operands.PARTS[spectral] if name == "rfftn" else spectral)


def _empty_result(name: str, x: Tensor, plan: _FftPlan) -> Tensor:
    dummy = np.zeros([n or 1 for n in shape_of(x)])
    shape = getattr(np.fft, name)(dummy, plan.lengths, plan.axes).shape
    spectral = complex_of(dtype_of(x))
    dtype = operands.PARTS[spectral] if name == "irfftn" else spectral
    return tensor(np.zeros([n and m for n, m in zip(shape_of(x), shape)]), dtype, x)


def _transform(op: str, name: str, data: Any, s: Any, axes: Any, norm: Any) -> Tensor:
    """``s`` and ``axes`` are tuples of ints, or None."""
    if norm not in _NORMS:
        raise InvalidValueError(f"norm = {show(norm)} is not known. Choices: {', '.join(_POWERS)}.")
    x = _signal(op, name, data)
    shape = shape_of(x)
    along, lengths, resized, factor = plan = _plan(op, name, shape, s, axes, norm)
    for axis, n in resized:
        x = _resize(x, axis, n)
    if 0 in shape and 0 in shape_of(x):
        return _empty_result(name, x, plan)
    if name != "irfftn":
        x = getattr(native, name)(x, along[-3:])
    for end in range(len(along) - 3, 0, -3):
        x = (native.ifftn if name[0] == "i" else native.fftn)(x, along[:end][-3:])
    if name == "irfftn":
        x = native.irfftn(x, along[-3:], lengths[-3:])
    return x if factor == 1 else x * factor


def _ints(value: Any, what: str) -> tuple[int, ...] | None:
    return value if value is None else as_ints(value, what)


def _define_fft(op: str, name: str, doc: str, *cases: Any) -> None:
    def transform(
        x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Tensor:
        x = conjugate(tensor(x)) if op == "hfft" else x
        s = None if n is None else (as_count(n, "n"),)
        axis = axis if type(axis) is int else normalize_axis(axis, len(tensor(x).shape))
        y = _transform(op, name, x, s, (axis,), norm)
        return conjugate(y) if op == "ihfft" else y

    transform.__name__, transform.__doc__ = op, doc
    define(*cases, namespace=_FFT, primitive=name, reference=f"fft.{op}", args=_ARGS)(transform)


def _define_fftn(name: str, doc: str, *cases: Any) -> None:
    def transform(
        x: Operand,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Tensor:
        return _transform(name, name, x, _ints(s, "s"), _ints(axes, "axes"), norm)

    transform.__name__, transform.__doc__ = name, doc
    define(*cases, namespace=_FFT, primitive=name, reference=f"fft.{name}", args=_ARGS)(transform)


_define_fft("fft", "fftn", "The Fourier transform along an axis.", case("complex", n=4))
_define_fft("ifft", "ifftn", "The inverse of ``fft``.", case("complex", axis=0, norm="ortho"))
_define_fft(
    "rfft",
    "rfftn",
    "The frequencies from zero up of a real signal.",
    case("matrix"),
    case("cube", n=4, axis=1),
)
_define_fft(
    "irfft",
    "irfftn",
    "The inverse of ``rfft``.",
    case("complex"),
    case("complex", n=5),
    case("complex", n=8, axis=0),
)
_define_fft("hfft", "irfftn", "The real transform of a Hermitian signal.", case("complex"))
_define_fft("ihfft", "rfftn", "The inverse of ``hfft``.", case("matrix", norm="forward"))
_define_fftn("fftn", "The Fourier transform along several axes.", case("complex_cube"))
_define_fftn("ifftn", "The inverse of ``fftn``.", case("complex_cube", axes=(2, 0)))
_define_fftn(
    "rfftn", "``rfft`` along the last of the axes, and ``fft`` along the rest.", case("cube")
)
_define_fftn(
    "irfftn",
    "The inverse of ``rfftn``.",
    case("complex_cube"),
    case("complex", s=(3, 3), axes=(1, 0)),
)


def _define_fftfreq(name: str, doc: str) -> None:
    def frequencies(
        n: int, /, *, d: Operand = 1.0, dtype: Dtype = None, device: DeviceLike = None
    ) -> Tensor:
        if not as_count(n, "n"):
            raise InvalidValueError("n = 0 has no frequencies. Pass a length from 1 up.")
        plain, wanted = getattr(np.fft, name), resolve_dtype(dtype, "f")
        if isinstance(d, (int, float)):
            return to_device(ranges.frequencies(name, int(n), d, wanted), device)
        if not operands.holds_tensors(d):
            return to_device(tensor(plain(n, d), wanted), device)
        per_sample = ranges.frequencies(name, int(n), 1.0, wanted, tensor(d))
        return to_device(per_sample / tensor(d, wanted), device)

    frequencies.__name__, frequencies.__doc__ = name, doc
    define(namespace=_FFT, args={**_ARGS, "n": "The length of the signal."})(frequencies)


_define_fftfreq("fftfreq", "The frequency of each entry of ``fft``.")
_define_fftfreq("rfftfreq", "The frequency of each entry of ``rfft``.")


def _define_fftshift(name: str, doc: str, direction: int) -> None:
    def shift(x: Operand, /, *, axes: Axes | None = None) -> Tensor:
        x = tensor(x)
        for axis in normalize_axes(range(len(x.shape)) if axes is None else axes, len(x.shape)):
            x = roll(x, axis_length(name, x, axis) // 2 * direction, axis=axis)
        return x

    shift.__name__, shift.__doc__ = name, doc
    args = {"axes": "The axis or axes to shift. By default, all."}
    define(case("matrix"), namespace=_FFT, kind="linear", reference=f"fft.{name}", args=args)(shift)


_define_fftshift("fftshift", "The frequencies in ascending order, with zero in the middle.", 1)
_define_fftshift("ifftshift", "The inverse of ``fftshift``.", -1)
