"""Seed, save and restore every generator in the process."""

from __future__ import annotations

import itertools
import random
import secrets
from contextlib import ExitStack
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec, Undo
from sciconfig._util.imports import is_imported

_unseedings = itertools.count()


class Streams:
    """What ``rng`` and ``jax_key`` draw from, until the next seeding."""

    def __init__(self, seed: int | None) -> None:
        #: None until the ranks have agreed on it, in a run with no seed.
        self.entropy = seed
        #: Counts alike on every rank, so that they move to fresh entropy without a word.
        self.unseeding = next(_unseedings) if seed is None else None
        self.jax_seed = secrets.randbits(31) if seed is None else seed
        self.jax_keys_made = 0
        #: By name, and by whether the stream is this rank's own.
        self.generators: dict[tuple[str, bool], Any] = {}


streams = Streams(None)


def frameworks(active: BackendSpec) -> list[BackendSpec]:
    """The active backend, and one for each other framework that the program has imported."""
    found = {active.framework: active}
    for spec in registry.built_in():
        if is_imported(spec.framework):
            found.setdefault(spec.framework, spec)
    return list(found.values())


def seed_all(active: BackendSpec, seed: int | None) -> None:
    import numpy as np

    global streams
    for spec in frameworks(active):
        spec.controls.generators.seed(seed)
    # After the frameworks, since Keras seeds these two as well.
    random.seed(seed)
    np.random.seed(seed)
    streams = Streams(seed)


def snapshot(active: BackendSpec) -> Undo:
    """A function that undoes all seeding and drawing from now on."""
    import numpy as np

    kept, attributes = streams, {**vars(streams), "generators": dict(streams.generators)}
    states = [(g, g.bit_generator.state) for g in streams.generators.values()]

    def restore_streams() -> None:
        global streams
        streams = kept
        vars(kept).update(attributes)
        for generator, state in states:
            generator.bit_generator.state = state

    undo = ExitStack()
    undo.callback(restore_streams)
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state(legacy=False))
    for spec in frameworks(active):
        undo.callback(spec.controls.generators.snapshot())
    return undo.close
