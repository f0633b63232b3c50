"""A linear map that is known only by its transpose, as a primitive of JAX's.

JAX gets reverse mode by transposing forward mode. A user's rule is a pullback, which may call
SciPy or loop until it converges, and then nothing can transpose it. As this primitive, it is simply
called in reverse mode, and is transposed only when a tangent is really asked for.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from sciconfig._backends.contract.primitives import MaybeZeros, Rule, Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.jax import markers
from sciconfig._backends.jax.transforms import conjugated

#: From the fixed operands and the results' cotangents to the cotangents of the linear operands.
VjpFunction = Callable[[Tensors, Tensors], Tensors]

#: Its first ``count`` operands are fixed. ``results`` has a shape and a dtype for each result.
_linear = Primitive("custom_vjp_tangents")
_linear.multiple_results = True


def _evaluate(*operands: Tensor, vjp_fn: VjpFunction, count: int, results: Any) -> Tensors:
    zeros = [jnp.zeros(*each) for each in results]
    jvp_fn = jax.vjp(lambda cotangents: vjp_fn(list(operands[:count]), cotangents), zeros)[1]
    return list(jvp_fn(list(operands[count:]))[0])


def _transpose(
    cotangents: Any, *operands: Any, vjp_fn: VjpFunction, count: int, results: Any
) -> Tensors:
    found = vjp_fn(list(operands[:count]), list(map(ad.instantiate_zeros, cotangents)))
    pairs = zip(operands[count:], found)
    return [None] * count + [g if ad.is_undefined_primal(x) else None for x, g in pairs]


def _differentiate(operands: Any, tangents: Any, **parameters: Any) -> Any:
    return markers.jvp_of_moved(functools.partial(_evaluate, **parameters), operands, tangents)


def _batch(operands: Any, axes: Any, *, vjp_fn: VjpFunction, count: int, results: Any) -> Any:
    size = markers.batch_size(operands, axes)
    linear = [markers.batch_first(x, i, size) for x, i in zip(operands[count:], axes[count:])]
    ys = _linear.bind(
        *operands[:count],
        *linear,
        vjp_fn=jax.vmap(vjp_fn, (list(axes[:count]), 0)),
        count=count,
        results=tuple([((size, *shape), dtype) for shape, dtype in results]),
    )
    return ys, [0] * len(ys)


_linear.def_impl(_evaluate)
_linear.def_abstract_eval(lambda *_, results, **__: [jax.core.ShapedArray(*y) for y in results])
mlir.register_lowering(_linear, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_transposes[_linear] = _transpose
ad.primitive_jvps[_linear] = _differentiate
batching.primitive_batchers[_linear] = _batch


def users_rule(rule: Rule) -> Rule:
    def jvp_fn(xs: Sequence[Tensor], ys: Sequence[Tensor], tangents: MaybeZeros) -> MaybeZeros:
        wanted = [t is not None for t in tangents]
        smooth = [i for i, y in enumerate(ys) if jnp.issubdtype(y.dtype, jnp.inexact)]

        def gradients(cotangents: Tensors) -> Tensors:
            given = dict(zip(smooth, conjugated(cotangents)))
            found = rule.vjp(xs, ys, [given.get(i) for i in range(len(ys))], wanted)
            pairs = [(g, x) for g, x, is_wanted in zip(found, xs, wanted) if is_wanted]
            return conjugated([jnp.zeros_like(x) if g is None else g for g, x in pairs])

        # Traced now, so that all it closes over becomes an operand while that is still valid.
        results = tuple([(ys[i].shape, ys[i].dtype) for i in smooth])
        traced = jax.make_jaxpr(gradients)([jax.ShapeDtypeStruct(*y) for y in results])
        program, fixed = traced.jaxpr, [jnp.asarray(x) for x in traced.consts]
        found = _linear.bind(
            *fixed,
            *[t for t in tangents if t is not None],
            vjp_fn=lambda fixed, cotangents: jax.core.eval_jaxpr(program, fixed, *cotangents),
            count=len(fixed),
            results=results,
        )
        return [dict(zip(smooth, found)).get(i) for i in range(len(ys))]

    return rule._replace(jvp=jvp_fn)
