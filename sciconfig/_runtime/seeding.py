"""Seed, save and restore every generator in the process.

A seed that the program asks for restarts them all. One from a variable, a file or a default is
only offered: to each package once, as soon as both are there, so that whatever the program seeds
later stays. A generator that can tell that the program seeded it earlier is passed over.
"""

from __future__ import annotations

import hashlib
import itertools
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec, Generators, Undo
from sciconfig._backends.keras import seeding as keras
from sciconfig._backends.shared import host_generators
from sciconfig._backends.shared.controls import together
from sciconfig._util.imports import is_ready
from sciconfig._util.messages import log

#: A stream's name, and whether it is this rank's own.
Key = tuple[str, bool]

_unseedings = itertools.count()
#: Which of its parent's workers or tasks this is. It is 0 in the parent too.
worker_number = 0
_task = 0
#: The packages whose generators we have seeded, so that their seed is not the program's own.
_ever_seeded: set[str] = set()
_undo_import: list[Undo] = []
#: Odd, so that its multiples give 2**32 workers different seeds.
_SEED_STRIDE = 0x9E3779B9
#: What the thread that is forking has prepared for its child.
_forking = threading.local()
#: The number of the fork that made this process, or 0. No seeding changes it.
_own_fork = 0


class SeedState:
    """All that follows from one seeding, until the next."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self.task, self.worker_number = _task, worker_number
        #: The workers and tasks that this process has started since.
        self.workers_started = 0
        #: Tells apart the processes forked since, at any depth. It is 0 in the one that seeded.
        self.fork = 0
        self.forks_made = 0
        #: The packages that have been given this seed, or offered it.
        self.reached: frozenset[str] = frozenset()
        #: None until the ranks have agreed on it, in a run with no seed.
        self.entropy = seed
        #: Counts alike on every rank, so that they move to fresh entropy without a word.
        self.unseeding = next(_unseedings) if seed is None else None
        #: What tells apart the data loaders' workers, if this has been told of one.
        self.loader: tuple[int, ...] = ()
        self.is_seeded_in_loader = False
        self.jax_seed = secrets.randbits(31) if seed is None else seed
        self.jax_keys_made = 0
        #: The streams' bit generators. One that is missing may be in the parent.
        self.bits: dict[Key, Any] = {}
        self.parent: SeedState | None = None

    def branch(self) -> SeedState:
        """One that goes on from here and leaves this be, at no cost for each stream."""
        other = SeedState.__new__(SeedState)
        vars(other).update(vars(self), bits={}, parent=self if self.bits else self.parent)
        return other

    def lineage(self) -> Iterator[SeedState]:
        each: SeedState | None = self
        while each is not None:
            yield each
            each = each.parent

    def continues(self, earlier: SeedState, key: Key) -> bool:
        """Whether a stream goes on from that one's. A forked child's own streams start anew."""
        return key in earlier.bits and (not key[1] or earlier.fork == self.fork)


seed_state = SeedState(None)


def frameworks(active: BackendSpec | None) -> dict[str, Generators]:
    """The generators of each imported framework, by the name of its backend, and Keras's."""
    specs: dict[str, BackendSpec] = {}
    for spec in filter(None, (active, *registry.built_in())):
        if is_ready(spec.framework):
            specs.setdefault(spec.framework, spec)
    found = {spec.name: spec.controls.generators for spec in specs.values()}
    return {**found, "keras": keras.GENERATORS} if keras.is_in_use() else found


def _packages(active: BackendSpec | None) -> dict[str, Generators]:
    # The two TensorFlows are one package, and NumPy's generator is among the host's.
    names = {spec.name: spec.framework for spec in (*registry.built_in(), active) if spec}
    found = {names.get(name, name): each for name, each in frameworks(active).items()}
    found.pop("numpy", None)
    if copies := len(keras.keras_2_seeds()):  # TensorFlow 2.15 may have tf_keras beside its own.
        found = {f"keras 2 (copy {copies})": keras.KERAS_2, **found}
    # The host's go last, since Keras 2 seeds them as well.
    return {
        **found,
        "random": host_generators.PYTHON,
        **({"numpy": host_generators.NUMPY} if is_ready("numpy") else {}),
    }


def restart(active: BackendSpec, seed: int | None) -> None:
    global seed_state
    seed_state, packages = SeedState(seed), _packages(active)
    seed_state.reached, seed_state.is_seeded_in_loader = frozenset(packages), bool(loader_worker())
    _ever_seeded.update(packages)
    for generators in packages.values():
        generators.seed(seed)


def is_due(active: BackendSpec, seed: int | None) -> bool:
    """Whether ``offer`` would do anything."""
    if seed is None:
        return seed_state.seed is not None
    return not _is_current(seed) or not seed_state.reached.issuperset(_packages(active))


def _is_current(seed: int | None) -> bool:
    return (seed, _task) == (seed_state.seed, seed_state.task)


def offer(active: BackendSpec, seed: int | None) -> None:
    global seed_state
    if not _is_current(seed):
        seed_state = SeedState(seed)
    # Workers that all began at one seed would repeat each other's samples.
    own = (
        None if seed is None else (seed + (worker_number + seed_state.fork) * _SEED_STRIDE) % 2**32
    )
    # The host's come first: once Keras 2 has seeded NumPy, that looks like the program's doing.
    for name, generators in reversed(_packages(active).items()):
        if name in seed_state.reached:
            continue
        restore_host = (
            together()
            if generators in (host_generators.PYTHON, host_generators.NUMPY)
            else host_snapshot()
        )
        if name in _ever_seeded:
            generators.seed(own)
        elif own is not None and generators.offer(own):
            _ever_seeded.add(name)
        elif own is not None:
            log.info("%s keeps the seed that the program gave it", name)
        restore_host()
        seed_state.reached |= {name}


def begin_task(number: int) -> None:
    """In a worker: the next offer of a seed restarts the generators, even if it is the same."""
    global worker_number, _task
    worker_number, _task = number, _task + 1


def offer_again(package: str) -> None:
    seed_state.reached -= {package}


def host_snapshot() -> Undo:
    """A function that undoes what is done to Python's and NumPy's global generators from now on."""
    present = [
        host_generators.PYTHON,
        *([host_generators.NUMPY] if is_ready("numpy.random") else []),
    ]
    return together(*(each.snapshot() for each in present))


def begin_import() -> None:
    """JAX and Keras draw as they are imported, which must not shift a seeded program's numbers."""
    _undo_import[:] = [] if seed_state.seed is None else [host_snapshot()]


def end_import() -> None:
    """Undo the draws since ``begin_import``."""
    while _undo_import:
        _undo_import.pop()()


def snapshot(active: BackendSpec) -> Undo:
    """A function that undoes all seeding and drawing from now on. It may be called again."""
    global seed_state
    kept, fork = seed_state, _own_fork

    def restore_seed_state() -> None:
        global seed_state
        seed_state = kept

    restore_all = together(
        restore_seed_state, *(each.snapshot() for each in _packages(active).values())
    )

    def restore() -> None:
        restore_all()
        if _own_fork != fork:  # A child has left a block that its parent began.
            _prepare_child(active, _own_fork)()

    seed_state = kept.branch()
    return restore


def loader_worker() -> tuple[int, ...]:
    """In a data loader's worker, numbers that differ between workers and between passes."""
    for name in ("torch.utils.data", "paddle.io"):
        info = getattr(sys.modules.get(name), "get_worker_info", lambda: None)()
        if info is not None:
            return int(info.seed), int(info.id)
    return ()


def current_state() -> SeedState:
    """In a data loader's worker, the streams start anew, unless the worker has seeded them."""
    global seed_state
    loader = loader_worker()
    if loader and not seed_state.loader and not seed_state.is_seeded_in_loader:
        seed_state = seed_state.branch()
        # The loader's numbers take the place of the fork's, so that its start method is no matter.
        seed_state.loader, seed_state.parent, seed_state.fork = loader, None, 0
    return seed_state


def _prepare_child(active: BackendSpec | None, fork: int) -> Callable[[], None]:
    """A function that gives this process, or its forked child, the numbers of that fork."""
    packages = {} if seed_state.seed is None else _packages(active)
    reseed = [each.prepare_fork(fork * _SEED_STRIDE) for each in packages.values()]

    def in_child() -> None:
        global seed_state, _own_fork
        # As a branch, it has each stream look at its next draw at what kind of process this is.
        seed_state, _own_fork = seed_state.branch(), fork
        seed_state.fork, seed_state.forks_made = fork, 0
        for each in reseed:
            each()

    return in_child


def before_fork(active: BackendSpec | None) -> None:
    """Forks count from the last seeding, so that a second pool differs and a second run repeats."""
    _forking.in_child, parent = None, current_state()
    count = parent.forks_made = parent.forks_made + 1
    family = int.from_bytes(hashlib.sha256(str(parent.fork).encode()).digest()[:8], "little")
    _forking.in_child = _prepare_child(active, family + count)


def after_fork() -> None:
    in_child = vars(_forking).pop("in_child", None)
    if in_child is not None:
        in_child()
