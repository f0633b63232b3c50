"""L-BFGS: it is missing on JAX, does nothing on TensorFlow 1, and miscounts its steps elsewhere."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._jax_model import set_weights, take_assignments
from sciconfig.integrations.deepxde._patching import Except, Feature, find

feature = Feature("L-BFGS")
SCIPY_INTERFACE = "optimizers.tensorflow_compat_v1.scipy_optimizer:ExternalOptimizerInterface"


@feature.wraps(
    f"{SCIPY_INTERFACE}._make_eval_func", "self tensors session feed_dict fetches", on=[TF1]
)
def _assigning(original: Any, interface: Any, tensors: Any, session: Any, *others: Any) -> Any:
    """DeepXDE feeds the weights to try, and ops never see what is fed to a resource variable."""
    evaluate = original(interface, tensors, session, *others)

    def assign_and_evaluate(weights: Any) -> Any:
        parts = [weights[part] for part in interface._packing_slices]
        session.run(interface._var_updates, dict(zip(interface._update_placeholders, parts)))
        return evaluate(weights)

    return assign_and_evaluate


def is_lbfgs(optimizer: Any) -> bool:
    return isinstance(optimizer, str) and optimizer in ("L-BFGS", "L-BFGS-B")


@feature.wraps("model:Model._train_pytorch_lbfgs", "self", on=["pytorch"])
@feature.wraps("model:Model._train_paddle_lbfgs", "self", on=["paddle"])
def _count_from_here(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """DeepXDE takes the optimiser's count of all its iterations for those of this call."""

    def total() -> int:
        state = model.opt.state_dict()["state"]
        return int(state.get(0, state).get("n_iter", 0))

    start, count = total(), 0

    def state_dict() -> dict[str, Any]:
        nonlocal count
        # DeepXDE stops after a round of one iteration, and would repeat a round of none for ever.
        count = max(total() - start, count + 1)
        return {"state": {"n_iter": count, 0: {"n_iter": count}}}

    counted = Except(model, opt=Except(model.opt, state_dict=state_dict))
    return original(counted, *arguments, **keywords)


@feature.wraps("optimizers:get", "optimizer learning_rate decay", on=["jax"])
def _get(original: Any, optimizer: Any, learning_rate: Any = None, decay: Any = None) -> Any:
    if is_lbfgs(optimizer):  # SciPy holds the state, so optax has none to keep.
        return import_module("optax").identity()
    if decay is not None and decay[0] == "inverse time" and learning_rate is not None:
        return original(optimizer, lambda step: learning_rate / (1 + decay[2] * step / decay[1]))
    return original(optimizer, learning_rate, decay)


@feature.wraps("model:Model.train", "self iterations", on=["jax"])
def _train(original: Any, model: Any, iterations: Any = None, *others: Any, **options: Any) -> Any:
    if is_lbfgs(model.opt_name):
        iterations = find("optimizers:LBFGS_options")["maxiter"]
    return original(model, iterations, *others, **options)


class _Interrupt(Exception):
    """Ends a run of SciPy's from its callback."""


class _Descent:
    """SciPy's L-BFGS on a JAX model. It turns to the callbacks whenever it shows the losses."""

    def __init__(self, model: Any, display_every: int, verbose: int) -> None:
        self._model, self._display_every, self._verbose = model, display_every, verbose
        self._ravel = import_module("jax.flatten_util").ravel_pytree
        start, self._unravel = self._ravel(model.params)
        self._dtype, self._weights = start.dtype, np.asarray(start, float)
        self._first_step = self._shown_step = model.train_state.step
        self._evaluations = 0

    def _begin_round(self) -> None:
        model = self._model
        model.callbacks.on_epoch_begin()
        model.callbacks.on_batch_begin()
        model.train_state.set_data_train(*model.data.train_next_batch(model.batch_size))
        take_assignments(model)
        present = np.asarray(self._ravel(model.params)[0])
        if not np.array_equal(present, self._weights.astype(self._dtype), equal_nan=True):
            self._weights = present.astype(float)

    def _end_round(self) -> None:
        model = self._model
        set_weights(model, self._unravel(self._weights.astype(self._dtype)))
        model._test(verbose=self._verbose)
        self._shown_step = model.train_state.step
        model.callbacks.on_batch_end()
        model.callbacks.on_epoch_end()

    def _evaluate(self, weights: Any) -> tuple[float, Any]:
        state = self._model.train_state
        self._evaluations += 1
        both = self._model.loss_and_gradient(
            weights.astype(self._dtype), state.X_train, state.y_train, state.train_aux_vars
        )
        both = np.asarray(both, float)
        return both[0], both[1:]

    def _after_iteration(self, weights: Any) -> None:
        state = self._model.train_state
        self._weights = weights
        state.iteration += 1
        state.step += 1
        if state.step % self._display_every == 0:
            points, factors = state.X_train, copy.copy(self._model.loss_weights)
            self._end_round()
            if not self._model.stop_training:
                self._begin_round()
            # With new points, loss weights or weights, the curvature must be learnt afresh.
            is_same = state.X_train is points and np.array_equal(factors, self._model.loss_weights)
            if self._model.stop_training or not is_same or self._weights is not weights:
                raise _Interrupt

    def run(self, iterations: int) -> None:
        minimize: Callable[..., Any] = import_module("scipy.optimize").minimize
        model, asked = self._model, find("optimizers:LBFGS_options")
        options = {name: asked[name] for name in ("maxcor", "ftol", "gtol", "maxls")}
        self._begin_round()
        while not model.stop_training:
            options["maxiter"] = self._first_step + iterations - model.train_state.step
            options["maxfun"] = asked["maxfun"] - self._evaluations
            if min(options["maxiter"], options["maxfun"]) <= 0:
                break
            with suppress(_Interrupt):
                minimize(
                    self._evaluate,
                    self._weights,
                    method="L-BFGS-B",
                    jac=True,
                    callback=self._after_iteration,
                    options=options,
                )
                break
        if model.train_state.step != self._shown_step:
            self._end_round()


@feature.wraps("model:Model._train_sgd", "self iterations display_every verbose", on=["jax"])
def _loop(original: Any, model: Any, iterations: int, display_every: int, verbose: int = 1) -> None:
    if is_lbfgs(model.opt_name):
        _Descent(model, display_every, verbose).run(iterations)
    else:
        original(model, iterations, display_every, verbose)
