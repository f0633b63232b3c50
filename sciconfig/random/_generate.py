"""Runs a sampler in the generated kernel, as one compiled function, or op by op."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._cgen import compiler, launch
from sciconfig._ops.native import native, transforms
from sciconfig._ops.operands import constant, dtype_of, tensor
from sciconfig._runtime.state import runtime
from sciconfig.random import _rounding, _samplers
from sciconfig.random._normal import PIECES
from sciconfig.random._samplers import CASES, ROTATIONS, working_dtype
from sciconfig.random._threefry import support

Sampler = Callable[..., Tensor]
Shape = tuple[int, ...]

_CASE_NUMBERS = {name: i for i, name in enumerate(dict.fromkeys([*CASES.values(), "BOUNDS"]))}
_FLAGS = ("-O3", "-fno-math-errno", "-fno-trapping-math")
#: Op by op, a draw is made in blocks of so many entries, which bounds the temporaries.
_BLOCK = 2**20


@functools.cache
def _kernel(is_wide: bool) -> launch.Kernel | None:
    pieces = [
        f"{{{piece.start}, {piece.shift}, {len(words)}, {{{', '.join(words)}}}}}"
        for piece in PIECES["float64" if is_wide else "float32"]
        for words in [piece.coefficients.split()]
    ]
    lines = [
        f"#define WIDE {int(is_wide)}",
        f"#define PIECES {', '.join(pieces)}",
        f"enum {{ {', '.join(_CASE_NUMBERS)} }};",
        compiler.text_of("threefry.c"),
    ]
    return launch.kernel("random", "\n".join(lines), _FLAGS)


def _kernel_for(xs: list[Tensor], dtype: str) -> launch.Kernel | None:
    return _kernel("64" in dtype) if support().uses_kernel and launch.can_call(xs) else None


def counters(count: int, like: Tensor) -> Tensor:
    """The int32 from 0 below ``count``, on the device of ``like``."""
    own = support().counters
    return own(count, like) if own else tensor(np.arange(count, dtype=np.int32), None, like)


def _result_shape(sampler: Sampler, shape: Shape) -> Shape:
    return (*shape, 2) if CASES[sampler] == "KEYS" else shape


def _in_ops(
    sampler: Sampler, shape: Shape, dtype: str, block: int, key: Tensor, *numbers: Any
) -> Tensor:
    count, parameters = math.prod(shape), [tensor(x, None, key) for x in numbers]
    rows = []
    for start in range(0, count, block):
        places = counters(min(block, count - start), key)
        rows.append(sampler(key, places + constant(start, key), dtype, *parameters))
    row = rows[0] if len(rows) == 1 else native.concat(rows, 0)
    return native.reshape(row, _result_shape(sampler, shape))


@functools.lru_cache(maxsize=1024)
def _fused(sampler: Sampler, shape: Shape, dtype: str) -> Any:
    def draw(key: Tensor, *numbers: Tensor) -> Tensor:
        return _in_ops(sampler, shape, dtype, math.prod(shape), key, *numbers)

    draw.__name__ = sampler.__name__
    return support().fused(draw)  # type: ignore[misc]


def in_ops(sampler: Sampler, key: Tensor, shape: Shape, dtype: str, *parameters: Any) -> Tensor:
    """``generate``, for parameters that are arrays or tensors with no axes."""
    if support().fused and runtime.current["xla_jit"] is not False:
        return _fused(sampler, shape, dtype)(key, *parameters)
    block = math.prod(shape) if transforms().is_traced(key) else _BLOCK
    return _in_ops(sampler, shape, dtype, block, key, *parameters)


def generate(sampler: Sampler, key: Tensor, shape: Shape, dtype: str, *numbers: Any) -> Tensor:
    """A sampler's draw, for Python numbers that the dtype holds. 16-bit floats give float32."""
    count, work = math.prod(shape), working_dtype(dtype)
    result = _result_shape(sampler, shape), "bool" if sampler is _samplers.bernoulli else work
    if not count:
        return tensor(np.empty(*result), None, key)
    if kernel := _kernel_for([key], work):
        if numbers and work[0] == "f":
            numbers = struct.unpack("q" * len(numbers), struct.pack("d" * len(numbers), *numbers))
        case, rotation = _CASE_NUMBERS[CASES[sampler]], ROTATIONS.get(dtype, 0)
        given = (case, count, rotation, *numbers, 0, 0, 0, 0)[:7]
        return kernel([key], [result], given, is_small=count < 2**15)[0]
    return in_ops(sampler, key, shape, dtype, *[np.asarray(x, work) for x in numbers])


def multiply_add(fractions: Tensor, span: Tensor, low: Tensor) -> Tensor:
    """``fractions * span + low`` with one rounding, for bounds that are tensors."""
    shape, dtype = tuple(fractions.shape), dtype_of(fractions)
    period = shape[len(shape) - max(len(span.shape), len(low.shape)) :]
    if 0 not in shape and _kernel_for([fractions], dtype):
        xs = [fractions, *(native.broadcast_to(x, period or (1,)) for x in (span, low))]
        if kernel := _kernel_for(xs, dtype):
            numbers = _CASE_NUMBERS["BOUNDS"], math.prod(shape), math.prod(period)
            return kernel(xs, [(shape, dtype)], numbers)[0]
    return _rounding.multiply_add(fractions, span, low)
