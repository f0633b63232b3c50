"""Paddle's primitives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional
from paddle.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

from sciconfig._backends.contract.primitives import DTYPES, Rule, Tensor, Unary
from sciconfig._backends.paddle import rules
from sciconfig._backends.shared.matrices import with_vectors
from sciconfig._backends.shared.names import NativeNames

lib = paddle
dtypes = {name: getattr(paddle, name) for name in (*DTYPES, "bfloat16")}
_NAMES = {getattr(paddle, name): name for name in (*dtypes, "complex64", "complex128")}

NATIVE = NativeNames(
    paddle,
    """
    is_tensor zeros ones zeros_like ones_like reshape transpose broadcast_to squeeze flip roll
    concat stack sin cos sinh cosh tanh exp expm1 log sqrt erf lgamma polygamma abs conj atan2 where
    cumsum mean
    """,
    default_float="get_default_dtype",
    expand_dims="unsqueeze",
    pow="pow elementwise_pow",
    sigmoid="nn.functional.sigmoid",
    silu="- silu swish",
    min="amin",
    max="amax",
    solve="linalg.solve",
)
own_rules = "sinh cosh expm1 lgamma polygamma softplus atan2 min max solve".split()
matmul = with_vectors(paddle.matmul, paddle.unsqueeze)


class _Everything(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return True


# Most of its ops compute on integers in float32, whatever the default.
integer_traps = _Everything()


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    return rules.under_rule(rule, xs)  # A recorder stands in for that name.


def is_tracked(x: Tensor) -> bool:
    return not x.stop_gradient


def softplus(x: Tensor) -> Tensor:
    # Above the threshold Paddle returns x. At its default of 20 that is off by 2e-9.
    return functional.softplus(x, 1, 40)


def _pull_singular_values(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> list[Tensor]:
    u, _, vt = paddle.linalg.svd(xs[0])
    return [(u * cotangents[0].unsqueeze(-2)) @ vt]


def singular_values(x: Tensor) -> Tensor:
    values = lambda x: [paddle.linalg.svd(x)[1]]  # noqa: E731
    rule = Rule("singular_values", "other", values, _pull_singular_values)
    return under_rule(rule, [x])[0]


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
