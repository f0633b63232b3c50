"""Makes keys from seeds, from names and from other keys."""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.elementwise import select
from sciconfig._ops.native import native
from sciconfig._ops.operands import constant, dtype_of, kind_of, tensor
from sciconfig._runtime import streams
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig.errors import ConfigError, InvalidValueError
from sciconfig.random import _samplers
from sciconfig.random._arguments import ShapeLike, as_key, draw_shape
from sciconfig.random._generate import generate, in_ops
from sciconfig.random._threefry import shift_right, support


def wrap(number: Any, bits: int) -> Any:
    """The signed integer that has the lowest bits of this one."""
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _words(what: str, value: Any, like: Tensor = None) -> tuple[Any, Any]:
    """The upper and the lower word of an integer. One that fits 32 bits has no upper word."""
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool):
        if -(2**63) <= (number := int(value)) < 2**64:
            return (0 if -(2**31) <= number < 0 else wrap(number >> 32, 32)), wrap(number, 32)
    elif native.is_tensor(value) or isinstance(value, np.ndarray):
        x = tensor(value, None, like)
        if kind_of(dtype_of(x)) in "iu" and not len(x.shape):
            low = tensor(x, "int32")
            if "64" not in dtype_of(x):
                return constant(0, low), low
            high = tensor(shift_right(tensor(x, "int64"), 32), "int32")
            if dtype_of(x) == "int64":
                high = select(native.equal(tensor(low, "int64"), x), 0, high)
            return high, low
    raise InvalidValueError(
        f"{what} = {show(value)} is not one integer of at most 64 bits. Pass an int, or an integer "
        "tensor with no axes."
    )


def key(seed: Any = "default", per_rank: bool = False) -> Tensor:
    """A key from an integer, or from a name and the global seed.

    Args:
        seed: An integer gives the key of ``jax.random.key``. A name, such as ``"points"``, gives a
            key that follows from the global seed and that name, and is equal on all ranks.
        per_rank: With a name, give each rank, worker process and joblib task a key of its own.

    Returns:
        An int32 tensor of shape ``(2,)``. The same arguments give the same key until the next
        seeding, so go on from it with ``split``.

    Raises:
        InvalidValueError: If the seed is neither an integer nor a name.
        ConfigError: For a name inside ``jit``, which would keep the key under a later seed.

    Example:
        >>> sc.to_numpy(sc.random.key(7)).tolist()
        [0, 7]
    """
    runtime.load_for(seed)
    if isinstance(seed, str):
        if tracing.state.depth:
            raise ConfigError(
                f"random.key({seed!r}) is not allowed inside jit, scan, cond or vmap: a trace "
                "would keep the key under a later seed. Make it outside, and pass it in."
            )
        return tensor(streams.key_words((seed, bool(per_rank))))
    if per_rank:
        raise InvalidValueError(
            f"per_rank = True needs a name, and seed = {show(seed)} is none. Pass a name, or use "
            "random.fold_in(random.key(seed), sciconfig.rank)."
        )
    words = _words("random.key's seed", seed)
    return tensor(np.array(words, np.int32)) if type(words[1]) is int else native.stack([*words], 0)


def split(key: Tensor, num: ShapeLike = 2) -> Tensor:
    """New keys that are independent of one another and of ``key``.

    Args:
        key: A key, which should not be used again.
        num: How many keys, or their shape.

    Returns:
        The keys, of shape ``(num, 2)``. They can be unpacked on every backend, also inside ``jit``.

    Raises:
        InvalidValueError: If the key is no key, or ``num`` is no count.

    Example:
        >>> key, subkey = sc.random.split(sc.random.key(0))
        >>> sc.to_numpy(subkey).tolist()
        [928981903, -841280227]
    """
    parent, shape = as_key("split", key), draw_shape("split", (num,) if type(num) is int else num)
    return support().unpackable(generate(_samplers.keys, parent, shape, "int32"))


def fold_in(key: Tensor, data: Any) -> Tensor:
    """A new key from a key and an integer, such as the number of a step.

    Args:
        key: A key, which may be used again with other data.
        data: An int, or an integer tensor with no axes.

    Returns:
        A key. For ``data`` from 0 up, it is that entry of ``split(key, data + 1)``.

    Raises:
        InvalidValueError: If the key is no key, or the data is not one integer.

    Example:
        >>> sc.to_numpy(sc.random.fold_in(sc.random.key(0), 1)).tolist()
        [928981903, -841280227]
    """
    parent = as_key("fold_in", key)
    words = _words("random.fold_in's data", data, parent)
    run = generate if type(words[1]) is int else in_ops
    return run(_samplers.folded, parent, (), "int32", *words)
