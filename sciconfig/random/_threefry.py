"""Threefry-2x32 with 20 rounds (Salmon et al., 2011), in portable ops.

Entry ``i`` of a draw comes from the cipher of the counter ``(0, i)``, as in JAX's partitionable
layout. The words are int32, since PyTorch has few unsigned kernels and Paddle none.
"""

from __future__ import annotations

import functools
import importlib.util

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.random import RandomSupport
from sciconfig._ops import op_table  # noqa: F401
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of
from sciconfig._runtime.state import runtime

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA


@functools.cache
def support() -> RandomSupport:
    """What the loaded backend offers for draws."""
    spec = runtime.load()
    has_module = importlib.util.find_spec(f"{spec.package}.random")
    return RandomSupport(spec.module("random") if has_module else None)


def width(x: Tensor) -> int:
    return 64 if dtype_of(x) == "int64" else 32


def low_bits(x: Tensor, count: int) -> Tensor:
    return native.bitwise_and(x, constant(2**count - 1, x))


def shift_left(x: Tensor, count: int) -> Tensor:
    return native.bitwise_left_shift(x, constant(count, x))


def shift_right(x: Tensor, count: int) -> Tensor:
    """Zeros come in at the top, as for an unsigned integer."""
    return low_bits(native.bitwise_right_shift(x, constant(count, x)), width(x) - count)


def rotate_left(x: Tensor, count: int) -> Tensor:
    return native.bitwise_or(shift_left(x, count), shift_right(x, 32 - count))


def _cipher(k0: Tensor, k1: Tensor, x0: Tensor, x1: Tensor) -> tuple[Tensor, Tensor]:
    schedule = k0, k1, native.bitwise_xor(native.bitwise_xor(k0, k1), constant(_PARITY, k0))
    x0, x1 = x0 + k0, x1 + k1
    for group in range(1, 6):
        for count in _ROTATIONS[(group - 1) % 2]:
            x0 = x0 + x1
            x1 = native.bitwise_xor(rotate_left(x1, count), x0)
        x0, x1 = x0 + schedule[group % 3], x1 + (schedule[(group + 1) % 3] + constant(group, k0))
    return x0, x1


def words(key: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """The two random words for each of a row of counters."""
    high = native.reshape(constant(0, key), (1,))
    x0, x1 = support().traced_once(_cipher)(key[0:1], key[1:2], high, places)
    return x0, x1


def derived_keys(key: Tensor, high: Tensor, low: Tensor) -> Tensor:
    """A key for each counter ``(high, low)``, of which ``low`` is a row."""
    # A compiler takes long over a chain of unrolled ciphers, and a framework's own is a loop.
    cipher = support().threefry or support().traced_once(_cipher)
    return native.stack(list(cipher(key[0:1], key[1:2], native.reshape(high, (1,)), low)), 1)


def random_bits(key: Tensor, places: Tensor, dtype: str = "int32") -> Tensor:
    """Integers whose every bit is random."""
    x0, x1 = words(key, places)
    if dtype == "int32":
        return native.bitwise_xor(x0, x1)
    high, low = native.cast(x0, dtype), native.cast(x1, dtype)
    return native.bitwise_or(shift_left(high, 32), low_bits(low, 32))
