"""Patches for the functions of Paddle 3.3 whose derivatives are silently wrong past the first.

Those are the norms, the convolutions, and all that is not linear in a complex tensor. Only the
first derivative of a native function is trusted here.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.paddle import rules
from sciconfig._backends.paddle._compat import (
    c_ops,
    composite_rules,
    legacy_activation,
    state_splitter,
)
from sciconfig._backends.paddle.patches import broadcasts
from sciconfig._backends.shared.patching import Function, Patch, Patches
from sciconfig._backends.shared.powers import is_low_whole, multiplied_out
from sciconfig.errors import UnsupportedError

_COMPLEX = frozenset([paddle.complex64, paddle.complex128])


def _is_tracked(*operands: Any) -> bool:
    tracked = any(isinstance(x, paddle.Tensor) and not x.stop_gradient for x in operands)
    return tracked and paddle.is_grad_enabled()


def _multilinear(name: str, function: Function, *xs: Tensor) -> Tensor:
    """A function that is linear in each operand, to any order.

    Its product with a cotangent is linear in that too. Every derivative is the gradient of this
    one product by one of its factors, with other tensors for the rest.
    """
    count, likes = len(xs), [(x.shape, x.dtype) for x in xs]

    def native(k: int, *others: Tensor) -> list[Tensor]:
        if k == count:
            return [function(*others)]
        factors, leaf = [x.detach() for x in others], paddle.zeros(*likes[k])
        leaf.stop_gradient = False
        with paddle.enable_grad(), composite_rules(False):
            # Unlike paddle.grad, this can run inside a backward pass.
            paddle.autograd.backward(function(*factors[:k], leaf, *factors[k:-1]), factors[-1])
        return [leaf.grad.clone()]

    def gradient(k: int, others: Sequence[Tensor]) -> Tensor:
        def vjp_fn(others: Any, _: Any, cotangents: Any, wanted: Any) -> list[Any]:
            factors = [*others[:k], cotangents[0], *others[k:]]
            return [
                gradient(j, factors[:j] + factors[j + 1 :]) if is_wanted else None
                for j, is_wanted in zip((j for j in range(count + 1) if j != k), wanted)
            ]

        return rules.under_rule(Rule(name, "other", functools.partial(native, k), vjp_fn), others)[
            0
        ]

    return gradient(count, xs)


def _linear_in(*places: int) -> Callable[[Function], Function]:
    """For an op that is linear in each of the arguments at these places."""

    def make(native: Function) -> Function:
        def op(*args: Any, **kwargs: Any) -> Any:
            if len(args) <= places[-1] or not _is_tracked(*args):
                return native(*args, **kwargs)

            def function(*xs: Tensor) -> Tensor:
                given = dict(zip(places, xs))
                return native(*[given.get(i, x) for i, x in enumerate(args)], **kwargs)

            return _multilinear(native.__name__, function, *[args[i] for i in places])

        return op

    return make


def _first_order_only(native: Function, *args: Any, **kwargs: Any) -> Tensor:
    def vjp_fn(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> Any:
        if paddle.is_grad_enabled():
            raise UnsupportedError(
                f"Paddle's {native.__name__} of a complex tensor has only a first derivative, in "
                "reverse mode. Use the function of sciconfig.xp."
            )
        return cotangents

    rule = Rule(native.__name__, "other", lambda y: [y.clone()], vjp_fn)
    return rules.under_rule(rule, [native(*args, **kwargs)])[0]


def _times(native: Function, x: Any, y: Any, *options: Any, **named: Any) -> Tensor:
    if not isinstance(y, paddle.Tensor):
        return _multilinear(native.__name__, lambda x: native(x, y, *options, **named), x)
    if x.dtype != y.dtype:
        dtype = (x.flatten()[:0].detach() + y.flatten()[:0].detach()).dtype
        cast = functools.partial(_multilinear, "cast", lambda x: x.astype(dtype))
        x, y = (each if each.dtype == dtype else cast(each) for each in (x, y))
    return _multilinear(native.__name__, lambda x, y: native(x, y, *options, **named), x, y)


def _complex_power(x: Tensor, p: Any, native: Function) -> Tensor:
    """``x ** p``, where ``native(x)`` gives its value."""
    if x.dtype not in _COMPLEX:
        return native(x)

    def vjp_fn(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> list[Any]:
        derivative = (
            p * (_complex_power(xs[0], p - 1, lambda x: x ** (p - 1)) if p != 1 else 1) if p else 0
        )
        if isinstance(derivative, paddle.Tensor):
            derivative = _multilinear("conj", paddle.conj, derivative)
        return [cotangents[0] * derivative]

    return rules.under_rule(Rule("pow", "other", lambda x: [native(x)], vjp_fn), [x])[0]


def _power(native: Function, x: Tensor, p: Any) -> Tensor:
    if type(p) not in (int, float):
        return _first_order_only(native, x, p)
    return _complex_power(x, p, lambda x: native(x, p))


def _exact_at_zero(native: Function) -> Function:
    general = _if_complex(_power)(native)

    def operator(x: Tensor, p: Any) -> Tensor:
        if is_low_whole(p) and _is_tracked(x) and (x.is_floating_point() or x.is_complex()):
            return multiplied_out(x, p, paddle.ones_like)
        return general(x, p)

    return operator


def _with_steps(native: Function) -> Function:
    """The gradient of a slice with a step has no gradient."""

    def index(x: Tensor, key: Any) -> Tensor:
        parts = key if type(key) is tuple else (key,)
        if any(type(part) is slice and part.step is not None for part in parts) and _is_tracked(x):
            return _multilinear("index", lambda x: native(x, key).clone(), x)
        return native(x, key)

    return index


def _over(x: Any, y: Any) -> Tensor:
    return x * (_complex_power(y, -1, paddle.reciprocal) if isinstance(y, paddle.Tensor) else 1 / y)


def _if_complex(replacement: Function) -> Callable[[Function], Function]:
    """For an operator. Every real one passes through here, so the test is kept short."""

    def make(native: Function) -> Function:
        by_name = _only_real(native)

        def op(*args: Any, **named: Any) -> Any:
            if len(args) < 2:
                return by_name(*args, **named)
            x, y = args[:2]
            is_real = x.dtype not in _COMPLEX and (
                y.dtype not in _COMPLEX if isinstance(y, paddle.Tensor) else type(y) is not complex
            )
            if is_real or not _is_tracked(x, y):
                return native(*args, **named)
            return replacement(native, *args, **named)

        return op

    return make


def _only_real(native: Function) -> Function:
    def op(*args: Any, **named: Any) -> Any:
        y = native(*args, **named)
        x: Any = args[0] if args else named.get("x", y)
        if x.dtype in _COMPLEX and _is_tracked(y):
            return _first_order_only(functools.wraps(native)(lambda: y))
        return y

    return op


def _by_mask(native: Function) -> Function:
    """The composite rule of ``dropout`` crashes the process."""

    def dropout(x: Tensor, seed: Any, rate: Any, is_test: bool, *rest: Any) -> Tensor:
        if is_test or not _is_tracked(x):
            return native(x, seed, rate, is_test, *rest)
        return x * native(paddle.ones_like(x), seed, rate, is_test, *rest)

    return dropout


def _standardized(x: Tensor, axes: Sequence[int], eps: float) -> Tensor:
    x = x - x.mean(axes, keepdim=True)
    variance = (x * x).mean(axes, keepdim=True)
    return x / paddle.sqrt(variance + paddle.full([], eps, x.dtype))


def _affine(x: Tensor, weight: Any, bias: Any, shape: Sequence[int]) -> Tensor:
    x = x if weight is None else x * weight.reshape(shape).astype(x.dtype)
    return x if bias is None else x + bias.reshape(shape).astype(x.dtype)


def _by_channel(x: Tensor, layout: str) -> list[int]:
    return [-1] if layout.endswith("C") and x.ndim > 2 else [-1] + [1] * (x.ndim - 2)


def _layer_norm(x: Tensor, weight: Any, bias: Any, eps: float, first: int) -> Tensor:
    return _affine(_standardized(x, list(range(first, x.ndim)), eps), weight, bias, x.shape[first:])


def _instance_norm(x: Tensor, weight: Any, bias: Any, eps: float) -> Tensor:
    shape = _by_channel(x, "NCHW")
    return _affine(_standardized(x, list(range(2, x.ndim)), eps), weight, bias, shape)


def _group_norm(x: Tensor, weight: Any, bias: Any, eps: float, groups: int, layout: str) -> Tensor:
    shape, size = _by_channel(x, layout), math.prod(x.shape[1:]) // groups
    if len(shape) == 1:
        parts = x.reshape([x.shape[0], -1, groups, x.shape[-1] // groups])
    else:
        parts = x.reshape([x.shape[0], 1, groups, size])
    return _affine(_standardized(parts, [1, 3], eps).reshape(x.shape), weight, bias, shape)


def _batch_norm(x: Tensor, mean: Any, variance: Any, weight: Any, bias: Any, *options: Any) -> Any:
    is_test, _, eps, layout, is_global, trains_statistics = options
    shape = _by_channel(x, layout)
    if is_global or (is_test and not trains_statistics):
        x = (x - mean.reshape(shape)) / paddle.sqrt(variance.reshape(shape) + eps)
    else:
        x = _standardized(x, [i for i in range(x.ndim) if i != x.ndim - len(shape)], eps)
    return _affine(x, weight, bias, shape)


def _decomposed(simpler: Function) -> Callable[[Function], Function]:
    def make(native: Function) -> Function:
        def op(*args: Any) -> Any:
            # The call itself checks the arguments, and updates any running statistics.
            result = native(*args)
            if not _is_tracked(*args):
                return result
            y = simpler(*args)
            return (y, *result[1:]) if isinstance(result, (tuple, list)) else y

        return op

    return make


def _scale(native: Function) -> Function:
    def op(x: Tensor, factor: Any, *rest: Any) -> Tensor:
        if not _is_tracked(factor):
            return native(x, factor, *rest)
        bias, is_after = rest  # Paddle takes the factor for a constant.
        factor = factor.reshape([]).astype(x.dtype)
        return x * factor + bias if is_after else (x + bias) * factor

    return op


def _activated(native: Function) -> Function:
    """``scale(act=...)`` runs an op of an older kind, which is missing from the backward graph."""
    return lambda x, act=None, *rest, **named: (
        getattr(c_ops(), act)(x, *[-1] * (act == "softmax"))
        if act and _is_tracked(x)
        else native(x, act, *rest, **named)
    )


def _by_cells(native: Function) -> Function:
    """The fused kernel of the recurrent layers raises unless every gradient is asked for."""

    def forward(layer: Any, *args: Any, **named: Any) -> Any:
        unfused = copy.copy(layer)
        unfused.could_use_cudnn = False
        return native(unfused, *args, **named)

    return forward


def _also_in_a_list(native: Function) -> Function:
    """Without that kernel, a layer puts its one state in a list, which it then fails to split."""

    def split(states: Any, bidirectional: bool = False, state_components: int = 1) -> Any:
        is_wrapped = state_components == 1 and isinstance(states, (list, tuple))
        return native(states[0] if is_wrapped else states, bidirectional, state_components)

    return split


def _entries(owner: Any, table: dict[str, Callable[[Function], Function]]) -> list[Patch]:
    return [(owner, name, make) for names, make in table.items() for name in names.split()]


_NOT_LINEAR = """
    abs acos acosh angle asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 pow
    elementwise_pow reciprocal sigmoid sin sinh sqrt square tan tanh
"""
#: For every derivative, since the framework's own ``backward`` may go on from a first one.
ALWAYS = [
    *_entries(paddle.Tensor, {"__add__ __sub__ __mul__ __truediv__": broadcasts.in_operator}),
    (c_ops(), "expand", broadcasts.in_expand),
    *_entries(
        paddle.Tensor,
        {
            "__mul__ __rmul__ __matmul__": _if_complex(_times),
            "__truediv__": _if_complex(lambda _, x, y: _over(x, y)),
            "__rtruediv__": _if_complex(lambda _, x, y: _over(y, x)),
            "__pow__": _exact_at_zero,
            "__rpow__": _if_complex(_first_order_only),
        },
    ),
    *_entries(
        c_ops(),
        {
            "multiply matmul bmm dot": _if_complex(_times),
            "divide": _if_complex(lambda _, x, y, **named: _over(x, y)),
            _NOT_LINEAR: _only_real,
            "layer_norm": _decomposed(_layer_norm),
            "instance_norm": _decomposed(_instance_norm),
            "group_norm": _decomposed(_group_norm),
            "batch_norm": _decomposed(_batch_norm),
            "scale": _scale,
            "dropout": _by_mask,
        },
    ),
    (*legacy_activation(), _activated),
    (*state_splitter(), _also_in_a_list),
    *(
        (layer, "forward", _by_cells)
        for layer in (paddle.nn.SimpleRNN, paddle.nn.GRU, paddle.nn.LSTM)
    ),
]
_nested = Patches(
    [
        (paddle.Tensor, "__getitem__", _with_steps),
        *_entries(
            c_ops(),
            {
                "conv2d conv3d depthwise_conv2d": _linear_in(0, 1),
                "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose": _linear_in(0, 1),
                "embedding": _linear_in(1),
                "flatten": _linear_in(0),
            },
        ),
    ]
)


def nestable() -> Patches:
    """The patches that only a derivative of a derivative needs."""
    return _nested
