"""Named random streams on the host, and keys for JAX."""

from __future__ import annotations

import copy
import functools
import hashlib
import secrets
import sys
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from sciconfig._hardware import launcher, ranks
from sciconfig._runtime import seeding
from sciconfig._runtime.seeding import Key, SeedState, current_state
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError, UnsupportedError

_BITS: Any = vars(np.random.Generator)["bit_generator"]


class Stream(np.random.Generator):
    """A ``Generator`` that refuses to draw inside ``jit``.

    A named one follows each seeding. It does so at its next use, so that a seeding costs the same
    however many streams there are.
    """

    _key: Key | None = None
    _seed_state: SeedState | None = None

    def _follow(self) -> None:
        if self._key is not None and self._seed_state is not seeding.seed_state:
            # Another thread may still be drawing from the old bits, with the lock released.
            self._old_bits, seed_state = _BITS.__get__(self), current_state()
            np.random.Generator.__init__(self, bits_of(self._key))
            # A spawned process that is still importing the script may yet become a loader's worker.
            process = _from_multiprocessing("process", "current_process")
            self._seed_state = None if getattr(process, "_inheriting", False) else seed_state

    @property
    def bit_generator(self) -> np.random.BitGenerator:
        self._follow()
        bits: np.random.BitGenerator = _BITS.__get__(self)
        return bits

    _bit_generator = bit_generator  # The name that SciPy reads.

    def __reduce__(self) -> Any:
        bits = self.bit_generator
        if self._key is not None and _from_multiprocessing("context", "get_spawning_popen"):
            return _as_if_forked, (self._key, bits)
        return np.random.Generator, (bits,)


def _from_multiprocessing(module: str, function: str) -> Any:
    return getattr(sys.modules.get(f"multiprocessing.{module}"), function, lambda: None)()


def _as_if_forked(key: Key, bits: Any) -> Stream:
    """A stream that a new process is started with stays the stream of its name there."""
    runtime.load()
    if not key[1]:  # With per_rank, the worker has numbers of its own.
        seeding.seed_state.bits[key] = bits
    seeding.seed_state = seeding.seed_state.branch()
    return _named.get(key) or _name_a_stream(key, bits)


def _guarded(draw: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(draw)
    def guarded(stream: Stream, /, *args: Any, **kwargs: Any) -> Any:
        tracing.refuse_inside_jit("A draw from an rng stream", tracing.DRAW_WITH_A_KEY)
        if stream._seed_state is not seeding.seed_state:
            stream._follow()
        return draw(stream, *args, **kwargs)

    return guarded


for _name, _method in vars(np.random.Generator).items():
    if not _name.startswith("_") and callable(_method):
        setattr(Stream, _name, _guarded(_method))

_named: weakref.WeakValueDictionary[Key, Stream] = weakref.WeakValueDictionary()
#: Keeps alive the streams that a loop asks for by name at each step.
_recent: deque[Stream] = deque(maxlen=256)


def _name_a_stream(key: Key, bits: Any) -> Stream:
    stream = Stream(bits)
    stream._key = key
    _recent.append(stream)
    return _named.setdefault(key, stream)


def entropy() -> int:
    """What every stream derives from: the seed, or else a number drawn once for all ranks."""
    seed_state = seeding.seed_state
    if seed_state.entropy is None:
        if launcher.current().size == 1:
            seed_state.entropy = secrets.randbits(128)
        else:
            seed_state.entropy = ranks.hooks().shared_entropy() + (seed_state.unseeding or 0)
    return seed_state.entropy


def fresh_bits(key: Key, children: int = 0) -> np.random.PCG64:
    """A stream's bit generator at its start, as if it had spawned so many children."""
    (name, per_rank), seed_state = key, seeding.seed_state
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).digest()
    path = [int.from_bytes(digest, "little"), launcher.current().rank + 1 if per_rank else 0]
    apart = (seed_state.worker_number if per_rank else 0, *seed_state.loader)
    if per_rank and seed_state.fork:
        apart += (2**32 - 1, seed_state.fork)
    if any(apart):
        # No child from spawn() has a number this high, so none shares the path.
        path += [2**32 - 1, *apart]
    seeds = np.random.SeedSequence(entropy(), spawn_key=path, n_children_spawned=children)
    return np.random.PCG64(seeds)


def key_words(key: Key) -> Any:
    """The int32 words of ``random.key(name)``. The stream of that name starts from other words."""
    current_state()
    seeds: Any = fresh_bits(key).seed_seq
    return seeds.generate_state(10)[8:].astype(np.int32)


def bits_of(key: Key) -> Any:
    """The bit generator that a stream draws from now."""
    seed_state = seeding.seed_state
    holder = next((each for each in seed_state.lineage() if seed_state.continues(each, key)), None)
    if holder is seed_state:
        return seed_state.bits[key]
    if holder is None:
        return seed_state.bits.setdefault(key, fresh_bits(key))
    bits = np.random.PCG64(copy.copy(holder.bits[key].seed_seq))
    bits.state = holder.bits[key].state
    return seed_state.bits.setdefault(key, bits)


def rng(name: str = "default", per_rank: bool = False) -> np.random.Generator:
    """The random stream of this name. It restarts at each seeding, also where it is held.

    It draws on the host, so its numbers are equal on every backend and every rank, and one
    stream never shifts another. In a data loader's worker, it has numbers of its own.

    Args:
        name: What the numbers are for, such as ``"points"``.
        per_rank: Give each rank, worker process and joblib task numbers of its own.

    Returns:
        A NumPy ``Generator``: the same object for the same name.

    Raises:
        InvalidValueError: If the name is not a string.

    Example:
        >>> sc.set_random_seed(0)
        >>> points = sc.as_real(sc.rng("points").uniform(size=(100, 2)))
        >>> sc.rng("points") is sc.rng("points")
        True
    """
    if not isinstance(name, str):
        raise InvalidValueError(
            f"rng() takes a stream's name, such as 'points', and got {show(name)}. "
            "A seed goes to set_random_seed()."
        )
    runtime.load()
    key = (name, bool(per_rank))
    return _named.get(key) or _name_a_stream(key, bits_of(key))


def jax_key() -> Any:
    """A new JAX key. The sequence of keys follows from the seed.

    Returns:
        A key for the functions of ``jax.random``.

    Raises:
        UnsupportedError: On another backend than JAX.
        ConfigError: Inside ``jit``.

    Example:
        >>> sc.configure(backend="jax", random_seed=0)
        >>> import jax
        >>> jax.random.normal(sc.jax_key(), (3,)).shape
        (3,)
    """
    tracing.refuse_inside_jit("jax_key()", tracing.DRAW_WITH_A_KEY)
    spec = runtime.load()
    seed_state = current_state()
    seed = seed_state.jax_seed
    if seed_state.loader:
        seed = int(np.random.SeedSequence(seed, spawn_key=seed_state.loader).generate_state(1)[0])
    key = spec.controls.generators.key(seed, seed_state.jax_keys_made)
    if key is None:
        raise UnsupportedError(
            f"jax_key() needs the jax backend, and this is {spec.name}. "
            "Draw from rng(name), which works on every backend."
        )
    seed_state.jax_keys_made += 1
    return key
