"""JAX's loops and batching."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax

from sciconfig._backends.contract.loops import Declined, Function, Like, Step
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.jax import adjoints, wide_dtypes
from sciconfig._backends.jax.transforms import is_traced

users_rule = adjoints.users_rule
# Versions without this option always call it for one sample at a time.
_ONE_AT_A_TIME = dict.fromkeys(
    {"vmap_method"} & set(inspect.signature(jax.pure_callback).parameters), "sequential"
)


def scan(step: Step, carry: Tensors, xs: Tensors, length: int, reverse: bool) -> Any:
    return jax.lax.scan(step, carry, xs, length, reverse)


def checkpointed(step: Step) -> Any:
    return jax.checkpoint(step, prevent_cse=False)


def cond(predicate: Tensor, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]) -> Any:
    if not is_traced(predicate):
        raise Declined
    return jax.lax.cond(predicate, if_true, if_false)


def while_loop(keep_going: Callable[[Tensors], Tensor], body: Function, carry: Tensors) -> Any:
    return jax.lax.while_loop(keep_going, body, carry)


def vmap(f: Function, xs: Tensors) -> Any:
    return jax.vmap(f)(xs)


def callback(function: Callable[[list[Any]], list[Any]], likes: Sequence[Like], xs: Tensors) -> Any:
    if not any(map(is_traced, xs)):
        raise Declined
    shapes = [jax.ShapeDtypeStruct(*like) for like in likes]
    return wide_dtypes.pure_callback(function, shapes, list(xs), **_ONE_AT_A_TIME)
