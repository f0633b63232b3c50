"""Save and restore all random state, as plain data that pickles."""

from __future__ import annotations

import random
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._hardware import launcher
from sciconfig._runtime import randomness
from sciconfig._runtime.state import runtime
from sciconfig._runtime.streams import entropy, fresh_bits, rng
from sciconfig._util import tracing
from sciconfig._util.messages import show, warn
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError

FORMAT_VERSION = 1
_PREFIX = "The state given to set_rng_state()"


def _plain(value: Any) -> Any:
    """Arrays become lists, since their pickles do not travel between NumPy's major versions."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def get_rng_state() -> dict[str, Any]:
    """The state of the streams, and of Python's, NumPy's and each framework's generators."""
    tracing.refuse_inside_jit("get_rng_state()")
    spec = runtime.load()
    streams = randomness.streams
    generators = {each.name: each.controls.generators for each in randomness.frameworks(spec)}
    return {
        "format_version": FORMAT_VERSION,
        "backend": spec.name,
        "rank": launcher.current().rank,
        "python": random.getstate(),
        "numpy": _plain(np.random.get_state(legacy=False)),
        "entropy": entropy(),
        "jax_seed": streams.jax_seed,
        "jax_keys_made": streams.jax_keys_made,
        "streams": [
            {"name": name, "per_rank": per_rank, "state": _plain(stream.bit_generator.state)}
            for (name, per_rank), stream in streams.generators.items()
        ],
        "frameworks": {name: each.get_state() for name, each in generators.items()},
        "unsaved": [text for each in generators.values() for text in each.unsaved()],
    }


def set_rng_state(state: Mapping[str, Any]) -> None:
    """Continue from what ``get_rng_state`` gave. Warns of each generator that cannot follow."""
    tracing.refuse_inside_jit("set_rng_state()")
    if not isinstance(state, Mapping) or "format_version" not in state:
        raise InvalidValueError(f"{_PREFIX}, {show(state)}, is not from get_rng_state().")
    if state["format_version"] != FORMAT_VERSION:
        raise UnsupportedError(
            f"{_PREFIX} has format {show(state['format_version'])}, and this sciconfig reads "
            f"format {FORMAT_VERSION}. Upgrade sciconfig."
        )
    spec = runtime.load()
    with ExitStack() as undo:
        undo.callback(randomness.snapshot(spec))
        try:
            missed = _restore(state, spec)
        except ConfigError as error:
            raise type(error)(f"{_PREFIX} {error}") from None
        except Exception as error:
            raise InvalidValueError(
                f"{_PREFIX} is damaged: {error!r}. Pass what get_rng_state() gave, unchanged."
            ) from error
        if missed:
            warn(
                f"set_rng_state() restored everything but: {'; '.join(missed)}. "
                "Draws from rng(name) always resume exactly."
            )
        undo.pop_all()


def _restore(state: Mapping[str, Any], spec: BackendSpec) -> list[str]:
    saved = {(item["name"], item["per_rank"]): item["state"] for item in state["streams"]}
    rank = launcher.current().rank
    if state["rank"] != rank and any(per_rank for _, per_rank in saved):
        raise InvalidValueError(
            f"holds the own streams of rank {state['rank']}, and this is rank {rank}. "
            "Save one state for each rank."
        )
    missed = list(state["unsaved"])
    present = {each.name: each.controls.generators for each in randomness.frameworks(spec)}
    if state["backend"] != spec.name:
        missed.append(f"the backend's generators, since it was saved on {state['backend']}")
        present.pop(spec.name)
    for name, theirs in state["frameworks"].items():
        if name in present:
            present[name].set_state(theirs)
        elif theirs and name not in (spec.name, state["backend"]):
            missed.append(f"the generators saved on {name}, which is not imported here")
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    streams = randomness.streams
    streams.entropy = int(state["entropy"])
    streams.jax_seed, streams.jax_keys_made = int(state["jax_seed"]), int(state["jax_keys_made"])
    # In place, since the program may hold a stream. One made since the save starts again.
    for key in {*saved, *streams.generators}:
        rng(*key).bit_generator.state = saved.get(key) or fresh_bits(*key).state
    return missed
