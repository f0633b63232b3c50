"""What DeepXDE prints and writes on several ranks comes from rank 0 alone."""

from __future__ import annotations

import inspect
import os
from typing import Any

import sciconfig
from sciconfig import parallel
from sciconfig.integrations.deepxde._checkpoints import RESTORE, SAVE, file_name
from sciconfig.integrations.deepxde._patching import Except, Feature, modules

feature = Feature("leaving the output to rank 0")
#: The files that rank 0 may still be writing. A script may save on that rank alone, so saving
#: waits for nobody.
_unfinished: set[str] = set()


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _on_rank_zero(original: Any, *arguments: Any, **keywords: Any) -> Any:
    return original(*arguments, **keywords) if sciconfig.rank == 0 else None


for _path, _parameters in {
    "utils:saveplot": "loss_history train_state",
    "utils:save_loss_history": "loss_history fname",
    "utils:save_best_state": "train_state fname_train",
    "utils:dat_to_csv": "dat_file_path csv_file_path",
    "callbacks:MovieDumper.on_train_end": "self",
}.items():
    feature.wraps(_path, _parameters)(_on_rank_zero)


@feature.changes("callbacks")
def _quieten(callbacks: Any) -> None:
    if sciconfig.rank:
        for module in modules():
            vars(module)["print"] = _nothing
        callbacks.open = lambda name, *others, **options: open(os.devnull, *others, **options)  # noqa: SIM115


@feature.changes("utils.external")
def _save_no_figures(module: Any) -> None:
    if sciconfig.rank:
        module.plt = Except(module.plt, savefig=_nothing)


@feature.wraps(*SAVE)
def _save(original: Any, *arguments: Any, **keywords: Any) -> Any:
    path = file_name(inspect.unwrap(original), *arguments, **keywords)
    _unfinished.add(os.path.abspath(path))
    return _on_rank_zero(original, *arguments, **keywords) or path


def _wait_for_files() -> None:
    parallel.barrier()
    _unfinished.clear()


@feature.wraps(*RESTORE)
def _restore(original: Any, model: Any, save_path: Any, *others: Any, **options: Any) -> None:
    if os.path.abspath(save_path) in _unfinished:
        _wait_for_files()
    original(model, save_path, *others, **options)


@feature.wraps("model:Model.train", "self")
def _train(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """Afterwards a script may read what its callbacks wrote."""
    result = original(model, *arguments, **keywords)
    _wait_for_files()
    return result
