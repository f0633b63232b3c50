"""Save and restore all random state, as plain data that pickles."""

from __future__ import annotations

import random
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.shared import host_generators
from sciconfig._hardware import launcher
from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig._runtime.streams import entropy, fresh_bits
from sciconfig._util import tracing
from sciconfig._util.messages import show, warn
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError

FORMAT_VERSION = 2
_PREFIX = "The state given to set_rng_state()"


def _plain(value: Any) -> Any:
    """Arrays become lists, since their pickles do not travel between NumPy's major versions."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def get_rng_state() -> dict[str, Any]:
    """The state of the streams, and of Python's, NumPy's and each framework's generators.

    Returns:
        Plain Python values for ``set_rng_state``, which pickle and which ``save`` takes.

    Raises:
        ConfigError: If the backend cannot be loaded with the settings given.

    Example:
        >>> sc.save("run.npz", {"step": 100, "rng": sc.get_rng_state()})
    """
    tracing.refuse_inside_jit("get_rng_state()")
    spec = runtime.load()
    seed_state, generators = seeding.current_state(), seeding.frameworks(spec)
    streams = {
        key: bits
        for each in [*seed_state.lineage()][::-1]
        for key, bits in each.bits.items()
        if seed_state.continues(each, key)
    }
    return {
        "format_version": FORMAT_VERSION,
        "backend": spec.name,
        "rank": launcher.current().rank,
        "python": random.getstate(),
        "numpy": _plain(host_generators.NUMPY.get_state()),
        "entropy": entropy(),
        "worker": {"number": seed_state.worker_number, "loader": list(seed_state.loader)},
        "workers_started": seed_state.workers_started,
        "forks": {"number": seed_state.fork, "made": seed_state.forks_made},
        "jax_seed": seed_state.jax_seed,
        "jax_keys_made": seed_state.jax_keys_made,
        "streams": [
            {
                "name": name,
                "per_rank": per_rank,
                "state": _plain(bits.state),
                "children": int(bits.seed_seq.n_children_spawned),
            }
            for (name, per_rank), bits in streams.items()
        ],
        "frameworks": {name: each.get_state() for name, each in generators.items()},
        "unsaved": [text for each in generators.values() for text in each.unsaved()],
    }


def set_rng_state(state: Mapping[str, Any]) -> None:
    """Continue from a saved state. Warns of each generator that cannot follow.

    Args:
        state: What ``get_rng_state`` gave, in this process or another.

    Raises:
        InvalidValueError: If it is no such state, or is from a later version.

    Example:
        >>> state = sc.get_rng_state()
        >>> first = sc.rng().random()
        >>> sc.set_rng_state(state)
        >>> sc.rng().random() == first
        True
    """
    tracing.refuse_inside_jit("set_rng_state()")
    if not isinstance(state, Mapping) or "format_version" not in state:
        raise InvalidValueError(f"{_PREFIX}, {show(state)}, is not from get_rng_state().")
    if state["format_version"] not in (1, FORMAT_VERSION):
        raise UnsupportedError(
            f"{_PREFIX} has format {show(state['format_version'])}, and this sciconfig reads "
            f"up to format {FORMAT_VERSION}. Upgrade sciconfig."
        )
    spec = runtime.load()
    with ExitStack() as undo:
        undo.callback(seeding.snapshot(spec))
        try:
            missed = _restore(
                _from_format_1(state) if state["format_version"] == 1 else state, spec
            )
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


def _from_format_1(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """It did not count the children of streams, and kept Keras 3 with TensorFlow."""
    frameworks = dict(state["frameworks"])
    for saved in state["frameworks"].values():
        if "seed" in saved.get("keras", {}).get("keras", {}):
            frameworks["keras"] = saved["keras"]["keras"]
    return {
        **state,
        "worker": {"number": 0, "loader": []},
        "workers_started": 0,
        "streams": [{**item, "children": 0} for item in state["streams"]],
        "frameworks": frameworks,
    }


def _restore(state: Mapping[str, Any], spec: BackendSpec) -> list[str]:
    rank = launcher.current().rank
    if state["rank"] != rank and any(item["per_rank"] for item in state["streams"]):
        raise InvalidValueError(
            f"holds the own streams of rank {state['rank']}, and this is rank {rank}. "
            "Save one state for each rank."
        )
    missed, present = list(state["unsaved"]), seeding.frameworks(spec)
    if state["backend"] != spec.name:
        missed.append(f"the backend's generators, since it was saved on {state['backend']}")
        present.pop(spec.name)
    for name, theirs in state["frameworks"].items():
        # Keras 3 has a generator only once it has drawn from it.
        is_used = theirs.get("generator") is not None if name == "keras" else bool(theirs)
        if name in present:
            present[name].set_state(theirs)
        elif is_used and name not in (spec.name, state["backend"]):
            missed.append(f"the generators saved on {name}, which is not imported here")
    version, words, gaussian = state["python"]
    random.setstate((version, tuple(words), gaussian))
    host_generators.NUMPY.set_state(state["numpy"])
    # The streams follow at their next use. One made since the save starts again.
    seed_state = seeding.seed_state = seeding.current_state().branch()
    seed_state.parent, seed_state.is_seeded_in_loader = None, bool(seeding.loader_worker())
    seed_state.entropy, seed_state.workers_started = (
        int(state["entropy"]),
        int(state["workers_started"]),
    )
    seed_state.worker_number = int(state["worker"]["number"])
    seed_state.loader = tuple(map(int, state["worker"]["loader"]))
    forks = state.get("forks", {"number": 0, "made": 0})  # An older state has none.
    seed_state.fork, seed_state.forks_made = int(forks["number"]), int(forks["made"])
    seed_state.jax_seed, seed_state.jax_keys_made = (
        int(state["jax_seed"]),
        int(state["jax_keys_made"]),
    )
    for item in state["streams"]:
        key = item["name"], bool(item["per_rank"])
        seed_state.bits[key] = fresh_bits(key, int(item["children"]))
        seed_state.bits[key].state = item["state"]
    return missed
