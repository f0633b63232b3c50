"""``Model`` on both TensorFlows: its graphs follow the points and the loss weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from sciconfig import backend as bkd
from sciconfig._util.messages import log
from sciconfig.integrations.deepxde._checks import TENSORFLOWS, TF1
from sciconfig.integrations.deepxde._patching import Except, Feature, find, swapped
from sciconfig.integrations.deepxde._tape import HostArray, Tape, current
from sciconfig.integrations.deepxde._traced_state import following_points, loss_weights

feature = Feature("graphs that follow its points and loss weights", TENSORFLOWS)
feature.needs("optimizers:get")


class _Variable:
    """A slot. It is in no collection, so that nothing trains, saves or initialises it."""

    def __init__(self, model: Any, array: HostArray) -> None:
        tf, value = bkd.lib, np.asarray(current(array))
        self._session = model.sess if bkd.backend_name == TF1 else None
        make = import_module("sciconfig._backends.tensorflow._compat").resource_variable()
        with tf.init_scope():
            self._variable = make(value, trainable=False, collections=[], name="sciconfig_slot")
        self.fill(value)

    def fill(self, value: Any) -> None:
        if self._session is None:
            with bkd.lib.init_scope():
                self._variable.assign(value)
        else:
            assignment = self._variable.initializer
            self._session.run(assignment, {assignment.inputs[1]: value})

    def tensor(self) -> Any:
        return bkd.lib.convert_to_tensor(self._variable)


@feature.changes("model")
def _convert_host_arrays(module: Any) -> None:
    def convert(array: HostArray, dtype: Any = None, name: Any = None, as_ref: bool = False) -> Any:
        if dtype is not None and array.dtype.kind == "f" and (dtype.is_integer or dtype.is_bool):
            raise TypeError(f"An array of {array.dtype} cannot become a tensor of {dtype.name}.")
        return array.tensor() if dtype is None else bkd.lib.cast(array.tensor(), dtype)

    bkd.lib.register_tensor_conversion_function(HostArray, convert)


class _TracedModel:
    """A model as the functions that DeepXDE compiles see it."""

    def __init__(self, model: Any, tape: Tape) -> None:
        vars(self).update(_model=model, _tape=tape)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._model, name, value)

    @property
    def loss_weights(self) -> Any:
        return loss_weights(self._tape, self._model)

    @property
    def data(self) -> Any:
        data = self._model.data
        names = ("losses_train", "losses_test")
        return Except(data, **{name: self._following(getattr(data, name)) for name in names})

    def _following(self, losses: Any) -> Any:
        def call(*arguments: Any, **keywords: Any) -> Any:
            arguments = tuple(self._model if each is self else each for each in arguments)
            with following_points(self._tape, self._model):
                return with_autograph(losses)(*arguments, **keywords)

        return call


def with_autograph(function: Any) -> Any:
    """AutoGraph stops at our code, and must go on to the script's functions beyond it."""
    autograph = bkd.lib.compat.v2.__internal__.autograph
    return autograph.tf_convert(function, autograph.control_status_ctx(), convert_by_default=False)


class Graphs:
    """The graphs of one call of ``compile``. New ones keep the optimiser and its state."""

    def __init__(self, model: Any, compile_again: Callable[[], None]) -> None:
        self._model, self._compile_again = model, compile_again
        self.is_rebuilding = False
        #: On TensorFlow 1, the variables that the optimiser has made.
        self.optimizer_variables: list[Any] = []
        #: On several ranks, more is built on top of the graphs.
        self.on_stale: Callable[[], None] = self.rebuild

    def build(self, compile: Callable[[Any], None]) -> None:
        optimizers = find("optimizers")
        self._tape = Tape(functools.partial(_Variable, self._model))
        get = self._get_graph_op if bkd.backend_name == TF1 else self._get_optimizer
        with swapped(optimizers, get=functools.partial(get, optimizers.get)):
            compile(_TracedModel(self._model, self._tape))

    def _get_optimizer(self, get: Any, *arguments: Any, **keywords: Any) -> Any:
        if not self.is_rebuilding:
            self._model.opt = get(*arguments, **keywords)
        return self._model.opt

    def _get_graph_op(self, get: Any, *arguments: Any, **keywords: Any) -> Any:
        earlier = list(self.optimizer_variables)

        def create(make: Any, **options: Any) -> Any:
            if earlier:
                return earlier.pop(0)
            self.optimizer_variables.append(make(**options))
            return self.optimizer_variables[-1]

        with bkd.lib.variable_creator_scope(create):
            op = get(*arguments, **keywords)
        if not self.is_rebuilding:  # They can be saved before the first step.
            self._model.sess.run([variable.initializer for variable in self.optimizer_variables])
        return op

    def rebuild(self) -> None:
        self.is_rebuilding = True
        try:
            self._compile_again()
        finally:
            self.is_rebuilding = False

    def update(self) -> None:
        if not self._tape.update():
            log.info("the losses are traced again, as a value that Python read has changed")
            if bkd.backend_name == TF1:
                with self._model.sess.graph.as_default():
                    self.on_stale()
            else:
                self.on_stale()


def update(model: Any) -> None:
    """Before a graph runs. A subclass may have compiled without DeepXDE's method."""
    if "_graphs" in vars(model):
        model._graphs.update()


@feature.wraps("model:Model._compile_tensorflow", "self", on=["tensorflow"])
@feature.wraps("model:Model._compile_tensorflow_compat_v1", "self", on=[TF1])
def _compile(original: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    if not ("_graphs" in vars(model) and model._graphs.is_rebuilding):
        again = functools.partial(getattr(model, original.__name__), *arguments, **keywords)
        model._graphs = Graphs(model, again)
    model._graphs.build(lambda traced: original(traced, *arguments, **keywords))


@feature.wraps("model:Model._train_step", "self")
@feature.wraps("model:Model._outputs_losses", "self")
def _run(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    update(model)
    return original(model, *arguments, **keywords)


@feature.wraps("model:Model._train_tensorflow_tfp", "self", on=["tensorflow"])
@feature.wraps("model:Model._train_tensorflow_compat_v1_scipy", "self", on=[TF1])
def _run_lbfgs(original: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
    """L-BFGS runs the graphs itself, and ``on_train_begin`` may have changed what they follow."""
    if model.callbacks.callbacks:
        state = model.train_state
        state.set_data_train(*model.data.train_next_batch(model.batch_size))
        model._outputs_losses(True, state.X_train, state.y_train, state.train_aux_vars)
    return original(model, *arguments, **keywords)
