"""``Model`` on several ranks: one start, one mean loss, and one decision to stop."""

from __future__ import annotations

import functools
import secrets
from contextlib import nullcontext
from typing import Any

import numpy as np

import sciconfig
from sciconfig import parallel
from sciconfig._runtime import seeding
from sciconfig._runtime.state import runtime
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde import _graphs, _steps, _weights
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._data import Batch, Sharing
from sciconfig.integrations.deepxde._patching import Feature, find
from sciconfig.integrations.deepxde._weights import on_host
from sciconfig.parallel import _job

feature = Feature("keeping its ranks in step")
#: The most rows that one rank takes to check the shares against.
_CHECKED_ROWS = 8192


@feature.changes("model")
def _draw_alike(module: Any) -> None:
    """A script's own random data and features must be the same on every rank, seed or no seed."""
    # It may still give each rank a seed, as scripts for Horovod do to get points of their own.
    _job.may_differ.add("random_seed")
    seed = int(on_host(parallel.broadcast(np.array(secrets.randbits(31), np.int32))))
    if sciconfig.random_seed is None:
        seeding.restart(runtime.load(), seed)


class _Team:
    """One compiled model's part in the job."""

    def __init__(self, model: Any) -> None:
        self.model, self.sharing = model, Sharing(model.data)
        self.step: _steps.Step
        self.is_starting = self.is_checked = False

    def build(self, compile: _steps.Compile) -> None:
        self.step = _steps.BUILDERS[sciconfig.backend_name](self.model, self.sharing, compile)

    def start(self) -> None:
        model, state = self.model, self.model.train_state
        _weights.build(model)
        own = _weights.read(model)
        first = map(on_host, parallel.broadcast(own))
        _weights.write(model, [np.asarray(a, b.dtype) for a, b in zip(first, own)])
        batch = state.X_train, state.y_train, state.train_aux_vars
        self.sharing.compare(batch, [state.X_test, state.y_test])
        if self.sharing.is_split and not self.is_checked:
            self._check_shares(batch)
        self.is_starting, self.is_checked = False, True

    def _check_shares(self, batch: Batch) -> None:
        """The shares' losses add up only if no row depends on another and each loss is a mean."""
        model, sharing = self.model, self.sharing
        measure = functools.partial(find("model:Model._outputs_losses").__wrapped__, model, True)
        sample = sharing.rows(batch, range(min(sharing.count(batch), _CHECKED_ROWS)))
        share, weights = sharing.share(sample), _weights.read(model)
        undo_draws = seeding.snapshot(runtime.load())

        def losses(part: Batch) -> Any:
            with sharing.in_force(part[0]):
                return np.asarray(measure(*part)[1], float)

        own = losses(share.batch)
        is_repeatable = np.array_equal(own, losses(share.batch))  # Dropout is not.
        whole = losses(sample) if sciconfig.rank == 0 else own
        undo_draws()
        _weights.write(model, weights)  # Batch normalisation has moved its statistics.
        if on_host(parallel.sum(np.int32(not is_repeatable))):
            return
        mean = on_host(parallel.mean(own, share.weight))
        whole = on_host(parallel.broadcast(whole))
        rounding = np.finfo("float16" if sciconfig.mixed else sciconfig.default_float()).eps
        if not np.allclose(mean, whole, 10 * rounding**0.5, 100 * rounding, equal_nan=True):
            raise UnsupportedError(
                f"This model cannot be shared out: its losses are {whole} on one rank, and {mean} "
                f"as the mean over {sciconfig.world_size}. Either a loss is not a mean over the "
                "points, or one point's residual depends on others, as with an integral or batch "
                "normalisation. Start one process."
            )


@feature.wraps("model:Model.compile", "self")
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    team, compile = _Team(model), functools.partial(original, model, *arguments, **keywords)
    with team.sharing.in_force() if sciconfig.backend_name == TF1 else nullcontext():
        team.build(compile)
    if "_graphs" in vars(model):
        model._graphs.on_stale = functools.partial(team.build, model._graphs.rebuild)
    model._team = team


@feature.wraps("model:Model.train", "self")
def _train(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    model._team.is_starting = True
    return original(model, *arguments, **keywords)


@feature.wraps("model:Model._test", "self")
def _test(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """``train`` comes here first, once it has initialised or restored the weights."""
    if model._team.is_starting:
        model._team.start()
    original(model, *arguments, **keywords)


@feature.wraps("model:Model._outputs_losses", "self training inputs targets auxiliary_vars")
def _outputs_losses(original: Any, model: Any, training: bool, *batch: Any) -> Any:
    sharing = model._team.sharing
    share = sharing.share(batch)
    with sharing.in_force():
        outputs, losses = original(model, training, *share.batch)
    return sharing.joined(outputs, share), on_host(parallel.mean(losses, share.weight))


@feature.wraps("model:Model._train_step", "self inputs targets auxiliary_vars")
def _train_step(original: Any, model: Any, *batch: Any) -> None:
    team = model._team
    share = team.sharing.share(batch)
    with team.sharing.in_force():
        _graphs.update(model)
        team.step(share)


@feature.wraps("callbacks:CallbackList.on_epoch_end", "self")
def _stop_together(original: Any, callbacks: Any) -> None:
    """A callback may go by the clock, or by this rank's own points."""
    original(callbacks)
    if callbacks.callbacks:
        votes = parallel.sum(np.int32(bool(callbacks.model.stop_training)))
        callbacks.model.stop_training = bool(on_host(votes))
