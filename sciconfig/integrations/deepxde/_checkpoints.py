"""``Model.save`` and ``Model.restore``, after any optimiser and into a model that is new."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from sciconfig import backend as bkd
from sciconfig._util.atomic import write_atomically
from sciconfig._util.messages import log
from sciconfig.errors import InvalidValueError
from sciconfig.integrations.deepxde import _weights
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._jax_model import set_weights
from sciconfig.integrations.deepxde._patching import Except, Feature, swapped

feature = Feature("the fixes to save and restore")
SAVE = "model:Model.save", "self save_path protocol verbose"
RESTORE = "model:Model.restore", "self save_path device verbose"

_JAX_VERSION = 1
_SUFFIXES = {
    TF1: "ckpt",
    "tensorflow": "weights.h5",
    "pytorch": "pt",
    "paddle": "pdparams",
    "jax": "msgpack",
}


def file_name(model: Any, prefix: Any, protocol: str) -> str:
    """What ``save`` calls its file."""
    suffix = "pkl" if protocol == "pickle" else _SUFFIXES[bkd.backend_name]
    return f"{prefix}-{model.train_state.iteration}.{suffix}"


def _note_other_optimizer() -> None:
    log.info("the saved optimiser is not this model's, so only the weights are restored")


@feature.wraps("model:Model.state_dict", "self", on=["jax"])
def _state_dict(original: Any, model: Any) -> Any:
    state = {"network": model.net.params, "variables": model.params[1]}
    return bkd.lib.device_get(import_module("flax.serialization").to_state_dict(state))


@feature.wraps(*SAVE, on=["jax"])
def _save_jax(
    original: Any, model: Any, save_path: Any, protocol: str = "backend", verbose: int = 0
) -> Any:
    if protocol != "backend":
        return original(model, save_path, protocol, verbose)
    path = file_name(model, save_path, protocol)
    state = {"version": _JAX_VERSION, **model.state_dict(), "optimizer": model.opt_state}
    write_atomically(path, import_module("flax.serialization").to_bytes(state))
    log.info("saved the model to %s", path)
    return path


def _shapes(state: Any) -> Any:
    return bkd.lib.tree_util.tree_map(lambda leaf: tuple(getattr(leaf, "shape", ())), state)


def _like(own: Any, saved: Any) -> Any:
    """Saved arrays in the tree and the types of our own. None if they do not fit."""
    jax, flax = bkd.lib, import_module("flax.serialization")
    if _shapes(flax.to_state_dict(own)) != _shapes(saved):
        return None
    loaded = flax.from_state_dict(own, saved)
    return jax.tree_util.tree_map(lambda a, b: jax.numpy.asarray(b, a.dtype), own, loaded)


@feature.wraps(*RESTORE, on=["jax"])
def _restore_jax(
    original: Any, model: Any, save_path: Any, device: Any = None, verbose: int = 0
) -> None:
    try:
        saved = import_module("flax.serialization").msgpack_restore(Path(save_path).read_bytes())
    except (ValueError, TypeError):
        saved = None
    if not isinstance(saved, dict) or saved.get("version") != _JAX_VERSION:
        raise InvalidValueError(
            f"{save_path} is not a file that Model.save() wrote on jax, in version {_JAX_VERSION} "
            "of its format. Restore it with the backend and the sciconfig that saved it."
        )
    network = _like(model.net.params, saved["network"])
    has_both = saved["variables"] and model.params[1]
    variables = _like(model.params[1], saved["variables"]) if has_both else model.params[1]
    if network is None or variables is None:
        raise InvalidValueError(
            f"{save_path} holds other layers or trainable variables than this model has. "
            "Build and compile the model as it was when it was saved."
        )
    set_weights(model, [network, variables])
    optimizer = _like(model.opt_state, saved["optimizer"])
    if optimizer is None:
        _note_other_optimizer()
    else:
        model.opt_state = optimizer


@feature.wraps(*RESTORE, on=["tensorflow"])
def _restore_keras(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    _weights.build(model)
    original(model, *arguments, **keywords)


@feature.wraps(*RESTORE, on=["pytorch"])
def _restore_torch(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """PyTorch takes the state of another kind of optimiser, and fails at the next step."""
    optimizer = model.opt

    def load(saved: Any) -> None:
        own, groups = optimizer.param_groups, saved["param_groups"]
        is_same_size = [len(g["params"]) for g in own] == [len(g["params"]) for g in groups]
        # Each kind has options of its own, and a new version of PyTorch may add some.
        if is_same_size and groups[0].keys() - {"initial_lr"} <= own[0].keys():
            optimizer.load_state_dict(saved)
        else:
            _note_other_optimizer()

    with swapped(model, opt=Except(optimizer, load_state_dict=load)):
        original(model, *arguments, **keywords)


@feature.wraps(*RESTORE, on=["paddle"])
def _restore_paddle(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """Paddle's L-BFGS cannot load its own state, and the others' is tied to the layers' names."""
    optimizer = model.opt
    is_lbfgs = isinstance(optimizer, bkd.lib.optimizer.LBFGS)
    names = tuple(f"{weight.name}_" for weight in model.net.parameters())

    def load(saved: Any) -> None:
        if is_lbfgs and "state" in saved:
            optimizer.state.clear()
            optimizer.state.update(saved["state"])
        elif not is_lbfgs and any(key.startswith(names) for key in saved):
            optimizer.set_state_dict(saved)
        elif saved:
            _note_other_optimizer()

    with swapped(model, opt=Except(optimizer, set_state_dict=load)):
        original(model, *arguments, **keywords)
