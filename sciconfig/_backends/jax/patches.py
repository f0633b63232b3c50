"""What sciconfig replaces in JAX and flax."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad

from sciconfig._backends.jax import _compat, loop_cache, scatters, wide_dtypes
from sciconfig._backends.shared.patching import Function, Patches
from sciconfig._backends.shared.powers import is_low_whole
from sciconfig._backends.shared.read_guard import ReadGuard
from sciconfig._util.arrays import shared_copy

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor".split()
_COMPARISONS = "eq ne lt le gt ge".split()


def _values(x: Any) -> Any:
    x = jax.lax.stop_gradient(x)
    return None if isinstance(x, jax.core.Tracer) else np.asarray(x)


#: In JAX 0.10, a tracer's ``item`` passes in a derivative, and drops the tangent.
read_guard = ReadGuard(jax.core.Tracer, "jax", _compat.is_differentiated, _values).patches()


def _copied(operand: Any) -> Any:
    if type(operand) is tuple:
        return tuple(map(_copied, operand))
    return shared_copy(operand) if isinstance(operand, np.ndarray) else operand


def _copying(operator: Function) -> Function:
    return functools.wraps(operator)(lambda x, operand: operator(x, _copied(operand)))


def _exact_at_zero(power: Function) -> Function:
    """JAX multiplies out ``x ** 2``, but the third derivative of ``x ** 2.0`` at zero is NaN."""

    def operator(x: Any, exponent: Any) -> Any:
        is_whole = type(exponent) is float and is_low_whole(exponent) and x.dtype.kind in "fc"
        return power(x, int(exponent) if is_whole else _copied(exponent))

    return operator


def magnitude(x: Any) -> Any:
    """JAX's own derivative at zero is one, so an L1 penalty would push a bias that starts there.

    A product passes on the NaN in a norm's second derivative, which a choice would drop.
    """
    is_real = jnp.issubdtype(x.dtype, jnp.floating)
    return x * jnp.sign(jax.lax.stop_gradient(x)) if is_real else jnp.abs(x)


#: JAX 0.10 reads the NumPy operand of a tracer's operator only after the trace.
_COPYING = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_COMPARISONS, "getitem")
_OPERATORS = {
    **dict.fromkeys(_COPYING, _copying),
    "pow": _exact_at_zero,
    "abs": lambda _: magnitude,
}
copy_operands = Patches((jax.core.Tracer, f"__{name}__", make) for name, make in _OPERATORS.items())


def _keeping_precision(operator: Function) -> Function:
    wide = wide_dtypes.keeping_precision(operator)

    def apply(x: Any, operand: Any) -> Any:
        # Beside integers, a Python float takes the default float.
        is_plain = x.dtype not in wide_dtypes.WIDE or (
            x.dtype.kind in "iu" and type(operand) in (float, complex)
        )
        return (operator if is_plain else wide)(x, operand)

    return functools.wraps(operator)(apply)


def keep_wide_dtypes() -> None:
    """Under 32-bit defaults, ``x * 0.1`` would round 0.1 to float32, and ``x.max()`` raise."""
    if wide_dtypes.allow():
        names = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_COMPARISONS)
        operators = [
            (owner, f"__{name}__", _keeping_precision)
            for owner in (jax.core.Tracer, _compat.array_class())
            for name in names
        ]
        reduce = sys.modules.get(_compat.LAX), "reduce", wide_dtypes.keeping_precision
        Patches([*operators, reduce]).__enter__()


def _by_divisor(t: Any, z: Any, x: Any, y: Any) -> Any:
    lax = jax.lax
    derivative = lax.div(lax.neg(z), y)
    return lax.mul(t, lax.select(lax.eq(z, z), derivative, z))


def divide_without_square() -> None:
    """JAX's derivative of ``x / y`` squares ``y``, which overflows or vanishes long before it does.

    XLA would bring the square back, by joining two divisions. A negation keeps them apart, and at
    higher orders a selection that changes no value.
    """
    ad.defjvp2(jax.lax.div_p, lambda t, z, x, y: jax.lax.div(t, y), _by_divisor)


#: For all code that may run a loop or a branch outside ``jit``.
cache_loops = Patches(
    (primitive, "impl", functools.partial(loop_cache.cached, primitive))
    for primitive in (jax.lax.scan_p, jax.lax.while_p, jax.lax.cond_p)
)


def _in_two_passes(statistics: Function) -> Function:
    def compute(*args: Any, **kwargs: Any) -> Any:
        if "use_fast_variance" in kwargs:
            kwargs["use_fast_variance"] = False
        return statistics(*args, **kwargs)

    return compute


@functools.cache
def _flax_patches(module: Any) -> Patches:
    return Patches([(module, _compat.FLAX_STATISTICS, _in_two_passes)])


@contextmanager
def smooth_norms() -> Iterator[None]:
    """flax 0.12 clips a variance at zero, which halves its curvature where all inputs are equal.

    They are so at the origin under biases that start at zero. Its other formula has no such kink.
    """
    with ExitStack() as stack:
        for name in _compat.FLAX_NORMS:
            stack.enter_context(_flax_patches(sys.modules.get(name)))
        yield


@functools.cache
def sort_scatters(is_deterministic: Callable[[], bool]) -> None:
    """On a GPU, compile ``scatter_add`` as a sort whenever XLA would make a loop of it."""
    from jax.interpreters import mlir

    by_sorting = mlir.lower_fun(scatters.sorted_scatter_add, multiple_results=False)

    def lower(own: Function, context: Any, *operands: Any, **parameters: Any) -> Any:
        operand, _, updates = context.avals_in
        may_repeat = not parameters["unique_indices"]
        if may_repeat and is_deterministic() and scatters.is_sortable(operand, updates):
            wanted = {name: parameters[name] for name in ("dimension_numbers", "mode")}
            return by_sorting(context, *operands, **wanted)
        return own(context, *operands, **parameters)

    for platform in ("cuda", "rocm"):
        own = _compat.lowering_rule(jax.lax.scatter_add_p, platform)
        mlir.register_lowering(jax.lax.scatter_add_p, functools.partial(lower, own), platform)
