"""Primitives that compute nothing, and tell JAX's transforms how to treat a value.

Each gives its operand back, and compiles to no code. They are primitives so that they keep their
meaning in a function that is traced first and differentiated or batched later.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors

#: The name of the axis that ``sciconfig.vmap`` maps.
SAMPLES = "sciconfig_samples"


def _marker(name: str) -> Any:
    """A primitive that gives its last operand."""
    primitive = Primitive(name)
    primitive.def_impl(lambda *xs, **_: xs[-1])
    primitive.def_abstract_eval(lambda *xs, **_: xs[-1])
    mlir.register_lowering(primitive, lambda context, *xs, **_: xs[-1:])
    return primitive


def batch_size(operands: Sequence[Tensor], axes: Sequence[Any]) -> Any:
    return next(x.shape[axis] for x, axis in zip(operands, axes) if axis is not None)


def batch_first(x: Tensor, axis: int | None, size: int) -> Tensor:
    return jax.lax.broadcast(x, (size,)) if axis is None else jnp.moveaxis(x, axis, 0)


def jvp_of_moved(f: Callable[..., Any], operands: Sequence[Tensor], tangents: Any) -> Any:
    """``jax.jvp``, for a primitive's rule, whose tangents may be symbolic zeros."""
    places = [i for i, t in enumerate(tangents) if type(t) is not ad.Zero]

    def of_moved(*moved: Tensor) -> Any:
        given = dict(zip(places, moved))
        return f(*[given.get(i, x) for i, x in enumerate(operands)])

    return jax.jvp(of_moved, [operands[i] for i in places], [tangents[i] for i in places])


# ``detach`` is ``stop_gradient``, but can be transposed, as an op that a rule applies to a tangent
# must be.

detach = _marker("sciconfig_detach")
ad.defjvp(detach, None)
ad.primitive_transposes[detach] = lambda g, x: [g]
batching.defvectorized(detach)


# ``attach(*xs, *ys, ruled=f, count=len(xs))`` gives ``ys``, with the derivative of ``f(*xs)``.

attach = Primitive("sciconfig_attach")
attach.multiple_results = True


def _transpose_attach(cotangents: Any, *operands: Any, count: int, ruled: Any) -> Tensors:
    pairs = zip(operands[count:], cotangents)
    return [None] * count + [g if ad.is_undefined_primal(y) else None for y, g in pairs]


def _batch_attach(operands: Any, axes: Any, *, count: int, ruled: Any) -> Any:
    size = batch_size(operands, axes)
    ys = [batch_first(y, axis, size) for y, axis in zip(operands[count:], axes[count:])]
    batched = jax.vmap(ruled, tuple(axes[:count]), axis_size=size)
    return attach.bind(*operands[:count], *ys, count=count, ruled=batched), [0] * len(ys)


attach.def_impl(lambda *xs, count, ruled: xs[count:])
attach.def_abstract_eval(lambda *xs, count, ruled: xs[count:])
mlir.register_lowering(attach, lambda context, *xs, count, ruled: xs[count:])
ad.primitive_jvps[attach] = lambda xs, ts, count, ruled: jvp_of_moved(ruled, xs[:count], ts[:count])
ad.primitive_transposes[attach] = _transpose_attach
batching.primitive_batchers[attach] = _batch_attach


# ``per_sample(x)`` gives each sample of ``sciconfig.vmap`` a copy of its own.

per_sample = _marker("sciconfig_per_sample")
#: Only from 0.4.36 on does JAX ask a primitive about an operand that is not batched.
CAN_SPREAD = hasattr(batching, "fancy_primitive_batchers")


def _batch_per_sample(mapped: Any, operands: Any, axes: Any) -> Any:
    (x,), (axis,) = operands, axes
    if axis is None and mapped.name == SAMPLES:
        x, axis = batch_first(x, None, mapped.size), 0
    return per_sample.bind(x), axis


ad.deflinear2(per_sample, lambda g, x: [g])
if CAN_SPREAD:
    batching.fancy_primitive_batchers[per_sample] = _batch_per_sample
else:
    batching.defvectorized(per_sample)


# ``any_sample(holds)`` tells whether a condition holds for any sample of a batch.

any_sample = _marker("sciconfig_any_sample")
batching.primitive_batchers[any_sample] = lambda xs, axes: (any_sample.bind(jnp.any(xs[0])), None)


# ``substitute(holds, x)`` gives each sample for which a condition fails the values of the first for
# which it holds, and no derivative. With ``spreads``, an ``x`` that they share becomes a batch.

substitute = _marker("sciconfig_substitute")


def _batch_substitute(operands: Any, axes: Any, *, spreads: bool) -> Any:
    (holds, x), axis = operands, axes[1]
    if axes[0] is not None:
        if holds.size and (axis is not None or spreads):
            x, axis = batch_first(x, axis, holds.size), 0
            first = jax.lax.dynamic_index_in_dim(jax.lax.stop_gradient(x), jnp.argmax(holds))
            x = jnp.where(holds.reshape(-1, *[1] * (x.ndim - 1)), x, first)
        holds = jnp.any(holds)
    return substitute.bind(holds, x, spreads=spreads), axis


ad.defjvp(substitute, None, lambda t, holds, x, spreads: jnp.where(holds, t, 0))
batching.primitive_batchers[substitute] = _batch_substitute
