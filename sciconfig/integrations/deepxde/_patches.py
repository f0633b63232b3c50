"""Narrow repairs to DeepXDE's own modules, each made as that module's import ends."""

from __future__ import annotations

import functools
import random
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import sciconfig
from sciconfig._hardware import launcher
from sciconfig._util.imports import when_imported
from sciconfig._util.messages import warn_once
from sciconfig.integrations.deepxde._checks import TF1


class _Except:
    """A module with a few names replaced, for the eyes of one of DeepXDE's modules only."""

    def __init__(self, module: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _seeded_now(kind: Any) -> Any:
    """A Keras initialiser that follows the present seed, and draws anew for each layer."""
    seeds = random.Random(random.getrandbits(64))

    class Seeded(kind):  # type: ignore[misc]
        def __call__(self, shape: Any, dtype: Any = None, **options: Any) -> Any:
            return kind(seed=seeds.randrange(1, 2**31))(shape, dtype, **options)

        # Keras and pickle save it as the stock class, so that a model loads without sciconfig.
        __class__ = property(lambda self: kind)

        def __reduce__(self) -> tuple[Any, ...]:
            return kind, ()

    return Seeded()


def _seed_initializers(module: Any) -> None:
    """DeepXDE makes its initialisers at import, and each keeps the seed that it got then."""
    stock = [
        item
        for item in module.INITIALIZER_DICT.values()
        if type(item).__module__.startswith(("keras.", "tf_keras.")) and hasattr(item, "seed")
    ]
    find = module.get

    @functools.wraps(find)
    def get(identifier: Any) -> Any:
        found = find(identifier)
        return _seeded_now(type(found)) if any(found is item for item in stock) else found

    module.get = get


def _type_tangents(module: Any) -> None:
    """DeepXDE's tangent is a float32 one-hot row times the points. An array takes their type."""
    module.tf = _Except(module.tf, one_hot=lambda indices, depth: np.eye(depth)[indices])


def _widen_weights(module: Any) -> None:
    """flax makes float32 weights. Widening them after the draw keeps a seed's first loss."""
    draw = module.NN.init
    jax = sciconfig.backend.lib

    def widen(leaf: Any) -> Any:
        return leaf.astype("float64") if getattr(leaf, "dtype", None) == "float32" else leaf

    @functools.wraps(draw)
    def init(*arguments: Any, **keywords: Any) -> Any:
        weights = draw(*arguments, **keywords)
        is_wide = sciconfig.default_float() == "float64"
        return jax.tree_util.tree_map(widen, weights) if is_wide else weights

    module.NN.init = init


def session_config(asked: Any) -> Any:
    """DeepXDE's ``ConfigProto`` laid over the settings, which it would otherwise replace."""
    merged = type(asked)()
    merged.CopyFrom(import_module("tensorflow.python.eager.context").context().config)
    cards = merged.gpu_options.visible_device_list
    merged.MergeFrom(asked)
    if asked.gpu_options.visible_device_list:
        # DeepXDE asks for the card numbered as the rank, but a rank mostly sees only its own.
        visible = cards.split(",")
        merged.gpu_options.visible_device_list = visible[
            launcher.current().local_rank % len(visible)
        ]
    return merged


def _keep_settings_in_sessions(module: Any) -> None:
    tf = module.tf

    def open_session(config: Any = None) -> Any:
        return tf.Session(config=None if config is None else session_config(config))

    module.tf = _Except(tf, Session=open_session)


def _warn_of_unshared_steps(module: Any) -> None:
    build = module.get

    @functools.wraps(build)
    def get(loss: Any, optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        if sciconfig.world_size > 1 and module.is_external_optimizer(optimizer):
            warn_once(
                "deepxde L-BFGS",
                f"DeepXDE's {optimizer} does not use Horovod, so each rank trains its own copy "
                "from here on. Use adam on several ranks, or keep only rank 0's result.",
            )
        return build(loss, optimizer, *arguments, **keywords)

    module.get = get


_Patches = dict[str, Callable[[Any], None]]
_TENSORFLOW: _Patches = {
    "deepxde.nn.initializers": _seed_initializers,
    "deepxde.gradients.gradients_forward": _type_tangents,
}
_PATCHES: dict[str, _Patches] = {
    "jax": {"deepxde.nn.jax.nn": _widen_weights},
    "tensorflow": _TENSORFLOW,
    TF1: {
        **_TENSORFLOW,
        "deepxde.model": _keep_settings_in_sessions,
        "deepxde.optimizers.tensorflow_compat_v1.optimizers": _warn_of_unshared_steps,
    },
}


def _apply(name: str, patch: Callable[[Any], None]) -> None:
    try:
        patch(sys.modules[name])
    except AttributeError as error:
        warn_once(name, f"{name} is left as it is, since this DeepXDE has changed it: {error}.")


def register(backend: str) -> None:
    for name, patch in _PATCHES.get(backend, {}).items():
        when_imported(name, __name__, functools.partial(_apply, name, patch))
