"""Makes the bridge's changes to DeepXDE's own modules, during ``import deepxde``."""

from __future__ import annotations

import functools

import sciconfig
from sciconfig._util.imports import when_imported
from sciconfig._util.messages import warn
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde import (
    _checkpoints,
    _data,
    _gradients,
    _history,
    _jax_gaps,
    _jax_model,
    _nn,
    _optimizers,
    _output,
    _session,
    _steps,
    _training,
)

# Where two replace one function, the later one wraps the earlier.
_ALWAYS = (_nn, _session, _gradients, _jax_model, _optimizers, _jax_gaps, _checkpoints, _history)
_ON_SEVERAL_RANKS = (_data, _steps, _training, _output)
_CURE = "Run `pip install 'deepxde==1.15.*'`."


def _install(backend: str) -> None:
    for module in _ALWAYS:
        surprise = module.feature.install(backend)
        if surprise:
            warn(f"DeepXDE runs without {module.feature.name}, since {surprise}. {_CURE}")
    for module in _ON_SEVERAL_RANKS if sciconfig.world_size > 1 else ():
        surprise = module.feature.install(backend)
        if surprise:
            raise UnsupportedError(
                f"DeepXDE cannot run on several ranks without {module.feature.name}, and "
                f"{surprise}. {_CURE}"
            )


def register(backend: str) -> None:
    # By the end of this module's import, all the others that we change are there.
    when_imported("deepxde.model", __name__, functools.partial(_install, backend))
