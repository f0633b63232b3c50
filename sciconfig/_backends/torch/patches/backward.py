"""Hooks on the nodes of a backward graph whose gradient has no derivative, or a wrong one.

They work on the graph, so they also reach what ran in TorchScript or in another thread. In PyTorch
2.13, the rules for the norms take the mean and the variance for constants from the third
derivative on, and the other nodes here have no second derivative or a wrong one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.torch import deep_graphs
from sciconfig._backends.torch._compat import attention_by_math, saved

#: The operands of a node in their order, and the op written out. None stands for one left out.
Decomposition = tuple[Sequence[Any], Callable[..., Any]]


def _normalized(axes: list[int], shape: Any, eps: Any, x: Tensor, weight: Any, bias: Any) -> Tensor:
    x = x.float() if x.element_size() < 4 else x
    x = x - x.mean(axes, keepdim=True)
    variance = x.square().mean(axes, keepdim=True)
    x = x * (variance + eps(variance.detach())) ** -0.5
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _layer_norm(node: Any) -> Decomposition:
    shape, scale = saved(node, "normalized_shape"), saved(node, "result2", "rstd").detach()
    # The node keeps no eps, only the scale that came of it.
    op = functools.partial(
        _normalized, list(range(-len(shape), 0)), shape, lambda v: scale.reshape(v.shape) ** -2 - v
    )
    return (saved(node, "input"), saved(node, "weight"), None), op


def _batch_norm(node: Any) -> Decomposition | None:
    """Instance normalization runs as this too."""
    if not saved(node, "training", "train"):
        return None
    x, eps = saved(node, "input"), saved(node, "eps", "epsilon")
    axes, shape = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    op = functools.partial(_normalized, axes, shape, lambda _: eps)
    return (x, saved(node, "weight"), None), op


def _gradient_of(norm: Callable[[Any], Decomposition | None], weight_place: int) -> Any:
    """For a norm's own gradient, which is all that an optimised TorchScript graph shows of it."""

    def decompose(node: Any) -> Decomposition | None:
        forward = norm(node)
        if forward is None:
            return None
        (x, weight, _), op = forward

        def gradients(g: Tensor, x: Tensor, *rest: Any) -> Any:
            weight = rest[weight_place - 2]
            xs = [x] if weight is None else [x, weight, torch.zeros_like(weight)]
            y, vjp_fn = torch.func.vjp(lambda *xs: op(*[*xs, None, None][:3]), *xs)
            return vjp_fn(g.to(y.dtype))

        operands = [saved(node, "grad_out"), x] + [None] * (len(node.next_functions) - 2)
        operands[weight_place] = weight
        return operands, gradients

    return decompose


def _weight_norm(node: Any) -> Decomposition:
    v, dim = saved(node, "v"), saved(node, "dim")
    axes = [i for i in range(v.ndim) if i != dim]

    def op(v: Tensor, g: Tensor) -> Tensor:
        squares = v.square().sum(axes, keepdim=True) if axes else v.square()
        return v * g * squares**-0.5

    return (v, saved(node, "g")), op


def _attention(node: Any) -> Decomposition:
    options = saved(node, "attn_mask"), saved(node, "dropout_p"), saved(node, "is_causal")
    scale, operands = saved(node, "scale"), [saved(node, x) for x in ("query", "key", "value")]
    grouped = {"enable_gqa": True} if operands[0].shape[-3] != operands[1].shape[-3] else {}
    return operands, lambda *xs: attention_by_math(*xs, *options, scale=scale, **grouped)


_NODES: dict[str, Callable[[Any], Decomposition | None]] = {
    "NativeLayerNormBackward0": _layer_norm,
    "NativeBatchNormBackward0": _batch_norm,
    "NativeBatchNormLegitBackward0": _batch_norm,
    "CudnnBatchNormBackward0": _batch_norm,
    "MiopenBatchNormBackward0": _batch_norm,
    "NativeLayerNormBackwardBackward0": _gradient_of(_layer_norm, 4),
    "NativeBatchNormBackwardBackward0": _gradient_of(_batch_norm, 2),
    "WeightNormInterfaceBackward0": _weight_norm,
    "ScaledDotProductFlashAttentionForCpuBackward0": _attention,
    "HardsigmoidBackward0": lambda node: (
        (saved(node, "self"),),
        lambda x: (x + 3).clamp(0, 6) / 6,
    ),
}


def _gradients(
    decomposition: Decomposition, native: Sequence[Any], cotangents: Sequence[Any]
) -> Any:
    """What takes the place of the node's own gradients, if they may be differentiated."""
    is_idle = all(g is None for g in cotangents) or all(g is None for g in native)
    if is_idle or not torch.is_grad_enabled():
        return None
    operands, op = decomposition
    places = [i for i, g in enumerate(native) if g is not None]

    def of_wanted(*xs: Tensor) -> list[Tensor]:
        given = dict(zip(places, xs))
        ys = op(*[given.get(i, x) for i, x in enumerate(operands)])
        pairs = zip(ys if isinstance(ys, tuple) else [ys], cotangents)
        return [y.to(g.dtype) for y, g in pairs if g is not None]

    xs = [torch.zeros_like(native[i]) if operands[i] is None else operands[i] for i in places]
    ys, vjp_fn = torch.func.vjp(of_wanted, *xs)
    found = iter(vjp_fn([g for g in cotangents if g is not None][: len(ys)]))
    return tuple([g if g is None else next(found).to(g.dtype) for g in native])


def patch_graph(ys: Sequence[Tensor]) -> None:
    """Hook all nodes that lead to ``ys``. Each node is looked at once in its life."""
    pending = [y.grad_fn for y in ys]
    while pending:
        node = pending.pop()
        if node is not None and __name__ not in node.metadata:
            node.metadata[__name__] = True
            decompose = _NODES.get(type(node).__name__)
            decomposition = decompose and decompose(node)
            if decomposition:
                node.register_hook(functools.partial(_gradients, decomposition))
            parents = [parent for parent, _ in node.next_functions]
            deep_graphs.limit_recursion(node, parents)
            pending += parents
