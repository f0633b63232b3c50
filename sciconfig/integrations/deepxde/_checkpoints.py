"""``Model.save`` and ``Model.restore``: the whole state, after any optimiser, into a new model."""

from __future__ import annotations

import inspect
import io
import os
import warnings
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sciconfig import backend as bkd
from sciconfig._util.atomic import write_atomically
from sciconfig._util.messages import log, warn
from sciconfig.errors import InvalidValueError
from sciconfig.integrations.deepxde import _progress, _weights
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._jax_model import set_weights, take_assignments
from sciconfig.integrations.deepxde._patching import Except, Feature, find, swapped
from sciconfig.integrations.deepxde._progress import Progress

feature = Feature("the fixes to save and restore")
SAVE = "model:Model.save", "self save_path"
RESTORE = "model:Model.restore", "self save_path"

#: Where a file keeps its `Progress`.
_KEY = "sciconfig"
#: The second has that key.
_JAX_VERSIONS = (1, 2)
_SUFFIXES = {
    TF1: "ckpt",
    "tensorflow": "weights.h5",
    "pytorch": "pt",
    "paddle": "pdparams",
    "jax": "msgpack",
}
_STEP, _VARIABLES = "the step", "the external trainable variables"
_MOMENTS, _SCHEDULE = "the optimiser's moments", "the schedule's position"


def _bound(save: Any, *arguments: Any, **keywords: Any) -> inspect.BoundArguments:
    bound = inspect.signature(save).bind(*arguments, **keywords)
    bound.apply_defaults()
    return bound


def file_name(save: Any, model: Any, *arguments: Any, **keywords: Any) -> str:
    """What this call of ``save`` names its file. DeepXDE is asked, by a pickle of nothing."""
    bound = _bound(save, model, *arguments, **keywords)
    suffix = "pkl" if bound.arguments["protocol"] == "pickle" else _SUFFIXES[bkd.backend_name]
    bound.arguments.update(protocol="pickle", verbose=0)
    with swapped(find("model"), open=lambda *_: io.BytesIO()), swapped(model, state_dict=dict):
        return str(save(*bound.args, **bound.kwargs)).removesuffix("pkl") + suffix


def _packed(model: Any) -> Any:
    return np.frombuffer(bytearray(_progress.of(model).to_bytes()), np.uint8)


def _unpacked(model: Any, packed: Any, path: Any) -> Progress | None:
    if packed is None:
        return None
    saved = _progress.parse(_weights.on_host(packed).tobytes(), path)
    _progress.check(model, saved, path)
    return saved


def _finish(model: Any, saved: Progress | None, path: Any, *lacking: str | None) -> None:
    """``lacking`` is what this backend's files did not hold before they had a `Progress`."""
    if saved is not None:
        _progress.restore(model, saved)
        if "_awaits_compile" in vars(model):
            model._awaits_compile = saved, path
        lacking = () if saved.variables or _VARIABLES not in lacking else (_VARIABLES,)
    else:
        lacking = (*lacking, _STEP)
    is_wanted = {_VARIABLES: bool(model.external_trainable_variables), None: False}
    names = [str(name) for name in lacking if is_wanted.get(name, True)]
    if names:
        warn(f"{path} lacks {', '.join(names)}. The model keeps its own for what is lacking.")


@feature.wraps("model:Model.state_dict", "self", on=["jax"])
def _state_dict(original: Any, model: Any) -> Any:
    take_assignments(model)
    state = {"network": model.net.params, "variables": model.params[1]}
    return bkd.lib.device_get(import_module("flax.serialization").to_state_dict(state))


@feature.wraps(*SAVE, on=["jax"])
def _save_jax(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    if _bound(original, model, *arguments, **keywords).arguments["protocol"] != "backend":
        return original(model, *arguments, **keywords)
    path = file_name(original, model, *arguments, **keywords)
    state = {**model.state_dict(), "optimizer": model.opt_state, _KEY: _packed(model)}
    content = import_module("flax.serialization").to_bytes({"version": _JAX_VERSIONS[-1], **state})
    write_atomically(path, content)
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
def _restore_jax(original: Any, model: Any, save_path: Any, *others: Any, **keywords: Any) -> None:
    _bound(original, model, save_path, *others, **keywords)
    try:
        saved = import_module("flax.serialization").msgpack_restore(Path(save_path).read_bytes())
    except (ValueError, TypeError):
        saved = None
    if not isinstance(saved, dict) or saved.get("version") not in _JAX_VERSIONS:
        raise InvalidValueError(
            f"{save_path} is not a file that Model.save() wrote on jax, in a format up to version "
            f"{_JAX_VERSIONS[-1]}. Restore it with the backend and the sciconfig that saved it."
        )
    progress = _unpacked(model, saved.get(_KEY), save_path)
    take_assignments(model)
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
        _progress.note_other_optimizer()
    else:
        model.opt_state = optimizer
    _finish(model, progress, save_path, None if has_both else _VARIABLES)


@feature.wraps("model:Model.state_dict", "self", on=["tensorflow"])
def _state_dict_keras(original: Any, model: Any) -> Any:
    """Keras 3 has no ``get_weight_paths``. Its weights' paths need not be unique."""
    if hasattr(model.net, "get_weight_paths"):
        return original(model)
    weights = enumerate(model.net.weights)
    paths = {f"{getattr(w, 'path', w.name)}:{i}": w.numpy() for i, w in weights}
    with swapped(model, net=Except(model.net, get_weight_paths=lambda: paths)):
        return original(model)


@feature.wraps(*SAVE, on=["tensorflow"])
def _save_keras(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    _weights.build(model)
    save_weights = model.net.save_weights

    def save(path: Any, *others: Any, **options: Any) -> None:
        save_weights(path, *others, **options)
        with import_module("h5py").File(path, "a") as file:
            file[_KEY] = _packed(model)

    with swapped(model, net=Except(model.net, save_weights=save)):
        return original(model, *arguments, **keywords)


@feature.wraps(*RESTORE, on=["tensorflow"])
def _restore_keras(
    original: Any, model: Any, save_path: Any, *others: Any, **keywords: Any
) -> None:
    h5py, saved = import_module("h5py"), None
    _weights.build(model)
    if h5py.is_hdf5(save_path):
        with h5py.File(save_path, "r") as file:
            saved = _unpacked(model, file[_KEY][:] if _KEY in file else None, save_path)
    original(model, save_path, *others, **keywords)
    _finish(model, saved, save_path, _VARIABLES, _MOMENTS, _SCHEDULE)


def _beside(prefix: Any) -> tuple[Path, bytes]:
    """Our file among those of a checkpoint, and what ends it unless DeepXDE has replaced those."""
    index = Path(f"{os.fspath(prefix)}.index")
    digest = zlib.crc32(index.read_bytes()) if index.exists() else 0
    return index.with_suffix(f".{_KEY}"), digest.to_bytes(4, "big")


@feature.wraps(*SAVE, on=[TF1])
def _save_graph(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    saver = model.saver

    def save(*others: Any, **options: Any) -> Any:
        path, digest = _beside(prefix := saver.save(*others, **options))
        if "://" not in prefix:  # Only TensorFlow reaches a remote file system.
            write_atomically(str(path), _progress.of(model).to_bytes() + digest)
        return prefix

    with swapped(model, saver=Except(saver, save=save)):
        return original(model, *arguments, **keywords)


@feature.wraps(*RESTORE, on=[TF1])
def _restore_graph(
    original: Any, model: Any, save_path: Any, *others: Any, **keywords: Any
) -> None:
    path, digest = _beside(save_path)
    content = path.read_bytes() if path.exists() else b""
    packed = np.frombuffer(content[: -len(digest)], np.uint8) if content.endswith(digest) else None
    saved = _unpacked(model, packed, save_path)
    original(model, save_path, *others, **keywords)
    model._is_restored = True
    _finish(model, saved, save_path, _MOMENTS, _SCHEDULE)


@feature.wraps("model:Model.train", "self", on=[TF1])
def _train_graph(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """At step zero DeepXDE initialises every variable, also those that were just restored."""
    if model.train_state.step or not getattr(model, "_is_restored", False):
        return original(model, *arguments, **keywords)
    module = find("model")
    find("utils:guarantee_initialized_variables")(model.sess)
    with swapped(module, tf=Except(module.tf, global_variables_initializer=module.tf.no_op)):
        return original(model, *arguments, **keywords)


@feature.wraps(*SAVE, on=["pytorch", "paddle"])
def _save_dict(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    lib = bkd.lib

    def save(content: Any, *others: Any, **options: Any) -> None:
        packed = _packed(model)
        packed = lib.from_numpy(packed) if bkd.backend_name == "pytorch" else packed
        lib.save({**content, _KEY: packed}, *others, **options)

    with swapped(find("model"), **{lib.__name__: Except(lib, save=save)}):
        return original(model, *arguments, **keywords)


@feature.wraps("model:Model._compile_pytorch", "self lr loss_fn decay", on=["pytorch"])
def _note_settings(original: Any, model: Any, lr: Any, loss_fn: Any, decay: Any) -> None:
    model._rate_settings = repr((lr, decay))
    original(model, lr, loss_fn, decay)


def _has_saved_rate(model: Any, groups: Any, saved: Progress | None) -> bool:
    """Whether the saved rate is one that this model's ``lr`` and ``decay`` have led to."""
    if not isinstance(model.opt_name, str):  # A script's own optimiser loads as PyTorch has it.
        return True
    if saved is not None and saved.settings:
        return saved.settings == getattr(model, "_rate_settings", "")
    return bool(groups[0].get("initial_lr", 0) == model.opt.param_groups[0].get("initial_lr"))


def _load_torch(model: Any, state: Any, saved: Progress | None) -> bool:
    """PyTorch takes the state of another kind of optimiser, and fails at the next step."""
    own, groups = model.opt.param_groups, state["param_groups"]
    is_same_size = [len(g["params"]) for g in own] == [len(g["params"]) for g in groups]
    # Each kind has options of its own, and a new version of PyTorch may add some.
    if not (is_same_size and groups[0].keys() - {"initial_lr"} <= own[0].keys()):
        return False
    has_saved_rate = _has_saved_rate(model, groups, saved)
    if isinstance(model.opt_name, str):  # PyTorch would put the saved options over compile's.
        taken = ("params", "lr") if has_saved_rate else ("params",)
        groups = [{**a, **{key: b[key] for key in taken}} for a, b in zip(own, groups)]
    model.opt.load_state_dict({**state, "param_groups": groups})
    schedule = model.lr_scheduler
    if schedule is not None and saved is not None and saved.schedule is not None:
        position = {"last_epoch": saved.schedule, "_step_count": saved.schedule + 1}
        position["_last_lr"] = [group["lr"] for group in groups]  # type: ignore[assignment]
        schedule.load_state_dict({**schedule.state_dict(), **position})
        if not has_saved_rate:
            with warnings.catch_warnings():  # PyTorch has no other way to the rate at a position.
                warnings.simplefilter("ignore", UserWarning)
                schedule.step(saved.schedule)
    return True


def _by_position(state: Any, names: list[str]) -> dict[tuple[int, str], str]:
    """Paddle's keys, such as ``linear_2.w_0_moment1_0``, without what differs between models."""
    places = {name: i for i, name in enumerate(names)}
    splits = ((key, key[:i], key[i + 1 :]) for key in state for i, c in enumerate(key) if c == "_")
    return {
        (places[name], rest.rpartition("_")[0]): key for key, name, rest in splits if name in places
    }


def _load_paddle(model: Any, state: Any, saved: Progress | None) -> bool:
    """Paddle's L-BFGS cannot load its own state, and the others' is tied to the layers' names."""
    optimizer, weights = model.opt, _progress.optimized(model)
    if isinstance(optimizer, bkd.lib.optimizer.LBFGS):
        if "state" in state:
            optimizer.state.clear()
            optimizer.state.update(state["state"])
        return "state" in state
    names = [weight.name for weight in weights]
    theirs = _by_position(state, names if saved is None else saved.names)
    is_stateless = state.keys() <= {"LR_Scheduler"}
    if not (theirs or is_stateless) or (saved is not None and len(saved.names) != len(names)):
        return False
    compat = import_module("sciconfig._backends.paddle._compat")
    compat.make_accumulators(optimizer, weights, afresh=is_stateless and saved is not None)
    own = optimizer.state_dict()
    ours = _by_position(own, names)
    if not theirs.keys() <= ours.keys():
        return False
    shared = {key: state[key] for key in ("LR_Scheduler", "master_weights") if key in state}
    optimizer.set_state_dict({**own, **shared, **{ours[k]: state[theirs[k]] for k in theirs}})
    if model.lr_scheduler is not None:  # The saved rate came from the other model's settings.
        model.lr_scheduler.step(model.lr_scheduler.last_epoch)
    return True


@feature.wraps(*RESTORE, on=["pytorch", "paddle"])
def _restore_dict(original: Any, model: Any, save_path: Any, *others: Any, **keywords: Any) -> None:
    lib, found = bkd.lib, dict[str, Any]()

    def load(*arguments: Any, **options: Any) -> Any:
        content = lib.load(*arguments, **options)
        found["progress"] = _unpacked(model, content.get(_KEY), save_path)
        return content

    def keep(state: Any) -> None:
        found["optimizer"] = state

    optimizer = Except(model.opt, load_state_dict=keep, set_state_dict=keep)
    framework = {lib.__name__: Except(lib, load=load)}
    with swapped(find("model"), **framework), swapped(model, opt=optimizer):
        original(model, save_path, *others, **keywords)
    saved, load_optimizer = found["progress"], _LOADERS[bkd.backend_name]
    is_same_kind = saved is None or saved.optimizer == _progress.optimizer_kind(model)
    is_loaded = is_same_kind and load_optimizer(model, found["optimizer"], saved)
    if not is_loaded:
        _progress.note_other_optimizer()
    schedule = None if model.lr_scheduler is None else _SCHEDULE
    _finish(model, saved, save_path, _VARIABLES, None if is_loaded else _MOMENTS, schedule)


@feature.wraps(*RESTORE)
def _restore_at_any_time(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """On most backends, only ``compile`` makes the weights that a file is read into."""
    if model.opt_name is None and model.outputs is None:
        find("model:Model.compile")(model, "sgd", lr=0.0, verbose=0)
        model.opt_name = model.train_step = model._awaits_compile = None
    original(model, *arguments, **keywords)


@feature.wraps("model:Model.compile", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """A model that was restored before it was compiled learns of its unknowns only now."""
    original(model, *arguments, **keywords)
    if getattr(model, "_awaits_compile", None) is not None:
        saved, path = model._awaits_compile
        _progress.check(model, saved, path)
        _progress.restore_variables(model, saved)
    vars(model).pop("_awaits_compile", None)


_LOADERS: dict[str, Callable[..., bool]] = {"pytorch": _load_torch, "paddle": _load_paddle}
