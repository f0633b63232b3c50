"""The kernels that each name keeps, and its counters."""

from __future__ import annotations

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show, suggest, warn
from sciconfig.errors import InvalidValueError

#: A cache thrashes when it evicts this many kernels within this many calls.
_THRASH_EVICTIONS, _THRASH_CALLS = 6, 60
_REMEMBERED_FAILURES = 256


class CacheInfo(NamedTuple):
    """What has become of the calls made with kernels on."""

    #: Calls that found their kernel built.
    hits: int
    #: Calls that built a kernel, or tried to.
    misses: int
    #: Kernels that were dropped to make room.
    evictions: int
    #: Calls that the plain function answered.
    fallbacks: int


class CachedKernel:
    """One kernel."""

    __slots__ = ("cuts", "is_compiled", "is_ready", "kernel", "used")

    def __init__(self, kernel: Callable[..., Any], is_compiled: bool) -> None:
        self.kernel = kernel
        #: True for the plain function under ``jit``, and False for a registered kernel.
        self.is_compiled = is_compiled
        #: False while it waits to be verified. The mode is part of the key.
        self.is_ready = runtime.current["kernels"] != "verify"
        #: For each way of calling, how many arguments the kernel takes by position.
        self.cuts: dict[Hashable, int] = {}
        self.used = 0


class KernelCache:
    """A hit takes no lock: it reads ``entries``, and stamps the entry with ``next(clock)``."""

    def __init__(self, name: str) -> None:
        self.name = name
        #: Held while a kernel is built. A factory may call other accelerated functions.
        self.lock = threading.RLock()
        self.entries: dict[Hashable, CachedKernel] = {}
        #: The keys whose kernel could not be built, oldest first.
        self.failed: dict[Hashable, None] = {}
        self._warned: set[Hashable] = set()
        self.reset()

    def reset(self) -> None:
        with self.lock:
            self.drop()
            # Unlike += 1, next() loses no count between threads.
            self.clock, self._fallbacks = itertools.count(), itertools.count()
            self._other_ticks = self._readings = self._misses = self._evictions = 0
            self._evicted_at: deque[int] = deque(maxlen=_THRASH_EVICTIONS)

    def drop(self) -> None:
        with self.lock:
            self.entries.clear()
            self.failed.clear()
            self._warned.clear()

    def _tick(self) -> int:
        self._other_ticks += 1
        return next(self.clock)

    def info(self) -> CacheInfo:
        with self.lock:
            self._readings += 1
            hits = self._tick() - self._other_ticks + 1
            fallbacks = next(self._fallbacks) - self._readings + 1
            return CacheInfo(hits, self._misses, self._evictions, fallbacks)

    def count_fallback(self) -> None:
        next(self._fallbacks)

    def warn_once(self, topic: Hashable, message: str) -> None:
        """Warn once for each topic, until the name is registered again or cleared."""
        if topic not in self._warned:
            warn(message)
            self._warned.add(topic)

    def find(self, key: Hashable, build: Callable[[], CachedKernel | None]) -> CachedKernel | None:
        """The entry for a key, built by one thread only. None if it cannot be built."""
        with self.lock:
            entry = self.entries.get(key)
            if entry is not None:
                entry.used = next(self.clock)
            elif key not in self.failed:
                self._misses += 1
                entry = build()
                if entry is None:
                    self.fail(key)
                else:
                    entry.used = self._tick()
                    self.entries[key] = entry
            self._trim()
            return entry

    def fail(self, key: Hashable) -> None:
        """Leave a key to the plain function. It takes no room from the kernels that work."""
        with self.lock:
            self.entries.pop(key, None)
            self.failed[key] = None
            if len(self.failed) > _REMEMBERED_FAILURES:
                del self.failed[next(iter(self.failed))]

    def _trim(self) -> None:
        size = runtime.current["kernel_cache_size"]
        excess = len(self.entries) - size
        if excess <= 0:
            return
        for key in sorted(self.entries, key=lambda key: self.entries[key].used)[:excess]:
            del self.entries[key]
        self._evictions += excess
        times = self._evicted_at
        times.append(self._tick())
        if len(times) == _THRASH_EVICTIONS and times[-1] - times[0] < _THRASH_CALLS:
            self.warn_once(
                "thrash",
                f"The kernel cache of {self.name} is thrashing: it keeps {size} kernels, and "
                f"has dropped {self._evictions} to build others. Raise kernel_cache_size, or "
                "keep the shapes fixed.",
            )


_caches: dict[str, KernelCache] = {}


def cache_of(name: str) -> KernelCache:
    return _caches.get(name) or _caches.setdefault(name, KernelCache(name))


def cache_info(name: str) -> CacheInfo:
    """The hits, misses, evictions and fallbacks of a name, since the start or ``clear()``.

    Args:
        name: The name of the accelerated function or class.

    Returns:
        The four counts, as a namedtuple.
    """
    if not isinstance(name, str) or name not in _caches:
        raise InvalidValueError(
            f"cache_info got {show(name)}, which is not the name of an accelerated function or "
            f"class. {suggest(name, _caches)}Choices: {', '.join(sorted(_caches)) or 'none yet'}."
        )
    return _caches[name].info()


def clear() -> None:
    """Free every cached kernel, and zero the counters. What was registered stays so."""
    for cache in list(_caches.values()):
        cache.reset()


def _after_fork() -> None:
    for cache in _caches.values():
        cache.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
