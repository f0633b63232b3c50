"""Where JAX's arrays are, the way out of a trace, and how C is called on them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sciconfig._backends.contract.kernels import CFunction, Result
from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.jax import adjoints, rules


def untraced() -> Any:
    # Under grad alone, constants stay constants, and the tracers there must remain usable.
    is_staging = isinstance(jax.numpy.negative(0), jax.core.Tracer)
    return jax.core.eval_context() if is_staging else nullcontext()


@functools.lru_cache(maxsize=64)
def _unless_default(sharding: Any) -> Any:
    return None if sharding.device_set == {jax.local_devices()[0]} else sharding


def device(x: Tensor) -> Any:
    return None if isinstance(x, jax.core.Tracer) else _unless_default(x.sharding)


def can_call(xs: Sequence[Tensor]) -> bool:
    """A traced array has no device yet, so the CPU must be the only one. JAX 0.4 has no ``ffi``."""
    return hasattr(jax, "ffi") and jax.default_backend() == "cpu" and jax.device_count() == 1


def entry_point() -> tuple[str, tuple[str, ...]]:
    handler = Path(__file__).with_name("handler.c").read_text()
    # The header changes with the version, which must therefore be in the cache's key.
    return f"/* JAX {jax.__version__} */\n{handler}", ("-I", jax.ffi.include_dir())


@functools.cache
def _target(function: CFunction) -> str:
    handler = jax.ffi.pycapsule(function.library.sciconfig_handler)
    jax.ffi.register_ffi_target(function.name, handler, platform="cpu")
    return function.name


def call(
    function: CFunction, xs: Sequence[Tensor], results: Sequence[Result], numbers: Sequence[int]
) -> list[Tensor]:
    likes = [jax.ShapeDtypeStruct(*each) for each in results]
    run = jax.ffi.ffi_call(_target(function), likes, vmap_method="sequential")
    return list(run(*xs, numbers=np.array(numbers, np.int64)))


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    return rules.under_rule(adjoints.users_rule(rule), xs)


def unless_differentiated(kernel: Any, ops: Any, xs: Sequence[Tensor]) -> Any:
    def jvp_fn(xs: Sequence[Tensor], ys: Any, tangents: Any) -> Any:
        def of_moved(moved: dict[int, Tensor]) -> Any:
            return ops(*(moved.get(i, x) for i, x in enumerate(xs)))

        given = {i: t for i, t in enumerate(tangents) if t is not None}
        return jax.jvp(of_moved, [{i: xs[i] for i in given}], [given])[1]

    return rules.under_rule(Rule("generated_kernel", "other", kernel, None, jvp_fn), xs)  # type: ignore[arg-type]
