"""Keras 3's global generator, on any framework, and the one that seeds Keras 2's initialisers."""

from __future__ import annotations

import random
import sys
from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Generators
from sciconfig._backends.keras import _compat, packages


def is_in_use() -> bool:
    return packages.keras3() is not None and _state() is not None


def _state() -> Any:
    return _compat.keras3_state(packages.keras3())


def _can_be_read() -> bool:
    is_on_tensorflow = packages.keras3().backend.backend() == "tensorflow"
    return not is_on_tensorflow or sys.modules["tensorflow"].executing_eagerly()


class _KerasGenerators(Generators):
    def seed(self, seed: int | None) -> None:
        # keras.utils.set_random_seed would import TensorFlow, and seed all else again. The
        # generator is made anew at the next draw, from Python's.
        self.set_state({"seed": seed})

    def offer(self, seed: int) -> bool:
        return self.read() is None and super().offer(seed)

    def read(self) -> int | None:
        return getattr(_state(), "global_random_seed", None)

    def get_state(self) -> dict[str, Any]:
        seeds = getattr(_state(), "global_seed_generator", None)
        words = seeds.state.numpy().tolist() if seeds is not None and _can_be_read() else None
        return {"seed": self.read(), "generator": words}

    def set_state(self, state: Mapping[str, Any]) -> None:
        theirs = _state()
        theirs.global_random_seed = state.get("seed")
        if state.get("generator") is None:
            theirs.global_seed_generator = None
            return
        if getattr(theirs, "global_seed_generator", None) is None:
            theirs.global_seed_generator = packages.keras3().random.SeedGenerator(0)
        theirs.global_seed_generator.state.assign(state["generator"])


def keras_2_seeds() -> list[Any]:
    """For each Keras 2 that is imported, the holder of its ``generator``."""
    return list(filter(None, map(_compat.keras2_seeds, packages.keras2_modules())))


class _Keras2Generators(Generators):
    """For a Keras 2 that is imported after TensorFlow, with whose generators it is saved."""

    def seed(self, seed: int | None) -> None:
        for seeds in keras_2_seeds():
            seeds.generator = random.Random(seed)

    def offer(self, seed: int) -> bool:
        for seeds in keras_2_seeds():
            seeds.generator = getattr(seeds, "generator", None) or random.Random(seed)
        return True


GENERATORS, KERAS_2 = _KerasGenerators(), _Keras2Generators()
