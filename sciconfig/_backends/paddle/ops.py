"""Paddle's primitives."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle
from paddle.nn import functional
from paddle.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

from sciconfig._backends.contract.primitives import DTYPES, Primitives, Tensor, Unary
from sciconfig._backends.paddle import rules
from sciconfig._backends.shared.matrices import with_vectors

lib = paddle
dtypes = {name: getattr(paddle, name) for name in (*DTYPES, "bfloat16")}
_NAMES = {getattr(paddle, name): name for name in (*dtypes, "complex64", "complex128")}
# Most of its ops compute on integers in float32, whatever the default.
integer_traps = frozenset(Primitives.__annotations__) | frozenset(vars(Primitives))

is_tensor, default_float = paddle.is_tensor, paddle.get_default_dtype
zeros, ones, zeros_like, ones_like = paddle.zeros, paddle.ones, paddle.zeros_like, paddle.ones_like
reshape, transpose, broadcast_to = paddle.reshape, paddle.transpose, paddle.broadcast_to
expand_dims, squeeze, flip, roll = paddle.unsqueeze, paddle.squeeze, paddle.flip, paddle.roll
concat, stack = paddle.concat, paddle.stack
sin, cos, sinh, cosh, tanh = paddle.sin, paddle.cos, rules.sinh, rules.cosh, paddle.tanh
exp, expm1, log, sqrt = paddle.exp, rules.expm1, paddle.log, paddle.sqrt
erf, lgamma, sigmoid = paddle.erf, rules.lgamma, functional.sigmoid
abs, pow, atan2, where, cumsum = paddle.abs, paddle.pow, rules.atan2, paddle.where, paddle.cumsum
matmul, solve = with_vectors(paddle.matmul, paddle.unsqueeze), rules.solve
mean, min, max = paddle.mean, rules.extreme(paddle.amin), rules.extreme(paddle.amax)
softplus, singular_values = rules.softplus, rules.singular_values


def is_gpu_available() -> bool:
    return bool(paddle.device.is_compiled_with_cuda() and paddle.device.cuda.device_count())


def dtype_name(dtype: Any) -> str | None:
    return _NAMES.get(dtype) if isinstance(dtype, paddle.dtype) else None


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    if "bfloat16" in (dtype, array.dtype.name):
        return paddle.to_tensor(array.astype(np.float32)).astype(dtype or "bfloat16")
    return paddle.to_tensor(np.asarray(array, dtype, order="C"))


def variable(x: Tensor) -> Tensor:
    x = x.detach().clone()
    x.stop_gradient = False
    return x


def to_numpy(x: Tensor) -> Any:
    # For bfloat16, numpy() gives the raw bits.
    return (x.astype("float32") if x.dtype == paddle.bfloat16 else x).numpy()


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def cast(x: Tensor, dtype: str) -> Tensor:
    # Paddle would pass a gradient through the rounding to an integer.
    return paddle.cast(x if "float" in dtype or "complex" in dtype else x.detach(), dtype)


def sum(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return paddle.sum(x, axis, keepdim=keepdims)


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    if not len(indices):  # Paddle refuses a tensor without entries.
        indices, values = np.zeros((1, len(shape)), np.int64), paddle.zeros([1], values.dtype)
    matrix = paddle.sparse.sparse_coo_tensor(indices.T.copy(), values.detach(), shape)
    matrix.entries = paddle.to_tensor(indices.T.copy()), values
    return matrix


def is_sparse(x: Any) -> bool:
    return bool(isinstance(x, paddle.Tensor) and x.is_sparse())


def to_dense(x: Any) -> Tensor:
    if len(x.shape) != 2:
        return x.coalesce().to_dense()
    return sparse_matmul(x, paddle.eye(x.shape[1], dtype=x.dtype))


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    # paddle.sparse.matmul has no CPU kernel and no second derivative.
    where, values = getattr(x, "entries", None) or (x.indices(), x.values())
    result = paddle.zeros([x.shape[0], y.shape[1]], y.dtype)
    terms = values.astype(y.dtype).unsqueeze(1) * paddle.gather(y, where[1])
    return paddle.scatter_nd_add(result, where[0].unsqueeze(1), terms)


class _Regularizer(WeightDecayRegularizer):  # type: ignore[misc]
    """A penalty when called on weights, and Paddle's own weight decay inside an optimiser."""

    def __init__(self, decays: list[Any], penalty: Unary) -> None:
        self._decays, self._penalty = decays, penalty

    def __call__(self, weights: Any, *from_optimizer: Any) -> Tensor:
        if not from_optimizer:
            return self._penalty(weights)
        return paddle.add_n([decay(weights, *from_optimizer) for decay in self._decays])

    def __str__(self) -> str:
        return "; ".join(map(str, self._decays))


def regularizer(l1: float | None, l2: float | None, penalty: Unary) -> Any:
    decays = [kind(factor) for kind, factor in ((L1Decay, l1), (L2Decay, l2)) if factor is not None]
    return _Regularizer(decays, penalty)
