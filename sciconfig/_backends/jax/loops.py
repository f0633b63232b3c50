"""JAX's loops and batching."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from sciconfig._backends.contract.loops import Declined, Function, Like, Step
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.jax import _compat, adjoints, markers, patches, wide_dtypes
from sciconfig._backends.jax.transforms import is_traced
from sciconfig._backends.shared import samples

users_rule = adjoints.users_rule
# Versions without this option always call it for one sample at a time.
_ONE_AT_A_TIME = dict.fromkeys(
    {"vmap_method"} & set(inspect.signature(jax.pure_callback).parameters), "sequential"
)


def scan(step: Step, carry: Tensors, xs: Tensors, length: int, reverse: bool) -> Any:
    with patches.cache_loops:
        return jax.lax.scan(step, carry, xs, length, reverse)


def checkpointed(step: Step) -> Any:
    return jax.checkpoint(step, prevent_cse=False)


def _may_fail(jaxpr: Any) -> bool:
    """Whether it may raise or never end on some values: it loops, or calls the user's Python."""
    return any(
        equation.primitive.name.endswith(("while", "callback", markers.per_sample.name))
        or any(map(_may_fail, jax.tree_util.tree_leaves(list(equation.params.values()))))
        for equation in getattr(jaxpr, "eqns", ())
    )


def _evaluate(traced: Any, holds: Tensor | None = None, spreads: bool = False) -> Any:
    """Run a traced function of no arguments, in a batch only on the values for which ``holds``.

    ``jax.vmap`` runs a branch or a loop's body on all samples, and drops what it does not need.
    """
    closed_over = [
        markers.substitute.bind(holds, x, spreads=spreads)
        if holds is not None and isinstance(x, jax.core.Tracer)
        else x
        for x in traced.consts
    ]
    return jax.core.eval_jaxpr(traced.jaxpr, closed_over)


def _only_where(holds: Tensor, branch: Any) -> Any:
    return jax.lax.cond(
        markers.any_sample.bind(holds),
        lambda: _evaluate(branch, holds, spreads=True),
        lambda: [jnp.zeros(y.shape, y.dtype) for y in branch.out_avals],
    )


def cond(predicate: Tensor, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]) -> Any:
    if not is_traced(predicate):
        raise Declined
    branches = [jax.make_jaxpr(f)() for f in (if_true, if_false)]
    with patches.cache_loops:
        if not any(map(_may_fail, branches)):
            return jax.lax.cond(predicate, *[functools.partial(_evaluate, f) for f in branches])
        results = map(_only_where, (predicate, ~predicate), branches)
        return [jnp.where(predicate, *pair) for pair in zip(*results)]


def while_loop(keep_going: Callable[[Tensors], Tensor], body: Function, carry: Tensors) -> Any:
    def step(carry: Tensors) -> Any:
        traced = jax.make_jaxpr(lambda: body(carry))()
        return _evaluate(traced, keep_going(carry) if _may_fail(traced) else None)

    with patches.cache_loops:
        return jax.lax.while_loop(keep_going, step, carry)


def vmap(f: Function, xs: Tensors) -> Any:
    with patches.cache_loops:
        return jax.vmap(f)(xs)


def vmap_samples(f: Function, xs: Tensors) -> Any:
    f = f if markers.CAN_SPREAD else samples.noting_batch(f)
    with patches.cache_loops:
        return jax.vmap(f, axis_name=markers.SAMPLES)(xs)


def per_sample(x: Tensor) -> Tensor:
    if not isinstance(x, jax.core.Tracer):
        return x
    for batch in samples.thread.batches:
        x = jnp.where(jnp.all(batch[None][:0] == 0), x, x)
    return markers.per_sample.bind(x)


def is_transient(x: Tensor) -> bool:
    return isinstance(x, jax.core.Tracer) and _compat.is_live(x)


def callback(function: Callable[[list[Any]], list[Any]], likes: Sequence[Like], xs: Tensors) -> Any:
    if not any(map(is_traced, xs)):
        raise Declined
    shapes = [jax.ShapeDtypeStruct(*like) for like in likes]
    return wide_dtypes.pure_callback(function, shapes, list(xs), **_ONE_AT_A_TIME)
