"""PyTorch's primitives."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES, Rule, Tensor
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.torch import (
    _compat,
    convolutions,
    default_device,
    fast_paths,
    integers,
    precision,
    rules,
)

lib = torch
dtypes = {name: getattr(torch, name) for name in (*DTYPES, "bfloat16")}
further_dtypes = {name: getattr(torch, name) for name in FURTHER_DTYPES if hasattr(torch, name)}

NATIVE = NativeNames(
    torch,
    """
    is_tensor zeros_like ones_like reshape broadcast_to squeeze flip roll stack sin cos sinh cosh
    tanh exp expm1 log sqrt erf abs conj relu selu square pow atan2 maximum minimum where sum mean
    cumsum matmul real tan asin acos atan asinh acosh atanh log1p log2 log10 hypot logaddexp
    copysign nextafter remainder floor_divide floor ceil trunc round signbit isnan isinf isfinite
    logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift argmax argmin
    """,
    is_gpu_available="cuda.is_available",
    stop_gradient="detach",
    transpose="permute",
    expand_dims="unsqueeze",
    concat="cat concat concatenate",
    lgamma="lgamma gammaln",
    sigmoid="sigmoid expit",
    silu="nn.functional.silu",
    gelu="nn.functional.gelu",
    elu="nn.functional.elu",
    solve="linalg.solve",
    pivot_product="linalg.det",
    singular_values="linalg.svdvals",
    equal="eq",
    not_equal="ne",
    bitwise_invert="bitwise_not",
    copy="clone",
    imag="- imag",
    take="- index_select",
    segment_sum="- index_add",
    contract="- einsum",
    **{name: f"linalg.{name}" for name in ("eig", "eigh", "eigvalsh", "slogdet")},
    **{name: f"- {name} {name[:-1]} {name[:-1]}2" for name in ("fftn", "ifftn", "rfftn", "irfftn")},
)
own_rules = "hypot logaddexp nextafter copysign floor_divide elu selu gelu".split()
own_complex_rules = ("abs",)
_UNSIGNED = """
    add subtract negative abs square pow maximum minimum where sum prod cumsum min max
    matmul contract flip take segment_sum remainder floor_divide less less_equal greater
    greater_equal bitwise_and bitwise_or bitwise_xor bitwise_invert bitwise_left_shift
    bitwise_right_shift argmax argmin argsort searchsorted
""".split()
without_kernel = {
    **dict.fromkeys(("uint16", "uint32", "uint64"), _UNSIGNED),
    **dict.fromkeys(("complex64", "complex128"), ("round",)),
}
inaccurate = {
    **dict.fromkeys(("float32", "float64"), ("sinh", "cosh")),
    **dict.fromkeys(("complex64", "complex128"), ("acos", "pow")),
}
integer_power, softmax, under_rule = torch.pow, torch.softmax, rules.under_rule
conv, conv_transpose = convolutions.conv, convolutions.conv_transpose
conv_kernel_gradient = convolutions.conv_kernel_gradient
own_rules += ["conv", "conv_transpose", "conv_kernel_gradient"]
run_convolution = convolutions.run_convolution
average_pool, max_pool = convolutions.average_pool, convolutions.max_pool
_CPU, from_dlpack = torch.device("cpu"), torch.from_dlpack
fast_path, partial_kernels = fast_paths.fast_path, fast_paths.partial_kernels
ndim = operator.attrgetter("ndim")
default_float = precision.default_name


def _broadcasting(op: Any) -> Any:
    return lambda x, y: op(*torch.broadcast_tensors(x, y))


if torch.__version__ < "2.3":  # In 2.1 these warn of a resized output where x is the smaller.
    logical_and, logical_or, logical_xor = map(
        _broadcasting, (torch.logical_and, torch.logical_or, torch.logical_xor)
    )


def is_tracked(x: Tensor) -> bool:
    # A batched tensor does not say whether the one inside it is.
    return bool(x.requires_grad or rules.in_torch_func())


def is_on_host(x: Tensor) -> bool:
    return bool(x.is_cpu)


def dtype_name(dtype: Any) -> str | None:
    return str(dtype).removeprefix("torch.") if isinstance(dtype, torch.dtype) else None


def _constant(array: np.ndarray[Any, Any], dtype: str | None, device: Any) -> Tensor:
    if array.dtype.kind == "V":  # The bfloat16 of ml_dtypes, which torch does not know.
        array, dtype = array.astype(np.float32), dtype or "bfloat16"
    elif not array.flags.writeable or any(step < 0 for step in array.strides):
        array = array.copy()
    elif array.dtype.char == "Q":  # NumPy's second name for uint64, which torch does not know.
        array = array.view(np.uint64)
    if array.ndim or device is None or device == _CPU:
        return torch.as_tensor(array, dtype=dtype and getattr(torch, dtype), device=device)
    # A copy would wait for the GPU, and a fill does not. It refuses a number that would overflow.
    with np.errstate(over="ignore"):
        number = array.astype("float32" if dtype == "bfloat16" else dtype or array.dtype)
    x = torch.full((), number.item(), dtype=getattr(torch, number.dtype.name), device=device)
    return x.bfloat16() if dtype == "bfloat16" else x


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    return _constant(array, dtype, default_device.device)


def constant_like(array: np.ndarray[Any, Any], dtype: str | None, like: Tensor) -> Tensor:
    return _constant(array, dtype, like.device)


def index_range(n: int, like: Tensor) -> Tensor:
    return torch.arange(n, device=like.device)


@functools.lru_cache(maxsize=64)
def _kept(build: Any, dtype: str | None, device: Any, *args: Any) -> Tensor:
    with _compat.outside_all_modes(), torch.inference_mode(False):
        return _constant(build(*args), dtype, device)


def _new_device() -> Any:
    return torch.empty((), device=default_device.device).device


def takes_host_data() -> bool:
    return bool(_new_device() == _CPU)


def table(build: Any, args: Any, dtype: str | None, like: Tensor) -> Tensor:
    device = _new_device() if like is None else like.device
    if device == _CPU:
        return _constant(build(*args), dtype, device)
    return _kept(build, dtype, device, *args).clone()


def devices() -> list[Any]:
    gpus = [torch.device("cuda", i) for i in range(torch.cuda.device_count())]
    return list(dict.fromkeys([zeros((), "bool").device, torch.device("cpu"), *gpus]))


def to_device(x: Tensor, device: Any) -> Tensor:
    return x.to(torch.device(device))


def variable(x: Tensor) -> Tensor:
    return x.detach().clone().requires_grad_()


def to_numpy(x: Tensor) -> Any:
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def cast(x: Tensor, dtype: str) -> Tensor:
    return x.to(getattr(torch, dtype))


def imag(x: Tensor) -> Tensor:
    """That of a lazy conjugate is a lazy negative, which ``torch.vmap`` cannot batch."""
    return -torch.imag(torch.conj(x)) if x.is_conj() else torch.imag(x)


def zeros(shape: Any, dtype: str) -> Tensor:
    return torch.zeros(shape, dtype=getattr(torch, dtype), device=default_device.device)


def ones(shape: Any, dtype: str) -> Tensor:
    return torch.ones(shape, dtype=getattr(torch, dtype), device=default_device.device)


def _special(name: str) -> Any:
    """Some have no kernel for 16 bits."""
    kernel = getattr(torch.special, name)
    return lambda x: kernel(x) if x.element_size() > 2 else kernel(x.float()).to(x.dtype)


erfc, log_ndtr, ndtri, i0e, i1e = map(_special, ("erfc", "log_ndtr", "ndtri", "i0e", "i1e"))


def gelu(x: Tensor) -> Tensor:
    # Its own adds one to erf, which leaves no digit of the left tail.
    return torch.mul(x, -math.sqrt(0.5)).erfc_().mul_(0.5).mul_(x)


def softplus(x: Tensor) -> Tensor:
    # Above the threshold torch returns x. At its default of 20 that is off by 2e-9.
    return functional.softplus(x, 1, 40)


def min(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return torch.amin(x, () if axis is None else axis, keepdims)


def max(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return torch.amax(x, () if axis is None else axis, keepdims)


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return torch.index_select(x, axis, indices)


def segment_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    zeros = torch.zeros((count, *x.shape[1:]), dtype=x.dtype, device=x.device)
    return torch.index_add(zeros, 0, ids, x)


def argsort(x: Tensor) -> Tensor:
    return torch.argsort(x, dim=-1, stable=True)


def searchsorted(ordered: Tensor, values: Tensor, side: str) -> Tensor:
    return torch.searchsorted(ordered.contiguous(), values.contiguous(), side=side)


def has_product(x: Tensor) -> bool:
    return bool(x.dtype.is_floating_point or x.dtype.is_complex or x.is_cpu)


def matmul(x: Tensor, y: Tensor) -> Tensor:
    return torch.matmul(x, y) if has_product(x) else integers.matmul(x, y)


def contract(x: Tensor, y: Tensor, equation: str) -> Tensor:
    return torch.einsum(equation, x, y)


def _unless_failed(y: Tensor, info: Tensor) -> Tensor:
    return y * torch.ones_like(info, dtype=y.dtype).masked_fill(info > 0, math.nan)[..., None, None]


def try_solve(a: Tensor, b: Tensor) -> Tensor:
    return _unless_failed(*torch.linalg.solve_ex(a, b))


def cholesky(x: Tensor) -> Tensor:
    return _unless_failed(*torch.linalg.cholesky_ex(x))


def solve_triangular(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return torch.linalg.solve_triangular(a, b, upper=not lower)


def qr(x: Tensor, is_complete: bool) -> Any:
    return torch.linalg.qr(x, "complete" if is_complete else "reduced")


def svd(x: Tensor) -> Any:
    return torch.linalg.svd(x, full_matrices=False)


def _fourier(transform: Any) -> Any:
    return lambda x, axes, *lengths: transform(x, *lengths, dim=axes)


fftn, ifftn = _fourier(torch.fft.fftn), _fourier(torch.fft.ifftn)
rfftn, irfftn = _fourier(torch.fft.rfftn), _fourier(torch.fft.irfftn)


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    where = torch.as_tensor(indices.T.copy(), device=values.device)
    matrix = torch.sparse_coo_tensor(where, values, shape, check_invariants=False)
    matrix.entries = where, values
    return matrix


def is_sparse(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.layout != torch.strided


def to_dense(x: Any) -> Tensor:
    return x.to_dense()


def _sparse_product(where: Tensor, shape: tuple[int, int], values: Tensor, y: Tensor) -> Tensor:
    """Under a rule, since the native product's second derivative leaves out the values."""

    def product(values: Tensor, y: Tensor) -> list[Tensor]:
        matrix = torch.sparse_coo_tensor(where, values, shape, check_invariants=False)
        return [torch.sparse.mm(matrix, y)]

    def vjp(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> list[Tensor | None]:
        (values, y), (g,) = xs, cotangents
        return [
            (g[where[0]] * y[where[1]].conj()).sum(1) if wanted[0] else None,
            _sparse_product(where.flip(0), shape[::-1], values.conj(), g) if wanted[1] else None,
        ]

    def jvp(xs: Any, ys: Any, tangents: Any) -> list[Tensor]:
        pairs = [(tangents[0], xs[1]), (xs[0], tangents[1])]
        present = [pair for pair in pairs if pair[0] is not None and pair[1] is not None]
        first, *rest = [_sparse_product(where, shape, *pair) for pair in present]
        return [first + rest[0] if rest else first]

    return rules.under_rule(Rule("sparse_matmul", "bilinear", product, vjp, jvp), [values, y])[0]


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    if not (x.requires_grad and hasattr(x, "entries")):
        return torch.sparse.mm(x.to(y.dtype), y)
    where, values = x.entries
    return _sparse_product(where, tuple(x.shape), values.to(y.dtype), y)
