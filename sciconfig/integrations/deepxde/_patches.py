"""Makes the bridge's changes to DeepXDE's own modules, during ``import deepxde``."""

from __future__ import annotations

import functools

import sciconfig
from sciconfig._util.imports import when_imported
from sciconfig._util.messages import warn
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde import (
    _checkpoints,
    _conditions,
    _data,
    _gradients,
    _graphs,
    _history,
    _jax_gaps,
    _jax_model,
    _nn,
    _one_pass,
    _optimizers,
    _output,
    _paddle,
    _predict,
    _pytorch,
    _resampling,
    _session,
    _steps,
    _training,
)

_FOR_RANKS = (_data, _steps, _training, _output)
#: Where two replace one function, the later one wraps the earlier.
_IN_ORDER = (
    _nn, _session, _gradients, _paddle, _pytorch, _conditions, _graphs, _jax_model, _optimizers,
    _jax_gaps, _predict, _checkpoints, _history, *_FOR_RANKS, _resampling, _one_pass,
)  # fmt: skip
_HINT = "Run `pip install 'deepxde==1.15.*'`."


def _install(backend: str) -> None:
    for module in _IN_ORDER:
        is_for_ranks, name = module in _FOR_RANKS, module.feature.name
        if is_for_ranks and sciconfig.world_size == 1:
            continue
        surprise = module.feature.install(backend)
        if surprise and is_for_ranks:
            raise UnsupportedError(
                f"DeepXDE cannot run on several ranks without {name}, and {surprise}. {_HINT}"
            )
        if surprise:
            warn(f"DeepXDE runs without {name}, since {surprise}. {_HINT}")


def register(backend: str) -> None:
    # By the end of this module's import, all the others that we change are there.
    when_imported("deepxde.model", __name__, functools.partial(_install, backend))
