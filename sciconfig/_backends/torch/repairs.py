"""Mends the steps of a backward graph whose gradient cannot be differentiated, or only wrongly.

It works on the graph, so it also reaches what ran in TorchScript or in another thread. The rules
for the norms take the mean and the variance for constants from the third derivative on.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sciconfig._backends.contract.primitives import Tensor

#: The operands of a step in their order, and the op written out. None stands for one left out.
WrittenOut = tuple[Sequence[Any], Callable[..., Any]]


def _normalized(axes: list[int], shape: Any, eps: Any, x: Tensor, weight: Any, bias: Any) -> Tensor:
    x = x.float() if x.element_size() < 4 else x
    x = x - x.mean(axes, keepdim=True)
    variance = x.square().mean(axes, keepdim=True)
    x = x * (variance + eps(variance.detach())) ** -0.5
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _saved(step: Any, *names: str) -> Any:
    return next(
        getattr(step, f"_saved_{name}") for name in names if hasattr(step, f"_saved_{name}")
    )


def _layer_norm(step: Any) -> WrittenOut:
    shape, scale = step._saved_normalized_shape, _saved(step, "result2", "rstd").detach()
    # The step keeps no eps, only the scale that came of it.
    op = functools.partial(
        _normalized, list(range(-len(shape), 0)), shape, lambda v: scale.reshape(v.shape) ** -2 - v
    )
    return (step._saved_input, step._saved_weight, None), op


def _batch_norm(step: Any) -> WrittenOut | None:
    """Instance normalization runs as this too."""
    if not _saved(step, "training", "train"):
        return None
    x, eps = step._saved_input, _saved(step, "eps", "epsilon")
    axes, shape = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    return (x, step._saved_weight, None), functools.partial(_normalized, axes, shape, lambda _: eps)


def _gradient_of(norm: Callable[[Any], WrittenOut | None], weight_place: int) -> Any:
    """For a norm's own gradient, which is all that an optimised TorchScript graph shows of it."""

    def write_out(step: Any) -> WrittenOut | None:
        forward = norm(step)
        if forward is None:
            return None
        (x, weight, _), op = forward

        def gradients(g: Tensor, x: Tensor, *rest: Any) -> Any:
            weight = rest[weight_place - 2]
            xs = [x] if weight is None else [x, weight, torch.zeros_like(weight)]
            y, pull = torch.func.vjp(lambda *xs: op(*[*xs, None, None][:3]), *xs)
            return pull(g.to(y.dtype))

        operands = [step._saved_grad_out, x] + [None] * (len(step.next_functions) - 2)
        operands[weight_place] = weight
        return operands, gradients

    return write_out


def _weight_norm(step: Any) -> WrittenOut:
    v, dim = step._saved_v, step._saved_dim
    axes = [i for i in range(v.ndim) if i != dim]

    def op(v: Tensor, g: Tensor) -> Tensor:
        squares = v.square().sum(axes, keepdim=True) if axes else v.square()
        return v * g * squares**-0.5

    return (v, step._saved_g), op


def _attention(step: Any) -> WrittenOut:
    options = step._saved_attn_mask, step._saved_dropout_p, step._saved_is_causal
    scale, operands = step._saved_scale, (step._saved_query, step._saved_key, step._saved_value)
    grouped = {"enable_gqa": True} if operands[0].shape[-3] != operands[1].shape[-3] else {}
    math = torch.ops.aten._scaled_dot_product_attention_math
    return operands, lambda *xs: math(*xs, *options, scale=scale, **grouped)[0]


_STEPS: dict[str, Callable[[Any], WrittenOut | None]] = {
    "NativeLayerNormBackward0": _layer_norm,
    "NativeBatchNormBackward0": _batch_norm,
    "NativeBatchNormLegitBackward0": _batch_norm,
    "CudnnBatchNormBackward0": _batch_norm,
    "MiopenBatchNormBackward0": _batch_norm,
    "NativeLayerNormBackwardBackward0": _gradient_of(_layer_norm, 4),
    "NativeBatchNormBackwardBackward0": _gradient_of(_batch_norm, 2),
    "WeightNormInterfaceBackward0": _weight_norm,
    "ScaledDotProductFlashAttentionForCpuBackward0": _attention,
    "HardsigmoidBackward0": lambda step: ((step._saved_self,), lambda x: (x + 3).clamp(0, 6) / 6),
}


def _gradients(written_out: WrittenOut, native: Sequence[Any], cotangents: Sequence[Any]) -> Any:
    """What takes the place of the step's own gradients, if they may be differentiated."""
    is_idle = all(g is None for g in cotangents) or all(g is None for g in native)
    if is_idle or not torch.is_grad_enabled():
        return None
    operands, op = written_out
    places = [i for i, g in enumerate(native) if g is not None]

    def of_wanted(*xs: Tensor) -> list[Tensor]:
        given = dict(zip(places, xs))
        ys = op(*[given.get(i, x) for i, x in enumerate(operands)])
        pairs = zip(ys if isinstance(ys, tuple) else [ys], cotangents)
        return [y.to(g.dtype) for y, g in pairs if g is not None]

    xs = [torch.zeros_like(native[i]) if operands[i] is None else operands[i] for i in places]
    ys, pull = torch.func.vjp(of_wanted, *xs)
    found = iter(pull([g for g in cotangents if g is not None][: len(ys)]))
    return tuple([g if g is None else next(found).to(g.dtype) for g in native])


def repair(ys: Sequence[Tensor]) -> None:
    """Mend all steps that lead to ``ys``. Each step is looked at once in its life."""
    pending = [y.grad_fn for y in ys]
    while pending:
        step = pending.pop()
        if step is not None and __name__ not in step.metadata:
            step.metadata[__name__] = True
            write_out = _STEPS.get(type(step).__name__)
            written_out = write_out and write_out(step)
            if written_out:
                step.register_hook(functools.partial(_gradients, written_out))
            pending += [parent for parent, _ in step.next_functions]
