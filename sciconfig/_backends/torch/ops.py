"""PyTorch's primitives."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from sciconfig._backends.contract.primitives import DTYPES, Tensor
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.torch import placement, rules

lib = torch
dtypes = {name: getattr(torch, name) for name in (*DTYPES, "bfloat16")}
integer_traps = ("prod",)

NATIVE = NativeNames(
    torch,
    """
    is_tensor zeros_like ones_like reshape broadcast_to squeeze flip roll stack sin cos sinh cosh
    tanh exp expm1 log sqrt erf abs conj relu selu square pow atan2 maximum minimum where sum mean
    cumsum matmul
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
    singular_values="linalg.svdvals",
)
integer_power, under_rule = torch.pow, rules.under_rule
is_tracked = operator.attrgetter("requires_grad")


def dtype_name(dtype: Any) -> str | None:
    return str(dtype).removeprefix("torch.") if isinstance(dtype, torch.dtype) else None


def default_float() -> str:
    return str(torch.get_default_dtype()).removeprefix("torch.")


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    if array.dtype.kind == "V":  # The bfloat16 of ml_dtypes, which torch does not know.
        array, dtype = array.astype(np.float32), dtype or "bfloat16"
    elif not array.flags.writeable or any(step < 0 for step in array.strides):
        array = array.copy()
    return torch.as_tensor(array, dtype=dtype and getattr(torch, dtype), device=placement.device)


def variable(x: Tensor) -> Tensor:
    return x.detach().clone().requires_grad_()


def to_numpy(x: Tensor) -> Any:
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def cast(x: Tensor, dtype: str) -> Tensor:
    return x.to(getattr(torch, dtype))


def zeros(shape: Any, dtype: str) -> Tensor:
    return torch.zeros(shape, dtype=getattr(torch, dtype), device=placement.device)


def ones(shape: Any, dtype: str) -> Tensor:
    return torch.ones(shape, dtype=getattr(torch, dtype), device=placement.device)


def softplus(x: Tensor) -> Tensor:
    # Above the threshold torch returns x. At its default of 20 that is off by 2e-9.
    return functional.softplus(x, 1, 40)


def min(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return torch.amin(x, () if axis is None else axis, keepdims)


def max(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return torch.amax(x, () if axis is None else axis, keepdims)


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    where = torch.as_tensor(indices.T.copy(), device=values.device)
    matrix = torch.sparse_coo_tensor(where, values, shape, check_invariants=False)
    matrix.entries = where, values
    return matrix


def is_sparse(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.layout != torch.strided


def to_dense(x: Any) -> Tensor:
    return x.to_dense()


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    if not (x.requires_grad and hasattr(x, "entries")):
        return torch.sparse.mm(x.to(y.dtype), y)
    # The native product's second derivative silently leaves out the values.
    (rows, columns), values = x.entries
    terms = values.to(y.dtype)[:, None] * y[columns]
    return y.new_zeros((x.shape[0], y.shape[1])).index_add(0, rows, terms)
