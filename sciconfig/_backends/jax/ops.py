"""JAX's primitives."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg, special

from sciconfig._backends.contract.primitives import DTYPES, FURTHER_DTYPES, Rule, Tensor, Unary
from sciconfig._backends.jax import (
    _compat,
    convolutions,
    fast_paths,
    patches,
    precision,
    rules,
    wide_dtypes,
)
from sciconfig._backends.shared.names import NativeNames
from sciconfig._backends.shared.read_guard import report_read
from sciconfig._util import tracing

lib = jax
dtypes = {name: getattr(jnp, name.replace("bool", "bool_")) for name in (*DTYPES, "bfloat16")}
further_dtypes = {name: getattr(jnp, name) for name in FURTHER_DTYPES}

default_float, cumsum_is_pairwise = precision.default_name, True
check_range, wrap_primitive = wide_dtypes.check_range, wide_dtypes.keeping_precision
patches.keep_wide_dtypes()
patches.divide_without_square()
NATIVE = NativeNames(
    jnp,
    """
    zeros ones zeros_like ones_like reshape transpose broadcast_to expand_dims squeeze roll stack
    sin cos sinh cosh tanh exp expm1 log sqrt square conj where cumsum matmul
    hypot copysign nextafter remainder floor_divide floor ceil trunc round sign
    signbit isnan isinf isfinite equal not_equal logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor argmax argmin searchsorted copy real imag tan log1p
    """,
    flip="flip rev",
    concat="concatenate",
    pow="- power pow",
    atan2="arctan2 atan2",
    maximum="maximum max",
    minimum="minimum min",
    abs="- abs",
    erf="- erf",
    erfc="- erfc",
    lgamma="- lgamma",
    sigmoid="- logistic",
    bitwise_invert="invert",
    bitwise_left_shift="left_shift",
    bitwise_right_shift="right_shift",
    take="- gather",
    segment_sum="- scatter-add",
    fftn="- fft",
    **{f"a{name}": f"arc{name} a{name}" for name in "sin cos tan sinh cosh tanh".split()},
    **{name: f"linalg.{name}" for name in ("cholesky", "eigh", "eigvalsh", "slogdet")},
)
own_rules = "softplus elu selu sinh cosh hypot copysign nextafter remainder".split()
own_complex_rules = ("abs",)
abs = jax.jit(patches.magnitude)
inaccurate = dict.fromkeys(("float32", "float64"), ("lgamma", "silu"))
stop_gradient, integer_power = jax.lax.stop_gradient, jnp.power
erf, lgamma, sigmoid, softplus = special.erf, special.gammaln, jax.nn.sigmoid, jax.nn.softplus
erfc = special.erfc
relu, elu, selu, silu = jax.nn.relu, jax.nn.elu, jax.nn.selu, jax.nn.silu
conv, conv_transpose = convolutions.conv, convolutions.conv_transpose
singular_values = functools.partial(jnp.linalg.svd, compute_uv=False)


def _logarithm(base: int, x: Tensor) -> Tensor:
    """Exact at the powers of the base. The default is too, but its ``pow`` is slow under XLA."""
    y = jnp.log(x) / math.log(base)
    if jnp.iscomplexobj(x):
        return y
    most = int(-jnp.finfo(x.dtype).minexp / math.log2(base))
    powers = np.array([float(base) ** n for n in range(-most, most + 1)], x.dtype)
    value, estimate = stop_gradient((x, y))
    whole = jnp.round(estimate)
    is_power = jnp.take(powers, whole.astype("int32") + most, mode="clip") == value
    return y + jnp.where(is_power, whole - estimate, 0)


log2, log10 = (jax.jit(functools.partial(_logarithm, base)) for base in (2, 10))


fast_path = fast_paths.fast_path
takes_host_data = is_top_level = fast_paths.is_top_level
_Tracer = jax.core.Tracer


def _opaque(value: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """``value`` plus a zero that depends on the operands, so that no rewrite of XLA's matches."""
    if not jnp.issubdtype(value.dtype, jnp.floating):
        return value
    zero = jnp.zeros((), value.dtype)
    return value + jnp.where(jnp.isnan(stop_gradient(x) + stop_gradient(y)), zero, -zero)


@jax.jit  # type: ignore[untyped-decorator]
def divide(x: Tensor, y: Tensor) -> Tensor:
    # XLA multiplies by the reciprocal of a constant or a broadcast, and 41 / 41 is then below one.
    return x / _opaque(y, x, y)


@jax.jit  # type: ignore[untyped-decorator]
def pow(x: Tensor, y: Tensor) -> Tensor:
    # XLA takes its logarithm for y * log(abs(x)), which turns a NaN into a number.
    return _opaque(jnp.power(x, y), x, y)


def gelu(x: Tensor) -> Tensor:
    # That of JAX 0.4.30 adds one to erf, which loses the left tail.
    return 0.5 * x * jax.lax.erfc(-x * math.sqrt(0.5))


def two_to(exponents: Tensor) -> Tensor:
    # XLA's pow takes one entry at a time.
    info = jnp.finfo(exponents.dtype)
    bits = (stop_gradient(exponents).astype(f"int{info.bits}") + (1 - info.minexp)) << info.nmant
    return jax.lax.bitcast_convert_type(bits, exponents.dtype)


def shortcut(x: Tensor, is_safe: Unary, plain: Unary, general: Unary) -> Tensor:
    # A GPU would wait for the predicate, and a small operand does not repay compiling both.
    if x.size < 4096 or is_gpu_available() or not is_tracked(stop_gradient(x)):
        return general(x)
    return jax.lax.cond(is_safe(x), plain, general, x)


def is_tracked(x: Tensor) -> bool:
    # The program of a fast path is never differentiated.
    return isinstance(x, _Tracer) and tracing.state.assumed is None


def under_rule(rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
    # A recording repeats a custom_jvp call only at the shapes for which it was traced.
    return rules.under_rule(rule, jnp.broadcast_arrays(*xs) if rule.kind == "elementwise" else xs)


@functools.cache
def fuse(function: Callable[..., Any], *parameters: Any) -> Callable[..., Any]:
    # A derivative of higher order calls it many times, and this way it is traced once.
    def plain(*xs: Tensor) -> Any:
        return function(*xs, *parameters)

    compiled = jax.jit(plain)
    return wrap_primitive(lambda *xs: (compiled if tracing.state.assumed is None else plain)(*xs))


def iterate(state: list[Tensor], step: Callable[..., Any], count: int) -> Any:
    with patches.cache_loops:
        return jax.lax.scan(lambda state, _: (step(*state), None), state, None, count)[0]


def _hyperbolic(own: Callable[[Tensor], Tensor], sign: int) -> Callable[[Tensor], Tensor]:
    """JAX's own add the logarithm of a half to the operand, which costs a large one its digits."""

    def function(x: Tensor) -> Tensor:
        if jnp.iscomplexobj(x):
            parts = (sinh(x.real), cosh(x.real))[::-sign]
            return jax.lax.complex(parts[0] * jnp.cos(x.imag), parts[1] * jnp.sin(x.imag))
        root, size = jnp.exp(jnp.abs(x) / 2), jnp.abs(x)
        large = jnp.where(size < 20, (jnp.exp(size) + sign * jnp.exp(-size)) / 2, root / 2 * root)
        return jnp.where(size > 1, jnp.copysign(large, x) if sign < 0 else large, own(x))

    function.__name__ = own.__name__
    compiled: Callable[[Tensor], Tensor] = jax.jit(function)
    return compiled


sinh, cosh = _hyperbolic(jnp.sinh, -1), _hyperbolic(jnp.cosh, 1)


def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    return jnp.logaddexp(*jnp.broadcast_arrays(x, y))  # It is such a call too.


class Variable:
    """A holder for an array, whose ``value`` can be assigned. It works as an operand."""

    __array_priority__ = 100

    def __init__(self, value: Tensor) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"Variable({self.value!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("value", "aval"):
            raise AttributeError(name)
        return getattr(self.value, name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.value, dtype)

    def __jax_array__(self) -> Tensor:
        return self.value


def _delegate(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return function(*map(unwrap, operands[::-1] if reflected else operands))

    return method


for _name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    setattr(Variable, f"__{_name}__", _delegate(getattr(operator, _name)))
    setattr(Variable, f"__r{_name}__", _delegate(getattr(operator, _name), reflected=True))
for _name in ("neg", "pos", "abs", "lt", "le", "gt", "ge", "getitem"):
    setattr(Variable, f"__{_name}__", _delegate(getattr(operator, _name)))
setattr(Variable, "__float__", _delegate(float))  # noqa: B010


def variable(x: Tensor) -> Variable:
    return Variable(jnp.array(x))


def unwrap(x: Any) -> Tensor:
    return x.value if isinstance(x, Variable) else x


def is_tensor(x: Any) -> bool:
    return isinstance(x, (jax.Array, Variable))


def is_gpu_available() -> bool:
    return bool(jax.default_backend() == "gpu")


def dtype_name(dtype: Any) -> str | None:
    if isinstance(dtype, (np.dtype, type(jnp.float32))):
        return str(np.dtype(dtype).name)
    return None


def holds(dtype: str) -> bool:
    return dtype not in ("int64", "uint64", "float64", "complex128") or wide_dtypes.are_held()


#: For a number, it is many times faster than ``jnp.asarray``. It would narrow one of 64 bits.
_upload = jax.jit(jnp.asarray)
_NARROW = ("float32", "int32", "bool", "complex64")


def constant(array: np.ndarray[Any, Any], dtype: str | None) -> Tensor:
    name = dtype or array.dtype.name
    if not array.ndim and name in _NARROW and is_top_level():
        number = np.asarray(array, name)
        if np.isfinite(number):  # ``check_nans`` would take any other for a result.
            return _upload(number)
    if holds(name):
        return jnp.asarray(array, name)
    check_range(array.astype(name, copy=False))
    return jnp.asarray(array, jax.dtypes.canonicalize_dtype(name))


def constant_like(array: np.ndarray[Any, Any], dtype: str | None, like: Tensor) -> Tensor:
    return _beside(constant(array, dtype), like)


def index_range(n: int, like: Tensor) -> Tensor:
    return _beside(jax.lax.iota("int64" if holds("int64") else "int32", n), like)


def _beside(x: Tensor, like: Tensor) -> Tensor:
    # An array that is committed to no device follows the others, but a result may have no other.
    is_committed = not isinstance(like, _Tracer) and getattr(like, "committed", False)
    if is_committed and len(like.devices()) == 1:
        return jax.device_put(x, *like.devices())
    return x


def from_dlpack(x: Any) -> Tensor:
    with wide_dtypes.x64_for([np.zeros((), np.int64)]):  # Its dtype is not known yet.
        return jnp.from_dlpack(x)


def devices() -> list[Any]:
    return list(dict.fromkeys([*jnp.zeros(()).devices(), *jax.local_devices()]))


def to_device(x: Tensor, device: Any) -> Tensor:
    return jax.device_put(
        x, jax.local_devices(backend=device)[0] if type(device) is str else device
    )


def to_numpy(x: Tensor) -> Any:
    if _compat.is_differentiated(x):
        report_read("to_numpy")
    return np.asarray(jax.lax.stop_gradient(x) if isinstance(x, _Tracer) else x)


def cast(x: Tensor, dtype: str) -> Tensor:
    return x.astype(dtype)


def _reduction(reduce: Callable[..., Tensor]) -> Callable[[Tensor, Any, bool], Tensor]:
    return lambda x, axis, keepdims: reduce(x, axis, keepdims=keepdims)


sum, mean, prod, min, max = map(_reduction, (jnp.sum, jnp.mean, jnp.prod, jnp.min, jnp.max))


def _narrow(indices: Tensor, length: int) -> Tensor:
    """Indices in range. Without x64, JAX 0.10 cannot compile a gather or scatter by int64."""
    return indices.astype("int32") if length < 2**31 else indices


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return jnp.take(x, _narrow(indices, x.shape[axis]), axis, mode="clip")


def take_in_rows(x: Tensor, indices: Tensor) -> Tensor:
    return jnp.take_along_axis(x, _narrow(indices, x.shape[-1]), -1, mode="clip")


def segment_sum(x: Tensor, ids: Tensor, count: int) -> Tensor:
    return jax.ops.segment_sum(x, _narrow(ids, count), count)


def argsort(x: Tensor) -> Tensor:
    return jnp.argsort(x, stable=True)


def full_matmul(x: Tensor, y: Tensor) -> Tensor:
    return jnp.matmul(x, y, precision="highest")


def contract(x: Tensor, y: Tensor, equation: str) -> Tensor:
    return jnp.einsum(equation, x, y)


@jax.jit  # type: ignore[untyped-decorator]
def solve(a: Tensor, b: Tensor) -> Tensor:
    # In a stack, JAX 0.4.30 takes a zero pivot for one. XLA merges the two factorisations.
    pivots = jnp.diagonal(jax.lax.linalg.lu(stop_gradient(a))[0], 0, -2, -1)
    mark = jnp.where((pivots == 0).any(-1), jnp.nan, 1).astype(a.dtype)
    return jnp.linalg.solve(a, b) * mark[..., None, None]


try_solve = solve


@jax.jit  # type: ignore[untyped-decorator]
def pivot_product(x: Tensor) -> Tensor:
    factors, swaps, _ = jax.lax.linalg.lu(x)
    pivots = jnp.diagonal(factors, 0, -2, -1)
    return jnp.prod(jnp.where(swaps == jnp.arange(x.shape[-1]), pivots, -pivots), -1)


def solve_triangular(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return linalg.solve_triangular(a, b, lower=lower)


def qr(x: Tensor, is_complete: bool) -> Any:
    return jnp.linalg.qr(x, "complete" if is_complete else "reduced")


svd = functools.partial(jnp.linalg.svd, full_matrices=False)


def _fourier(transform: Any) -> Any:
    return lambda x, axes, *lengths: transform(x, *lengths, axes=axes)


fftn, ifftn = _fourier(jnp.fft.fftn), _fourier(jnp.fft.ifftn)
rfftn, irfftn = _fourier(jnp.fft.rfftn), _fourier(jnp.fft.irfftn)


def sparse_tensor(indices: Any, values: Tensor, shape: tuple[int, ...]) -> Any:
    from jax.experimental.sparse import BCOO

    return BCOO((values, jnp.asarray(indices)), shape=shape)


def is_sparse(x: Any) -> bool:
    return type(x).__module__.startswith("jax.experimental.sparse")


def to_dense(x: Any) -> Tensor:
    return x.todense()


def sparse_matmul(x: Any, y: Tensor) -> Tensor:
    return (x if x.dtype == y.dtype else x.astype(y.dtype)) @ y


@jax.jit  # type: ignore[untyped-decorator]
def eig(x: Tensor) -> tuple[Tensor, Tensor]:
    # In 0.10, the values of a very large or very small matrix come back at the wrong scale.
    size = jnp.max(jnp.abs(x), (-2, -1), keepdims=True, initial=0)
    least = 16 * float(jnp.finfo(size.dtype).tiny)  # So that no reciprocal is flushed to zero.
    is_extreme = (size > 1e6) | ((size < 1e-6) & (size > 0))
    scale = jnp.where(is_extreme, jnp.clip(size, least, 1 / least), 1)
    values, vectors = jnp.linalg.eig(x * (1 / scale))
    return values * scale[..., 0], vectors
