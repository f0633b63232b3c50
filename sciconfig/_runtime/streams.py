"""Named random streams on the host, and keys for JAX."""

from __future__ import annotations

import functools
import hashlib
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._hardware import launcher, ranks
from sciconfig._runtime import randomness
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError


class Stream(np.random.Generator):
    """A ``Generator`` that refuses to draw inside ``jit``."""


def _guarded(draw: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(draw)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        tracing.refuse_inside_jit("A draw from an rng stream")
        return draw(*args, **kwargs)

    return guarded


for _name, _method in vars(np.random.Generator).items():
    if not _name.startswith("_") and callable(_method):
        setattr(Stream, _name, _guarded(_method))


def entropy() -> int:
    """What every stream derives from: the seed, or else a number drawn once for all ranks."""
    streams = randomness.streams
    if streams.entropy is None:
        if launcher.current().size == 1:
            streams.entropy = secrets.randbits(128)
        else:
            shared = ranks.hooks().shared_entropy()
            streams.entropy = shared + (streams.unseeding or 0)
    return streams.entropy


def fresh_bits(name: str, per_rank: bool) -> np.random.PCG64:
    """A stream's bit generator, at its start."""
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).digest()
    key = (int.from_bytes(digest, "little"), launcher.current().rank + 1 if per_rank else 0)
    return np.random.PCG64(np.random.SeedSequence(entropy(), spawn_key=key))


def rng(name: str = "default", per_rank: bool = False) -> np.random.Generator:
    """The random stream of this name: the same object until the next seeding.

    It draws on the host, so its numbers are equal on every backend and every rank, and one
    stream never shifts another. With ``per_rank``, each rank gets numbers of its own.
    """
    if not isinstance(name, str):
        raise InvalidValueError(
            f"rng() takes a stream's name, such as 'points', and got {show(name)}. "
            "A seed goes to set_random_seed()."
        )
    runtime.load()
    key, generators = (name, bool(per_rank)), randomness.streams.generators
    stream: Stream = generators.get(key) or generators.setdefault(key, Stream(fresh_bits(*key)))
    return stream


def jax_key() -> Any:
    """A new JAX key. The sequence of keys follows from the seed."""
    tracing.refuse_inside_jit("jax_key()")
    spec = runtime.load()
    streams = randomness.streams
    key = spec.controls.generators.key(streams.jax_seed, streams.jax_keys_made)
    if key is None:
        raise UnsupportedError(
            f"jax_key() needs the jax backend, and this is {spec.name}. "
            "Draw from rng(name), which works on every backend."
        )
    streams.jax_keys_made += 1
    return key
