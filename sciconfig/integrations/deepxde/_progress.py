"""What a checkpoint holds beside DeepXDE's own content: the step, the unknowns and the optimiser.

It is one NumPy archive, which each backend's file carries where DeepXDE does not look.
"""

from __future__ import annotations

import io
import json
from typing import Any, NamedTuple

import numpy as np

from sciconfig import backend as bkd
from sciconfig._util.messages import log
from sciconfig.errors import InvalidValueError
from sciconfig.integrations.deepxde import _weights
from sciconfig.integrations.deepxde._checks import TENSORFLOWS, TF1

_VERSION = 1


class Progress(NamedTuple):
    step: int
    iteration: int
    #: The kind of optimiser.
    optimizer: str
    #: On PyTorch, the steps that the schedule has taken. The others keep it in the optimiser.
    schedule: int | None
    #: On Paddle, the names by which the optimiser knows the weights.
    names: list[str]
    variables: list[Any]
    #: On TensorFlow, the optimiser's variables. The others' files have a place for them.
    moments: list[Any]
    #: On PyTorch, the ``lr`` and ``decay`` of ``compile``, as text.
    settings: str = ""

    def to_bytes(self) -> bytes:
        counts = {"variables": len(self.variables), "moments": len(self.moments)}
        header = json.dumps({**self._asdict(), **counts, "version": _VERSION})
        np.savez(file := io.BytesIO(), *self.variables, *self.moments, header=header)
        return file.getvalue()


def parse(content: bytes, path: Any) -> Progress:
    with np.load(io.BytesIO(content)) as archive:
        header = json.loads(str(archive["header"]))
        version = header.pop("version")
        if version != _VERSION:
            raise InvalidValueError(
                f"{path} has version {version} of the training state, and this sciconfig reads "
                f"version {_VERSION}. Upgrade sciconfig."
            )
        count = header["variables"]
        arrays = [archive[f"arr_{i}"] for i in range(count + header["moments"])]
    return Progress(**{**header, "variables": arrays[:count], "moments": arrays[count:]})


def optimizer_kind(model: Any) -> str:
    optimizer = model.opt_name if bkd.backend_name == TF1 else model.opt
    return optimizer if isinstance(optimizer, str) else type(optimizer).__name__


def optimized(model: Any) -> list[Any]:
    """The weights and the unknowns of a model on PyTorch or Paddle."""
    return [*model.net.parameters(), *model.external_trainable_variables]


def _moments(model: Any) -> list[Any]:
    if bkd.backend_name not in TENSORFLOWS or model.opt_name is None:
        return []
    if bkd.backend_name == TF1:
        if not isinstance(model.opt_name, str):
            return list(model.opt_name.variables())
        return list(model._graphs.optimizer_variables) if "_graphs" in vars(model) else []
    optimizer = model.opt
    if not hasattr(optimizer, "build"):  # L-BFGS is a function, and starts afresh each time.
        return []
    if not getattr(optimizer, "built", getattr(optimizer, "_built", False)):
        optimizer.build([*model.net.trainable_variables, *model.external_trainable_variables])
    # The rate is a setting of compile. It is a variable only where there is no schedule.
    return [variable for variable in optimizer.variables if variable.name != "learning_rate"]


def of(model: Any) -> Progress:
    is_torch, is_paddle = bkd.backend_name == "pytorch", bkd.backend_name == "paddle"
    return Progress(
        step=int(model.train_state.step),
        iteration=int(model.train_state.iteration),
        optimizer=optimizer_kind(model),
        schedule=getattr(model.lr_scheduler, "last_epoch", None) if is_torch else None,
        names=[weight.name for weight in optimized(model)] if is_paddle else [],
        variables=_weights.values(model, model.external_trainable_variables),
        moments=_weights.values(model, _moments(model)),
        settings=getattr(model, "_rate_settings", ""),
    )


def _shapes(tensors: list[Any]) -> list[tuple[int, ...]]:
    return [tuple(tensor.shape) for tensor in tensors]


def check(model: Any, saved: Progress, path: Any) -> None:
    """A model with no unknowns may take the weights of one that had some, and the reverse."""
    own, theirs = _shapes(model.external_trainable_variables), _shapes(saved.variables)
    if own and theirs and own != theirs:
        raise InvalidValueError(
            f"{path} holds trainable variables of the shapes {theirs}, and this model's are {own}. "
            "Compile it with the external_trainable_variables that it had, in their order."
        )


def note_other_optimizer() -> None:
    log.info("the saved optimiser is not this model's, so its state is not restored")


def restore_variables(model: Any, saved: Progress) -> None:
    if saved.variables and model.external_trainable_variables:
        _weights.assign(model, model.external_trainable_variables, saved.variables)


def restore(model: Any, saved: Progress) -> None:
    model.train_state.step, model.train_state.iteration = saved.step, saved.iteration
    restore_variables(model, saved)
    if bkd.backend_name in TENSORFLOWS:
        moments = _moments(model)
        if saved.optimizer == optimizer_kind(model) and _shapes(moments) == _shapes(saved.moments):
            _weights.assign(model, moments, saved.moments)
        else:
            note_other_optimizer()
