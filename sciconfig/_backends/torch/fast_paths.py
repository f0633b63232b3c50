"""PyTorch's own kernels for the usual calls of ops that are otherwise composed.

Each has its op's name and arguments. It gives None wherever the kernel would refuse the call,
accept a bad one, or give another value or derivative than the composed form.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import has_torch_function_unary

from sciconfig._backends.contract.primitives import Tensor, TopK
from sciconfig._backends.shared import sums
from sciconfig._backends.torch import _compat, default_device, precision
from sciconfig._backends.torch.rules import in_torch_func

Function = Callable[..., Any]

_TYPES = (torch.Tensor, torch.nn.Parameter)
_SINGLE = frozenset([torch.float32])
_FLOATS = _SINGLE | {torch.float64}
_INEXACT = _FLOATS | {torch.complex64, torch.complex128}
_INTEGERS = frozenset([torch.int32, torch.int64])
_REALS = _FLOATS | _INTEGERS
_DTYPES = _REALS | {torch.bool}
_NORMS = ("backward", "ortho", "forward")
#: Up to this many entries, a call costs more than a pass in float64.
_SMALL = 4096
_PATHS: dict[str, Function] = {}


def fast_path(name: str, op: Function, operands: int | None) -> Function | None:
    return _PATHS.get(name.rpartition(".")[2])


def _register(function: Function, name: str | None = None) -> Function:
    function.__name__ = function.__qualname__ = name or function.__name__  # For a TypeError.
    return _PATHS.setdefault(function.__name__, function)


def _is_plain(x: Any, dtypes: frozenset[Any] = _DTYPES) -> bool:
    """A recorder and ``torch.func`` know the composed form."""
    return (
        type(x) in _TYPES
        and x.dtype in dtypes
        and not (has_torch_function_unary(x) or in_torch_func())
    )


def _is_constant(x: Any, dtypes: frozenset[Any]) -> bool:
    return _is_plain(x, dtypes) and not x.requires_grad


def _is_readable(x: Tensor) -> bool:
    """Whether a branch on its values neither waits for a GPU nor is frozen in a trace."""
    return bool(x.is_cpu) and not _compat.is_watched()


def _is_axis(axis: Any, x: Tensor) -> bool:
    return type(axis) is int and bool(-x.ndim <= axis < x.ndim)


def _is_number(n: Any) -> bool:
    """One that float32 takes with no overflow, and with no rounding of an integer."""
    return type(n) in (int, float) and abs(n) <= 2**24


def _are_counts(values: Any) -> bool:
    if type(values) not in (tuple, torch.Size):
        return False
    for n in values:  # noqa: SIM110 (a generator would double the cost)
        if type(n) is not int or not 0 <= n < 2**31:
            return False
    return True


def _makes(dtype: Any, device: Any, otherwise: str) -> Any:
    """The dtype of a new tensor, or None."""
    if device is None and dtype is None:
        dtype = torch.int64 if otherwise == "i" else getattr(torch, precision.default_name())
    return dtype if device is None and type(dtype) is torch.dtype and dtype in _REALS else None


# Making tensors.


@_register
def arange(
    start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    if dtype is device is None and _are_counts((start, stop, step)) and step and start <= stop:
        return torch.arange(start, stop, step, device=default_device.device)
    return None


@_register
def eye(
    n_rows: Any, n_cols: Any = None, /, *, k: Any = 0, dtype: Any = None, device: Any = None
) -> Any:
    shape, dtype = (n_rows, n_rows if n_cols is None else n_cols), _makes(dtype, device, "f")
    if dtype is not None and type(k) is int and not k and _are_counts(shape):
        return torch.eye(*shape, dtype=dtype, device=default_device.device)
    return None


@_register
def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Any:
    dtype = _makes(dtype, device, "i" if type(fill_value) is int else "f")
    if dtype is not None and _is_number(fill_value) and _are_counts(shape):
        return torch.full(shape, fill_value, dtype=dtype, device=default_device.device)
    return None


@_register
def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Any:
    is_usual = dtype is device is None and _is_plain(x, _FLOATS) and _is_number(fill_value)
    return torch.full_like(x, fill_value) if is_usual else None


@_register
def astype(x: Any, dtype: Any, /, *, copy: Any = True, device: Any = None) -> Any:
    is_usual = device is None and type(dtype) is torch.dtype and dtype in _DTYPES
    return x.to(dtype) if is_usual and _is_plain(x) and x.dtype is not dtype else None


# Elementwise ops.


@_register
def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    # It may change the sign of a zero at a bound.
    for bound in (min, max):
        if bound is not None and not (_is_number(bound) and bound):
            return None
    has_bound = min is not None or max is not None
    return torch.clamp(x, min, max) if has_bound and _is_constant(x, _FLOATS) else None


@_register
def reciprocal(x: Any, /) -> Any:
    return torch.reciprocal(x) if _is_constant(x, _FLOATS) else None


@_register
def pow(x1: Any, x2: Any, /) -> Any:
    is_usual = _are_alike(x1, x2, _FLOATS) and not (x1.requires_grad or x2.requires_grad)
    return torch.pow(x1, x2) if is_usual else None


@_register
def sign(x: Any, /) -> Any:
    # Its own gives zero for NaN.
    return x.abs().clamp_(max=1).ceil_().copysign_(x) if _is_constant(x, _FLOATS) else None


def _hyperbolic(kernel: Function) -> Function:
    def path(x: Any, /) -> Any:
        if not (_is_constant(x, _FLOATS) and _is_readable(x)):
            return None
        y = kernel(x)  # It overflows a little early.
        return y if math.isfinite(y.sum().item()) else None

    return path


def _shift(kernel: Function) -> Function:
    def path(x1: Any, x2: Any, /) -> Any:
        is_usual = _is_plain(x1, _INTEGERS) and type(x2) in _TYPES and x1.dtype is x2.dtype
        return kernel(x1, x2) if is_usual and x1.is_cpu else None

    return path


# Rearranging.


@_register
def broadcast_to(x: Any, /, shape: Any) -> Any:
    if not (_is_plain(x) and _are_counts(shape)):
        return None
    have = x.shape
    return x.expand(shape) if have == shape[len(shape) - len(have) :] else None


@_register
def broadcast_arrays(*arrays: Any) -> Any:
    is_usual = arrays and all(_is_plain(x) and x.shape == arrays[0].shape for x in arrays)
    return torch.broadcast_tensors(*arrays) if is_usual else None


@_register
def unstack(x: Any, /, *, axis: Any = 0) -> Any:
    return x.unbind(axis) if _is_plain(x) and _is_axis(axis, x) else None


@_register
def moveaxis(x: Any, source: Any, destination: Any, /) -> Any:
    is_usual = _is_plain(x) and _is_axis(source, x) and _is_axis(destination, x)
    return x.movedim(source, destination) if is_usual else None


@_register
def roll(x: Any, /, shift: Any, *, axis: Any = None) -> Any:
    if not (_is_plain(x) and type(shift) is int and abs(shift) < 2**31):
        return None
    return x.roll(shift) if axis is None else x.roll(shift, axis) if _is_axis(axis, x) else None


@_register
def repeat(x: Any, repeats: Any, /, *, axis: Any = None) -> Any:
    is_usual = _is_plain(x) and _are_counts((repeats,)) and (axis is None or _is_axis(axis, x))
    return x.repeat_interleave(repeats, axis) if is_usual and repeats and x.numel() else None


@_register
def pad(x: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    adds_zeros = type(constant_values) is int and not constant_values
    if not (adds_zeros and type(mode) is str and mode == "constant" and _is_plain(x) and x.ndim):
        return None
    if type(pad_width) is int:
        return torch.constant_pad_nd(x, [pad_width] * (2 * x.ndim)) if pad_width >= 0 else None
    if type(pad_width) not in (tuple, list):
        return None
    pairs = [pad_width] * x.ndim if _are_counts(tuple(pad_width)) else pad_width
    widths: tuple[Any, ...] = ()
    for pair in pairs:
        if type(pair) not in (tuple, list) or len(pair) != 2:
            return None
        widths = (*pair, *widths)
    fits = len(pairs) == x.ndim and _are_counts(widths)
    return torch.constant_pad_nd(x, widths) if fits else None


def _triangle(kernel: Function) -> Function:
    def path(x: Any, /, *, k: Any = 0) -> Any:
        return kernel(x, k) if _is_plain(x) and x.ndim > 1 and type(k) is int else None

    return path


@_register
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    is_usual = _is_plain(x) and x.ndim > 1 and type(offset) is int and abs(offset) < 2**31
    return torch.diagonal_copy(x, offset, -2, -1) if is_usual else None


# Reductions.


def _reduction(kernel: Function, dtypes: frozenset[Any]) -> Function:
    def path(x: Any, /, *, axis: Any = None, keepdims: Any = False) -> Any:
        if not (_is_plain(x, dtypes) and x.numel()):
            return None
        if _is_axis(axis, x):
            return kernel(x, axis, bool(keepdims))
        return kernel(x) if axis is None and not keepdims else None

    return path


@_register
def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: Any = False) -> Any:
    is_usual = not keepdims and _is_plain(x) and (axis is None or _is_axis(axis, x))
    return torch.count_nonzero(x, axis) if is_usual else None


def _can_widen(x: Any, axis: Any) -> bool:
    """In float64, the squares of float32 keep their range and their sum its digits."""
    is_small = _is_constant(x, _SINGLE) and x.is_cpu and 0 < x.numel() <= _SMALL
    return is_small and (axis is None or _is_axis(axis, x))


def _spread(kernel: Function) -> Function:
    def path(x: Any, /, *, axis: Any = None, correction: Any = 0, keepdims: Any = False) -> Any:
        if not (_can_widen(x, axis) and _is_number(correction) and not correction):
            return None
        return kernel(x.double(), axis, False, bool(keepdims)).float()

    return path


@_register
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    if not (type(ord) is int and ord == 2 and _can_widen(x, axis)):
        return None
    return torch.linalg.vector_norm(x.double(), 2, axis, bool(keepdims)).float()


@_register
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    if not (type(ord) is str and ord == "fro" and _can_widen(x, -2)):
        return None
    return torch.linalg.vector_norm(x.double(), 2, (-2, -1), bool(keepdims)).float()


@_register
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    # On a CPU it adds float32 in float64.
    if dtype is not None or include_initial or not (_is_plain(x, _SINGLE) and x.is_cpu):
        return None
    axis = 0 if axis is None and x.ndim == 1 else axis
    return x.cumsum(axis) if _is_axis(axis, x) else None


def _stays_in_range(x: Any, axis: Any) -> bool:
    """Whether no product of some entries can leave the range, unless that of all of them does."""
    is_usual = _is_constant(x, _FLOATS) and (axis is None or _is_axis(axis, x))
    if not (is_usual and x.numel() and _is_readable(x)):
        return False
    low, high = map(float, x.abs().aminmax())
    if high <= 1 or (low >= 1 and high < math.inf):
        return True
    bound = 2.0 ** (120 / (x.numel() if axis is None else x.shape[axis]))
    return bool(1 / bound < low and high < bound)


@_register
def prod(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: Any = False) -> Any:
    if dtype is not None or keepdims or not _stays_in_range(x, axis):
        return None
    return x.prod() if axis is None else x.prod(axis)


@_register
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
) -> Any:
    if dtype is not None or include_initial or not _stays_in_range(x, axis):
        return None
    return x.cumprod(axis or 0) if axis is not None or x.ndim == 1 else None


@_register
def diff(x: Any, /, *, axis: Any = -1, n: Any = 1, prepend: Any = None, append: Any = None) -> Any:
    is_usual = prepend is append is None and type(n) is int and n == 1 and _is_plain(x, _REALS)
    return torch.diff(x, 1, axis) if is_usual and _is_axis(axis, x) else None


# Indexing and sorting.


def _can_index(x: Any, indices: Any) -> bool:
    """On a CPU the kernels refuse an index that is out of range, or negative."""
    is_usual = _is_plain(x) and type(indices) in _TYPES and indices.dtype is torch.int64
    return is_usual and indices.is_cpu and _is_readable(x) and x.numel() > 0


@_register
def take(x: Any, indices: Any, /, *, axis: Any = None) -> Any:
    if not (_can_index(x, indices) and indices.ndim == 1):
        return None
    axis = 0 if axis is None and x.ndim == 1 else axis
    if not _is_axis(axis, x) or sums.has_long_segments(indices.shape[0], x.shape[axis]):
        return None
    try:
        return x.index_select(axis, indices)
    except (IndexError, RuntimeError):
        return None


@_register
def take_along_axis(x: Any, indices: Any, /, *, axis: Any = -1) -> Any:
    if not (_can_index(x, indices) and _is_axis(axis, x) and indices.ndim == x.ndim):
        return None
    have, wanted = list(x.shape), list(indices.shape)
    if sums.has_long_segments(wanted[axis], have[axis]):
        return None
    have[axis] = wanted[axis]
    try:
        return x.gather(axis, indices) if have == wanted else None
    except (IndexError, RuntimeError):
        return None


@_register
def segment_sum(x: Any, ids: Any, count: Any) -> Any:
    is_usual = _can_index(x, ids) and x.dtype in _REALS and ids.shape == x.shape[:1]
    if not (is_usual and x.ndim and _are_counts((count,)) and count):
        return None
    if sums.has_long_segments(x.shape[0], count):
        return None
    try:
        return x.new_zeros((count, *x.shape[1:])).index_add_(0, ids, x)
    except (IndexError, RuntimeError):
        return None


@_register
def scatter_add(x: Any, indices: Any, updates: Any, axis: Any = 0) -> Any:
    is_usual = _can_index(x, indices) and _are_alike(x, updates, _REALS) and _is_axis(axis, x)
    if not (is_usual and indices.ndim == 1 and updates.ndim == x.ndim):
        return None
    if sums.has_long_segments(indices.shape[0], x.shape[axis]):
        return None
    try:  # The updates are summed first, so that small ones are not lost beside a large entry.
        return torch.zeros_like(x).index_add_(axis, indices, updates).add_(x)
    except (IndexError, RuntimeError):
        return None


@_register
def argsort(x: Any, /, *, axis: Any = -1, descending: Any = False, stable: Any = True) -> Any:
    if not (_is_plain(x, _REALS) and _is_axis(axis, x)):
        return None
    return torch.sort(x.detach(), stable=True, dim=axis, descending=bool(descending))[1]


@_register
def sort(x: Any, /, *, axis: Any = -1, descending: Any = False, stable: Any = True) -> Any:
    if not (_is_constant(x, _REALS) and _is_axis(axis, x)):
        return None
    return torch.sort(x, stable=True, dim=axis, descending=bool(descending))[0]


@_register
def top_k(x: Any, k: Any, axis: Any = -1) -> Any:
    is_usual = _is_constant(x, _REALS) and _is_axis(axis, x) and type(k) is int
    if not (is_usual and 0 < k < x.shape[axis] and _is_readable(x)):
        return None
    values, indices = torch.topk(x, k + 1, axis)
    leading = values.narrow(axis, 0, k)
    if not (leading > values.narrow(axis, 1, k)).all():  # It leaves the order of ties open.
        return None
    return TopK(leading.contiguous(), indices.narrow(axis, 0, k).contiguous())


def _are_alike(x: Any, y: Any, dtypes: frozenset[Any]) -> bool:
    return _is_plain(x, dtypes) and type(y) in _TYPES and y.dtype is x.dtype


@_register
def searchsorted(x1: Any, x2: Any, /, *, side: Any = "left", sorter: Any = None) -> Any:
    is_usual = sorter is None and side in ("left", "right") and _are_alike(x1, x2, _REALS)
    if not (is_usual and x1.ndim == 1 and x1.numel() and x2.ndim and _is_readable(x1)):
        return None
    if math.isnan(x1.detach()[-1].item()):  # It would send the bisection the wrong way.
        return None
    return torch.searchsorted(x1.contiguous(), x2.contiguous(), side=side)


@_register
def isin(x1: Any, x2: Any, /, *, invert: Any = False) -> Any:
    if not (_are_alike(x1, x2, _REALS) and x1.is_cpu and x1.numel() * x2.numel() <= _SMALL):
        return None
    return torch.isin(x1.detach().contiguous(), x2.detach().contiguous(), invert=bool(invert))


# Products.


@_register
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    is_usual = _are_alike(x1, x2, _FLOATS) and x1.shape == x2.shape and _is_axis(axis, x1)
    return (x1 * x2).sum(axis) if is_usual else None


@_register
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    is_usual = dtype is None and _is_plain(x, _FLOATS) and x.ndim > 1 and _are_counts((offset,))
    return x.diagonal(offset, -2, -1).sum(-1) if is_usual else None


@_register
def cross(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    is_usual = _are_alike(x1, x2, _FLOATS) and x1.shape == x2.shape and _is_axis(axis, x1)
    return torch.linalg.cross(x1, x2, dim=axis) if is_usual and x1.shape[axis] == 3 else None


# Fourier transforms.


def _fourier(kernel: Function, dtypes: frozenset[Any]) -> Function:
    def path(x: Any, /, *, n: Any = None, axis: Any = -1, norm: Any = "backward") -> Any:
        if not (n is None and norm in _NORMS and _is_plain(x, dtypes) and _is_axis(axis, x)):
            return None
        # Its inverse of real input is a lazy conjugate, which ``numpy()`` and DLPack refuse.
        is_usual = x.numel() and x.shape[axis] > 1
        return kernel(x, None, axis, norm).resolve_conj() if is_usual else None

    return path


def _fourier_of_all_axes(kernel: Function, dtypes: frozenset[Any]) -> Function:
    def path(x: Any, /, *, s: Any = None, axes: Any = None, norm: Any = "backward") -> Any:
        if not (s is axes is None and norm in _NORMS and _is_plain(x, dtypes)):
            return None
        is_usual = 0 < x.ndim < 4 and x.numel() and x.shape[-1] > 1
        return kernel(x, None, None, norm) if is_usual else None

    return path


def _fourier_shift(kernel: Function) -> Function:
    def path(x: Any, /, *, axes: Any = None) -> Any:
        is_usual = _is_plain(x, _INEXACT) and x.ndim and (axes is None or _is_axis(axes, x))
        return kernel(x, axes) if is_usual else None

    return path


def _register_all(names: str, make: Function, *args: Any, module: Any = torch) -> None:
    for name in names.split():
        _register(make(getattr(module, name), *args), name)


_register_all("sinh cosh", _hyperbolic)
_register_all("bitwise_left_shift bitwise_right_shift", _shift)
_register_all("tril triu", _triangle)
_register_all("any all", _reduction, _DTYPES)
_register_all("argmax argmin", _reduction, _REALS)
_register_all("var std", _spread)
_register_all("fft ifft irfft hfft", _fourier, _INEXACT, module=torch.fft)
_register_all("rfft ihfft", _fourier, _FLOATS, module=torch.fft)
_register_all("fftn ifftn irfftn", _fourier_of_all_axes, _INEXACT, module=torch.fft)
_register_all("rfftn", _fourier_of_all_axes, _FLOATS, module=torch.fft)
_register_all("fftshift ifftshift", _fourier_shift, module=torch.fft)


# Special functions, which run under their rule.


def _in_float64(kernel: Function) -> Function:
    """Its float64 kernel has all the digits of float32, which its float32 kernel has not."""
    return lambda x: kernel(x.double()).float() if _is_plain(x, _SINGLE) and x.is_cpu else None


partial_kernels = {
    "erfinv": _in_float64(torch.erfinv),
    "digamma": _in_float64(torch.digamma),
    "logit": _in_float64(torch.logit),
    "ndtr": _in_float64(lambda x: x.mul_(-math.sqrt(0.5)).erfc_().mul_(0.5)),
    "i0": _in_float64(lambda x: torch.special.i0(x.clamp_(-100, 100))),
    "i1": _in_float64(lambda x: torch.special.i1(x.clamp_(-100, 100))),
    "xlogy": lambda x, y: torch.xlogy(x, y) if _is_plain(x, _FLOATS) else None,
}
